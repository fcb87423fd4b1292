import { monotonicSeconds } from '../../kube/time.ts';
import type { Run } from '../../profile/run.ts';
import { onSteps } from '../files/steps.ts';
import { type Ending, supervise } from './supervisor.ts';
import { measureDescendants } from './tree.ts';

const FIRST_SAMPLE_SECONDS = 0.05;
const MAX_SAMPLE_SECONDS = 1;

export interface Recording {
  run: Run;
  ending: Ending;
  wallSeconds: number;
}

/** Runs a command to its end, and measures its whole process tree in steps of `stepSeconds`. */
export async function record(command: readonly string[], stepSeconds: number): Promise<Recording> {
  const supervised = await supervise(command);
  const startSeconds = monotonicSeconds();
  const stretchSeconds: number[] = [];
  const stretches = { cpuCores: [] as number[], memoryBytes: [] as number[] };
  let last = { ageSeconds: 0, cpuSeconds: 0, memoryBytes: 0 };

  const sample = (): void => {
    const now = { ageSeconds: monotonicSeconds() - startSeconds, ...measureDescendants(supervised.rootPid) };
    const seconds = now.ageSeconds - last.ageSeconds;
    stretchSeconds.push(seconds);
    // The total falls when a process ends under a parent that ignores SIGCHLD: the kernel then forgets its time.
    stretches.cpuCores.push(Math.max(0, now.cpuSeconds - last.cpuSeconds) / seconds);
    stretches.memoryBytes.push(now.memoryBytes || last.memoryBytes);
    last = now;
  };

  // Samples fall on the steps' edges. The first few come sooner, so that a short command's memory is seen at all.
  const periodSeconds = stepSeconds / Math.ceil(stepSeconds / MAX_SAMPLE_SECONDS);
  let timer: NodeJS.Timeout;
  const schedule = (): void => {
    const ageSeconds = monotonicSeconds() - startSeconds;
    const toEdgeSeconds = periodSeconds - (ageSeconds % periodSeconds);
    const delaySeconds = Math.min(toEdgeSeconds, Math.max(FIRST_SAMPLE_SECONDS, ageSeconds));
    timer = setTimeout(
      () => {
        sample();
        schedule();
      },
      Math.ceil(delaySeconds * 1000) + 1,
    );
  };

  schedule();
  try {
    const ending = await supervised.ending;
    sample();
    if (!stretches.memoryBytes.some(Boolean)) stretches.memoryBytes = [];
    const outcome = ending.signalled ? 'interrupted' : ending.exitCode === 0 ? 'complete' : 'failed';
    const run: Run = { ...onSteps(stretches, stretchSeconds, stepSeconds), outcome };
    return { run, ending, wallSeconds: last.ageSeconds };
  } finally {
    clearTimeout(timer!);
    supervised.release();
  }
}
