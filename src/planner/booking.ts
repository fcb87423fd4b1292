import type { Tracker } from '../profile/forecast/tracker.ts';
import type { Demand } from './demand.ts';
import type { Shifted } from './shift.ts';

/**
 * - `reserved`: planned, and holds nothing until its start. It may still be moved.
 * - `held`: on its way to the node or in its init gate, so it holds its requests and memory already.
 * - `running`: `startSeconds` is its time zero.
 */
export type BookingState = 'reserved' | 'held' | 'running';

/** Memory that has outgrown its booking is likely to grow further. */
const MEMORY_GROWTH = 1.15;

/** One test's claim on a node. After changing a field, call the timeline's `changed`. */
export class Booking {
  readonly id: string;
  readonly demand: Demand;
  state: BookingState;
  startSeconds: number;
  /** Raised where the run is seen to use more than it was booked. */
  memoryBytes: number;
  /** The time that it has lost to contention so far. */
  lostSeconds = 0;
  private tracker: Tracker | undefined;

  constructor(id: string, demand: Demand, state: BookingState, startSeconds: number) {
    this.id = id;
    this.demand = demand;
    this.state = state;
    this.startSeconds = startSeconds;
    this.memoryBytes = demand.memoryBytes;
  }

  /** The progress that it has made, in seconds of running alone. Negative before its time zero. */
  ageSeconds(nowSeconds: number): number {
    if (this.state === 'running') return Math.max(0, nowSeconds - this.startSeconds - this.lostSeconds);
    // A start that is overdue still lies ahead.
    return Math.min(0, nowSeconds - this.startSeconds - this.demand.lagSeconds);
  }

  /** What is left of it, with the curve's origin counted from now. */
  future(nowSeconds: number): Shifted {
    const ageSeconds = this.ageSeconds(nowSeconds);
    if (this.state !== 'running') return { curve: this.demand.forecast.curve, offsetSeconds: -ageSeconds };
    const remainder = this.follow().remainder(ageSeconds);
    return { curve: remainder.curve, offsetSeconds: Math.min(0, remainder.ageSeconds - ageSeconds) };
  }

  endSeconds(nowSeconds: number): number {
    const { curve, offsetSeconds } = this.future(nowSeconds);
    return nowSeconds + Math.max(0, offsetSeconds + curve.ends[1]);
  }

  /**
   * Takes in the CPU that it asked for over a window, given in seconds since its time zero. `lostSinceSeconds` is the
   * part of its lost time that came after the window.
   */
  observe(fromSeconds: number, toSeconds: number, cpuCores: number, lostSinceSeconds = 0): void {
    const lostSeconds = Math.max(0, this.lostSeconds - lostSinceSeconds);
    if (toSeconds > lostSeconds)
      this.follow().observe(Math.max(0, fromSeconds - lostSeconds), toSeconds - lostSeconds, cpuCores);
  }

  /** Books more memory for a run that uses more than was foreseen. */
  observeMemory(memoryBytes: number): void {
    if (memoryBytes <= Math.max(this.memoryBytes, this.demand.peakMemoryBytes)) return;
    this.memoryBytes = Math.min(memoryBytes * MEMORY_GROWTH, Math.max(memoryBytes, this.demand.limitBytes));
  }

  private follow(): Tracker {
    return (this.tracker ??= this.demand.forecast.follow());
  }
}
