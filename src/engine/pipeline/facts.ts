import type { TestRunStatus, TestStatus } from '../../api/testrun-status.ts';
import type { Test, TestRun } from '../../api/testrun.ts';
import type { Standing } from './group.ts';
import type { Cause, Result, TestPod } from './observe.ts';

/** The API server's refusal of a test's pod. */
export interface Refusal extends Cause {
  /** Absent if asking again cannot help. */
  retrySeconds?: number;
}

/** What the run's latest plan expects. */
export interface Prediction {
  /** Absent while some test has no profile, or no node. */
  finishSeconds?: number;
  /** Some pod cannot start, so the finish is only the soonest possible. */
  blocked?: boolean;
  /** By test name. */
  startSeconds?: ReadonlyMap<string, number>;
  /** By pod name. */
  podStartSeconds?(name: string): number | undefined;
  /** Why the reservation cannot be honoured as asked. */
  reservationFault?: string;
}

/** What the state machine decides from. Any of it may be out of date. */
export interface Facts {
  run: TestRun;
  /** The run's pods, by name. */
  pods: ReadonlyMap<string, TestPod>;
  /** The first result seen of each pod, by name. It outlives the pod, and outranks what the pod said later. */
  results: ReadonlyMap<string, Result>;
  /** Pods that the API server itself has just said are gone. */
  absent: ReadonlySet<string>;
  /** Pods that a hold has had deleted. The hold may be over by the time that they are seen to go. */
  withdrawn: ReadonlySet<string>;
  /** By test name. */
  refusals: ReadonlyMap<string, Refusal>;
  standing: Standing;
  prediction?: Prediction;
  /** The count for a test with `shards: auto`, asked for when it is ready to start. */
  chooseShards(test: Test): number;
  nowSeconds: number;
}

export type Step =
  | { type: 'create'; test: Test; entry: TestStatus }
  | { type: 'delete'; pod: TestPod }
  /** Delete it only if it has not changed, and so has still not started. */
  | { type: 'withdraw'; pod: TestPod }
  /** Have the kubelet enforce the timeout: on the clock that timed the start, with the logs kept, and without PAST. */
  | { type: 'limit'; pod: TestPod; activeDeadlineSeconds: number }
  /** Remove the result finalizer. */
  | { type: 'unpin'; pod: TestPod }
  /** Delete the TestRun. */
  | { type: 'expire' };

/**
 * The steps follow from the status, so take none until the status is stored, on condition that the TestRun is still the
 * version decided from. That one rule makes crashes, stale caches and rival leaders harmless.
 */
export interface Decision {
  status: TestRunStatus;
  steps: Step[];
  /** Pods that should exist and are not among the facts. Ask the API server, and decide again. */
  missing: string[];
  /** Infinity when only a change can matter. */
  wakeSeconds: number;
}
