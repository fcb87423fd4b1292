import { type Curve, HORIZON_SECONDS, SLOT_COUNT, SLOT_EDGES, slotAt } from '../profile/forecast/curve.ts';

const EDGES = Float64Array.from(SLOT_EDGES);
const [MEAN, VARIANCE, TOP, CHANNELS] = [0, 1, 2, 3];

/** The summed CPU demand on a node, slot by slot from some moment on. Runs are taken to be independent. */
export class Load {
  readonly slots = new Float64Array(SLOT_COUNT * CHANNELS);

  reset(steadyCores: number, biasCores: number): void {
    const { slots } = this;
    for (let at = 0; at < slots.length; at += CHANNELS) {
      slots[at + MEAN] = steadyCores + biasCores;
      slots[at + TOP] = steadyCores;
      slots[at + VARIANCE] = 0;
    }
  }

  copy(other: Load): void {
    this.slots.set(other.slots);
  }

  /** Adds a curve whose origin is `offsetSeconds` away. What varies within a slot counts as variance. */
  add({ edges, mean, variance, top }: Curve, offsetSeconds: number, limitCores: number): void {
    const { slots } = this;
    let from = Math.max(0, offsetSeconds);
    let slot = slotAt(from);
    let step = 0;
    while (step < mean.length && offsetSeconds + edges[step + 1]! <= from) step++;
    while (step < mean.length && from < HORIZON_SECONDS) {
      const slotEnd = EDGES[slot + 1]!;
      let work = 0;
      let squared = 0;
      let highest = 0;
      while (step < mean.length && from < slotEnd) {
        const stepEnd = offsetSeconds + edges[step + 1]!;
        const to = Math.min(stepEnd, slotEnd);
        const cores = Math.min(limitCores, mean[step]!);
        work += (to - from) * cores;
        squared += (to - from) * (cores * cores + (cores < limitCores ? variance[step]! : 0));
        highest = Math.max(highest, top[step]!);
        from = to;
        if (stepEnd <= slotEnd) step++;
      }
      const width = slotEnd - EDGES[slot]!;
      const at = slot++ * CHANNELS;
      slots[at + MEAN]! += work / width;
      slots[at + VARIANCE]! += Math.max(0, squared / width - (work / width) ** 2);
      slots[at + TOP]! += Math.min(limitCores, highest);
    }
  }

  meanCores(distanceSeconds: number): number {
    return this.slots[slotAt(distanceSeconds) * CHANNELS + MEAN]!;
  }

  deviationCores(distanceSeconds: number): number {
    return Math.sqrt(this.slots[slotAt(distanceSeconds) * CHANNELS + VARIANCE]!);
  }
}

const Z_LIMIT = 5;
const Z_STEPS_PER_UNIT = 64;

/** E[(Z - z)+] and E[(Z - z)+ ^ 2] for a standard normal Z, by integrating its density from the right. */
const [FIRST_MOMENTS, SECOND_MOMENTS] = ((): [Float64Array, Float64Array] => {
  const count = 2 * Z_LIMIT * Z_STEPS_PER_UNIT + 2;
  const [first, second] = [new Float64Array(count), new Float64Array(count)];
  const density = (z: number): number => Math.exp((-z * z) / 2) / Math.sqrt(2 * Math.PI);
  let tail = 0;
  for (let index = count - 2; index >= 0; index--) {
    const z = index / Z_STEPS_PER_UNIT - Z_LIMIT;
    tail += density(z + 0.5 / Z_STEPS_PER_UNIT) / Z_STEPS_PER_UNIT;
    first[index] = Math.max(0, density(z) - z * tail);
    second[index] = Math.max(0, (1 + z * z) * tail - z * density(z));
  }
  return [first, second];
})();

function moment(table: Float64Array, z: number): number {
  const position = (z + Z_LIMIT) * Z_STEPS_PER_UNIT;
  const index = Math.floor(position);
  return table[index]! + (position - index) * (table[index + 1]! - table[index]!);
}

