import type { Action, Scheduler } from '../engine/contract.ts';
import { aborted, monotonicSeconds } from '../kube/time.ts';

/** Changes that arrive within this time are decided together. */
const MIN_GAP_SECONDS = 0.005;
const MAX_SLEEP_SECONDS = 60;

export interface StepperOptions {
  nowSeconds(): number;
  onStep(actions: Action[], tookSeconds: number): void;
}

/** Steps the engine when it is woken or due, leaving at least half of the time to the extender and the watches. */
export class Stepper {
  private readonly engine: Scheduler;
  private readonly options: StepperOptions;
  private timer: NodeJS.Timeout | undefined;
  private gapSeconds = MIN_GAP_SECONDS;
  private dueSeconds = Infinity;
  private running = false;

  constructor(engine: Scheduler, options: StepperOptions) {
    this.engine = engine;
    this.options = options;
  }

  wake(withinSeconds = 0): void {
    const delaySeconds = Math.max(this.gapSeconds, Math.min(withinSeconds, MAX_SLEEP_SECONDS));
    const dueSeconds = monotonicSeconds() + delaySeconds;
    if (!this.running || dueSeconds >= this.dueSeconds) return;
    this.dueSeconds = dueSeconds;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.step(), delaySeconds * 1000);
  }

  async run(signal: AbortSignal): Promise<void> {
    this.running = true;
    this.wake();
    await aborted(signal);
    this.running = false;
    clearTimeout(this.timer);
  }

  private step(): void {
    this.dueSeconds = Infinity;
    const nowSeconds = this.options.nowSeconds();
    const begunSeconds = monotonicSeconds();
    const actions = this.engine.step(nowSeconds);
    const tookSeconds = monotonicSeconds() - begunSeconds;
    this.gapSeconds = Math.max(MIN_GAP_SECONDS, Math.min(tookSeconds, 1));
    this.wake(this.engine.nextStepSeconds() - nowSeconds - tookSeconds);
    this.options.onStep(actions, tookSeconds);
  }
}
