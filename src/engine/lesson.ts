import { PROFILE_LIMITS } from '../api/testprofile.ts';
import type { NodeSample, PodSample, UsageSourceName } from '../api/usage.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import { Recording, type Totals } from '../profile/recording.ts';
import type { ContainerUsage, Outcome, Run } from '../profile/run.ts';
import { clamp } from '../profile/statistics.ts';

interface Pace {
  /** Once samples reach this close to the end, no further one will come. */
  lastGapSeconds: number;
  /** How long to wait for that. */
  patienceSeconds: number;
  /** The most by which the freshest sample is older than its arrival. */
  lagSeconds: number;
}

const KUBELET_PACE: Pace = { lastGapSeconds: 10, patienceSeconds: 15, lagSeconds: 30 };
const PACES: Record<UsageSourceName, Pace> = {
  // A pod's end is rounded down to a whole second, and its highest memory may come in the rest of that second.
  agent: { lastGapSeconds: -1, patienceSeconds: 4, lagSeconds: 3 },
  prometheus: KUBELET_PACE,
  'metrics-server': KUBELET_PACE,
};
/** Processes inside a container can be killed at its limit without Kubernetes ever saying so. */
const AT_LIMIT_SHARE = 0.98;
const LONGEST_WAIT_SECONDS = 60;

/** What one pod has to teach, from its start until its last samples are in. */
export class Lesson {
  pod: PodView;
  node: NodeView | undefined;
  gone = false;
  private readonly startedSeconds: number;
  private readonly warm: boolean | undefined;
  private readonly recording = new Recording();
  private pace = KUBELET_PACE;
  /** The node's clock is at least this far ahead of ours: nothing is seen before it happens. */
  private leastSkewSeconds: number;
  /** The age that the samples reach. */
  private sampledSeconds = 0;
  private lastSampleSeconds = -Infinity;
  private ending?: { outcome: Outcome; durationSeconds: number; seenSeconds: number };

  constructor(pod: PodView, node: NodeView | undefined, warm: boolean | undefined, nowSeconds: number) {
    this.pod = pod;
    this.node = node;
    this.warm = warm;
    this.startedSeconds = pod.startedSeconds ?? nowSeconds;
    this.leastSkewSeconds = this.startedSeconds - nowSeconds;
  }

  add(sample: PodSample, nowSeconds: number): void {
    const { startedSeconds } = this;
    this.recording.add(
      sample.fromSeconds - startedSeconds,
      sample.toSeconds - startedSeconds,
      sample,
      sample.containers,
    );
    this.pace = PACES[sample.source];
    this.sampledSeconds = Math.max(this.sampledSeconds, sample.toSeconds - startedSeconds);
    this.leastSkewSeconds = Math.max(this.leastSkewSeconds, sample.toSeconds - nowSeconds);
    this.lastSampleSeconds = nowSeconds;
  }

  suffer({ fromSeconds, toSeconds }: NodeSample, saturation: number): void {
    this.recording.addSaturation(fromSeconds - this.startedSeconds, toSeconds - this.startedSeconds, saturation);
  }

  end(nowSeconds: number): void {
    const endedSeconds = this.pod.endedSeconds ?? nowSeconds + this.skewSeconds();
    // Pod timestamps are whole seconds, so a short run can seem to take none.
    const durationSeconds = endedSeconds > this.startedSeconds ? endedSeconds - this.startedSeconds : 1;
    this.ending = { outcome: this.pod.outcome ?? 'interrupted', durationSeconds, seenSeconds: nowSeconds };
  }

  /** A deleted pod's containers go on to be killed, which changes nothing, unless it turns out that memory ran out. */
  revise(pod: PodView): void {
    if (pod.outcome !== 'oom') return;
    this.pod = pod;
    this.ending!.outcome = 'oom';
  }

  /** When to stop waiting for samples, once it has ended. */
  dueSeconds(): number {
    const { outcome, durationSeconds, seenSeconds } = this.ending!;
    // The retry of a test that ran out of memory is about to be sized.
    if (outcome === 'oom') return seenSeconds;
    const { sampledSeconds } = this;
    const gapSeconds = durationSeconds - sampledSeconds;
    // A sample that stops exactly at the end was cut off by it.
    if (sampledSeconds > 0 && (gapSeconds < this.pace.lastGapSeconds || Math.abs(gapSeconds) < 1e-5))
      return seenSeconds;
    // A source that lags is waited for as long as it still delivers.
    return Math.min(
      Math.max(seenSeconds, this.lastSampleSeconds) + this.pace.patienceSeconds,
      seenSeconds + LONGEST_WAIT_SECONDS,
    );
  }

