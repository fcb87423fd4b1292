import { logCpu, logDuration } from './conditions.ts';
import type { Run } from './run.ts';
import { memoize } from './series.ts';
import { clamp, slope, sum } from './statistics.ts';

interface Feature {
  of: (runs: readonly Run[]) => number[];
  /** A smaller shift is drift, which recent runs follow by counting more. */
  leastShift: number;
  /** The spread assumed before any is seen. It counts as one more run. */
  usualSpread: number;
  /**
   * How many standard errors make a rise, and a fall. They are high because every split is tried after every run, and
   * higher for a fall because believing a false one packs too tightly.
   */
  rise: number;
  fall: number;
  /** Other hardware, another shard count or a warm cache move it too. */
  followsConditions: boolean;
}

const RUNS_FOR_A_TREND = 8;
const LONGEST_STREAK = 12;

/** Where in the run its work is centred, from 0 to 1. It moves when phases do, though length and mean stay. */
const centreOfWork = memoize((run: Run) => {
  const idleCores = 0.05;
  const moment = sum(run.cpuCores.map((cores, step) => (cores + idleCores) * (step + 0.5)));
  return moment / (sum(run.cpuCores) + idleCores * run.cpuCores.length) / run.cpuCores.length;
});

/** In a test whose length varies, a busy start weighs more in short runs. Taking that out leaves far less noise. */
function cpuForLength(runs: readonly Run[]): number[] {
  const older = runs.slice(0, Math.ceil(0.6 * runs.length));
  const trend =
    older.length < RUNS_FOR_A_TREND ? 0 : clamp(slope(older.map(logDuration), older.map(logCpu)), -0.4, 0.4);
  return runs.map((run) => logCpu(run) - trend * logDuration(run));
}

const FEATURES: readonly Feature[] = [
  { of: cpuForLength, leastShift: Math.log(1.25), usualSpread: 0.08, rise: 4.5, fall: 6, followsConditions: false },
  {
    of: (runs) => runs.map(logDuration),
    leastShift: Math.log(1.5),
    usualSpread: 0.2,
    rise: 4.5,
    fall: 6.5,
    followsConditions: true,
  },
  {
    of: (runs) => runs.map(centreOfWork),
    leastShift: 0.15,
    usualSpread: 0.04,
    rise: 6,
    fall: 6,
    followsConditions: true,
  },
];

/** The index of the first run since the test last changed; 0 if it never did. */
export function lastChange(runs: readonly Run[]): number {
  let best = { index: 0, clarity: 1 };
  for (const feature of FEATURES) {
    const split = clearestSplit(feature.of(runs), feature);
    if (split.clarity <= best.clarity) continue;
    if (!feature.followsConditions || shareConditions(runs, split.index)) best = split;
  }
  return best.index === 0 ? 0 : best.index + lastChange(runs.slice(best.index));
}

/** Where the means before and after lie the most standard errors apart. A clarity above 1 is a change. */
function clearestSplit(values: readonly number[], feature: Feature): { index: number; clarity: number } {
  const total = sum(values);
  const squares = sum(values.map((value) => value * value));
  let best = { index: 0, clarity: 0 };
  let before = 0;
  let leastBefore = Infinity;
  for (let index = 1; index < values.length; index++) {
    before += values[index - 1]!;
    leastBefore = Math.min(leastBefore, values[index - 1]!);
    const after = total - before;
    const later = values.length - index;
    const shift = after / later - before / index;
    if (Math.abs(shift) < feature.leastShift) continue;
    // One odd run is over once the next is as before.
    if ((values.at(-1)! - before / index) / shift < 0.5) continue;
    // Of runs that start together the short ones end first, so a streak of a kind seen before must last to count.
    if (shift < 0 && later < LONGEST_STREAK && after / later > leastBefore - feature.leastShift) continue;
    const within = Math.max(0, squares - before ** 2 / index - after ** 2 / later);
    const pooledVariance = (within + feature.usualSpread ** 2) / (values.length - 1);
    const standardError = Math.sqrt(pooledVariance * (1 / index + 1 / later));
    const clarity = Math.abs(shift) / standardError / (shift > 0 ? feature.rise : feature.fall);
    if (clarity > best.clarity) best = { index, clarity };
  }
  return best;
}

function shareConditions(runs: readonly Run[], index: number): boolean {
  const alike = (a: Run, b: Run): boolean => a.nodeClass === b.nodeClass && a.shards === b.shards && a.warm === b.warm;
  const earlier = runs.slice(0, index);
  return runs.slice(index).some((run) => earlier.some((other) => alike(run, other)));
}
