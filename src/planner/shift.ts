import type { Curve } from '../profile/forecast/curve.ts';

/** One resource over equal steps: what is already there, what is to be added, and the most that their sum may be. */
export interface Lane {
  base: readonly number[];
  added: readonly number[];
  limit: number;
}

/** Absorbs the rounding of sums such as 0.1 + 0.2. */
const TOLERANCE = 1 + 1e-9;

/**
 * The published algorithm: the fewest steps by which `added` must wait so that, wherever it overlaps `base`, every
 * lane's sum stays within its limit. Past the end of `base` it runs alone, so there always is an answer.
 */
export function earliestShift(lanes: readonly Lane[]): number {
  let [baseStep, addedStep] = [0, 0];
  const fitsAt = (shift: number): boolean =>
    lanes.every(({ base, added, limit }) => {
      const overlap = Math.min(added.length, base.length - shift);
      const clashes = (step: number): boolean =>
        step >= 0 && step < overlap && base[shift + step]! + added[step]! > limit * TOLERANCE;
      // Either peak of the last clash is likely to clash again, which saves a scan.
      if (clashes(baseStep - shift) || clashes(addedStep)) return false;
      for (let step = 0; step < overlap; step++) {
        if (!clashes(step)) continue;
        [baseStep, addedStep] = [shift + step, step];
        return false;
      }
      return true;
    });
  let shift = 0;
  while (!fitsAt(shift)) shift++;
  return shift;
}

/** A curve whose origin lies `offsetSeconds` from now. */
export interface Shifted {
  curve: Curve;
  offsetSeconds: number;
}

/** The same rule for curves with steps of any length: whether the sum of their tops stays within `limit` under `added`. */
export function staysWithin(base: readonly Shifted[], added: Shifted, limit: number): boolean {
  const cursors = base.map(() => 0);
  const { edges, top } = added.curve;
  for (let step = 0; step < top.length; step++) {
    const from = added.offsetSeconds + edges[step]! + 1e-6;
    const to = added.offsetSeconds + edges[step + 1]! - 1e-6;
    let sum = top[step]!;
    for (let index = 0; index < base.length; index++) {
      const { curve, offsetSeconds } = base[index]!;
      let first = cursors[index]!;
      while (first < curve.top.length && curve.edges[first + 1]! + offsetSeconds <= from) first++;
      cursors[index] = first;
      let highest = 0;
      for (let other = first; other < curve.top.length && curve.edges[other]! + offsetSeconds < to; other++)
        highest = Math.max(highest, curve.top[other]!);
      sum += highest;
    }
    if (sum > limit * TOLERANCE) return false;
  }
  return true;
}
