import type { Curve } from './forecast-curve.ts';
import type { Run } from './run.ts';

/** A past run with running totals, so that its mean over any stretch of time takes two look-ups. */
export class Trace {
  readonly durationSeconds: number;
  readonly peakCores: number;
  private readonly cores: readonly number[];
  private readonly stepSeconds: number;
  private readonly sums: number[] = [0];
  private readonly squares: number[] = [0];

  constructor({ cpuCores, stepSeconds }: Run) {
    this.cores = cpuCores;
    this.stepSeconds = stepSeconds;
    this.durationSeconds = cpuCores.length * stepSeconds;
    let peak = 0;
    for (const [index, cores] of cpuCores.entries()) {
      this.sums.push(this.sums[index]! + cores * stepSeconds);
      this.squares.push(this.squares[index]! + cores * cores * stepSeconds);
      peak = Math.max(peak, cores);
    }
    this.peakCores = peak;
  }

  /** Core-seconds used up to a moment. */
  work(seconds: number): number {
    const index = Math.floor(seconds / this.stepSeconds);
    if (index >= this.cores.length) return this.sums[this.cores.length]!;
    return this.sums[index]! + this.cores[index]! * (seconds - index * this.stepSeconds);
  }

  /** The same for the square of its use, which gives the variance. */
  squaredWork(seconds: number): number {
    const index = Math.floor(seconds / this.stepSeconds);
    if (index >= this.cores.length) return this.squares[this.cores.length]!;
    const cores = this.cores[index]!;
    return this.squares[index]! + cores * cores * (seconds - index * this.stepSeconds);
  }
}

/** One way that a run may go: like a past run, played at `speed`. */
export interface Hypothesis {
  trace: Trace;
  speed: number;
  weight: number;
}

/** What a test's past runs say, in the form that forecasts are drawn from. */
export interface Model {
  hypotheses: readonly Hypothesis[];
  /** The finest detail worth forecasting. */
  stepSeconds: number;
  durationSeconds: number;
  meanCores: number;
  meanSquare: number;
  peakCores: number;
  /** From 0 to 1: how far the forecast gives up shape for the flat mean. */
  flatShare: number;
}

/** Speeds to try, in standard deviations. */
const SPEED_STEPS = [-2.1, -1.4, -0.7, 0, 0.7, 1.4, 2.1];
const MAX_STEPS = 128;
const SHAPE_PROBES = 32;

const traces = new WeakMap<Run, Trace>();

function traceOf(run: Run): Trace {
  let trace = traces.get(run);
  if (!trace) traces.set(run, (trace = new Trace(run)));
  return trace;
}

export function modelOf(runs: readonly Run[], weights: readonly number[]): Model {
  const past = runs.map(traceOf);
  const total = (value: (trace: Trace) => number): number =>
    past.reduce((sum, trace, index) => sum + weights[index]! * value(trace), 0);
  const seconds = total((trace) => trace.durationSeconds);
  const meanCores = total((trace) => trace.work(Infinity)) / seconds;
  const durationSeconds = past.map((trace) => trace.durationSeconds).sort((a, b) => a - b)[past.length >> 1]!;
  const spread = speedSpread(past);
  return {
    hypotheses: past.flatMap((trace, index) =>
      SPEED_STEPS.map((z) => ({
        trace,
        speed: Math.exp(z * spread),
        weight: weights[index]! * Math.exp((-z * z) / 2),
      })),
    ),
    stepSeconds: Math.max(1, Math.min(...runs.map((run) => run.stepSeconds)), durationSeconds / MAX_STEPS),
    durationSeconds,
    meanCores,
    meanSquare: total((trace) => trace.squaredWork(Infinity)) / seconds,
    peakCores: Math.max(...past.map((trace) => trace.peakCores)),
    flatShare: flatShareOf(past, meanCores, durationSeconds),
  };
}

/** How far the next run's pace may differ from the nearest past one's. Few runs prove little, so they widen it. */
function speedSpread(past: readonly Trace[]): number {
  const logs = past.map((trace) => Math.log(trace.durationSeconds));
  const mean = logs.reduce((sum, log) => sum + log, 0) / logs.length;
  const deviation = Math.sqrt(logs.reduce((sum, log) => sum + (log - mean) ** 2, 0) / logs.length);
  return Math.min(0.15, Math.max(0.015, 0.06 / past.length, 0.6 * deviation));
}

