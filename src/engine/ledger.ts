import type { PlannerSettings } from '../api/settings/planner.ts';
import { mayRunAlone } from '../planner/alone.ts';
import type { Booking } from '../planner/booking.ts';
import { type Demand, Demands } from '../planner/demand.ts';
import { Heap } from '../planner/heap.ts';
import type { Seeker } from '../planner/placement.ts';
import { queryOf } from '../pods/query.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import { Cluster, type Eligible } from './cluster.ts';
import type { Action } from './contract.ts';
import { type Arrival, Entry, type Stage } from './entry.ts';
import type { NodeState } from './node-state.ts';
import { Queue } from './queue.ts';

/** What running on each node costs a pod, in seconds, against other nodes. Undefined where all are alike to it. */
export type NodePreference = (pod: PodView, nowSeconds: number) => ((node: NodeView) => number) | undefined;

export interface EngineOptions {
  planner: PlannerSettings;
  profiles: ProfileLibrary;
  preference?: NodePreference;
}

/** A pod goes to the front once this share of its wait budget is spent, but never sooner than the seconds below. */
const URGENT_SHARE = 0.7;
const URGENT_AFTER_SECONDS = 30;
/** A pod that kube-scheduler mentions and no event ever does was deleted before. */
const UNANNOUNCED_SECONDS = 60;

interface Tally {
  count: number;
  amount: number;
}

/** Sums by key, which leave nothing behind once all that was added has been taken away. */
class Tallies {
  private readonly tallies = new Map<string, Tally>();

  get(key: string): number {
    return this.tallies.get(key)?.amount ?? 0;
  }

  change(key: string, sign: 1 | -1, amount: number): void {
    const tally = this.tallies.get(key) ?? { count: 0, amount: 0 };
    tally.count += sign;
    tally.amount += sign * amount;
    if (tally.count === 0) this.tallies.delete(key);
    else this.tallies.set(key, tally);
  }
}

/** The engine's state, and the few operations that keep its parts in step with each other. */
export class Ledger {
  readonly cluster: Cluster;
  readonly entries = new Map<string, Entry>();
  readonly queue = new Queue((namespace) => this.bookedCores.get(namespace));
  readonly timers = new Heap<Entry>((a, b) => a.dueSeconds - b.dueSeconds || a.sequence - b.sequence);
  /** Waiting pods that hold a reservation. */
  readonly reserving = new Set<Entry>();
  /** Core-seconds that wait, by the key of their constraints. */
  readonly backlog = new Tallies();
  actions: Action[] = [];
  provisionalCount = 0;
  private readonly options: EngineOptions;
  private readonly demands: Demands;
  private readonly bookedCores = new Tallies();
  private readonly testRuns = new Map<string, Arrival & { pods: number }>();
  private sequence = 0;

  constructor(options: EngineOptions) {
    this.options = options;
    this.cluster = new Cluster(options.planner);
    this.demands = new Demands(options.planner);
  }

  enter(pod: PodView, nowSeconds: number): Entry {
    const own = { seconds: Math.min(pod.createdSeconds, nowSeconds), sequence: this.sequence++, pods: 0 };
    const arrival = this.testRuns.get(testRunKey(pod)) ?? own;
    arrival.pods++;
    if (pod.testRunUid) this.testRuns.set(testRunKey(pod), arrival);
    const entry = new Entry(pod, arrival, own.sequence, nowSeconds);
    this.entries.set(pod.uid, entry);
    return entry;
  }

  drop(entry: Entry, nowSeconds: number): void {
    if (entry.node && entry.booking?.state === 'running') this.cluster.departed(entry.pod.uid, entry.node, nowSeconds);
    this.unbook(entry);
    this.move(entry, 'idle');
    this.timers.remove(entry);
    this.entries.delete(entry.pod.uid);
    const arrival = this.testRuns.get(testRunKey(entry.pod));
    if (arrival === entry.arrival && --arrival.pods === 0) this.testRuns.delete(testRunKey(entry.pod));
  }

