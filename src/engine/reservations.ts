import type { Booking } from '../planner/booking.ts';
import { Heap } from '../planner/heap.ts';
import { type Placement, placeLater } from '../planner/placement.ts';
import type { PodView } from '../pods/views.ts';
import { sum } from '../profile/statistics.ts';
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
  /** It takes the place of one that had room, and has not been planned yet. */
  inherits: boolean;
}

/** The nodes on which one namespace keeps room, in the order that it took them. */
type Holdings = Map<NodeState, Holding>;

interface Holding {
  /** Of the nodes that the first test to take it could have used. */
  share: number;
  reservations: Set<Reservation>;
}

/** A reservation that is due outlives its withdrawal by this long, so that its pod can arrive and take it up. */
const HANDOVER_SECONDS = 5;

function isKept({ booking, inherits }: Reservation): boolean {
  return booking !== undefined || inherits;
}

/**
 * The tests that TestRuns have announced, and the room that is kept for the reserved ones. That room costs its author
 * nothing, and may never be used. So a namespace keeps it on no more nodes than its pods could have held: what its quota
 * fills and, while other namespaces wait, an equal share, both rounded up to whole nodes.
 */
export class AdvanceReservations {
  private readonly ledger: Ledger;
  private readonly announced = new Map<string, readonly Upcoming[]>();
  private readonly byRun = new Map<string, Set<Reservation>>();
  private readonly byNamespace = new Map<string, Holdings>();
  private readonly timers = new Heap<Reservation>(
    (a, b) => a.dueSeconds - b.dueSeconds || a.test.startSeconds - b.test.startSeconds,
  );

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
    const hadRoom = new Set<string>();
    for (const reservation of this.byRun.get(run) ?? []) {
      const { pod, startSeconds, mostNodes } = reservation.test;
      if (isKept(reservation)) hadRoom.add(pod.uid);
      const again = wanted.get(pod.uid);
      if (again?.startSeconds === startSeconds && again.mostNodes === mostNodes && !reservation.withdrawn)
        wanted.delete(pod.uid);
      else if (again || startSeconds > nowSeconds + HANDOVER_SECONDS) this.drop(reservation);
      else if (!reservation.withdrawn) {
        reservation.withdrawn = true;
        this.schedule(reservation, nowSeconds + HANDOVER_SECONDS);
      }
    }
    for (const test of wanted.values()) {
      const reservation = { test, run, dueSeconds: nowSeconds, withdrawn: false, inherits: hadRoom.has(test.pod.uid) };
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
      const wasKept = isKept(reservation);
      this.drop(reservation);
      return wasKept;
    }
    return false;
  }

  /** Plans those that are due. Each is planned again as its distance halves, since forecasts sharpen and nodes change. */
  step(nowSeconds: number): void {
    const { ledger } = this;
    // Waiting pods have reserved the room just after these, and would push back one that has slipped by a second.
    // The queue's pass makes their reservations anew.
    if (this.nextSeconds() <= nowSeconds)
      for (const entry of ledger.reserving) if (entry.stage === 'queued') ledger.unbook(entry);
    while (this.nextSeconds() <= nowSeconds) {
      const reservation = this.timers.peek()!;
      if (reservation.withdrawn) {
        this.drop(reservation);
        continue;
      }
      const { node: former, test } = reservation;
      reservation.inherits = false;
      this.liftLater(reservation, nowSeconds);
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
        this.nodesFor(test, eligible.nodes),
        window,
        nowSeconds,
        former,
      );
      if (placement) this.book(reservation, placement, 1 / eligible.nodes.size);
      this.schedule(reservation, nowSeconds + Math.max(HANDOVER_SECONDS, Math.abs(test.startSeconds - nowSeconds) / 2));
    }
  }

  /** Gives up the nodes that a namespace keeps beyond its share. Call it once the queue has had its turn. */
  yieldShares(): void {
    for (const [namespace, holdings] of this.byNamespace) {
      let spare = this.shareOf(namespace);
      for (const { share, reservations } of holdings.values()) {
        if (spare <= 0) for (const reservation of reservations) this.unbook(reservation);
        spare -= share;
      }
    }
  }

  /** Those that follow it closely on its node could push it behind them too, so they are planned again after it. */
  private liftLater({ node, booking }: Reservation, nowSeconds: number): void {
    if (!node || !booking) return;
    for (const holdings of this.byNamespace.values()) {
      for (const other of holdings.get(node)?.reservations ?? []) {
        if (other.withdrawn || other.booking!.startSeconds <= booking.startSeconds) continue;
        this.unbook(other);
        this.schedule(other, nowSeconds);
      }
    }
  }

  private shareOf(namespace: string): number {
    const rivals = this.ledger.queue.rivalsOf(namespace);
    return rivals === 0 ? Infinity : 1 / (1 + rivals) - 1e-9;
  }

  private nodesFor({ pod, mostNodes = Infinity }: Upcoming, eligible: ReadonlySet<NodeState>): Iterable<NodeState> {
    const holdings: Holdings = this.byNamespace.get(pod.namespace) ?? new Map();
    const held = sum(Array.from(holdings.values(), ({ share }) => share));
    if (holdings.size < mostNodes && held < this.shareOf(pod.namespace)) return eligible;
    return [...holdings.keys()].filter((node) => eligible.has(node));
  }

  private book(reservation: Reservation, { site, booking }: Placement<NodeState>, share: number): void {
    const { namespace } = reservation.test.pod;
    const holdings: Holdings = this.byNamespace.get(namespace) ?? new Map();
    this.byNamespace.set(namespace, holdings);
    if (!holdings.has(site)) holdings.set(site, { share, reservations: new Set() });
    holdings.get(site)!.reservations.add(reservation);
    reservation.node = site;
    reservation.booking = booking;
    site.timeline.add(booking);
  }

  private schedule(reservation: Reservation, dueSeconds: number): void {
    this.timers.remove(reservation);
    reservation.dueSeconds = dueSeconds;
    this.timers.push(reservation);
  }

  private unbook(reservation: Reservation): void {
    const { node, booking, test } = reservation;
    if (!node || !booking) return;
    reservation.node = reservation.booking = undefined;
    const holdings = this.byNamespace.get(test.pod.namespace)!;
    const { reservations } = holdings.get(node)!;
    reservations.delete(reservation);
    if (reservations.size === 0) holdings.delete(node);
    if (holdings.size === 0) this.byNamespace.delete(test.pod.namespace);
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
