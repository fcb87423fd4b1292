import type { TestRunStatus, TestStatus } from '../../api/testrun-status.ts';
import type { Cause } from './observe.ts';
import { labelOf } from './summary.ts';

/** When many tests fail at once, the status tells of the rest. */
const MAX_TEST_NOTICES = 10;

export interface Notice extends Cause {
  type: 'Normal' | 'Warning';
}

function testNotice(before: TestStatus | undefined, after: TestStatus): Notice | undefined {
  const message = `${labelOf(after)}: ${after.message}`;
  if (after.phase === 'Failed' && before?.phase !== 'Failed') return { type: 'Warning', reason: 'TestFailed', message };
  if (after.retried !== before?.retried) return { type: 'Warning', reason: 'Retrying', message };
  if (after.disruptions !== before?.disruptions) return { type: 'Warning', reason: 'Disrupted', message };
  return undefined;
}

/** The Events that a change of status deserves. A test that simply passes has none. */
export function noticesOf(before: TestRunStatus | undefined, after: TestRunStatus): Notice[] {
  const previous = new Map(before?.tests?.map((test) => [labelOf(test), test]));
  const notices = (after.tests ?? [])
    .flatMap((test) => testNotice(previous.get(labelOf(test)), test) ?? [])
    .slice(0, MAX_TEST_NOTICES);
  if (after.startedAt && !before?.startedAt)
    notices.unshift({ type: 'Normal', reason: 'Started', message: 'The first test has started.' });
  if (before?.phase === 'Suspended' && (after.phase === 'Pending' || after.phase === 'Running'))
    notices.push({ type: 'Normal', reason: 'Resumed', message: 'The TestRun is no longer suspended.' });

  for (const { type, status, reason, message } of after.conditions ?? []) {
    if (before?.conditions?.some((old) => old.type === type && old.status === status)) continue;
    if (type === 'DeadlineMet' && status === 'False')
      notices.push({ type: 'Warning', reason: `Deadline${reason}`, message });
    else if (type === 'Suspended') notices.push({ type: 'Normal', reason, message });
    else if (type === 'Finished' && status === 'True')
      notices.push({ type: after.phase === 'Failed' ? 'Warning' : 'Normal', reason, message });
    else if (type === 'Stalled' && !after.finishedAt) notices.push({ type: 'Warning', reason, message });
  }
  return notices;
}
