import { clamp } from '../profile/statistics.ts';
import type { Booking } from './booking.ts';
import type { Expectation } from './contention.ts';
import { Delay, excessIfAny, Load } from './load.ts';
import type { Shifted } from './shift.ts';

/** A booking, and what is left of it at the moment of a plan. */
export interface Placed extends Shifted {
  booking: Booking;
}

/** A run that ends at `toSeconds` may lose `allowedSeconds` more from `fromSeconds` on. */
interface Allowance {
  fromSeconds: number;
  toSeconds: number;
  allowedSeconds: number;
  lengthSeconds: number;
}

interface Claim {
  booking: Booking;
  peakCores: number;
  meanCores: number;
  /** Its peak over its request. */
  appetite: number;
}

/** Risk is the expected loss plus this many deviations. */
const TAIL_DEVIATIONS = 1.5;
/** And this many more for a run so short that one overload can span it: its losses are rare but large. */
const SHORT_TAIL_DEVIATIONS = 2.5;
/** The worst case bounds the risk, with room for use above all that was recorded. */
const WORST_CASE_WEIGHT = 1.3;
/** Load stays alike for about this share of a run's length. */
const COHERENCE_SHARE = 0.15;
/** A newcomer may always cost a run this share of the accepted slowdown, over what is left of it. */
const HARMLESS_SHARE = 0.05;
const DAEMON_SHARE = 0.1;

/** Runs whose appetites are at least this share of each other's are cut back together. */
const LIKE_APPETITE = 0.85;
const MAX_EXPOSURE = 4;

const trialLoad = new Load();
const trialDelay = new Delay();

/**
 * Keeps every run on a node within the accepted slowdown. A run's budget is that share of its length, less what it has
 * lost already. Its length is unknown, so the budget must hold for an early, the median and a late end.
 */
export class SlowdownGuard {
  /** How long the node's load stays alike. */
  coherenceSeconds = 1;
  private readonly accepted: number;
  private readonly load = new Load();
  private readonly delay = new Delay();
  private allowances: Allowance[] = [];
  private capacityCores = 1;
  private mostCores = 1;
  private claims: Claim[] = [];
  private untilSeconds = 0;

  /** `accepted` is a share, such as 0.05. */
  constructor(accepted: number) {
    this.accepted = accepted;
  }

  plan(
    placed: readonly Placed[],
    steadyCores: number,
    biasShare: number,
    capacityCores: number,
    nowSeconds: number,
  ): void {
    this.capacityCores = capacityCores;
    // A test that takes every core would share them with the node's daemons even if it ran alone.
    this.mostCores = capacityCores - Math.min(steadyCores, DAEMON_SHARE * capacityCores);
    this.load.reset(steadyCores, biasShare * capacityCores);
    this.allowances = [];
    this.claims = placed.map(({ booking }) => claimOf(booking));
    let [weighted, weights] = [0, 1e-9];
    for (const one of placed) {
      const { forecast, limitCores } = one.booking.demand;
      this.load.add(one.curve, one.offsetSeconds, Math.min(limitCores, this.mostCores));
      this.allow(this.allowances, one, nowSeconds);
      weighted += forecast.peakCores ** 2 * forecast.durationSeconds;
      weights += forecast.peakCores ** 2;
    }
    this.coherenceSeconds = Math.max(1, (COHERENCE_SHARE * weighted) / weights);
    this.untilSeconds = latest(this.allowances);
    this.delay.measure(this.load, capacityCores, this.untilSeconds);
    // A run that is past its budget anyway bars only the newcomers that make it worse.
    for (const allowance of this.allowances) {
      const harmless = HARMLESS_SHARE * this.accepted * (allowance.toSeconds - allowance.fromSeconds);
      allowance.allowedSeconds = Math.max(allowance.allowedSeconds, this.risk(this.delay, allowance) + harmless);
    }
  }

