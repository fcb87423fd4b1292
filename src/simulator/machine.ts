import { addResources, fitsWithin, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { NodeSample, PodSample } from '../api/usage.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import type { Run } from '../profile/run.ts';

/**
 * How a node with too few cores divides them. `proportional`: every run moves at cores ÷ demand. `weighted`: as the
 * kernel does, by CPU request, with what one run leaves going to the others.
 */
export type Sharing = 'proportional' | 'weighted';

const EPSILON = 1e-9;
/** The kernel's least CPU weight, in cores of request. */
const LEAST_WEIGHT = 0.002;

/** A recorded run that is being played. */
export class Playback {
  readonly pod: PodView;
  readonly run: Run;
  index = 0;
  intoSeconds = 0;
  rate = 1;
  demandCores = 0;
  peakBytes = 0;
  /** Since its last sample. */
  usedCoreSeconds = 0;
  sampledSeconds: number;

  constructor(pod: PodView, run: Run, nowSeconds: number) {
    this.pod = pod;
    this.run = run;
    this.sampledSeconds = nowSeconds;
  }

  memoryBytes(): number {
    return this.run.memoryBytes[Math.min(this.index, this.run.memoryBytes.length - 1)] ?? 0;
  }

  /** What an agent on the node would report since its last report. */
  sample(nowSeconds: number): PodSample | undefined {
    const fromSeconds = this.sampledSeconds;
    if (nowSeconds - fromSeconds < 1e-6) return undefined;
    const measured = this.run.memoryBytes.length > 0;
    const cpuCores = this.usedCoreSeconds / (nowSeconds - fromSeconds);
    this.usedCoreSeconds = 0;
    this.sampledSeconds = nowSeconds;
    return {
      uid: this.pod.uid,
      source: 'agent',
      fromSeconds,
      toSeconds: nowSeconds,
      cpuCores,
      memoryBytes: measured ? this.memoryBytes() : undefined,
      kernelPeakBytes: measured ? this.peakBytes : undefined,
    };
  }
}

/** A simulated node: the pods that are bound to it, and how fast their runs move. */
export class Machine {
  readonly view: NodeView;
  playing: Playback[] = [];
  pods = 0;
  requests: Resources = NO_RESOURCES;
  /** When a run next moves on to another sample, or ends. */
  nextSeconds = Infinity;
  /** Stretches in which the runs used more memory than there is. */
  memoryOverruns = 0;
  /** The time for which it had a pod. */
  busySeconds = 0;
  private readonly sharing: Sharing;
  private clockSeconds: number;
  private sampledSeconds: number;
  private usedCoreSeconds = 0;
  private memoryBytes = 0;
  private reportedIdle = true;

  constructor(view: NodeView, sharing: Sharing, nowSeconds: number) {
    this.view = view;
    this.sharing = sharing;
    this.clockSeconds = this.sampledSeconds = nowSeconds;
  }

  hasRoomFor({ requests }: PodView): boolean {
    return this.pods < this.view.maxPods && fitsWithin(addResources(this.requests, requests), this.view.allocatable);
  }

  /** Counts a pod's requests in, or with -1 out. */
  hold({ requests }: PodView, sign: 1 | -1, nowSeconds: number): void {
    this.advance(nowSeconds);
    this.pods += sign;
    const change = { cpuCores: sign * requests.cpuCores, memoryBytes: sign * requests.memoryBytes };
    this.requests = this.pods > 0 ? addResources(this.requests, change) : NO_RESOURCES;
  }

  start(playback: Playback, nowSeconds: number): void {
    this.advance(nowSeconds);
    this.playing.push(playback);
    this.reportedIdle = false;
    this.share();
  }

  /** Moves on to `nextSeconds`, and returns the runs that end then. */
  turn(): Playback[] {
    this.advance(this.nextSeconds);
    const ended: Playback[] = [];
    for (const playback of this.playing) {
      // Far from zero, the clock is too coarse to land on a sample's end exactly.
      if (playback.intoSeconds < playback.run.stepSeconds - EPSILON - this.clockSeconds * 1e-15) continue;
      playback.intoSeconds = 0;
      if (++playback.index === playback.run.cpuCores.length) ended.push(playback);
    }
    if (ended.length > 0) this.playing = this.playing.filter((playback) => !ended.includes(playback));
    this.share();
    return ended;
  }

  /** Appends what an agent would report. An idle node says so once. */
  sample(nowSeconds: number, windowSeconds: number, pods: PodSample[], nodes: NodeSample[]): void {
    if (this.reportedIdle) return;
    this.advance(nowSeconds);
    for (const playback of this.playing) {
      const sample = playback.sample(nowSeconds);
      if (sample) pods.push(sample);
    }
    const fromSeconds = Math.max(this.sampledSeconds, nowSeconds - windowSeconds);
    const cpuCores = this.usedCoreSeconds / (nowSeconds - fromSeconds);
    const { memoryBytes } = this;
    nodes.push({ node: this.view.name, source: 'agent', fromSeconds, toSeconds: nowSeconds, cpuCores, memoryBytes });
    this.reportedIdle = this.playing.length === 0 && this.usedCoreSeconds === 0;
    this.usedCoreSeconds = 0;
    this.sampledSeconds = nowSeconds;
  }

  private advance(toSeconds: number): void {
    const elapsed = toSeconds - this.clockSeconds;
    if (elapsed <= 0) return;
    this.clockSeconds = toSeconds;
    if (this.pods > 0) this.busySeconds += elapsed;
    for (const playback of this.playing) {
      const progress = elapsed * playback.rate;
      playback.intoSeconds += progress;
      playback.usedCoreSeconds += progress * playback.demandCores;
      this.usedCoreSeconds += progress * playback.demandCores;
    }
  }

  private share(): void {
    const { cpuCores, memoryBytes } = this.view.allocatable;
    const wasOver = this.memoryBytes > memoryBytes;
    let demandCores = 0;
    this.memoryBytes = 0;
    for (const playback of this.playing) {
      demandCores += playback.demandCores = Math.min(cpuCores, playback.run.cpuCores[playback.index]!);
      const bytes = playback.memoryBytes();
      playback.peakBytes = Math.max(playback.peakBytes, bytes);
      this.memoryBytes += bytes;
    }
    if (this.memoryBytes > memoryBytes && !wasOver) this.memoryOverruns++;

    if (demandCores > cpuCores && this.sharing === 'weighted') shareByWeight(this.playing, cpuCores);
    else for (const playback of this.playing) playback.rate = Math.min(1, cpuCores / demandCores);
    let soonest = Infinity;
    for (const { run, intoSeconds, rate } of this.playing)
      soonest = Math.min(soonest, (run.stepSeconds - intoSeconds) / rate);
    this.nextSeconds = this.clockSeconds + Math.max(0, soonest);
  }
}

/** Serves the runs that want least for their weight first, so that what they leave is divided among the rest. */
function shareByWeight(playing: readonly Playback[], cpuCores: number): void {
  const weightOf = ({ pod }: Playback): number => Math.max(LEAST_WEIGHT, pod.requests.cpuCores);
  let cores = cpuCores;
  let weights = playing.reduce((sum, playback) => sum + weightOf(playback), 0);
  for (const playback of playing.toSorted((a, b) => a.demandCores / weightOf(a) - b.demandCores / weightOf(b))) {
    const given = Math.min(playback.demandCores, (cores * weightOf(playback)) / weights);
    playback.rate = playback.demandCores > 0 ? given / playback.demandCores : 1;
    cores -= given;
    weights -= weightOf(playback);
  }
}
