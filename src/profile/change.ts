import { logCpu, logDuration } from './conditions.ts';
import type { Run } from './run.ts';
import { memoize } from './series.ts';
import { sum } from './statistics.ts';

interface Feature {
  of: (run: Run) => number;
  /** A smaller shift is drift, which recent runs follow by counting more. */
  leastShift: number;
  /** The spread assumed before any is seen. It counts as one more run. */
  usualSpread: number;
  /** Other hardware, another shard count or a warm cache move it too. */
  followsConditions: boolean;
}

/** Where in the run its work is centred, from 0 to 1. It moves when phases do, though length and mean stay. */
const centreOfWork = memoize((run: Run) => {
  const idleCores = 0.05;
  const moment = sum(run.cpuCores.map((cores, step) => (cores + idleCores) * (step + 0.5)));
  return moment / (sum(run.cpuCores) + idleCores * run.cpuCores.length) / run.cpuCores.length;
});

const FEATURES: readonly Feature[] = [
  { of: logCpu, leastShift: Math.log(1.25), usualSpread: 0.08, followsConditions: false },
  { of: logDuration, leastShift: Math.log(1.5), usualSpread: 0.3, followsConditions: true },
  { of: centreOfWork, leastShift: 0.15, usualSpread: 0.04, followsConditions: true },
];

/** High, because every split of every feature is tried after every run. */
const STANDARD_ERRORS = 4.5;

/** The index of the first run since the test last changed; 0 if it never did. */
export function lastChange(runs: readonly Run[]): number {
  let best = { index: 0, score: STANDARD_ERRORS };
  for (const feature of FEATURES) {
    const split = clearestSplit(runs.map(feature.of), feature);
    if (split.score <= best.score) continue;
    if (!feature.followsConditions || shareConditions(runs, split.index)) best = split;
  }
  return best.index === 0 ? 0 : best.index + lastChange(runs.slice(best.index));
}

/** Where the means before and after lie the most standard errors apart. */
function clearestSplit(values: readonly number[], feature: Feature): { index: number; score: number } {
  const total = sum(values);
  const squares = sum(values.map((value) => value * value));
  let best = { index: 0, score: 0 };
  let before = 0;
  for (let index = 1; index < values.length; index++) {
    before += values[index - 1]!;
    const after = total - before;
    const later = values.length - index;
    const shift = after / later - before / index;
    if (Math.abs(shift) < feature.leastShift) continue;
    // One odd run is over once the next is as before.
    if ((values.at(-1)! - before / index) / shift < 0.5) continue;
    const within = Math.max(0, squares - before ** 2 / index - after ** 2 / later);
    const pooledVariance = (within + feature.usualSpread ** 2) / (values.length - 1);
    const score = Math.abs(shift) / Math.sqrt(pooledVariance * (1 / index + 1 / later));
    if (score > best.score) best = { index, score };
  }
  return best;
}

function shareConditions(runs: readonly Run[], index: number): boolean {
  const alike = (a: Run, b: Run): boolean => a.nodeClass === b.nodeClass && a.shards === b.shards && a.warm === b.warm;
  const earlier = runs.slice(0, index);
  return runs.slice(index).some((run) => earlier.some((other) => alike(run, other)));
}
