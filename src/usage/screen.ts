// Decides which of a source's samples to believe.
import type { Resources } from '../api/resources.ts';
import type { NodeSample, PodSample, Usage } from '../api/usage.ts';

/** The agent's buffer, plus room for clocks that differ. */
const MAX_AGE_SECONDS = 180;
const MAX_AHEAD_SECONDS = 90;
const MAX_WINDOW_SECONDS = 600;
/** Rates over roughly timed windows overshoot, and a node has more than its allocatable; beyond this is rubbish. */
const MAX_TIMES_NODE = 4;

export type Fault = 'stale' | 'invalid';

/** Takes the impossible figures out of a sample, and says what is wrong with it if nothing of use is left. */
export function screen(sample: PodSample | NodeSample, node: Resources, nowSeconds: number): Fault | undefined {
  const windowSeconds = sample.toSeconds - sample.fromSeconds;
  if (!(windowSeconds > 0 && windowSeconds <= MAX_WINDOW_SECONDS)) return 'invalid';
  if (sample.toSeconds > nowSeconds + MAX_AHEAD_SECONDS) return 'invalid';
  if (sample.toSeconds < nowSeconds - MAX_AGE_SECONDS) return 'stale';
  dropImpossible(sample, node);
  if ('containers' in sample) for (const usage of Object.values(sample.containers ?? {})) dropImpossible(usage, node);
  return sample.cpuCores === undefined && sample.memoryBytes === undefined ? 'invalid' : undefined;
}

function dropImpossible(usage: Usage, node: Resources): void {
  const within = (figure: number | undefined, min: number, max: number): number | undefined =>
    figure !== undefined && figure >= min && figure <= max ? figure : undefined;
  usage.cpuCores = within(usage.cpuCores, 0, node.cpuCores * MAX_TIMES_NODE);
  // Whatever runs has some memory, so a zero is a reading that failed.
  usage.memoryBytes = within(usage.memoryBytes, 1, node.memoryBytes * MAX_TIMES_NODE);
  usage.kernelPeakBytes = within(usage.kernelPeakBytes, 1, node.memoryBytes * MAX_TIMES_NODE);
  usage.oomKills = within(usage.oomKills, 0, Number.MAX_SAFE_INTEGER);
}
