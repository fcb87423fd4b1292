import { median } from '../../profile/statistics.ts';

const STEP_SECONDS = 15;
const STEADY = { levelGain: 0.06, slopeGain: 0.025 };
const QUICK = { levelGain: 0.17, slopeGain: 0.16 };
/** The quick forecast counts once it is this many standard deviations of a step's rate away from the steady one. */
const SIGNIFICANCE = 1.8;
const NOISE_GAIN = 0.05;
/** A step counts for at most this multiple of the median of the last few. One burst is a queue, not a trend. */
const OUTLIER_FACTOR = 3;
const RECENT_STEPS = 5;
/** After this many steps with nothing in them, all is forgotten. */
const IDLE_STEPS = 40;

/** Holt's linear smoothing. */
class Holt {
  private level = 0;
  private slope = 0;
  private steps = 0;
  private readonly gains: typeof STEADY;

  constructor(gains: typeof STEADY) {
    this.gains = gains;
  }

  /** The first values are only averaged, or the start of any load would read as a steep rise. */
  add(value: number): void {
    const { levelGain, slopeGain } = this.gains;
    const error = value - this.forecast(1);
    this.level += this.slope + Math.max(levelGain, 1 / ++this.steps) * error;
    if (this.steps > 1) this.slope += slopeGain * levelGain * error;
  }

  forecast(steps: number): number {
    return this.level + this.slope * steps;
  }
}

/**
 * The rate at which something arrives. Smoothing that is quick enough for a wave takes the chance swings of a steady load
 * for waves too, and each would buy a node. So there are two, and the quick one counts only where it clearly differs.
 */
export class Trend {
  private readonly steady = new Holt(STEADY);
  private readonly quick = new Holt(QUICK);
  /** The variance of a step's rate over its mean, which for random arrivals is the same at any rate. */
  private dispersion = 0;
  private steps = 0;
  private readonly recent: number[] = Array(RECENT_STEPS).fill(0);
  private amount = 0;
  private stepEndSeconds: number;
  private addedSeconds: number;

  constructor(nowSeconds: number) {
    this.stepEndSeconds = nowSeconds + STEP_SECONDS;
    this.addedSeconds = nowSeconds;
  }

  isIdle(nowSeconds: number): boolean {
    return nowSeconds - this.addedSeconds > IDLE_STEPS * STEP_SECONDS;
  }

  /** A negative amount takes back some of an earlier one. */
  add(amount: number, nowSeconds: number): void {
    this.advance(nowSeconds);
    this.amount += amount;
    this.addedSeconds = nowSeconds;
  }

  /** The amount for each second, some time from now. */
  rate(aheadSeconds: number, nowSeconds: number): number {
    this.advance(nowSeconds);
    const steps = (nowSeconds + aheadSeconds - this.stepEndSeconds) / STEP_SECONDS + 1.5;
    const steady = this.steady.forecast(steps);
    const difference = this.quick.forecast(steps) - steady;
    const variance = this.dispersion * Math.max(0, this.quick.forecast(0));
    const weight = Math.max(0, 1 - (SIGNIFICANCE ** 2 * variance) / difference ** 2) || 0;
    return Math.max(0, steady + weight * difference);
  }

  private advance(nowSeconds: number): void {
    this.stepEndSeconds = Math.max(this.stepEndSeconds, nowSeconds - IDLE_STEPS * STEP_SECONDS);
    for (; this.stepEndSeconds <= nowSeconds; this.stepEndSeconds += STEP_SECONDS) {
      const previous = this.recent.at(-1)!;
      const rate = Math.max(0, this.amount) / STEP_SECONDS;
      this.recent.shift();
      this.recent.push(rate);
      this.amount = 0;
      const usual = median(this.recent);
      if (usual === 0 && this.steps === 0) continue;
      const value = Math.min(rate, OUTLIER_FACTOR * usual);
      // Differences between neighbours measure the noise whatever the trend.
      const change = value - Math.min(previous, OUTLIER_FACTOR * usual);
      this.steady.add(value);
      this.quick.add(value);
      const gain = Math.max(NOISE_GAIN, 1 / ++this.steps);
      if (usual > 0) this.dispersion += gain * (change ** 2 / 2 / usual - this.dispersion);
    }
  }
}
