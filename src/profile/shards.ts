import type { Run } from './run.ts';
import { durationSeconds, MAX_STEPS, resample } from './series.ts';
import { clamp, groupBy, mean, slope, sum } from './statistics.ts';

/** Each of n shards lasts `setupSeconds + divisibleSeconds / n`. */
export interface ShardFit {
  setupSeconds: number;
  divisibleSeconds: number;
  /** False while all runs had the same count, and the split between the two is a guess. */
  measured: boolean;
}

/** The share of the unsharded test that is taken for set-up until runs at a second count tell. */
const GUESSED_SETUP_SHARE = 0.1;
const RECENT_RUNS_PER_COUNT = 16;
/** A run that shrinks keeps this many steps, or it would pass for one that was barely sampled and be packed as loosely. */
const WELL_SAMPLED_STEPS = 30;

export function shardSeconds(fit: ShardFit, shards: number): number {
  return fit.setupSeconds + fit.divisibleSeconds / shards;
}

/** Least squares of duration on 1/count, over at least one run. Each count weighs the same, however many runs it has. */
export function fitShards(runs: readonly Run[]): ShardFit {
  const counts = groupBy(runs, (run) => run.shards ?? 1);
  const shares = [...counts.keys()].map((shards) => 1 / shards);
  const seconds = [...counts.values()].map((atCount) =>
    mean(atCount.slice(-RECENT_RUNS_PER_COUNT).map(durationSeconds)),
  );
  const [meanShare, meanSeconds] = [mean(shares), mean(seconds)];
  if (counts.size === 1) {
    const wholeSeconds = meanSeconds / (GUESSED_SETUP_SHARE + (1 - GUESSED_SETUP_SHARE) * meanShare);
    const setupSeconds = GUESSED_SETUP_SHARE * wholeSeconds;
    return { setupSeconds, divisibleSeconds: wholeSeconds - setupSeconds, measured: false };
  }
  const divisibleSeconds = clamp(slope(shares, seconds), 0, meanSeconds / meanShare);
  return { setupSeconds: Math.max(0, meanSeconds - divisibleSeconds * meanShare), divisibleSeconds, measured: true };
}

/** The runs as they would have gone at `shards`: set-up stays as it is, and the rest stretches or shrinks. */
export function atShardCount(runs: readonly Run[], shards: number): readonly Run[] {
  if (runs.every((run) => (run.shards ?? 1) === shards)) return runs;
  const fit = fitShards(runs);
  return runs.map((run) => {
    const recorded = run.shards ?? 1;
    if (recorded === shards) return run;
    const setupSteps = (run.cpuCores.length * fit.setupSeconds) / shardSeconds(fit, recorded);
    const stretchSeconds = run.cpuCores.map((_, step) => {
      const setupShare = clamp(setupSteps - step, 0, 1);
      return run.stepSeconds * (setupShare + ((1 - setupShare) * recorded) / shards);
    });
    const leastSteps = Math.min(run.cpuCores.length, WELL_SAMPLED_STEPS);
    const steps = clamp(Math.round(sum(stretchSeconds) / run.stepSeconds), leastSteps, MAX_STEPS);
    return { ...run, ...resample(run, stretchSeconds, steps) };
  });
}
