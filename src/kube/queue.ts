import { messageOf } from '../api/errors.ts';
import { hasCode, type Log } from './errors.ts';
import { aborted, backoffSeconds, monotonicSeconds } from './time.ts';

export interface QueueOptions {
  name: string;
  /** How many keys are handled at once. Default: 4. */
  concurrency?: number;
  /** Default: 30. */
  maxBackoffSeconds?: number;
  log?: Log;
}

/** The longest delay that a timer takes. */
const MAX_DELAY_SECONDS = (2 ** 31 - 1) / 1000;

/** Deduplicated keys, each handled by one worker at a time, and retried with backoff when the handler throws. */
export class WorkQueue {
  private readonly handle: (key: string) => Promise<void>;
  private readonly options: QueueOptions;
  private readonly ready = new Set<string>();
  private readonly active = new Map<string, Promise<void>>();
  private readonly timers = new Map<string, { dueSeconds: number; timer: NodeJS.Timeout }>();
  private readonly failures = new Map<string, number>();
  private state: 'new' | 'running' | 'stopped' = 'new';

  constructor(handle: (key: string) => Promise<void>, options: QueueOptions) {
    this.handle = handle;
    this.options = options;
  }

  /** Asks for the key to be handled within the delay. The earliest request wins, and handling a key drops its timer. */
  add(key: string, delaySeconds = 0): void {
    if (this.state === 'stopped' || this.ready.has(key) || delaySeconds === Infinity) return;
    const dueSeconds = monotonicSeconds() + delaySeconds;
    const pending = this.timers.get(key);
    if (delaySeconds > 0 && pending && pending.dueSeconds <= dueSeconds) return;
    clearTimeout(pending?.timer);
    this.timers.delete(key);
    if (delaySeconds > 0) {
      const timer = setTimeout(() => this.add(key), Math.min(delaySeconds, MAX_DELAY_SECONDS) * 1000);
      this.timers.set(key, { dueSeconds, timer });
    } else {
      this.ready.add(key);
      // Not at once: the caller may be in the middle of a batch of changes.
      queueMicrotask(() => this.fill());
    }
  }

  /** Resolves once the signal is aborted and the handlers under way have returned. */
  async run(signal: AbortSignal): Promise<void> {
    this.state = 'running';
    if (!signal.aborted) this.fill();
    await aborted(signal);
    this.state = 'stopped';
    for (const { timer } of this.timers.values()) clearTimeout(timer);
    await Promise.all(this.active.values());
  }

  private fill(): void {
    for (const key of this.ready) {
      if (this.state !== 'running' || this.active.size >= (this.options.concurrency ?? 4)) return;
      if (this.active.has(key)) continue;
      this.ready.delete(key);
      const done = this.attempt(key).then(() => {
        this.active.delete(key);
        this.fill();
      });
      this.active.set(key, done);
    }
  }

  private async attempt(key: string): Promise<void> {
    try {
      await this.handle(key);
      this.failures.delete(key);
    } catch (error) {
      if (this.state === 'stopped') return;
      const failures = (this.failures.get(key) ?? 0) + 1;
      this.failures.set(key, failures);
      // A conflict only says that the cache was behind.
      if (!hasCode(error, 409) || failures > 3) {
        this.options.log?.warn({ queue: this.options.name, key, failures, error: messageOf(error) }, 'retrying');
      }
      this.add(key, backoffSeconds(failures, this.options.maxBackoffSeconds ?? 30));
    }
  }
}
