import { parseDuration, toSeconds, toTimestamp } from '../../api/duration.ts';
import { MAX_MESSAGE_LENGTH, type TestPhase, type TestStatus } from '../../api/testrun-status.ts';
import type { Test } from '../../api/testrun.ts';
import type { Decision, Facts } from './facts.ts';
import { STALLING_REASONS, type Cause, type Result, type TestPod } from './observe.ts';
import { podNameOf } from './pod.ts';
import { originSecondsOf } from './spec.ts';

/** How often a test runs again, free of its `retries`, after losing its pod. */
export const MAX_DISRUPTIONS = 10;
/** How long past a timeout the kubelet has to act, before the pod is deleted. It covers clocks that disagree. */
const TIMEOUT_BACKSTOP_SECONDS = 60;
const PROGRESS_SECONDS = 10;

/** One pass of the state machine: its facts, and what it has decided so far. */
export interface Pass extends Facts, Omit<Decision, 'status'> {
  /** Why the run starts nothing at present. */
  hold?: Cause;
}

export function wakeAt(pass: Pass, seconds: number): void {
  pass.wakeSeconds = Math.min(pass.wakeSeconds, seconds);
}

export function clip(message: string): string {
  return message.length > MAX_MESSAGE_LENGTH ? `${message.slice(0, MAX_MESSAGE_LENGTH - 3)}...` : message;
}

export function withCause(entry: TestStatus, phase: TestPhase, cause?: Partial<Cause>): TestStatus {
  return { ...entry, phase, reason: cause?.reason, message: cause?.message && clip(cause.message) };
}

function stamp(seconds: number | undefined): string | undefined {
  return seconds !== undefined && Number.isFinite(seconds) ? toTimestamp(Math.round(seconds)) : undefined;
}

/** Keeps an estimate until it is out by a tenth of its distance, so that even one that keeps slipping is seldom written. */
export function steady(old: string | undefined, seconds: number | undefined, fromSeconds: number): string | undefined {
  if (old === undefined || seconds === undefined) return old ?? stamp(seconds);
  return Math.abs(seconds - toSeconds(old)) > Math.max(5, (seconds - fromSeconds) / 10) ? stamp(seconds) : old;
}

function record(pass: Pass, test: Test, entry: TestStatus, result: Result): TestStatus {
  const { name, shard, shards, attempt = 0, retried, disruptions } = entry;
  const ended: TestStatus = {
    ...entry,
    node: result.node,
    plannedStart: stamp(result.plannedStartSeconds) ?? entry.plannedStart,
    startedAt: stamp(result.startedSeconds) ?? entry.startedAt,
    finishedAt: stamp(result.endedSeconds ?? pass.nowSeconds),
    exitCode: result.exitCode,
    expectedEnd: undefined,
    progressPercent: undefined,
  };
  const again = (counts: Pick<TestStatus, 'retried' | 'disruptions'>): TestStatus => {
    const next = { name, shard, shards, retried, disruptions, ...counts, attempt: attempt + 1 };
    return withCause(
      { ...next, phase: 'Pending', pod: entry.pod, finishedAt: stamp(pass.nowSeconds) },
      'Pending',
      result,
    );
  };
  if (result.outcome === 'succeeded') return withCause(ended, 'Succeeded');
  if (result.outcome === 'disrupted') {
    if ((pass.hold || pass.withdrawn.has(entry.pod!)) && ended.startedAt === undefined) return again({});
    if ((disruptions ?? 0) < MAX_DISRUPTIONS) return again({ disruptions: (disruptions ?? 0) + 1 });
  }
  if ((retried ?? 0) < (test.retries ?? 0)) return again({ retried: (retried ?? 0) + 1 });
  return withCause(ended, 'Failed', result);
}

/** Returns a result only if the kubelet has failed to stop the pod. */
function enforceTimeout(pass: Pass, { timeout }: Test, pod: TestPod): Result | undefined {
  const { node, startedSeconds, acceptedSeconds } = pod;
  if (timeout === undefined || startedSeconds === undefined) return undefined;
  const endSeconds = startedSeconds + parseDuration(timeout);
  if (pass.nowSeconds >= endSeconds + TIMEOUT_BACKSTOP_SECONDS)
    return { outcome: 'failed', reason: 'TimedOut', message: `It ran for more than ${timeout}.`, node, startedSeconds };
  wakeAt(pass, endSeconds + TIMEOUT_BACKSTOP_SECONDS);
  // One more second, since the start is rounded down.
  const activeDeadlineSeconds = Math.ceil(endSeconds - Math.min(acceptedSeconds ?? Infinity, startedSeconds)) + 1;
  if (activeDeadlineSeconds < (pod.activeDeadlineSeconds ?? 2 ** 31))
    pass.steps.push({ type: 'limit', pod, activeDeadlineSeconds });
  return undefined;
}

