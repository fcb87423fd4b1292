import { type Curve, flatCurve, SLOT_EDGES } from './curve.ts';
import { blend, draw, type Model } from './model.ts';

/** What is left of a run. The curve's origin is the moment at which the run was `ageSeconds` old. */
export interface Remainder {
  curve: Curve;
  ageSeconds: number;
}

/** Follows one run. Ages count the time that it has made progress, without what it lost to contention. */
export interface Tracker {
  observe(fromAgeSeconds: number, toAgeSeconds: number, cpuCores: number): void;
  remainder(ageSeconds: number): Remainder;
}

const GUESSED_SECONDS = 60;

/** With nothing else to go by, a run is taken to be half done. */
export function guessRemainingSeconds(ageSeconds: number): number {
  return Math.max(GUESSED_SECONDS, ageSeconds);
}

/** A run with no profile counts at the larger of its request and its recent use. */
export class FlatTracker implements Tracker {
  private readonly floorCores: number;
  private recentCores = 0;

  constructor(floorCores: number) {
    this.floorCores = floorCores;
  }

  observe(fromAgeSeconds: number, toAgeSeconds: number, cpuCores: number): void {
    const kept = Math.exp((fromAgeSeconds - toAgeSeconds) / 15);
    this.recentCores = Math.max(cpuCores, kept * this.recentCores + (1 - kept) * cpuCores);
  }

  remainder(ageSeconds: number): Remainder {
    const cores = Math.max(this.floorCores, this.recentCores);
    return { curve: flatCurve(cores, guessRemainingSeconds(ageSeconds)), ageSeconds };
  }
}

/** A run that has outlived its forecast holds `cores` until it is seen to end. */
export function overrun(cores: number, ageSeconds: number, expectedSeconds: number): Remainder {
  const endSeconds = Math.max(1, 0.05 * expectedSeconds, ageSeconds - expectedSeconds);
  return { curve: { ...flatCurve(cores, endSeconds), edges: [0, 3 * endSeconds] }, ageSeconds };
}

const DRAWS = 12;
/** The share of a run's duration over which a mismatch is forgotten. */
const MEMORY_SHARE = 0.2;
/** How much a wholly wrong stretch of that length counts against a hypothesis, in natural logarithms. */
const EVIDENCE = 10;
/** A forecast is redrawn after this share of the run, or sooner when a sample's squared error is this many variances. */
const LIFE_SHARE = 0.1;
const SURPRISE = 2;
/** The best of many hypotheses is about this wrong when shape means nothing. */
const CHANCE_MISMATCH = 0.3;
/** Use this far above the forecast is ordinary scatter. */
const HEAT_TOLERANCE = 1.15;

/** Weighs every (past run, speed) hypothesis by how well it explains the usage seen so far. */
export class ModelTracker implements Tracker {
  private readonly model: Model;
  private readonly floorCores: number;
  private mismatch: Float32Array | undefined;
  private last: Remainder;
  private surprised = false;
  /** Samples are gathered into windows of about one step, so that long runs cost no more to follow than short ones. */
  private gatheredSeconds = 0;
  private gatheredWork = 0;
  private weighedSeconds = 0;
  private seenCores: number;
  private expectedCores: number;

  constructor(model: Model, start: Curve, floorCores: number) {
    this.model = model;
    this.floorCores = floorCores;
    this.last = { curve: start, ageSeconds: 0 };
    this.seenCores = this.expectedCores = model.meanCores;
  }

  observe(fromAgeSeconds: number, toAgeSeconds: number, cpuCores: number): void {
    this.gatheredSeconds += toAgeSeconds - fromAgeSeconds;
    this.gatheredWork += (toAgeSeconds - fromAgeSeconds) * cpuCores;
    const { stepSeconds, peakCores } = this.model;
    if (this.gatheredSeconds < 0.7 * stepSeconds && cpuCores <= HEAT_TOLERANCE * peakCores) return;
    if (this.gatheredSeconds <= 0) return;
    this.weigh(
      Math.max(0, toAgeSeconds - this.gatheredSeconds),
      toAgeSeconds,
      this.gatheredWork / this.gatheredSeconds,
    );
    this.gatheredSeconds = this.gatheredWork = 0;
  }

