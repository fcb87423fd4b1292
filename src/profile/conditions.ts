// How the conditions that a test runs in, its node's hardware and a warm cache, change its runs.
import type { Run } from './run.ts';
import { durationSeconds, meanCpuCores } from './series.ts';
import { groupBy, mean, median, sum, variance } from './statistics.ts';

const RUNS_TO_TELL_APART = 3;
/** Classes differ measurably when they are this many standard errors apart, and by about a tenth. */
const STANDARD_ERRORS = 3.5;
const LEAST_LOG_RATIO = 0.1;
const FITTING_ROUNDS = 20;

export const logDuration = (run: Run): number => Math.log(durationSeconds(run));
/** The offset keeps a nearly idle test's noise from looking like a large ratio. */
export const logCpu = (run: Run): number => Math.log(meanCpuCores(run) + 0.05);

/** The runs on one class of node, if they differ measurably from the others. */
export function distinctRuns(runs: readonly Run[], nodeClass: string): Run[] | undefined {
  const own = runs.filter((run) => run.nodeClass === nodeClass);
  // Imported runs name no class, and may well be of this one.
  const others = runs.filter((run) => run.nodeClass !== nodeClass && run.nodeClass !== undefined);
  if (Math.min(own.length, others.length) < RUNS_TO_TELL_APART) return undefined;
  return [logDuration, logCpu].some((feature) => differ(own.map(feature), others.map(feature))) ? own : undefined;
}

function differ(a: readonly number[], b: readonly number[]): boolean {
  // The wider scatter counts for both: a few runs of a variable test can agree by chance.
  const standardError = Math.sqrt(Math.max(variance(a), variance(b)) * (1 / a.length + 1 / b.length));
  return Math.abs(mean(a) - mean(b)) > Math.max(LEAST_LOG_RATIO, STANDARD_ERRORS * standardError);
}

/**
 * The logarithm of each class's speed, from the runs of several tests: a run's log duration is its test's level less
 * its class's. Only a test that ran on several classes says anything, so long tests do not make their nodes look slow.
 */
export function fitLogSpeeds(tests: readonly (readonly Run[])[]): Map<string, number> {
  const compared = tests
    .flatMap((runs) => [...groupBy(runs, (run) => run.shards ?? 1).values()])
    .map((runs) => [...groupBy(runs, (run) => run.nodeClass)])
    .map((classes) =>
      classes.flatMap(([name, runs]) =>
        name === undefined ? [] : [{ name, runs: runs.length, logSeconds: mean(runs.map(logDuration)) }],
      ),
    )
    .filter((cells) => cells.length > 1);

  const logSpeeds = new Map<string, number>();
  for (let round = 0; round < FITTING_ROUNDS; round++) {
    const gains = compared.flatMap((cells) => {
      const level = meanByRuns(cells, (cell) => cell.logSeconds + (logSpeeds.get(cell.name) ?? 0));
      return cells.map((cell) => ({ ...cell, gain: level - cell.logSeconds }));
    });
    for (const [name, cells] of groupBy(gains, (cell) => cell.name))
      logSpeeds.set(
        name,
        meanByRuns(cells, (cell) => cell.gain),
      );
  }
  return logSpeeds;
}

function meanByRuns<Cell extends { runs: number }>(cells: readonly Cell[], valueOf: (cell: Cell) => number): number {
  return sum(cells.map((cell) => cell.runs * valueOf(cell))) / sum(cells.map((cell) => cell.runs));
}

/** How much sooner a test ends on a node that ran its cache key lately. 0 until it has run both ways. */
export function warmSavingSeconds(runs: readonly Run[]): number {
  const warm = runs.filter((run) => run.warm === true).map(durationSeconds);
  const cold = runs.filter((run) => run.warm === false).map(durationSeconds);
  return warm.length > 0 && cold.length > 0 ? Math.max(0, median(cold) - median(warm)) : 0;
}