  /** Changes a pod's stage. `stageSeconds` is when the new stage next needs attention. */
  move(entry: Entry, stage: Stage, stageSeconds = Infinity): void {
    const { constraints } = entry.pod;
    if (entry.stage === 'queued' && stage !== 'queued') {
      this.queue.remove(entry);
      this.backlog.change(constraints.key, -1, entry.workCoreSeconds);
    } else if (entry.stage !== 'queued' && stage === 'queued') {
      const { meanCores, durationSeconds } = this.demand(entry.pod).forecast;
      entry.workCoreSeconds = meanCores * durationSeconds;
      entry.aheadCoreSeconds = entry.urgent ? 0 : this.backlog.get(constraints.key);
      this.queue.add(entry);
      this.backlog.change(constraints.key, 1, entry.workCoreSeconds);
    }
    if (stage !== entry.stage) entry.wait = undefined;
    this.provisionalCount += Number(stage === 'provisional') - Number(entry.stage === 'provisional');
    entry.stage = stage;
    entry.stageSeconds = stageSeconds;
    this.timers.remove(entry);
    entry.dueSeconds = Math.min(stageSeconds, this.deadlineSeconds(entry));
    if (entry.dueSeconds < Infinity) this.timers.push(entry);
  }

  /** Changes what a pod is ordered or grouped by. */
  reorder(entry: Entry, change: () => void): void {
    if (entry.stage !== 'queued') return change();
    const { stageSeconds, wait } = entry;
    this.move(entry, 'idle');
    change();
    this.move(entry, 'queued', stageSeconds);
    entry.wait = wait;
  }

  urgentSeconds(entry: Entry): number {
    const { budgetSeconds } = entry.pod;
    if (budgetSeconds === undefined) return Infinity;
    return entry.budgetEndSeconds() - budgetSeconds + Math.max(URGENT_AFTER_SECONDS, URGENT_SHARE * budgetSeconds);
  }

  forgottenSeconds(entry: Entry): number {
    return entry.announced ? Infinity : entry.seenSeconds + UNANNOUNCED_SECONDS;
  }

  private deadlineSeconds(entry: Entry): number {
    if (entry.stage !== 'queued') return this.forgottenSeconds(entry);
    return Math.min(
      this.forgottenSeconds(entry),
      entry.urgent ? Infinity : this.urgentSeconds(entry),
      entry.overdue ? Infinity : entry.budgetEndSeconds(),
      (entry.pools && entry.advice?.poolsUntilSeconds) ?? Infinity,
    );
  }

  book(entry: Entry, node: NodeState, booking: Booking): void {
    const before = entry.node;
    this.lift(entry);
    entry.node = node;
    entry.booking = booking;
    node.timeline.add(booking);
    if (booking.state === 'reserved') this.reserving.add(entry);
    else this.bookedCores.change(entry.pod.namespace, 1, booking.demand.forecast.meanCores);
    if (before && before !== node) this.cluster.freed(before);
  }

  unbook(entry: Entry): void {
    const { node } = entry;
    this.lift(entry);
    if (node) this.cluster.freed(node);
  }

  /**
   * Waiting pods' reservations give way to pods that are bound and to advance reservations. The next pass makes them
   * anew. True if there were any, on the node or without one anywhere.
   */
  cancelReservations(node?: NodeState): boolean {
    const before = this.reserving.size;
    for (const entry of this.reserving)
      if (entry.stage === 'queued' && (!node || entry.node === node)) this.unbook(entry);
    return this.reserving.size < before;
  }

  /** Takes a booking off its timeline in order to plan it anew, without offering its room to the queue. */
  lift(entry: Entry): void {
    const { node, booking } = entry;
    if (!node || !booking) return;
    node.timeline.remove(booking);
    if (!this.reserving.delete(entry))
      this.bookedCores.change(entry.pod.namespace, -1, booking.demand.forecast.meanCores);
    entry.node = entry.booking = undefined;
  }

  demand(pod: PodView, node?: NodeState): Demand {
    const query = queryOf(pod, node?.view?.nodeClass);
    return this.demands.of(pod, query && this.options.profiles.evidence(query));
  }

  seeker(
    pod: PodView,
    { largest }: Pick<Eligible, 'largest'>,
    waitedSeconds: number,
    nowSeconds: number,
  ): Seeker<NodeState> {
    const pooled = this.demand(pod);
    const preference = this.options.preference?.(pod, nowSeconds);
    return {
      id: pod.uid,
      demand: (node) => (node ? this.demand(pod, node) : pooled),
      costSeconds: preference && ((node) => preference(node.view!)),
      mayRunAlone: ({ timeline }) => mayRunAlone(timeline, pooled, pod.declared, largest, waitedSeconds),
    };
  }
}

function testRunKey({ namespace, testRunUid }: PodView): string {
  return `${namespace}/${testRunUid}`;
}
