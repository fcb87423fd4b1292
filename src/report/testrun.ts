// A TestRun's status, in words.
import { toSeconds } from '../api/duration.ts';
import { type Condition, isFinal, type TestPhase, type TestStatus } from '../api/testrun-status.ts';
import type { TestRun } from '../api/testrun.ts';
import { humanDuration } from './units.ts';

export function conditionOf({ status }: TestRun, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

/** The one sentence that says most about the run. */
export function headlineOf(run: TestRun): string {
  const stalled = conditionOf(run, 'Stalled');
  if (stalled?.status === 'True' && !isFinal(run.status?.phase)) return `Stalled: ${stalled.message}`;
  return conditionOf(run, 'Finished')?.message ?? 'No operator has taken it up yet.';
}

/** Of a test or a run that has started and ended. */
export function secondsTaken({
  startedAt,
  finishedAt,
}: {
  startedAt?: string;
  finishedAt?: string;
}): number | undefined {
  return startedAt && finishedAt ? Math.max(0, toSeconds(finishedAt) - toSeconds(startedAt)) : undefined;
}

/** What follows a test's name when it has reached this state. Undefined for the states that every test passes. */
export function newsOf(test: TestStatus): string | undefined {
  const { phase, reason, message = '', node, attempt } = test;
  const seconds = secondsTaken(test);
  const after = seconds === undefined ? '' : ` after ${humanDuration(seconds)}`;
  if (phase === 'Succeeded') return `succeeded${after}`;
  if (phase === 'Failed') return `failed${after}: ${message}`;
  if (isFinal(phase)) return `was ${phase.toLowerCase()}: ${message}`;
  if (phase === 'Running') return reason ? `is stuck: ${message}` : `started on ${node}`;
  if (reason === undefined || reason === 'Starting' || reason === 'Needs') return undefined;
  return `${phase === 'Pending' && attempt ? 'will run again' : 'waits'}: ${message}`;
}

/** As in `3 succeeded, 1 failed, 2 running`. */
export function tallyOf({ status }: TestRun): string {
  const words: Record<TestPhase, string> = {
    Succeeded: 'succeeded',
    Failed: 'failed',
    Skipped: 'skipped',
    Cancelled: 'cancelled',
    Running: 'running',
    Waiting: 'waiting',
    Pending: 'pending',
  };
  const counts = Object.entries(words).flatMap(([phase, word]) => {
    const count = status?.tests?.filter((test) => test.phase === phase).length;
    return count ? `${count} ${word}` : [];
  });
  return counts.join(', ') || 'no test started';
}

export function progressOf(run: TestRun, nowSeconds: number): string {
  const finish = run.status?.predictedFinish;
  if (finish === undefined) return tallyOf(run);
  const leftSeconds = Math.round(toSeconds(finish) - nowSeconds);
  return `${tallyOf(run)}; ${leftSeconds > 0 ? `about ${humanDuration(leftSeconds)} to go` : 'due to finish'}`;
}