  /** Undefined if nothing was measured. `earlier` are the test's runs to compare with. */
  toRun(earlier: readonly Run[]): Run | undefined {
    const { pod, node, recording } = this;
    const { durationSeconds } = this.ending!;
    const nodeCores = node?.capacityCpuCores ?? node?.allocatable.cpuCores ?? Infinity;
    const mostCores = Math.min(nodeCores, pod.limits.cpuCores ?? Infinity);
    const shape = recording.shape(durationSeconds, { earlier, mostCores, idlesUntilAssigned: pod.idlesUntilAssigned });
    const { peakMemoryBytes, kernelPeakBytes } = recording.totals.toUsage();
    const containers = this.containerUsage();
    const outOfMemory =
      this.ending!.outcome === 'oom' ||
      ranOut(recording.totals, pod.limits.memoryBytes) ||
      containers.some(([, usage]) => usage.oomBytes !== undefined);
    if (!shape && !outOfMemory && peakMemoryBytes === 0) return undefined;

    return {
      id: pod.uid,
      ...(shape ?? { stepSeconds: durationSeconds, cpuCores: [], memoryBytes: [] }),
      // The curve stops at the pod's end, a whole second, and a last sample may lie just past it.
      sampledPeakBytes: peakMemoryBytes || undefined,
      outcome: outOfMemory ? 'oom' : this.ending!.outcome,
      kernelPeakBytes,
      oomBytes: outOfMemory ? hadBytes(recording.totals, pod.requests.memoryBytes, pod.limits.memoryBytes) : undefined,
      containers: containers.length > 0 ? Object.fromEntries(containers) : undefined,
      declared: pod.declared,
      nodeClass: node?.nodeClass,
      shards: pod.shards,
      warm: this.warm,
      startLagSeconds: this.startLagSeconds(),
      endedSeconds: this.startedSeconds + durationSeconds,
    };
  }

  private containerUsage(): [string, ContainerUsage][] {
    const containers = (this.pod.containers ?? []).map((container) => {
      const totals = this.recording.containers.get(container.name);
      return { ...container, totals, blamed: container.oomKilled || ranOut(totals, container.memoryLimitBytes) };
    });
    // An eviction for memory names no container, so it falls on those that were above their requests, or else on all.
    if (this.ending!.outcome === 'oom' && !containers.some(({ blamed }) => blamed)) {
      const above = containers.filter(({ totals, memoryRequestBytes = 0 }) => peakOf(totals) > memoryRequestBytes);
      for (const container of above.length > 0 ? above : containers) container.blamed = true;
    }
    return containers.flatMap(({ name, totals, blamed, memoryRequestBytes, memoryLimitBytes }) => {
      if (!totals && !blamed) return [];
      const usage = totals?.toUsage() ?? { meanCpuCores: 0, peakMemoryBytes: 0 };
      if (blamed) usage.oomBytes = hadBytes(totals, memoryRequestBytes, memoryLimitBytes);
      return [[name, usage]];
    });
  }

  /** The clocks are taken to agree unless what was seen rules that out. */
  private skewSeconds(): number {
    return clamp(0, this.leastSkewSeconds, this.leastSkewSeconds + this.pace.lagSeconds);
  }

  private startLagSeconds(): number | undefined {
    const { initGate, openedSeconds, boundSeconds, idlesUntilAssigned } = this.pod;
    const fromSeconds = initGate === 'none' ? boundSeconds : openedSeconds;
    if (fromSeconds === undefined || idlesUntilAssigned) return undefined;
    return clamp(this.startedSeconds - this.skewSeconds() - fromSeconds, 0, PROFILE_LIMITS.startLagSeconds);
  }
}

function peakOf(totals: Totals | undefined): number {
  return totals ? Math.max(totals.peakMemoryBytes, totals.kernelPeakBytes) : 0;
}

function ranOut(totals: Totals | undefined, limitBytes = Infinity): boolean {
  return totals !== undefined && (totals.oomKills > 0 || peakOf(totals) >= AT_LIMIT_SHARE * limitBytes);
}

/** The memory that was not enough. At least the request, so that the next one is higher whatever the samples missed. */
function hadBytes(totals: Totals | undefined, requestBytes = 0, limitBytes = 0): number {
  return Math.max(peakOf(totals), requestBytes) || limitBytes;
}
