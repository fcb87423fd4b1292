import { toSeconds } from '../../api/duration.ts';
import { isFinal } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import { notBeforeSecondsOf } from './spec.ts';

/** What a run's concurrency group means for it. */
export interface Standing {
  supersededBy?: string;
  behind?: string;
}

/** Creation times are whole seconds; the first resource version that the operator saw orders runs within one. */
export function arrivalOf({ metadata, status }: TestRun): string {
  return status?.arrival ?? metadata.resourceVersion!;
}

function isNewer(a: TestRun, b: TestRun): boolean {
  const seconds = toSeconds(a.metadata.creationTimestamp!) - toSeconds(b.metadata.creationTimestamp!);
  return (seconds || Number(arrivalOf(a)) - Number(arrivalOf(b))) > 0;
}

function hasStarted({ status }: TestRun): boolean {
  return status?.startedAt !== undefined;
}

/** Waits that say nothing against a run, and that the older runs may be the cause of. */
const BLAMELESS_WAITS = new Set(['Quota', 'ConcurrencyGroup', 'Suspended']);

/** A template is checked only when it becomes a pod, so a run takes the place of others once it has one. */
function isViable(run: TestRun): boolean {
  const { phase, tests = [] } = run.status!;
  if (phase === 'Cancelled') return false;
  return hasStarted(run) || tests.some((test) => test.phase === 'Waiting' || BLAMELESS_WAITS.has(test.reason ?? ''));
}

/** Only runs that the operator has accepted count, so that one with a mistake in it cancels nothing. */
export function standingOf(run: TestRun, group: readonly TestRun[], nowSeconds: number): Standing {
  const others = group.filter(
    (other) => other.metadata.uid !== run.metadata.uid && other.status?.tests && !other.metadata.deletionTimestamp,
  );
  const successor = others.find(
    (other) =>
      isNewer(other, run) &&
      isViable(other) &&
      notBeforeSecondsOf(other) <= nowSeconds &&
      (other.spec.concurrencyPolicy !== 'Replace' || !hasStarted(run)),
  );
  if (successor) return { supersededBy: successor.metadata.name };
  if (run.spec.concurrencyPolicy !== 'Replace') return {};
  return { behind: others.find((other) => isNewer(run, other) && !isFinal(other.status?.phase))?.metadata.name };
}
