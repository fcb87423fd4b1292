import type { Booking } from '../planner/booking.ts';
import { Heap } from '../planner/heap.ts';
import { placeLater } from '../planner/placement.ts';
import type { PodView } from '../pods/views.ts';
import type { Upcoming } from './contract.ts';
import type { Ledger } from './ledger.ts';
import type { NodeState } from './node-state.ts';

interface Reservation {
  test: Upcoming;
  run: string;
  node?: NodeState;
  booking?: Booking;
  /** When to plan it again or, once withdrawn, to drop it. */
  dueSeconds: number;
  withdrawn: boolean;
}

/** A reservation that is due outlives its withdrawal by this long, so that its pod can arrive and take it up. */
const HANDOVER_SECONDS = 5;

/** The tests that TestRuns have announced, and the room that is kept for the reserved ones. */
export class AdvanceReservations {
  private readonly ledger: Ledger;
  private readonly announced = new Map<string, readonly Upcoming[]>();
  private readonly byRun = new Map<string, Set<Reservation>>();
  private readonly timers = new Heap<Reservation>((a, b) => a.dueSeconds - b.dueSeconds);

  constructor(ledger: Ledger) {
    this.ledger = ledger;
  }

  all(): Upcoming[] {
    return [...this.announced.values()].flat();
  }

  nextSeconds(): number {
    return this.timers.peek()?.dueSeconds ?? Infinity;
  }

  announce(run: string, tests: readonly Upcoming[], nowSeconds: number): void {
    if (tests.length > 0) this.announced.set(run, tests);
    else this.announced.delete(run);
    const wanted = new Map(tests.filter(({ reserved }) => reserved).map((test) => [test.pod.uid, test]));
    for (const reservation of this.byRun.get(run) ?? []) {
      const { pod, startSeconds } = reservation.test;
      const again = wanted.get(pod.uid);
      if (again?.startSeconds === startSeconds && !reservation.withdrawn) wanted.delete(pod.uid);
      else if (again || startSeconds > nowSeconds + HANDOVER_SECONDS) this.drop(reservation);
      else if (!reservation.withdrawn) {
        reservation.withdrawn = true;
        this.schedule(reservation, nowSeconds + HANDOVER_SECONDS);
      }
    }
    for (const test of wanted.values()) {
      const reservation = { test, run, dueSeconds: nowSeconds, withdrawn: false };
      this.byRun.set(run, (this.byRun.get(run) ?? new Set()).add(reservation));
      this.timers.push(reservation);
    }
  }

  /** Frees the room that was kept for a pod which now exists. True if there was any. */
  claim({ testRunUid = '', namespace, name }: PodView): boolean {
    const isIt = ({ pod }: Upcoming): boolean => pod.namespace === namespace && pod.name === name;
    const others = this.announced.get(testRunUid)?.filter((test) => !isIt(test)) ?? [];
    if (others.length > 0) this.announced.set(testRunUid, others);
    else this.announced.delete(testRunUid);
    for (const reservation of this.byRun.get(testRunUid) ?? []) {
      if (!isIt(reservation.test)) continue;
      this.drop(reservation);
      return true;
    }
    return false;
  }

  /** Plans those that are due. Each is planned again as its distance halves, since forecasts sharpen and nodes change. */
  step(nowSeconds: number): void {
    const { ledger } = this;
    while (this.nextSeconds() <= nowSeconds) {
      const reservation = this.timers.peek()!;
      if (reservation.withdrawn) {
        this.drop(reservation);
        continue;
      }
      const { node: former, test } = reservation;
      this.unbook(reservation);
      ledger.cancelReservations();
      const eligible = ledger.cluster.eligible(test.pod.constraints);
      const window = {
        state: 'reserved',
        fromSeconds: Math.max(nowSeconds, test.startSeconds),
        latestSeconds: Infinity,
      } as const;
      const placement = placeLater(
        ledger.seeker(test.pod, eligible, 0, nowSeconds),
        eligible.nodes,
        window,
        nowSeconds,
        former,
      );
      reservation.node = placement?.site;
      reservation.booking = placement?.booking;
      placement?.site.timeline.add(placement.booking);
      this.schedule(reservation, nowSeconds + Math.max(HANDOVER_SECONDS, Math.abs(test.startSeconds - nowSeconds) / 2));
    }
  }

  private schedule(reservation: Reservation, dueSeconds: number): void {
    this.timers.remove(reservation);
    reservation.dueSeconds = dueSeconds;
    this.timers.push(reservation);
  }

  private unbook({ node, booking }: Reservation): void {
    if (!node || !booking) return;
    node.timeline.remove(booking);
    this.ledger.cluster.freed(node);
  }

  private drop(reservation: Reservation): void {
    this.unbook(reservation);
    this.timers.remove(reservation);
    const reservations = this.byRun.get(reservation.run)!;
    reservations.delete(reservation);
    if (reservations.size === 0) this.byRun.delete(reservation.run);
  }
}
