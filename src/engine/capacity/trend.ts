import { Smoothing } from './smoothing.ts';

const STEP_SECONDS = 15;
/** How far back outliers and noise are judged. After as many steps with nothing in them, all is forgotten. */
const RECENT_STEPS = 40;
/** A step counts for at most this multiple of the third highest of late. One burst is a queue, and three are a trend. */
const OUTLIER_FACTOR = 2;
/** The noise is never taken for less than that of this many clumps in a step, or the first after a lull would be a rise. */
const LEAST_CLUMPS = 0.25;

/** What is expected of something that arrives at random. */
export interface Flow {
  /** The amount for each second, some time from now. */
  rate(aheadSeconds: number): number;
  /** How much typically comes at once: the variance of any period's total, over its mean. */
  clump: number;
  /** The chance that the rate is rising. */
  riseChance: number;
}

interface Step {
  amount: number;
  /** The sum of its amounts' squares, which is its variance if they came independently. */
  squares: number;
}

const emptyStep = (): Step => ({ amount: 0, squares: 0 });

/** Learns a flow from the amounts that arrive. */
export class Trend {
  private smoothing: Smoothing | undefined;
  /** Recent averages over the steps. Differences between neighbours measure the noise whatever the slope. */
  private readonly usual = { amount: 0, squares: 0, neighbourVariance: 0, steps: 0 };
  private previousAmount: number | undefined;
  private readonly recent: Step[] = [];
  private step = emptyStep();
  private stepEndSeconds: number;
  private addedSeconds: number;

  constructor(nowSeconds: number) {
    this.stepEndSeconds = nowSeconds + STEP_SECONDS;
    this.addedSeconds = nowSeconds;
  }

  isIdle(nowSeconds: number): boolean {
    return nowSeconds - this.addedSeconds > RECENT_STEPS * STEP_SECONDS;
  }

  /** A negative amount takes back some of an earlier one. */
  add(amount: number, nowSeconds: number): void {
    this.advance(nowSeconds);
    this.step.amount += amount;
    this.step.squares += amount ** 2;
    this.addedSeconds = nowSeconds;
  }

  /** Undefined until there is a trend. */
  flow(nowSeconds: number): Flow | undefined {
    this.advance(nowSeconds);
    const { smoothing } = this;
    if (!smoothing) return undefined;
    // The last value stands for the middle of the last whole step.
    const sinceSeconds = nowSeconds - (this.stepEndSeconds - 1.5 * STEP_SECONDS);
    return {
      rate: (aheadSeconds) =>
        Math.max(0, smoothing.forecast((sinceSeconds + aheadSeconds) / STEP_SECONDS)) / STEP_SECONDS,
      clump: this.clump(),
      riseChance: smoothing.riseChance(),
    };
  }

  private clump(): number {
    return Math.max(this.usual.squares, this.usual.neighbourVariance) / this.usual.amount;
  }

  private advance(nowSeconds: number): void {
    this.stepEndSeconds = Math.max(this.stepEndSeconds, nowSeconds - RECENT_STEPS * STEP_SECONDS);
    for (; this.stepEndSeconds <= nowSeconds; this.stepEndSeconds += STEP_SECONDS) {
      const { recent } = this;
      if (recent.push({ ...this.step, amount: Math.max(0, this.step.amount) }) > RECENT_STEPS) recent.shift();
      this.step = emptyStep();
      const most = OUTLIER_FACTOR * (recent.map(({ amount }) => amount).sort((a, b) => b - a)[2] ?? 0);
      if (!this.smoothing && most === 0) continue;
      // The steps that showed there to be a trend are its beginning.
      const unseen = recent.slice(this.smoothing ? -1 : recent.findIndex(({ amount }) => amount > 0));
      for (const step of unseen) this.smooth(step, most);
    }
  }

  private smooth(step: Step, most: number): void {
    const amount = Math.min(step.amount, most);
    const { usual } = this;
    if (most > 0) {
      const gain = 1 / Math.min(RECENT_STEPS, ++usual.steps);
      usual.amount += gain * (amount - usual.amount);
      usual.squares += gain * (step.squares * (amount / step.amount || 0) ** 2 - usual.squares);
      usual.neighbourVariance += gain * ((amount - (this.previousAmount ?? amount)) ** 2 / 2 - usual.neighbourVariance);
    }
    this.previousAmount = amount;
    const clump = this.clump();
    const noise = clump * Math.max(this.smoothing?.forecast(0) ?? amount, LEAST_CLUMPS * clump);
    if (this.smoothing) this.smoothing.add(amount, noise);
    else this.smoothing = new Smoothing(amount, noise);
  }
}