  /** The largest share of its budget that any run would risk with `added` on the node. It fits up to 1. */
  strain(added: Placed, nowSeconds: number, maxStrain: number): number {
    const own: Allowance[] = [];
    this.allow(own, added, nowSeconds);
    trialLoad.copy(this.load);
    trialLoad.add(added.curve, added.offsetSeconds, Math.min(added.booking.demand.limitCores, this.mostCores));
    trialDelay.measure(trialLoad, this.capacityCores, Math.max(this.untilSeconds, latest(own)));
    let strain = 0;
    for (const allowances of [own, this.allowances]) {
      for (const allowance of allowances) {
        // What has ended before the newcomer starts is as it was.
        if (allowance.toSeconds <= added.offsetSeconds) continue;
        strain = Math.max(strain, this.risk(trialDelay, allowance) / allowance.allowedSeconds);
        if (strain > maxStrain) return strain;
      }
    }
    return strain;
  }

  /** What the plan expects between two distances from its moment. */
  expectation(fromSeconds: number, toSeconds: number): Expectation {
    const { load, capacityCores } = this;
    const middle = (fromSeconds + toSeconds) / 2;
    const deviationCores = load.deviationCores(middle);
    return {
      lossSeconds: this.delay.expectedSeconds(fromSeconds, toSeconds),
      overloadIfFull: excessIfAny(load.meanCores(middle), deviationCores, capacityCores) / capacityCores,
      deviationShare: deviationCores / capacityCores,
    };
  }

  private allow(allowances: Allowance[], { booking, curve, offsetSeconds }: Placed, nowSeconds: number): void {
    // A test with no profile gets what its request buys, as it would without PAST.
    if (!booking.demand.forecast.learned) return;
    const ageSeconds = booking.ageSeconds(nowSeconds);
    const exposure = this.exposure(booking);
    for (const end of curve.ends) {
      const toSeconds = offsetSeconds + end;
      const lengthSeconds = ageSeconds + toSeconds;
      const allowedSeconds = (this.accepted * lengthSeconds) / exposure - booking.lostSeconds;
      if (toSeconds > 0)
        allowances.push({ fromSeconds: Math.max(0, -ageSeconds), toSeconds, allowedSeconds, lengthSeconds });
    }
  }

  /**
   * How many times the node's average loss a run may bear. The kernel divides a full node by request, so the whole
   * excess falls on the runs with the largest appetites, while they are busy.
   */
  private exposure(booking: Booking): number {
    const own = claimOf(booking);
    let bearingCores = own.peakCores;
    for (const other of this.claims)
      if (other.booking !== booking && other.appetite >= LIKE_APPETITE * own.appetite) bearingCores += other.meanCores;
    return bearingCores > 0
      ? clamp((this.capacityCores * own.meanCores) / own.peakCores / bearingCores || 1, 1, MAX_EXPOSURE)
      : 1;
  }

  private risk(delay: Delay, { fromSeconds, toSeconds, lengthSeconds }: Allowance): number {
    const expected = delay.expectedSeconds(fromSeconds, toSeconds);
    if (expected === 0) return 0;
    const deviations =
      TAIL_DEVIATIONS + SHORT_TAIL_DEVIATIONS * Math.min(1, this.coherenceSeconds / lengthSeconds) ** 2;
    const deviation = delay.deviationSeconds(fromSeconds, toSeconds, this.coherenceSeconds);
    return Math.min(expected + deviations * deviation, WORST_CASE_WEIGHT * delay.worstSeconds(fromSeconds, toSeconds));
  }
}

function claimOf(booking: Booking): Claim {
  const { forecast, limitCores, requests } = booking.demand;
  const peakCores = Math.min(forecast.peakCores, limitCores);
  return {
    booking,
    peakCores,
    meanCores: Math.min(forecast.meanCores, limitCores),
    appetite: peakCores / Math.max(0.001, requests.cpuCores),
  };
}

function latest(allowances: readonly Allowance[]): number {
  return allowances.reduce((seconds, { toSeconds }) => Math.max(seconds, toSeconds), 0);
}