/** One minus the slope of each run against the mean of the others: the part of the shape that does not repeat. */
function flatShareOf(past: readonly Trace[], meanCores: number, durationSeconds: number): number {
  const width = durationSeconds / SHAPE_PROBES;
  let agreed = 0;
  let claimed = 0;
  for (let probe = 0; probe < SHAPE_PROBES; probe++) {
    const [from, to] = [probe * width, (probe + 1) * width];
    const offsets = past
      .filter((trace) => trace.durationSeconds >= to)
      .map((trace) => (trace.work(to) - trace.work(from)) / width - meanCores);
    if (offsets.length < 2) continue;
    const sum = offsets.reduce((a, b) => a + b);
    for (const offset of offsets) {
      const others = (sum - offset) / (offsets.length - 1);
      agreed += offset * others;
      claimed += others * others;
    }
  }
  const least = 0.05 / past.length;
  return claimed > 0 ? Math.min(1, Math.max(least, 1 - agreed / claimed)) : least;
}

/** Up to `count` hypotheses that stand for all of them, drawn at even steps of their summed weight. */
export function draw(hypotheses: readonly Hypothesis[], weights: readonly number[], count: number): Hypothesis[] {
  const stride = weights.reduce((a, b) => a + b, 0) / count;
  const drawn: Hypothesis[] = [];
  let carried = 0.5;
  for (let index = 0; index < hypotheses.length && stride > 0; index++) {
    carried += weights[index]! / stride;
    if (carried < 1) continue;
    const times = Math.floor(carried);
    const { trace, speed } = hypotheses[index]!;
    drawn.push({ trace, speed, weight: times / count });
    carried -= times;
  }
  return drawn;
}

export function remainingSeconds({ trace, speed }: Hypothesis, ageSeconds: number): number {
  return trace.durationSeconds / speed - ageSeconds;
}

const END_QUANTILES = [0.1, 0.5, 0.9];

/** The future of a run of some age, as the weighted blend of hypotheses that are still alive at that age. */
export function blend(model: Model, drawn: Hypothesis[], ageSeconds: number, edgeAt: (step: number) => number): Curve {
  drawn.sort((a, b) => remainingSeconds(a, 0) - remainingSeconds(b, 0));
  const lastSeconds = remainingSeconds(drawn.at(-1)!, ageSeconds);
  const edges = [0];
  while (edges.at(-1)! < lastSeconds) edges.push(Math.min(lastSeconds, edgeAt(edges.length)));
  const mean = edges.slice(1).fill(0);
  const variance = mean.slice();
  const top = mean.slice();
  const { flatShare, meanCores, meanSquare } = model;

  for (const hypothesis of drawn) {
    const { trace, speed, weight } = hypothesis;
    const endSeconds = remainingSeconds(hypothesis, ageSeconds);
    const shaped = (weight * (1 - flatShare)) / speed;
    let work = trace.work(ageSeconds * speed);
    let squared = trace.squaredWork(ageSeconds * speed);
    for (let step = 0; step < mean.length && edges[step]! < endSeconds; step++) {
      const toSeconds = Math.min(endSeconds, edges[step + 1]!);
      const flat = weight * flatShare * (toSeconds - edges[step]!);
      const nextWork = trace.work((ageSeconds + toSeconds) * speed);
      const nextSquared = trace.squaredWork((ageSeconds + toSeconds) * speed);
      mean[step]! += shaped * (nextWork - work) + flat * meanCores;
      variance[step]! += shaped * (nextSquared - squared) + flat * meanSquare;
      work = nextWork;
      squared = nextSquared;
    }
  }
  for (let step = 0; step < mean.length; step++) {
    const width = edges[step + 1]! - edges[step]!;
    const cores = (mean[step]! /= width);
    variance[step] = Math.max(0, variance[step]! / width - cores * cores);
    top[step] = Math.min(model.peakCores, cores + 4 * Math.sqrt(variance[step]!));
  }

  const [early, median, late] = END_QUANTILES.map((quantile) => {
    let weight = 0;
    return remainingSeconds(
      drawn.find((hypothesis) => (weight += hypothesis.weight) >= quantile)!,
      ageSeconds,
    );
  });
  return { edges, mean, variance, top, ends: [early!, median!, late!] };
}
