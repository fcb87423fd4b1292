import type { Wait } from '../api/wait.ts';
import type { Booking } from '../planner/booking.ts';
import type { PodView } from '../pods/views.ts';
import type { Advice } from './contract.ts';
import type { NodeState } from './node-state.ts';
import type { Cohort } from './queue.ts';

/**
 * Where the engine has a pod. It runs ahead of the pod's own phase, which lags behind the engine's actions.
 * - `idle`: not the engine's to move: held by somebody else, being deleted, or left to kube-scheduler.
 * - `queued`: waiting for room. It may have a reservation.
 * - `provisional`: booked, and on its way through kube-scheduler.
 * - `gated`: bound, behind its closed init gate.
 * - `started`: bound and let go.
 */
export type Stage = 'idle' | 'queued' | 'provisional' | 'gated' | 'started';

/** Pods are served by when they arrived. Those of one TestRun share an arrival, and go by critical path among themselves. */
export interface Arrival {
  seconds: number;
  sequence: number;
}

/** What the engine keeps about a managed pod until it ends. */
export class Entry {
  pod: PodView;
  stage: Stage = 'idle';
  readonly arrival: Arrival;
  readonly sequence: number;
  /** When the engine first heard of it. */
  readonly seenSeconds: number;
  /** False while only kube-scheduler has mentioned it. */
  announced = false;
  advice: Advice | undefined;
  node: NodeState | undefined;
  booking: Booking | undefined;
  /** When the present stage next needs attention. */
  stageSeconds = Infinity;
  /** Its place in the timers. */
  dueSeconds = Infinity;

  cohort: Cohort | undefined;
  /** When its turn first came and there was no room. */
  refusedSeconds = Infinity;
  /** Its wait budget is nearly spent, or it takes up an advance reservation. */
  urgent = false;
  /** Its wait budget is spent. */
  overdue = false;
  /** The advised pools, for as long as they bind. */
  pools: readonly string[] | undefined;
  /** Mean CPU times duration, as estimated when it was queued. */
  workCoreSeconds = 0;
  /** The work that was waiting for the same nodes at that time. */
  aheadCoreSeconds = 0;

  /** The few nodes that kube-scheduler found feasible, when the engine had to refuse them all. */
  offered: readonly string[] | undefined;
  /** The nodes that filter passed, best first. */
  passed: readonly string[] = [];
  /** It is at its init gate, and no start that fits has been found for it. */
  unplanned = false;
  /** When its init gate must be opened, room or not. */
  lastGoSeconds = Infinity;
  /** It cannot have started before this, whatever its node's clock says. */
  earliestStartSeconds = -Infinity;

  wait: Wait | undefined;
  explanations = 0;

  constructor(pod: PodView, arrival: Arrival, sequence: number, nowSeconds: number) {
    this.pod = pod;
    this.arrival = arrival;
    this.sequence = sequence;
    this.seenSeconds = nowSeconds;
  }

  waitedSeconds(nowSeconds: number): number {
    return nowSeconds - Math.min(this.pod.createdSeconds, this.seenSeconds);
  }

  budgetEndSeconds(): number {
    return Math.min(this.pod.createdSeconds, this.seenSeconds) + (this.pod.budgetSeconds ?? Infinity);
  }
}
