import { median } from '../../profile/statistics.ts';

const STEP_SECONDS = 15;
const LEVEL_GAIN = Number(process.env.A ?? 0.25);
const SLOPE_GAIN = Number(process.env.B ?? 0.1);
/** A step counts for at most this multiple of the median of the last few. One burst is a queue, not a trend. */
const OUTLIER_FACTOR = 3;
const RECENT_STEPS = 5;
/** After this many steps with nothing in them, all is forgotten. */
const IDLE_STEPS = 40;

/** Holt's linear smoothing of the rate at which something arrives. */
export class Trend {
  private level = 0;
  private slope = 0;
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
    const middleOfLastStep = this.stepEndSeconds - 1.5 * STEP_SECONDS;
    return Math.max(0, this.level + (this.slope * (nowSeconds + aheadSeconds - middleOfLastStep)) / STEP_SECONDS);
  }

  private advance(nowSeconds: number): void {
    this.stepEndSeconds = Math.max(this.stepEndSeconds, nowSeconds - IDLE_STEPS * STEP_SECONDS);
    for (; this.stepEndSeconds <= nowSeconds; this.stepEndSeconds += STEP_SECONDS) {
      this.recent.shift();
      this.recent.push(Math.max(0, this.amount) / STEP_SECONDS);
      this.amount = 0;
      const usual = median(this.recent);
      if (usual === 0 && this.level <= 0) this.level = this.slope = this.steps = 0;
      else this.smooth(Math.min(this.recent.at(-1)!, OUTLIER_FACTOR * usual));
    }
  }

  /** The first steps are only averaged, or the start of any load would read as a steep rise. */
  private smooth(rate: number): void {
    const error = rate - (this.level + this.slope);
    const gain = Math.max(LEVEL_GAIN, 1 / ++this.steps);
    this.level += this.slope + gain * error;
    if (gain === LEVEL_GAIN) this.slope += SLOPE_GAIN * gain * error;
  }
}