/** The demand above capacity that is expected, given that there is some. */
export function excessIfAny(meanCores: number, deviationCores: number, capacityCores: number): number {
  if (deviationCores < 1e-6) return Math.max(0, meanCores - capacityCores);
  const z = (capacityCores - meanCores) / deviationCores;
  // A close fit to the normal distribution's mean excess, which is 0.8 at z = 0 and tends to -z and to 1 / z.
  return (deviationCores * (Math.sqrt(z * z + 2.55) - z)) / 2;
}

/**
 * An expected excess is itself uncertain by this multiple. That makes one deep overload dearer than several shallow
 * ones, which fill a node better for the same slowdown.
 */
const EXCESS_DOUBT = 4;

/**
 * The time that a load costs every run on its node. While demand D is above capacity C, each second of a run takes D / C
 * seconds, so it loses (D - C) / C. That rate's mean, variance and worst case are kept as running totals over the slots.
 */
export class Delay {
  private readonly means = new Float64Array(SLOT_COUNT + 1);
  private readonly variances = new Float64Array(SLOT_COUNT + 1);
  private readonly worsts = new Float64Array(SLOT_COUNT + 1);
  private count = 0;

  measure({ slots }: Load, capacityCores: number, untilSeconds: number): void {
    const { means, variances, worsts } = this;
    this.count = slotAt(untilSeconds) + 1;
    for (let slot = 0; slot < this.count; slot++) {
      const at = slot * CHANNELS;
      const most = slots[at + TOP]! - capacityCores;
      let excess = 0;
      let spread = 0;
      if (most > 1e-6) {
        const over = Math.min(most, slots[at + MEAN]! - capacityCores);
        const variance = slots[at + VARIANCE]!;
        const deviation = Math.sqrt(variance);
        if (over >= Z_LIMIT * deviation) {
          excess = over;
          spread = variance;
        } else if (over > -Z_LIMIT * deviation) {
          const z = -over / deviation;
          excess = deviation * moment(FIRST_MOMENTS, z);
          // The normal tail reaches past what the runs can use together.
          const topZ = z + most / deviation;
          if (topZ < Z_LIMIT) excess -= deviation * moment(FIRST_MOMENTS, topZ);
          spread = Math.max(0, Math.min(variance * moment(SECOND_MOMENTS, z), excess * most) - excess * excess);
        }
      }
      const width = (EDGES[slot + 1]! - EDGES[slot]!) / capacityCores;
      means[slot + 1] = means[slot]! + width * excess;
      variances[slot + 1] = variances[slot]! + (width * (spread + (EXCESS_DOUBT * excess) ** 2)) / capacityCores;
      worsts[slot + 1] = worsts[slot]! + width * Math.max(0, most);
    }
  }

  expectedSeconds(fromSeconds: number, toSeconds: number): number {
    return this.total(this.means, toSeconds) - this.total(this.means, fromSeconds);
  }

  /** The time lost if every run were at its top throughout. */
  worstSeconds(fromSeconds: number, toSeconds: number): number {
    return this.total(this.worsts, toSeconds) - this.total(this.worsts, fromSeconds);
  }

  /** The standard deviation of the time lost, if the load's scatter stays the same for `coherenceSeconds` at a time. */
  deviationSeconds(fromSeconds: number, toSeconds: number, coherenceSeconds: number): number {
    const variance = this.total(this.variances, toSeconds) - this.total(this.variances, fromSeconds);
    return Math.sqrt(Math.max(0, variance) * Math.min(coherenceSeconds, toSeconds - fromSeconds));
  }

  private total(totals: Float64Array, seconds: number): number {
    if (seconds <= 0) return 0;
    const slot = slotAt(seconds);
    if (slot >= this.count) return totals[this.count]!;
    const share = Math.min(1, (seconds - EDGES[slot]!) / (EDGES[slot + 1]! - EDGES[slot]!));
    return totals[slot]! + share * (totals[slot + 1]! - totals[slot]!);
  }
}
