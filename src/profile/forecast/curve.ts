/** CPU demand over time, as steps. Step `i` lasts from `edges[i]` to `edges[i + 1]` seconds after the curve's origin. */
export interface Curve {
  edges: readonly number[];
  /** In cores. A run that may have ended by then counts as zero, at that probability. */
  mean: readonly number[];
  variance: readonly number[];
  /** The most that is plausible, in cores. */
  top: readonly number[];
  /** An early, the median and a late end, in seconds after the origin. */
  ends: readonly [number, number, number];
}

/** A test that uses `cores` for as long as it runs. `endSeconds` is only a guess, so the curve itself never ends. */
export function flatCurve(cores: number, endSeconds: number): Curve {
  return {
    edges: [0, Infinity],
    mean: [cores],
    variance: [0],
    top: [cores],
    ends: [endSeconds, endSeconds, endSeconds],
  };
}

const OCTAVE_BITS = 3;
const SLOTS_PER_OCTAVE = 1 << OCTAVE_BITS;
const EVEN_SLOTS = 2 * SLOTS_PER_OCTAVE;
const OCTAVES = 16;
export const SLOT_COUNT = EVEN_SLOTS + OCTAVES * SLOTS_PER_OCTAVE;

/**
 * The edges of slots that widen with distance, as timing grows less certain: 1 wide up to 16, 2 up to 32, 4 up to 64.
 * In seconds they reach twelve days, so a test of hours costs little more to plan than one of seconds.
 */
export const SLOT_EDGES: readonly number[] = Array.from({ length: SLOT_COUNT + 1 }, (_, slot) =>
  slot < EVEN_SLOTS ? slot : (SLOTS_PER_OCTAVE + (slot % SLOTS_PER_OCTAVE)) * 2 ** ((slot >> OCTAVE_BITS) - 1),
);

export const HORIZON_SECONDS = SLOT_EDGES[SLOT_COUNT]!;

/** The slot that holds a distance. Anything past the horizon is in the last one. */
export function slotAt(distance: number): number {
  if (distance < EVEN_SLOTS) return distance > 0 ? Math.floor(distance) : 0;
  if (distance >= HORIZON_SECONDS) return SLOT_COUNT - 1;
  const shift = 31 - Math.clz32(distance) - OCTAVE_BITS;
  return shift * SLOTS_PER_OCTAVE + (distance >> shift);
}