  private weigh(fromSeconds: number, toSeconds: number, cores: number): void {
    const { hypotheses, durationSeconds, meanCores, meanSquare, peakCores } = this.model;
    const mismatch = (this.mismatch ??= new Float32Array(hypotheses.length));
    const kept = Math.exp((fromSeconds - toSeconds) / (MEMORY_SHARE * durationSeconds));
    const tolerance = 0.25 * Math.max(0, meanSquare - meanCores ** 2) + (0.05 * meanCores) ** 2 + 1e-4;
    this.weighedSeconds = toSeconds;
    let expected = 0;
    let total = 0;
    for (let index = 0; index < hypotheses.length; index++) {
      const { trace, speed, seconds, weight } = hypotheses[index]!;
      if (fromSeconds >= seconds) continue;
      const foreseen =
        (trace.work(toSeconds * speed) - trace.work(fromSeconds * speed)) / ((toSeconds - fromSeconds) * speed);
      const error = (cores - foreseen) ** 2;
      // A bounded loss, so that one odd sample cannot rule a hypothesis out.
      const loss = kept * mismatch[index]! + ((1 - kept) * error) / (error + tolerance);
      mismatch[index] = loss;
      const credit = weight * (1.01 - loss) ** 2;
      expected += credit * foreseen;
      total += credit;
    }
    // Use beyond anything recorded is no scatter, so it counts in full at once.
    const past = cores > HEAT_TOLERANCE * peakCores ? 0 : kept;
    this.seenCores = past * this.seenCores + (1 - past) * cores;
    this.expectedCores = past * this.expectedCores + (1 - past) * (total > 0 ? expected / total : meanCores);
    const { curve, ageSeconds } = this.last;
    const step = Math.max(0, curve.edges.findIndex((edge) => edge > (fromSeconds + toSeconds) / 2 - ageSeconds) - 1);
    if ((cores - curve.mean[step]!) ** 2 > SURPRISE * (curve.variance[step]! + tolerance)) this.surprised = true;
  }

  remainder(ageSeconds: number): Remainder {
    const since = ageSeconds - this.last.ageSeconds;
    const { stepSeconds, durationSeconds } = this.model;
    const [early, median] = this.last.curve.ends;
    const lifeSeconds = Math.min(
      median / 2,
      Math.max(stepSeconds, Math.min(early, LIFE_SHARE * Math.max(ageSeconds, durationSeconds))),
    );
    if (this.surprised || since >= lifeSeconds) {
      this.last = this.forecastFrom(ageSeconds);
      this.surprised = false;
    }
    return this.last;
  }

  private forecastFrom(ageSeconds: number): Remainder {
    const { model, mismatch } = this;
    const weights: number[] = [];
    let leastMismatch = 1;
    const memorySeconds = MEMORY_SHARE * model.durationSeconds;
    // What samples showed fades while none come, whether they are late or have stopped.
    const fresh = Math.exp(-Math.max(0, ageSeconds - this.weighedSeconds - model.stepSeconds) / memorySeconds);
    for (let index = 0; index < model.hypotheses.length; index++) {
      const hypothesis = model.hypotheses[index]!;
      const alive = hypothesis.seconds > ageSeconds + 1e-3;
      if (alive && mismatch) leastMismatch = Math.min(leastMismatch, mismatch[index]!);
      weights.push(alive ? hypothesis.weight * Math.exp(-EVIDENCE * fresh * (mismatch?.[index] ?? 0)) : 0);
    }
    const drawn = draw(model.hypotheses, weights, DRAWS);
    if (drawn.length === 0)
      return overrun(Math.max(this.floorCores, this.seenCores, model.meanCores), ageSeconds, model.durationSeconds);
    // Shapes that differ only in timing repeat badly from the start, and well once a run has been aligned with one.
    const unaligned = Math.exp(-this.weighedSeconds / memorySeconds) + (1 - fresh) + leastMismatch / CHANCE_MISMATCH;
    const curve = blend(
      { ...model, flatShare: model.flatShare * Math.min(1, unaligned) },
      drawn,
      ageSeconds,
      (step) => (SLOT_EDGES[step] ?? Infinity) * model.stepSeconds,
    );
    const excessCores = this.seenCores - HEAT_TOLERANCE * this.expectedCores - 0.1 * model.meanCores;
    return {
      curve: raise(curve, this.floorCores, excessCores > 0 ? this.seenCores - this.expectedCores : 0),
      ageSeconds,
    };
  }
}

/** Adds `extraCores` and keeps at least `floorCores`, for as long as the run may last. */
export function raise(curve: Curve, floorCores: number, extraCores: number): Curve {
  if (floorCores === 0 && extraCores === 0) return curve;
  const lift = (cores: number, step: number): number =>
    curve.edges[step]! < curve.ends[2] ? Math.max(floorCores, cores + extraCores) : cores;
  return { ...curve, mean: curve.mean.map(lift), top: curve.top.map(lift) };
}
