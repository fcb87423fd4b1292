import { seededRandom } from '../planner/random.ts';
import { groupBy } from '../profile/statistics.ts';
import type { Arriving, Recorded } from './simulate.ts';

/** Each job's older half is the history, and the rest is what may be replayed, so that no run is foreseen by itself. */
export function splitRuns(recorded: readonly Recorded[]): { history: Recorded[]; unseen: Recorded[] } {
  const jobs = [...groupBy(recorded, ({ job }) => job).values()];
  return {
    history: jobs.flatMap((runs) => runs.slice(0, runs.length >> 1)),
    unseen: jobs.flatMap((runs) => runs.slice(runs.length >> 1)),
  };
}

/** `count` runs, drawn with repetition, that all arrive at once. */
export function drawBacklog(pool: readonly Recorded[], count: number, seed = 1): Arriving[] {
  const random = seededRandom(seed);
  return Array.from({ length: count }, (_, index) => ({
    ...pool[Math.floor(random() * pool.length)]!,
    id: `run-${index}`,
    atSeconds: 0,
  }));
}
