import type { Action, Scheduler } from '../engine/contract.ts';
import { aborted } from '../kube/time.ts';

/** Changes that arrive within this time are decided together. */
const MIN_GAP_SECONDS = 0.005;
const MAX_SLEEP_SECONDS = 60;

export interface StepperOptions {
  nowSeconds(): number;
  onStep(actions: Action[], tookSeconds: number): void;
}

/** Steps the engine when it is woken or due, leaving at least half of the time to the extender and the watches. */
export class Stepper {
  readonly #engine: Scheduler;
  readonly #options: StepperOptions;
  #timer: NodeJS.Timeout | undefined;
  #gapSeconds = MIN_GAP_SECONDS;
  #woken = false;
  #running = false;

  constructor(engine: Scheduler, options: StepperOptions) {
    this.#engine = engine;
    this.#options = options;
  }

  wake(): void {
    if (this.#woken || !this.#running) return;
    this.#woken = true;
    this.#stepIn(0);
  }

  async run(signal: AbortSignal): Promise<void> {
    this.#running = true;
    this.wake();
    await aborted(signal);
    this.#running = false;
    clearTimeout(this.#timer);
  }

  #stepIn(seconds: number): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(
      () => this.#step(),
      Math.max(this.#gapSeconds, Math.min(seconds, MAX_SLEEP_SECONDS)) * 1000,
    );
  }

  #step(): void {
    this.#woken = false;
    const nowSeconds = this.#options.nowSeconds();
    const begun = performance.now();
    const actions = this.#engine.step(nowSeconds);
    const tookSeconds = (performance.now() - begun) / 1000;
    this.#gapSeconds = Math.max(MIN_GAP_SECONDS, Math.min(tookSeconds, 1));
    this.#stepIn(this.#engine.nextStepSeconds() - nowSeconds - tookSeconds);
    this.#options.onStep(actions, tookSeconds);
  }
}
