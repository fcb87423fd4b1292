import { PROFILE_LIMITS } from '../api/testprofile.ts';
import type { Usage } from '../api/usage.ts';
import { withoutContention } from './contention.ts';
import type { ContainerUsage, Run } from './run.ts';
import { MAX_STEPS, resample, resampleSharply } from './series.ts';
import { clamp, median, sum } from './statistics.ts';
import { type Stretch, Track } from './track.ts';

const LEAST_COVERED_SHARE = 0.6;
/** The kubelet's figures begin up to 45 s into a run and miss its last 20 s, however well the sources work. */
const BLIND_SECONDS = 65;
const LEAST_GLIMPSE = { seconds: 10, share: 0.15 };
/** A gap up to this long is taken to go on like its neighbour. */
const SHORT_GAP_SECONDS = 3;
/** Waiting for a job: this quiet for this long, with no more work before it than an agent's own start-up. */
const IDLE = { cores: 0.05, seconds: 20, startUpCoreSeconds: 20 };

/** Sums of one pod's or one container's samples. */
export class Totals {
  coreSeconds = 0;
  coveredSeconds = 0;
  peakMemoryBytes = 0;
  kernelPeakBytes = 0;
  oomKills = 0;

  add(usage: Usage, seconds: number): void {
    if (usage.cpuCores !== undefined) {
      this.coreSeconds += usage.cpuCores * seconds;
      this.coveredSeconds += seconds;
    }
    this.peakMemoryBytes = Math.max(this.peakMemoryBytes, usage.memoryBytes ?? 0);
    this.kernelPeakBytes = Math.max(this.kernelPeakBytes, usage.kernelPeakBytes ?? 0);
    this.oomKills = Math.max(this.oomKills, usage.oomKills ?? 0);
  }

  toUsage(): ContainerUsage {
    return {
      meanCpuCores: this.coveredSeconds > 0 ? this.coreSeconds / this.coveredSeconds : 0,
      peakMemoryBytes: this.peakMemoryBytes,
      kernelPeakBytes: this.kernelPeakBytes || undefined,
    };
  }
}

export interface ShapeOptions {
  /** The test's earlier runs, to tell how much time this one lost to its neighbours. */
  earlier?: readonly Run[];
  /** The lower of the node's cores and the pod's limit. */
  mostCores?: number;
  /** The pod starts first and is given its job later. */
  idlesUntilAssigned?: boolean;
}

export type Shape = Pick<Run, 'stepSeconds' | 'cpuCores' | 'memoryBytes' | 'saturatedShare'>;

/** The samples of one run, by its age. Its size does not grow with the run's length. */
export class Recording {
  readonly totals = new Totals();
  readonly containers = new Map<string, Totals>();
  private readonly usage = new Track(2 * MAX_STEPS);
  private saturation?: Track;

  add(fromAgeSeconds: number, toAgeSeconds: number, usage: Usage, containers?: Record<string, Usage>): void {
    if (toAgeSeconds <= 0) return;
    const newSeconds = Math.max(0, toAgeSeconds - Math.max(fromAgeSeconds, this.usage.endSeconds));
    this.usage.add(fromAgeSeconds, toAgeSeconds, usage.cpuCores, usage.memoryBytes);
    this.totals.add(usage, newSeconds);
    for (const name in containers) {
      if (!this.containers.has(name) && this.containers.size < PROFILE_LIMITS.containers)
        this.containers.set(name, new Totals());
      this.containers.get(name)?.add(containers[name]!, newSeconds);
    }
  }

  /** Notes how saturated the run's node was, from 0 to 1. */
  addSaturation(fromAgeSeconds: number, toAgeSeconds: number, saturation: number): void {
    (this.saturation ??= new Track(MAX_STEPS)).add(fromAgeSeconds, toAgeSeconds, saturation);
  }

