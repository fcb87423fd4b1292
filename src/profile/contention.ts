// A run on a saturated node looks lower and longer than it is, but it does the same work. So the time that it lost is
// estimated and taken out of its saturated stretches, which makes them higher. Where in doubt the estimate errs high:
// a profile that is too high is packed more loosely and then corrects itself, while one too low feeds on itself.
import type { Run } from './run.ts';
import { durationSeconds, meanCpuCores, workCoreSecondsOf } from './series.ts';
import { clamp, mean, sum, variance } from './statistics.ts';

/** A window's mean hides saturated moments, so saturation is counted in part from the lower of these shares on. */
const BUSY_SHARE = 0.94;
const SATURATED_SHARE = 0.99;
/**
 * The share of saturated time that is lost, for a node that is seldom and one that is always saturated. Demand that
 * varies by 15% overshoots by about this much when it does overshoot.
 */
const SELDOM_LOSS = 0.05;
const ALWAYS_LOSS = 0.2;
const MOST_LOSS = 0.75;
const FEWEST_REFERENCES = 3;
/** A run that did at least this share of another's work shows how fast that work goes. */
const COMPARABLE_WORK = 0.8;
/** How much a test is taken to vary before its runs tell. It counts as one more run. */
const USUAL_VARIATION = 0.05;

/** From 0 to 1. */
export function saturationOf(usedCores: number, nodeCores: number): number {
  return clamp((usedCores / nodeCores - BUSY_SHARE) / (SATURATED_SHARE - BUSY_SHARE), 0, 1);
}

export interface Stretches {
  seconds: readonly number[];
  cpuCores: readonly number[];
}

/** The stretches as they would have gone alone. `mostCores` is all that the run could have used. */
export function withoutContention(
  { seconds, cpuCores }: Stretches,
  saturation: readonly number[],
  earlier: readonly Run[],
  mostCores: number,
): Stretches {
  // A run that has all it could use was not held back by others, however full the node.
  const losable = seconds.map((span, index) => {
    return span * saturation[index]! * clamp(1 - cpuCores[index]! / mostCores, 0, MOST_LOSS);
  });
  const exposed = seconds.map((span, index) => Math.min(span * saturation[index]!, losable[index]! / ALWAYS_LOSS));
  const exposedSeconds = sum(exposed);
  if (exposedSeconds === 0) return { seconds, cpuCores };

  const workCoreSeconds = sum(seconds.map((span, index) => span * cpuCores[index]!));
  const lossShare = lostSeconds(sum(seconds), workCoreSeconds, exposedSeconds, earlier) / exposedSeconds;
  const alone = seconds.map((span, index) => span - Math.min(lossShare * exposed[index]!, losable[index]!));
  return { seconds: alone, cpuCores: cpuCores.map((cores, index) => (cores * seconds[index]!) / alone[index]!) };
}

/**
 * Starts from what saturation usually costs, and moves toward what earlier runs say as far as they agree with each
 * other: once by their length, and once by how long the same work took them, which holds when lengths vary.
 */
function lostSeconds(
  tookSeconds: number,
  workCoreSeconds: number,
  exposedSeconds: number,
  earlier: readonly Run[],
): number {
  const usualSeconds =
    exposedSeconds * (SELDOM_LOSS + (ALWAYS_LOSS - SELDOM_LOSS) * (exposedSeconds / tookSeconds) ** 2);
  const calmestFirst = earlier
    .filter((run) => meanCpuCores(run) > 0)
    .toReversed()
    .toSorted((a, b) => (a.saturatedShare ?? 0) - (b.saturatedShare ?? 0));
  if (calmestFirst.length === 0) return usualSeconds;

  const estimate = (aloneSeconds: readonly number[]): number => {
    const count = aloneSeconds.length;
    const expected = mean(aloneSeconds.slice(0, Math.max(FEWEST_REFERENCES, count / 2)));
    const scatter = variance(aloneSeconds) / (mean(aloneSeconds) ** 2 || 1);
    const doubt = (tookSeconds ** 2 * ((count - 1) * scatter + USUAL_VARIATION ** 2)) / count;
    const belief = usualSeconds ** 2 / (usualSeconds ** 2 + doubt);
    return belief * (tookSeconds - expected) + (1 - belief) * usualSeconds;
  };
  const asLarge = calmestFirst.filter((run) => workCoreSecondsOf(run) >= COMPARABLE_WORK * workCoreSeconds);
  const comparable = asLarge.length >= FEWEST_REFERENCES ? asLarge : calmestFirst;
  return Math.max(
    0,
    estimate(calmestFirst.map(durationSeconds)),
    estimate(comparable.map((run) => secondsToDo(run, workCoreSeconds))),
  );
}

/** How long the run took over its first `coreSeconds` of work. Past its end, it goes on at its mean. */
function secondsToDo(run: Run, coreSeconds: number): number {
  let left = coreSeconds;
  for (let step = 0; step < run.cpuCores.length; step++) {
    const cores = run.cpuCores[step]!;
    if (cores * run.stepSeconds > left) return step * run.stepSeconds + left / cores;
    left -= cores * run.stepSeconds;
  }
  return durationSeconds(run) + left / meanCpuCores(run);
}