function describe(pass: Pass, entry: TestStatus, pod: TestPod): TestStatus {
  const { startedSeconds, progress, wait } = pod;
  // A lagging cache must not take a test back to Waiting.
  if (entry.phase === 'Running' && startedSeconds === undefined) return entry;
  // Until a pod has a booking, the engine only guesses from the size of the queue.
  const predicted = pod.node === undefined ? pass.prediction?.podStartSeconds?.(pod.name) : undefined;
  const planned = predicted ?? pod.plannedStartSeconds;
  const bound = pod.state === 'active' && planned !== undefined;
  const live: TestStatus = {
    ...entry,
    node: pod.node,
    plannedStart: bound ? stamp(planned) : steady(entry.plannedStart, planned, originSecondsOf(pass.run)),
    finishedAt: undefined,
  };
  // The kubelet rewords a fault as it backs off and tries again, and the first words name the cause.
  const sameFault = wait && wait.reason === entry.reason && STALLING_REASONS.has(wait.reason);
  const cause = sameFault ? entry : wait;
  if (startedSeconds === undefined) return withCause(live, 'Waiting', cause);
  if (progress !== undefined) wakeAt(pass, pass.nowSeconds + PROGRESS_SECONDS);
  return {
    ...withCause(live, 'Running', cause),
    startedAt: stamp(startedSeconds),
    expectedEnd: steady(entry.expectedEnd, pod.expectedEndSeconds, startedSeconds),
    progressPercent: progress && Math.max(entry.progressPercent ?? 0, Math.min(90, Math.floor(progress * 10) * 10)),
  };
}

/** Brings an entry that is not final up to date with its present attempt's pod. */
export function followPod(pass: Pass, test: Test, stored: TestStatus): TestStatus {
  const name = podNameOf(pass.run, stored);
  const entry = { ...stored, pod: name };
  const pod = pass.pods.get(name);
  const result = pass.results.get(name) ?? pod?.result ?? (pod && enforceTimeout(pass, test, pod));
  if (result) return record(pass, test, entry, result);
  if (pod) {
    if (pass.hold && pod.state === 'idle') pass.steps.push({ type: 'withdraw', pod });
    return describe(pass, entry, pod);
  }
  if (stored.phase === 'Pending') return stored;
  if (!pass.absent.has(name)) {
    pass.missing.push(name);
    return stored;
  }
  // The test may have finished, so only its author's `retries` can allow another run.
  const message = 'Its pod was removed, finalizer and all, before its result could be read.';
  return record(pass, test, entry, { outcome: 'failed', reason: 'ResultLost', message, node: entry.node });
}

/** When the next attempt may begin: not beside the last one, and ever later on a cluster that keeps losing pods. */
function restartSeconds(pass: Pass, { pod, finishedAt, disruptions = 0 }: TestStatus): number {
  if (pod === undefined || finishedAt === undefined) return -Infinity;
  const stopping = (pass.pods.get(pod)?.state ?? 'over') !== 'over';
  const graceSeconds = stopping ? (pass.run.spec.podTemplate?.spec?.terminationGracePeriodSeconds ?? 30) + 5 : 0;
  const delaySeconds = Math.max(graceSeconds, disruptions > 2 ? Math.min(60, 2 ** (disruptions - 2)) : 0);
  return delaySeconds > 0 ? toSeconds(finishedAt) + delaySeconds : -Infinity;
}

/** Asks for the pod of a Pending entry whose needs are met. */
export function startAttempt(pass: Pass, test: Test, entry: TestStatus): TestStatus {
  const refusal = pass.refusals.get(test.name);
  if (refusal && refusal.retrySeconds === undefined)
    return { ...withCause(entry, 'Failed', refusal), finishedAt: stamp(pass.nowSeconds) };
  const fromSeconds = Math.max(restartSeconds(pass, entry), refusal?.retrySeconds ?? -Infinity);
  if (pass.nowSeconds < fromSeconds) wakeAt(pass, fromSeconds);
  else pass.steps.push({ type: 'create', test, entry });
  if (refusal) return refusal.reason === entry.reason ? entry : withCause(entry, 'Pending', refusal);
  // After an attempt, the entry goes on saying how that one ended.
  if (entry.attempt && entry.reason !== 'Suspended') return entry;
  return withCause(entry, 'Pending', { reason: 'Starting', message: 'Its pod is being created.' });
}
