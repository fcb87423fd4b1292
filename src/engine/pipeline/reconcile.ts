import { toSeconds } from '../../api/duration.ts';
import { isFinal, type TestRunStatus, type TestStatus } from '../../api/testrun-status.ts';
import { NOT_A_TIME, type Test } from '../../api/testrun.ts';
import { followPod, startAttempt, steady, wakeAt, withCause, type Pass } from './attempt.ts';
import type { Decision, Facts, Step } from './facts.ts';
import type { Cause, TestPod } from './observe.ts';
import { faultOf, inOrderOfNeeds, notBeforeSecondsOf, originSecondsOf } from './spec.ts';
import { invalidStatus, listed, summarise } from './summary.ts';

/** Why the run starts nothing at present. */
export function holdOf({
  run,
  standing,
  nowSeconds,
}: Pick<Facts, 'run' | 'standing' | 'nowSeconds'>): Cause | undefined {
  if (run.spec.suspend) return { reason: 'Suspended', message: 'The TestRun is suspended.' };
  if (notBeforeSecondsOf(run) === Infinity) return { reason: 'InvalidSpec', message: `spec.notBefore: ${NOT_A_TIME}.` };
  if (nowSeconds < notBeforeSecondsOf(run))
    return { reason: 'NotBefore', message: `The TestRun starts at ${run.spec.notBefore}.` };
  if (standing.behind)
    return { reason: 'ConcurrencyGroup', message: `TestRun ${standing.behind} of the same group has not finished.` };
  return undefined;
}

export function split(name: string, shards: Test['shards']): TestStatus[] {
  if (typeof shards !== 'number') return [{ name, phase: 'Pending' }];
  return Array.from({ length: shards }, (_, shard) => ({ name, shard, shards, phase: 'Pending' }));
}

/** The entries of each test, by its name. */
export function entriesOf(tests: readonly Test[], status?: TestRunStatus): Map<string, TestStatus[]> {
  const entries = new Map(tests.map(({ name }) => [name, [] as TestStatus[]]));
  for (const entry of status?.tests ?? []) entries.get(entry.name)?.push(entry);
  for (const { name, shards } of tests) if (entries.get(name)!.length === 0) entries.set(name, split(name, shards));
  return entries;
}

/** `outcomes` holds every test that this one needs and that has ended, with whether it succeeded. */
function advance(pass: Pass, test: Test, stored: TestStatus[], outcomes: ReadonlyMap<string, boolean>): TestStatus[] {
  const entries = stored.map((entry) => (isFinal(entry.phase) ? entry : followPod(pass, test, entry)));
  const end = (phase: 'Cancelled' | 'Skipped', cause: Cause): TestStatus[] =>
    entries.map((entry) => {
      if (isFinal(entry.phase)) return entry;
      const plannedStart = entry.startedAt && entry.plannedStart;
      return { ...withCause(entry, phase, cause), plannedStart, expectedEnd: undefined, progressPercent: undefined };
    });

  const { supersededBy } = pass.standing;
  if (supersededBy) return end('Cancelled', { reason: 'Superseded', message: `TestRun ${supersededBy} is newer.` });
  const failed = test.needs?.find((need) => outcomes.get(need) === false);
  if (failed) return end('Skipped', { reason: 'NeedFailed', message: `It needs ${failed}, which did not succeed.` });

  const unmet = test.needs?.filter((need) => !outcomes.has(need)) ?? [];
  const wait = pass.hold ?? (unmet.length > 0 ? { reason: 'Needs', message: `It needs ${listed(unmet)}.` } : undefined);
  const unsplit = test.shards === 'auto' && entries[0]!.shards === undefined;
  return (unsplit && !wait ? split(test.name, pass.chooseShards(test)) : entries).map((entry) => {
    if (entry.phase !== 'Pending') return entry;
    if (!wait) return startAttempt(pass, test, entry);
    const planned = pass.prediction?.startSeconds?.get(test.name);
    const plannedStart = steady(entry.plannedStart, planned, originSecondsOf(pass.run));
    return { ...withCause(entry, 'Pending', wait), plannedStart: pass.run.spec.suspend ? undefined : plannedStart };
  });
}

function advanceAll(pass: Pass): TestStatus[] {
  const { spec, status } = pass.run;
  const entries = entriesOf(spec.tests, status);
  const outcomes = new Map<string, boolean>();
  for (const test of inOrderOfNeeds(spec.tests)) {
    const next = advance(pass, test, entries.get(test.name)!, outcomes);
    entries.set(test.name, next);
    if (next.some(({ phase }) => isFinal(phase) && phase !== 'Succeeded')) outcomes.set(test.name, false);
    else if (next.every(({ phase }) => phase === 'Succeeded')) outcomes.set(test.name, true);
  }
  if (pass.hold?.reason === 'NotBefore') wakeAt(pass, notBeforeSecondsOf(pass.run));
  return [...entries.values()].flat();
}

/** A deadline that has passed ends a pod and keeps its logs, which matters for one whose test ran to its end. */
function stop(pod: TestPod): Step[] {
  if (!pod.lingers) return [{ type: 'delete', pod }];
  return pod.activeDeadlineSeconds === 1 ? [] : [{ type: 'limit', pod, activeDeadlineSeconds: 1 }];
}

/** Stops and lets go of every pod whose story the status has told. Ended pods stay, for their logs and their names. */
function tidy(pass: Pass, entries: readonly TestStatus[]): void {
  const live = new Set(entries.filter(({ phase }) => phase === 'Waiting' || phase === 'Running').map(({ pod }) => pod));
  for (const pod of pass.pods.values()) {
    if (live.has(pod.name)) continue;
    if (pod.state !== 'over' && !pod.terminating) pass.steps.push(...stop(pod));
    if (pod.pinned) pass.steps.push({ type: 'unpin', pod });
  }
}

function nextStatus(pass: Pass): TestRunStatus {
  const { metadata, spec, status } = pass.run;
  if (status && isFinal(status.phase)) return { ...status, observedGeneration: metadata.generation! };
  // A run that was accepted is not failed for an edit. Its times are checked where they are read.
  const fault = status?.tests ? undefined : faultOf(spec);
  return fault ? invalidStatus(pass, fault) : summarise(pass, advanceAll(pass));
}

/** The TestRun state machine. */
export function reconcile(facts: Facts): Decision {
  const pass: Pass = { ...facts, hold: holdOf(facts), steps: [], missing: [], wakeSeconds: Infinity };
  const status = nextStatus(pass);
  tidy(pass, status.tests ?? []);
  const { ttlSecondsAfterFinished } = facts.run.spec;
  if (status.finishedAt !== undefined && ttlSecondsAfterFinished !== undefined) {
    const expirySeconds = toSeconds(status.finishedAt) + ttlSecondsAfterFinished;
    if (facts.nowSeconds >= expirySeconds) pass.steps.push({ type: 'expire' });
    else wakeAt(pass, expirySeconds);
  }
  return { status, steps: pass.steps, missing: pass.missing, wakeSeconds: pass.wakeSeconds };
}
