import { toSeconds, toTimestamp } from '../../api/duration.ts';
import { isFinal, type Condition, type TestRunStatus, type TestStatus } from '../../api/testrun-status.ts';
import { NOT_A_DEADLINE } from '../../api/testrun.ts';
import { clip, steady, wakeAt, type Pass } from './attempt.ts';
import { arrivalOf } from './group.ts';
import { STALLING_REASONS, type Cause } from './observe.ts';
import { deadlineSecondsOf, originSecondsOf } from './spec.ts';

type Verdict = Cause & Pick<Condition, 'status'>;
type Phase = NonNullable<TestRunStatus['phase']>;

export function listed(names: readonly string[]): string {
  return names.length > 3 ? `${names.slice(0, 2).join(', ')} and ${names.length - 2} more` : names.join(', ');
}

export function labelOf({ name, shard }: Pick<TestStatus, 'name' | 'shard'>): string {
  return shard === undefined ? name : `${name}[${shard}]`;
}

function causeOf(entry: TestStatus): Cause {
  return { reason: entry.reason ?? entry.phase, message: `${labelOf(entry)}: ${entry.message ?? entry.phase}` };
}

function now({ nowSeconds }: Pass): string {
  return toTimestamp(Math.floor(nowSeconds));
}

function conditionsOf(pass: Pass, verdicts: Record<string, Verdict | undefined>): Condition[] {
  const { metadata, status } = pass.run;
  return Object.entries(verdicts).flatMap(([type, verdict]) => {
    if (!verdict) return [];
    const old = status?.conditions?.find((condition) => condition.type === type);
    const lastTransitionTime = old?.status === verdict.status ? old.lastTransitionTime : now(pass);
    const observedGeneration = metadata.generation!;
    return { type, ...verdict, message: clip(verdict.message), observedGeneration, lastTransitionTime };
  });
}

/** Such a run is finished too, so that whoever waits for it is not left waiting. */
export function invalidStatus(pass: Pass, message: string): TestRunStatus {
  const holds: Verdict = { status: 'True', reason: 'InvalidSpec', message };
  return {
    observedGeneration: pass.run.metadata.generation!,
    phase: 'Failed',
    finishedAt: now(pass),
    conditions: conditionsOf(pass, { Finished: holds, Succeeded: { ...holds, status: 'False' }, Stalled: holds }),
  };
}

function phaseOf({ run }: Pass, tests: readonly TestStatus[], started: boolean): Phase {
  if (tests.some(({ phase }) => !isFinal(phase)))
    return run.spec.suspend ? 'Suspended' : started ? 'Running' : 'Pending';
  if (tests.some(({ phase }) => phase === 'Cancelled')) return 'Cancelled';
  return tests.every(({ phase }) => phase === 'Succeeded') ? 'Succeeded' : 'Failed';
}

/** The one line that says most about the run. */
function headline(pass: Pass, phase: Phase, tests: readonly TestStatus[]): Cause {
  const having = (wanted: TestStatus['phase']): TestStatus[] => tests.filter((test) => test.phase === wanted);
  if (phase === 'Succeeded') return { reason: 'Succeeded', message: 'Every test succeeded.' };
  if (phase === 'Cancelled') return { reason: 'Superseded', message: having('Cancelled')[0]!.message! };
  if (phase === 'Failed') {
    const failed = having('Failed');
    return { reason: 'Failed', message: `${listed(failed.map(labelOf))} failed. ${causeOf(failed[0]!).message}` };
  }
  if (pass.hold) return pass.hold;
  if (having('Running').length > 0) return { reason: 'Running', message: 'Tests are running.' };
  return causeOf(having('Waiting')[0] ?? having('Pending').find(({ reason }) => reason !== 'Needs') ?? tests[0]!);
}

function predictedSeconds({ prediction }: Pass): number | undefined {
  return prediction?.blocked ? undefined : prediction?.finishSeconds;
}

function deadlineVerdict(pass: Pass, phase: Phase, tests: readonly TestStatus[]): Verdict | undefined {
  const deadlineSeconds = deadlineSecondsOf(pass.run);
  if (pass.run.spec.deadline === undefined || phase === 'Cancelled') return undefined;
  if (deadlineSeconds === undefined)
    return { status: 'Unknown', reason: 'InvalidSpec', message: `spec.deadline: ${NOT_A_DEADLINE}. It is ignored.` };
  const deadline = `spec.deadline (${toTimestamp(deadlineSeconds)})`;
  if (isFinal(phase)) {
    const endSeconds = Math.max(...tests.map(({ finishedAt }) => (finishedAt ? toSeconds(finishedAt) : 0)));
    return endSeconds <= deadlineSeconds
      ? { status: 'True', reason: 'Met', message: `The run finished by ${deadline}.` }
      : { status: 'False', reason: 'Missed', message: `The run finished after ${deadline}.` };
  }
  const goesOn = 'The run goes on as fast as it can.';
  if (pass.nowSeconds >= deadlineSeconds)
    return { status: 'False', reason: 'Passed', message: `${deadline} has passed. ${goesOn}` };
  wakeAt(pass, deadlineSeconds);
  if ((pass.prediction?.finishSeconds ?? 0) > deadlineSeconds)
    return { status: 'False', reason: 'Unmeetable', message: `No plan meets ${deadline}. ${goesOn}` };
  return predictedSeconds(pass) === undefined
    ? {
        status: 'Unknown',
        reason: 'NoPrediction',
        message: 'The run is held, or a test has no profile or node, or cannot start.',
      }
    : { status: 'Unknown', reason: 'OnTrack', message: `The plan meets ${deadline}.` };
}

function stalledVerdict({ hold, prediction }: Pass, tests: readonly TestStatus[]): Verdict | undefined {
  const stalled = tests.find(({ reason }) => STALLING_REASONS.has(reason ?? ''));
  if (stalled) return { status: 'True', ...causeOf(stalled) };
  if (hold?.reason === 'InvalidSpec') return { status: 'True', ...hold };
  const message = hold?.reason === 'NotBefore' && prediction?.reservationFault;
  return message ? { status: 'True', reason: 'ReservationTooLarge', message } : undefined;
}

export function summarise(pass: Pass, tests: TestStatus[]): TestRunStatus {
  const { run } = pass;
  const finishSeconds = predictedSeconds(pass);
  const startedAt = run.status?.startedAt ?? tests.flatMap((test) => test.startedAt ?? []).sort()[0];
  const phase = phaseOf(pass, tests, startedAt !== undefined);
  const finished = isFinal(phase);
  const cause = headline(pass, phase, tests);
  return {
    observedGeneration: run.metadata.generation!,
    phase,
    done: `${tests.filter((test) => isFinal(test.phase)).length}/${tests.length}`,
    arrival: run.spec.concurrencyGroup && arrivalOf(run),
    startedAt,
    predictedFinish:
      finished || phase === 'Suspended' || finishSeconds === undefined
        ? undefined
        : steady(run.status?.predictedFinish, finishSeconds, originSecondsOf(run)),
    finishedAt: finished ? now(pass) : undefined,
    conditions: conditionsOf(pass, {
      Finished: { status: finished ? 'True' : 'False', ...cause },
      Succeeded: finished ? { status: phase === 'Succeeded' ? 'True' : 'False', ...cause } : undefined,
      Stalled: stalledVerdict(pass, tests),
      Suspended: phase === 'Suspended' ? { status: 'True', ...cause } : undefined,
      DeadlineMet: deadlineVerdict(pass, phase, tests),
    }),
    tests,
  };
}
