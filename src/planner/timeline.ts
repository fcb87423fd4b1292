import { NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { PlannerSettings } from '../api/settings/planner.ts';
import { flatCurve } from '../profile/forecast/curve.ts';
import { clamp } from '../profile/statistics.ts';
import type { Booking } from './booking.ts';
import { Contention } from './contention.ts';
import { type Shifted, staysWithin } from './shift.ts';
import { type Placed, SlowdownGuard } from './slowdown.ts';

export interface Capacity {
  allocatable: Resources;
  /** All its cores, where some are set aside for the system. */
  capacityCpuCores?: number;
  maxPods: number;
}

/** What is on a node besides its bookings, taken to stay for good. */
export interface Background {
  pods: number;
  requests: Resources;
  /** At least `requests`, and without what the node sets aside for the system. */
  use: Resources;
}

export type Obstacle = 'Cpu' | 'Memory' | 'PodLimit';

/** A number says that it fits, and how tightly: from 0, where nothing is slowed, to 1. */
export type Fit = number | Obstacle;

/** Pods, CPU requests and memory: what a booking holds outright, whatever it uses. */
interface Holding {
  pods: number;
  cpuCores: number;
  memoryBytes: number;
}

/** What is held now. Reservations hold nothing yet. */
interface Summary extends Holding {
  /** Bookings that are not reservations. */
  heldBookings: number;
  meanCores: number;
  reservedCores: number;
  /** The finest detail of any forecast on the node. */
  stepSeconds: number;
}

interface Plan {
  seconds: number;
  placed: Placed[];
  stale: boolean;
}

/** A plan is reused for this long, so that a burst of pods pays for it once. */
const PLAN_LIFE_SECONDS = 0.25;
/** Starts further off are tried at intervals of this share of their distance. */
const SEARCH_GROWTH = 0.15;

/** One node's bookings over time, and whether another fits among them. */
export class Timeline {
  capacity: Capacity;
  background: Background = { pods: 0, requests: NO_RESOURCES, use: NO_RESOURCES };
  readonly bookings = new Set<Booking>();
  private readonly settings: PlannerSettings;
  private readonly contention = new Contention();
  private guard: SlowdownGuard | undefined;
  private lastPlan: Plan | undefined;
  private totals: Summary | undefined;
  private chargedSeconds = -Infinity;

  constructor(capacity: Capacity, settings: PlannerSettings) {
    this.capacity = capacity;
    this.settings = settings;
  }

  add(booking: Booking): void {
    this.bookings.add(booking);
    this.changed();
  }

  remove(booking: Booking): void {
    this.bookings.delete(booking);
    this.changed();
  }

  /** Call after changing the capacity, the background or a booking. */
  changed(): void {
    this.totals = undefined;
    if (this.lastPlan) this.lastPlan.stale = true;
    if (this.bookings.size === 0) this.lastPlan = undefined;
  }

  summary(): Readonly<Summary> {
    if (this.totals) return this.totals;
    const { pods, cpuCores, memoryBytes } = this.backgroundHolding();
    const meanCores = this.background.use.cpuCores;
    const totals: Summary = {
      pods,
      cpuCores,
      memoryBytes,
      heldBookings: 0,
      meanCores,
      reservedCores: 0,
      stepSeconds: Infinity,
    };
    for (const booking of this.bookings) {
      const { forecast } = booking.demand;
      totals.stepSeconds = Math.min(totals.stepSeconds, forecast.stepSeconds);
      totals[booking.state === 'reserved' ? 'reservedCores' : 'meanCores'] += forecast.meanCores;
      if (booking.state !== 'reserved') hold(totals, booking);
    }
    totals.heldBookings = totals.pods - pods;
    return (this.totals = totals);
  }

  /** What stops a booking from taking its requests and memory right now. Costs next to nothing. */
  shortage(booking: Booking): Obstacle | undefined {
    return this.shortageOf(this.summary(), booking);
  }

  /** Whether a booking's requests or memory would not fit even with no other booking. */
  isTooSmallFor(booking: Booking): boolean {
    return this.shortageOf(this.backgroundHolding(), booking) !== undefined;
  }

  /** Whether a booking would have the node to itself for as long as it is likely to run. */
  isVacantFor(booking: Booking, nowSeconds: number): boolean {
    const endSeconds = nowSeconds + lateEnd(booking.future(nowSeconds));
    for (const { state, startSeconds } of this.bookings)
      if (state !== 'reserved' || startSeconds < endSeconds) return false;
    return true;
  }

  /** Whether a booking that is not on this timeline fits at its `startSeconds`, with at most `maxStrain`. */
  check(booking: Booking, nowSeconds: number, maxStrain = 1): Fit {
    const holdsNow = booking.state !== 'reserved' || booking.startSeconds <= nowSeconds;
    const shortage = holdsNow ? this.shortage(booking) : undefined;
    if (shortage) return shortage;
    const { placed, seconds } = this.plan(nowSeconds);
    const added: Placed = { booking, ...booking.future(seconds) };
    return (
      this.laterShortage(added, holdsNow, placed, seconds) ??
      this.sharedMemoryShortage(added, placed, seconds) ??
      this.cpuFit(added, placed, seconds, maxStrain)
    );
  }

  /** Moves the booking to its first start that fits, from its present one up to `latestSeconds`. False if none does. */
  postpone(booking: Booking, nowSeconds: number, latestSeconds = Infinity): boolean {
    const lastSeconds = Math.min(latestSeconds, Math.max(booking.startSeconds, this.drainedSeconds(nowSeconds)));
    const stepSeconds = Math.min(this.summary().stepSeconds, booking.demand.forecast.stepSeconds);
    while (typeof this.check(booking, nowSeconds) !== 'number') {
      if (booking.startSeconds >= lastSeconds) return false;
      const gapSeconds = Math.max(stepSeconds, SEARCH_GROWTH * (booking.startSeconds - nowSeconds));
      booking.startSeconds = Math.min(lastSeconds, booking.startSeconds + gapSeconds);
    }
    return true;
  }

  /** When the last of its bookings is likely to have ended. */
  drainedSeconds(nowSeconds: number): number {
    const { placed, seconds } = this.plan(nowSeconds);
    return placed.reduce((latest, one) => Math.max(latest, seconds + lateEnd(one) + 1e-3), nowSeconds);
  }

  /** Charges the running bookings what the last plan expected them to lose by now. */
  charge(nowSeconds: number): void {
    const { lastPlan, guard, chargedSeconds } = this;
    if (nowSeconds <= chargedSeconds) return;
    this.chargedSeconds = nowSeconds;
    if (!lastPlan || !guard) return;
    const expectation = guard.expectation(chargedSeconds - lastPlan.seconds, nowSeconds - lastPlan.seconds);
    this.contention.expected(chargedSeconds, nowSeconds, expectation);
    this.lose(expectation.lossSeconds, chargedSeconds, nowSeconds);
  }

  /** Corrects those charges by the node's measured CPU use. Returns demand over use: above 1 where the node was full. */
  measured(cpuCores: number, fromSeconds: number, toSeconds: number, nowSeconds: number): number {
    this.charge(nowSeconds);
    if (!this.guard || toSeconds <= fromSeconds) return 1;
    const usedShare = cpuCores / (this.capacity.capacityCpuCores ?? this.capacity.allocatable.cpuCores);
    const { overload, surpriseSeconds } = this.contention.judge(
      usedShare,
      fromSeconds,
      toSeconds,
      this.guard.coherenceSeconds,
    );
    this.lose(surpriseSeconds, fromSeconds, toSeconds);
    return 1 + overload;
  }

  /** The time that runs have been charged since a moment in the recent past. */
  lostSince(seconds: number): number {
    return this.contention.chargedSeconds(seconds);
  }

  /** Each run bears a window's loss as far as it ran in that window. */
  private lose(seconds: number, fromSeconds: number, toSeconds: number): void {
    if (seconds === 0) return;
    for (const booking of this.bookings) {
      if (booking.state !== 'running') continue;
      const share = clamp((toSeconds - booking.startSeconds) / (toSeconds - fromSeconds), 0, 1);
      booking.lostSeconds = Math.max(0, booking.lostSeconds + share * seconds);
    }
  }

  /** Brings the node's forecast up to date. */
  plan(nowSeconds: number): Readonly<Plan> {
    const last = this.lastPlan;
    if (last && !last.stale && Math.abs(nowSeconds - last.seconds) < PLAN_LIFE_SECONDS) return last;
    this.charge(nowSeconds);
    const placed = Array.from(this.bookings, (booking) => ({ booking, ...booking.future(nowSeconds) }));
    if (this.settings.aggregate === 'Forecast') {
      this.guard ??= new SlowdownGuard(this.settings.acceptedSlowdownPercent / 100);
      this.guard.plan(
        placed,
        this.background.use.cpuCores,
        this.contention.biasShare,
        this.capacity.allocatable.cpuCores,
        nowSeconds,
      );
    }
    return (this.lastPlan = { seconds: nowSeconds, placed, stale: false });
  }

  private backgroundHolding(): Holding {
    const { pods, requests, use } = this.background;
    return { pods, cpuCores: requests.cpuCores, memoryBytes: use.memoryBytes };
  }

  private shortageOf(held: Holding, booking: Booking): Obstacle | undefined {
    const { allocatable, maxPods } = this.capacity;
    if (held.pods >= maxPods) return 'PodLimit';
    if (held.memoryBytes + booking.memoryBytes > allocatable.memoryBytes) return 'Memory';
    return held.cpuCores + booking.demand.requests.cpuCores > allocatable.cpuCores + 1e-6 ? 'Cpu' : undefined;
  }

  /** Holdings only grow when a reservation starts, so those moments and the booking's own start are all to check. */
  private laterShortage(added: Placed, holdsNow: boolean, placed: Placed[], planSeconds: number): Obstacle | undefined {
    const holdsFrom = ({ state, startSeconds }: Booking): number =>
      state === 'reserved' ? Math.max(0, startSeconds - planSeconds) : 0;
    const shortageAt = (distance: number): Obstacle | undefined => {
      const held = this.backgroundHolding();
      for (const one of placed)
        if (holdsFrom(one.booking) <= distance && distance < lateEnd(one)) hold(held, one.booking);
      return this.shortageOf(held, added.booking);
    };
    const from = holdsNow ? 0 : holdsFrom(added.booking);
    const until = added.booking.demand.forecast.learned ? lateEnd(added) : Infinity;
    let shortage = holdsNow ? undefined : shortageAt(from);
    for (const { booking } of placed) {
      const distance = holdsFrom(booking);
      if (booking.state === 'reserved' && distance >= from && distance < until) shortage ??= shortageAt(distance);
    }
    return shortage;
  }

  private sharedMemoryShortage(added: Placed, placed: Placed[], planSeconds: number): Obstacle | undefined {
    if (this.settings.memory !== 'Shared') return undefined;
    const memoryOf = ({ booking }: Placed): Shifted => {
      const { memoryCurve, peakMemoryBytes } = booking.demand;
      const ageSeconds = booking.ageSeconds(planSeconds);
      const onCourse =
        memoryCurve && ageSeconds < memoryCurve.ends[2] && booking.memoryBytes <= booking.demand.memoryBytes;
      if (onCourse) return { curve: memoryCurve, offsetSeconds: -ageSeconds };
      return {
        curve: flatCurve(Math.max(peakMemoryBytes, booking.memoryBytes), 0),
        offsetSeconds: Math.max(0, -ageSeconds),
      };
    };
    const roomBytes = this.usableShare() * this.capacity.allocatable.memoryBytes - this.background.use.memoryBytes;
    return staysWithin(placed.map(memoryOf), memoryOf(added), roomBytes) ? undefined : 'Memory';
  }

  private usableShare(): number {
    return this.settings.aggregate === 'Forecast' ? 1 : this.settings.thresholdPercent / 100;
  }

  private cpuFit(added: Placed, placed: Placed[], planSeconds: number, maxStrain: number): Fit {
    if (this.guard) {
      const strain = this.guard.strain(added, planSeconds, maxStrain);
      return strain <= maxStrain ? strain : 'Cpu';
    }
    if (![added, ...placed].some(({ booking }) => booking.demand.forecast.learned)) return 0;
    const limitCores = this.usableShare() * this.capacity.allocatable.cpuCores;
    return staysWithin(placed, added, limitCores - this.background.use.cpuCores) ? 0 : 'Cpu';
  }
}

function hold(holding: Holding, booking: Booking): void {
  holding.pods++;
  holding.cpuCores += booking.demand.requests.cpuCores;
  holding.memoryBytes += booking.memoryBytes;
}

function lateEnd({ curve, offsetSeconds }: Shifted): number {
  return Math.max(1e-3, offsetSeconds + curve.ends[2]);
}
