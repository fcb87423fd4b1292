import type { Resources } from '../api/resources.ts';
import type { Run } from '../profile/run.ts';
import { durationSeconds } from '../profile/series.ts';
import { groupBy } from '../profile/statistics.ts';
import type { Booking, NodeTimeline } from './model.ts';
import { byName } from './search.ts';

/** A recorded run, and where and when a simulation played it. */
interface Played {
  id: string;
  job: string;
  run: Run;
  node: string;
  atSeconds: number;
  startSeconds: number;
  endSeconds: number;
}

/** A run is drawn as it was recorded, stretched evenly by the slowdown that it suffered. */
function bookingOf({ id, job, run, atSeconds, startSeconds, endSeconds }: Played): Booking {
  const stretch = (endSeconds - startSeconds) / durationSeconds(run);
  const cpuCores = run.cpuCores.map((cores) => cores / stretch);
  const curve = { startSeconds, stepSeconds: run.stepSeconds * stretch, cpuCores, memoryBytes: run.memoryBytes };
  return { name: id, test: job, curve, waitingSinceSeconds: atSeconds };
}

export function playedTimelines(runs: readonly Played[], capacity: Resources): NodeTimeline[] {
  return [...groupBy(runs, ({ node }) => node)]
    .map(([name, played]) => ({ name, capacity, bookings: played.map(bookingOf) }))
    .sort((a, b) => byName(a.name, b.name));
}
