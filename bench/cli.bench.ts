// How long each command takes as a user runs it: a new process of the built program, its output going to a file.
//
//   npm run bench -- cli [start] [files] [assess] [cluster] [--cpu]
//
// Times are wall-clock. With --cpu they are the process's user and system time instead, which other work on the machine
// disturbs less, but which leaves out the API server's and Prometheus's share. Inputs are seeded and made up, apart from
// the bundled recordings. "Growth" is the time for the large input over the time for one a quarter of its size, divided
// by four: 1 is linear, and 4 would be quadratic. The cluster is a real control plane with a fake kubelet, on the same
// cores. `operator` and `watchdog` never end, so only their loading is timed.
import { Sandbox } from '../test/support/processes.ts';
import { assess } from './cli/assess.ts';
import { cluster } from './cli/cluster.ts';
import { files, start } from './cli/files.ts';
import { Stopwatch } from './cli/stopwatch.ts';
import type { Figure } from './main.ts';

const PARTS: Record<string, (stopwatch: Stopwatch) => Promise<void>> = { start, files, assess, cluster };

export default async function run(args: string[]): Promise<Figure[]> {
  const asked = args.filter((arg) => arg !== '--cpu');
  if (asked.some((part) => !(part in PARTS))) throw new Error(`The parts are ${Object.keys(PARTS).join(', ')}`);
  const stopwatch = new Stopwatch(new Sandbox(), args.includes('--cpu'));
  try {
    for (const part of asked.length > 0 ? asked : Object.keys(PARTS)) await PARTS[part](stopwatch);
  } finally {
    await stopwatch.sandbox.close();
  }
  return stopwatch.figures;
}
