import type { Resources } from '../api/resources.ts';
import { lastChange } from './change.ts';
import { declares, shapedRuns } from './history.ts';
import { memoryNeedBytes, memoryUseOf } from './memory.ts';
import type { Evidence, Profile, Run } from './run.ts';
import { durationSeconds, meanCpuCores, workCoreSecondsOf } from './series.ts';
import { atShardCount } from './shards.ts';
import { highest, mean, median, sum } from './statistics.ts';

/** After a change, this many runs of the new kind restore trust. */
const RUNS_TO_TRUST_AGAIN = 3;
const HALF_LIFE_RUNS = 16;
/** A run that was cut short shows a change once it has done this many times the work of any whole one. */
const OUTGROWN = 1.25;

type Belief = Pick<Evidence, 'trust' | 'runs'>;

/** What a test's own runs show; undefined while none has a shape. */
export function ownEvidence(profile: Profile, declared: Resources, shards: number): Evidence | undefined {
  const shaped = shapedRuns(profile.runs);
  if (shaped.length === 0) return undefined;
  const asDeclared = shaped.filter((run) => declares(run, declared));
  const cutShort = profile.runs.slice(profile.runs.indexOf(shaped.at(-1)!) + 1);
  const { trust, runs } =
    asDeclared.length > 0
      ? withLowerBounds(sinceChange(atShardCount(asDeclared, shards)), cutShort, shards)
      : { trust: 'changed' as const, runs: atShardCount(shaped, shards) };
  const lags = profile.runs.flatMap((run) => run.startLagSeconds ?? []);
  return {
    trust,
    runs,
    weights: recencyWeights(runs.length),
    memoryBytes: memoryNeedBytes(profile.runs.map(memoryUseOf), shaped.length),
    startLagSeconds: median(lags),
  };
}

export function recencyWeights(count: number): number[] {
  const weights: number[] = [];
  for (let age = count - 1; age >= 0; age--) weights.push(0.5 ** (age / HALF_LIFE_RUNS));
  const total = sum(weights);
  return weights.map((weight) => weight / total);
}

function sinceChange(runs: readonly Run[]): Belief {
  const index = lastChange(runs);
  const since = runs.slice(index);
  if (index === 0 || since.length >= RUNS_TO_TRUST_AGAIN) return { trust: 'trusted', runs: since };
  return { trust: 'changed', runs: [...grownTo(runs.slice(0, index), since), ...since] };
}

/** A test that has grown may time out before it ever shows its new shape. */
function withLowerBounds(belief: Belief, cutShort: readonly Run[], shards: number): Belief {
  const mostWork = highest(belief.runs.map(workCoreSecondsOf));
  const outgrown = cutShort.filter(
    (run) => (run.shards ?? 1) === shards && workCoreSecondsOf(run) > OUTGROWN * mostWork + 1,
  );
  return outgrown.length > 0 ? { trust: 'changed', runs: grownTo(belief.runs, outgrown) } : belief;
}

/** Earlier runs still show how the test varies. They grow to the new level at once, and never shrink to it. */
function grownTo(earlier: readonly Run[], since: readonly Run[]): Run[] {
  const growth = (measure: (run: Run) => number): number =>
    Math.max(1, highest(since.map(measure)) / (mean(earlier.map(measure)) || Infinity));
  const cpuGrowth = growth(meanCpuCores);
  const timeGrowth = growth(durationSeconds);
  return earlier.map((run) => ({
    ...run,
    stepSeconds: run.stepSeconds * timeGrowth,
    cpuCores: run.cpuCores.map((cores) => cores * cpuGrowth),
  }));
}

export function weightedMean({ runs, weights }: Evidence, measure: (run: Run) => number): number {
  return sum(runs.map((run, index) => weights[index]! * measure(run)));
}

/** How far a test's own runs are believed, as people read it. */
export function trustInWords(evidence: Evidence | undefined): 'Trusted' | 'Changed' | 'Learning' {
  if (!evidence) return 'Learning';
  return evidence.trust === 'trusted' ? 'Trusted' : 'Changed';
}
