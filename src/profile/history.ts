import type { Resources } from '../api/resources.ts';
import { PROFILE_LIMITS } from '../api/testprofile.ts';
import type { Profile, Run, TestIdentity } from './run.ts';
import { compact, durationSeconds, peakMemoryBytes } from './series.ts';
import { fitShards, shardSeconds } from './shards.ts';
import { groupBy, median } from './statistics.ts';

export const MAX_RUNS = PROFILE_LIMITS.runs;
/** A day of cancelled or broken builds must not push out the runs that show the shape. */
const MAX_LOWER_BOUNDS = 8;
const PEAK_KEPT_SECONDS = 14 * 24 * 3600;
const SHARD_COUNTS_KEPT = 4;
/** A failed or deleted run that lasted less than this share of the usual time ended early. */
const USUAL_END_SHARE = 0.75;
/** With no other run to compare with, this many failures must agree on where the usual end is. */
const FAILURES_TO_AGREE = 3;

/** Runs recorded without their declared resources, such as imported ones, match any. */
export function declares(run: Run, declared: Resources): boolean {
  if (!run.declared) return true;
  return (
    Math.abs(run.declared.cpuCores - declared.cpuCores) < 5e-4 &&
    Math.abs(run.declared.memoryBytes - declared.memoryBytes) < 1
  );
}

/** The runs that show the test's shape. The others are lower bounds. */
export function shapedRuns(runs: readonly Run[]): Run[] {
  const measured = runs.filter(
    (run) => run.cpuCores.length > 0 && run.outcome !== 'interrupted' && run.outcome !== 'oom',
  );
  if (measured.every((run) => run.outcome === 'complete')) return measured;
  const byOutcome = groupBy(measured, (run) => run.outcome);
  const witnesses = byOutcome.get('complete') ?? byOutcome.get('deleted') ?? measured;
  const witnessesAt = groupBy(witnesses, (run) => run.shards ?? 1);
  const usualSeconds = (shards: number): number => {
    const alike = witnessesAt.get(shards);
    return alike ? median(alike.map(durationSeconds)) : shardSeconds(fitShards(witnesses), shards);
  };
  const usualAt = new Map(
    [...groupBy(measured, (run) => run.shards ?? 1).keys()].map((shards) => [shards, usualSeconds(shards)]),
  );
  const shaped = measured.filter(
    (run) => run.outcome === 'complete' || durationSeconds(run) >= USUAL_END_SHARE * usualAt.get(run.shards ?? 1)!,
  );
  return witnesses === measured && shaped.length < FAILURES_TO_AGREE ? [] : shaped;
}

/** The profile with one more run, or the same profile if it has that run already. */
export function withRun(profile: Profile | undefined, test: TestIdentity, run: Run): Profile {
  if (run.id !== undefined && profile?.runs.some(({ id }) => id === run.id)) return profile;
  return {
    namespace: test.namespace,
    key: test.key,
    traits: test.traits ?? profile?.traits,
    declared: run.declared ?? profile?.declared,
    runs: retain([...(profile?.runs ?? []), compact(run)], MAX_RUNS),
  };
}

/** Drops the runs that matter least until at most `limit` remain. */
export function retain(runs: readonly Run[], limit: number): readonly Run[] {
  let kept = runs;
  while (kept.length > limit) kept = kept.toSpliced(kept.indexOf(leastNeeded(kept)), 1);
  return kept;
}

function leastNeeded(runs: readonly Run[]): Run {
  const shaped = shapedRuns(runs);
  const needed = new Set([runs.at(-1), recentPeak(runs), ...shardWitnesses(shaped)]);
  const spare = runs.filter((run) => !needed.has(run));
  // Runs that only ended early stay in line: if the test has become shorter, they are its new shape.
  const lowerBounds = spare.filter((run) => !shaped.includes(run) && run.outcome !== 'deleted');
  return (lowerBounds.length > MAX_LOWER_BOUNDS ? lowerBounds[0] : spare[0]) ?? runs[0]!;
}

/** A rare memory peak outlives its turn, or a busy hour of ordinary runs would lower the booking beneath it. */
function recentPeak(runs: readonly Run[]): Run | undefined {
  const sinceSeconds = (runs.at(-1)?.endedSeconds ?? 0) - PEAK_KEPT_SECONDS;
  let peak: Run | undefined;
  for (const run of runs) {
    if ((run.endedSeconds ?? 0) < sinceSeconds) continue;
    if (peakMemoryBytes(run) > 0 && peakMemoryBytes(run) >= (peak ? peakMemoryBytes(peak) : 0)) peak = run;
  }
  return peak;
}

/** One wide TestRun can bring more runs than a profile holds, and the shard fit needs other counts too. */
function shardWitnesses(shaped: readonly Run[]): Run[] {
  const newestFirst = [...groupBy(shaped.toReversed(), (run) => run.shards ?? 1).values()];
  return newestFirst.slice(0, SHARD_COUNTS_KEPT).flatMap((runs) => runs.slice(0, 2));
}