  /** The run's curves; undefined if the samples cover too little of it, or it never got a job. */
  shape(durationSeconds: number, options: ShapeOptions = {}): Shape | undefined {
    const whole = this.usage.stretches(durationSeconds);
    const first = options.idlesUntilAssigned ? firstAssigned(whole) : 0;
    const stretches = whole.slice(first);
    if (!isCovered(stretches)) return undefined;

    const seconds = stretches.map((stretch) => stretch.seconds);
    const saturation = this.saturation?.meansOver(whole.map((stretch) => stretch.seconds)).slice(first);
    const seen = { seconds, cpuCores: fillCpu(stretches) };
    const alone = saturation
      ? withoutContention(seen, saturation, options.earlier ?? [], options.mostCores ?? Infinity)
      : seen;
    const windowSeconds = median(stretches.filter(isMeasured).map((stretch) => stretch.seconds));
    const steps = clamp(Math.round(sum(alone.seconds) / windowSeconds), 1, MAX_STEPS);
    const lay = steps < MAX_STEPS ? resampleSharply : resample;
    return {
      ...lay({ cpuCores: alone.cpuCores, memoryBytes: fillMemory(stretches) }, alone.seconds, steps),
      saturatedShare: saturation && sum(saturation.map((level, index) => level * seconds[index]!)) / sum(seconds),
    };
  }
}

function isMeasured(stretch: Stretch): boolean {
  return stretch.coveredSeconds > 0;
}

function isCovered(stretches: readonly Stretch[]): boolean {
  const seconds = sum(stretches.map((stretch) => stretch.seconds));
  const coveredSeconds = sum(stretches.map((stretch) => stretch.coveredSeconds));
  if (coveredSeconds === 0) return false;
  if (coveredSeconds >= LEAST_COVERED_SHARE * seconds) return true;
  const visibleSeconds = seconds - BLIND_SECONDS;
  return (
    coveredSeconds >=
    Math.max(LEAST_GLIMPSE.seconds, LEAST_GLIMPSE.share * seconds, LEAST_COVERED_SHARE * visibleSeconds)
  );
}

/** The index of the stretch in which the job began. */
function firstAssigned(stretches: readonly Stretch[]): number {
  let first = 0;
  let coreSeconds = 0;
  let idleSeconds = 0;
  for (const [index, stretch] of stretches.entries()) {
    if (!isMeasured(stretch)) continue;
    const idle = stretch.level < IDLE.cores;
    idleSeconds = idle ? idleSeconds + stretch.seconds : 0;
    if (!idle) coreSeconds += stretch.level * stretch.seconds;
    if (coreSeconds > IDLE.startUpCoreSeconds) break;
    if (idleSeconds >= IDLE.seconds) first = index + 1;
  }
  return first;
}

/** For each value, itself if known, else the higher of the nearest known ones on either side. */
function bridge(values: readonly (number | undefined)[]): number[] {
  let nearest = 0;
  const bridged = values.map((value) => (nearest = value ?? nearest));
  nearest = 0;
  for (let index = values.length - 1; index >= 0; index--) {
    nearest = values[index] ?? nearest;
    bridged[index] = Math.max(bridged[index]!, nearest);
  }
  return bridged;
}

/** Missing is not zero: a gap is as busy as its neighbours, and a long one at least as busy as the run on average. */
function fillCpu(stretches: readonly Stretch[]): number[] {
  const meanCores =
    sum(stretches.map(({ level, coveredSeconds }) => level * coveredSeconds)) /
    sum(stretches.map(({ coveredSeconds }) => coveredSeconds));
  return bridge(stretches.map((stretch) => (isMeasured(stretch) ? stretch.level : undefined))).map((cores, index) => {
    const stretch = stretches[index]!;
    return isMeasured(stretch) || stretch.seconds <= SHORT_GAP_SECONDS ? cores : Math.max(cores, meanCores);
  });
}

function fillMemory(stretches: readonly Stretch[]): number[] {
  return stretches.some(({ peak }) => peak > 0) ? bridge(stretches.map(({ peak }) => peak || undefined)) : [];
}
