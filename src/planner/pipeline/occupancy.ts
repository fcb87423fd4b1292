import { holds, type Machine, type Room, type Shape } from './problem.ts';

const [TIME, CORES, REQUEST, MEMORY, PODS, STRIDE] = [0, 1, 2, 3, 4, 5];
const TINY = 1e-6;

/**
 * What is taken of one machine over time, as steps. The search rebuilds these thousands of times a second, which is why
 * it does not use the engine's timelines: they weigh each placement's risk, and have the last word when a test starts.
 */
export class Occupancy {
  readonly machine: Machine;
  /** Steps looked at so far: a measure of effort that does not depend on the clock. */
  effort = 0;
  private readonly room: Room;
  private readonly initial: Float64Array;
  /** Each step holds from its time until the next one's. The last is empty and never ends. */
  private steps = new Float64Array(16 * STRIDE);
  private end = STRIDE;

  constructor(machine: Machine) {
    this.machine = machine;
    this.room = machine.room;
    for (const { shape, startSeconds } of machine.busy) this.add(shape, startSeconds);
    this.initial = this.steps.slice(0, this.end);
  }

  reset(): void {
    this.steps.set(this.initial);
    this.end = this.initial.length;
  }

  /** The first start from `fromSeconds` on at which the shape fits, or Infinity if that is not before `beforeSeconds`. */
  earliest(shape: Shape, fromSeconds: number, beforeSeconds: number): number {
    const { steps, end, room } = this;
    const { edges, cores } = shape;
    this.effort++;
    if (!holds(room, shape)) return Infinity;
    const mostRequested = room.requestCores - shape.requestCores + TINY;
    const mostMemory = room.memoryBytes - shape.memoryBytes;
    let first = this.stepAt(fromSeconds);
    search: for (let start = fromSeconds; start < beforeSeconds;) {
      while (first + STRIDE < end && steps[first + STRIDE]! <= start + TINY) first += STRIDE;
      let at = first;
      for (let part = 0; part < cores.length; part++) {
        const mostCores = Math.max(0, room.cores - cores[part]!) + TINY;
        const until = start + edges[part + 1]!;
        for (; at + STRIDE < end; at += STRIDE) {
          this.effort++;
          const next = steps[at + STRIDE]!;
          const full = steps[at + REQUEST]! > mostRequested || steps[at + MEMORY]! > mostMemory;
          if (full || steps[at + PODS]! >= room.pods) {
            start = next;
            continue search;
          }
          if (steps[at + CORES]! > mostCores) {
            // This part overlaps the step at every start before that, so no valid start is skipped.
            start = Math.max(start + TINY, next - edges[part]!);
            continue search;
          }
          if (next > until + TINY) break;
          if (next < until - TINY) continue;
          at += STRIDE;
          break;
        }
      }
      return start;
    }
    return Infinity;
  }

  add({ edges, cores, requestCores, memoryBytes }: Shape, startSeconds: number): void {
    let at = this.split(startSeconds);
    for (let part = 0; part < cores.length; part++) {
      const until = this.split(startSeconds + edges[part + 1]!);
      const { steps } = this;
      for (; at < until; at += STRIDE) {
        steps[at + CORES]! += Math.min(cores[part]!, this.room.cores);
        steps[at + REQUEST]! += requestCores;
        steps[at + MEMORY]! += memoryBytes;
        steps[at + PODS]!++;
        this.effort++;
      }
      this.effort += 4;
    }
  }

  private stepAt(seconds: number): number {
    let low = 0;
    let high = this.end / STRIDE - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.steps[middle * STRIDE + TIME]! <= seconds + TINY) low = middle;
      else high = middle - 1;
    }
    return low * STRIDE;
  }

  /** Makes a step begin at this time, and returns its place. */
  private split(seconds: number): number {
    const at = this.stepAt(seconds);
    if (this.steps[at + TIME]! >= seconds - TINY) return at;
    if (this.end === this.steps.length) {
      const grown = new Float64Array(2 * this.end);
      grown.set(this.steps);
      this.steps = grown;
    }
    this.steps.copyWithin(at + STRIDE, at, this.end);
    this.end += STRIDE;
    this.steps[at + STRIDE + TIME] = seconds;
    return at + STRIDE;
  }
}
