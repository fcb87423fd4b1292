import type { Curve } from './curve.ts';
import type { Run } from '../run.ts';
import { memoize } from '../series.ts';
import { clamp, median, variance as varianceOf } from '../statistics.ts';

/** Hidden variance: of the squared difference to each neighbouring sample, and of the squared level in a run of one sample. */
const ROUGHNESS = 0.08;
const BLUR = 0.6;
/** A run with this many samples shows its bursts. */
const SHARP_SAMPLES = 16;

/** A past run with running totals, so that its mean over any stretch of time takes two look-ups. */
class Trace {
  readonly durationSeconds: number;
  readonly peakCores: number;
  readonly topCores: number;
  private readonly stepsPerSecond: number;
  /** Of its use and of the square of its use, in turn. Compact, since every run of every active test has one. */
  private readonly totals: Float32Array;

  constructor({ cpuCores, stepSeconds }: Run) {
    this.stepsPerSecond = 1 / stepSeconds;
    this.durationSeconds = cpuCores.length * stepSeconds;
    // A sample is a mean, which smooths bursts away: the more where it differs from its neighbours, or is one of few.
    const blur = BLUR * Math.max(0, 1 / cpuCores.length - 1 / SHARP_SAMPLES);
    this.totals = new Float32Array(2 * (cpuCores.length + 1));
    let [peak, work, squared] = [0, 0, 0];
    for (let index = 0; index < cpuCores.length; index++) {
      const cores = cpuCores[index]!;
      const rise = cores - cpuCores[Math.max(0, index - 1)]!;
      const fall = cores - cpuCores[Math.min(cpuCores.length - 1, index + 1)]!;
      const square = cores * cores * (1 + blur) + ROUGHNESS * (rise * rise + fall * fall);
      this.totals[2 * index + 2] = work += cores * stepSeconds;
      this.totals[2 * index + 3] = squared += square * stepSeconds;
      peak = Math.max(peak, cores);
    }
    this.peakCores = peak;
    this.topCores = peak * (1 + 2 * Math.sqrt(blur));
  }

  /** Core-seconds used up to a moment. */
  work(seconds: number): number {
    return this.total(seconds, 0);
  }

  /** The same for the square of its use, which gives the variance. */
  squaredWork(seconds: number): number {
    return this.total(seconds, 1);
  }

  private total(seconds: number, channel: 0 | 1): number {
    const { totals } = this;
    const position = seconds * this.stepsPerSecond;
    if (2 * position >= totals.length - 2) return totals[totals.length - 2 + channel]!;
    const index = position | 0;
    const before = totals[2 * index + channel]!;
    return before + (position - index) * (totals[2 * index + 2 + channel]! - before);
  }
}

/** One way that a run may go: like a past run, played at `speed`. */
export interface Hypothesis {
  trace: Trace;
  speed: number;
  /** How long the run then lasts. */
  seconds: number;
  weight: number;
}

/** What a test's past runs say, in the form that forecasts are drawn from. */
export interface Model {
  /** The shortest first. */
  hypotheses: readonly Hypothesis[];
  /** The finest detail worth forecasting. */
  stepSeconds: number;
  durationSeconds: number;
  meanCores: number;
  meanSquare: number;
  peakCores: number;
  /** From 0 to 1: how far the forecast gives up shape for the flat mean. */
  flatShare: number;
  /** The most that it may use, bursts that its samples hide included. */
  topCores: number;
}

const HYPOTHESES = 100;
/** Speeds vary by this share of the scatter in the runs' lengths, which the runs themselves show already. */
const SPEED_SHARE = 0.6;
/** In standard deviations. */
const WIDEST_SPEED = 2.4;
const GOLDEN = 0.618034;
const MAX_STEPS = 128;
const SHAPE_PROBES = 32;

const traceOf = memoize((run: Run) => new Trace(run));

export function modelOf(runs: readonly Run[], weights: readonly number[]): Model {
  const past = runs.map(traceOf);
  const total = (value: (trace: Trace) => number): number =>
    past.reduce((sum, trace, index) => sum + weights[index]! * value(trace), 0);
  const seconds = total((trace) => trace.durationSeconds);
  const meanCores = total((trace) => trace.work(Infinity)) / seconds;
  const durationSeconds = median(past.map((trace) => trace.durationSeconds));
  return {
    hypotheses: hypothesesOf(past, weights),
    stepSeconds: Math.max(1, Math.min(...runs.map((run) => run.stepSeconds)), durationSeconds / MAX_STEPS),
    durationSeconds,
    meanCores,
    meanSquare: total((trace) => trace.squaredWork(Infinity)) / seconds,
    peakCores: Math.max(...past.map((trace) => trace.peakCores)),
    topCores: Math.max(...past.map((trace) => trace.topCores)),
    flatShare: flatShareOf(past, meanCores, durationSeconds),
  };
}

/** Every past run at a few speeds. The more runs, the fewer speeds each, staggered so that together they leave no gaps. */
function hypothesesOf(past: readonly Trace[], weights: readonly number[]): Hypothesis[] {
  const spread = speedSpread(past);
  const speeds = clamp(Math.round(HYPOTHESES / past.length), 3, 9);
  const hypotheses: Hypothesis[] = [];
  for (const [index, trace] of past.entries()) {
    for (let step = 0; step < speeds; step++) {
      const z = WIDEST_SPEED * ((2 * (step + ((0.5 + index * GOLDEN) % 1))) / speeds - 1);
      const speed = Math.exp(z * spread);
      hypotheses.push({
        trace,
        speed,
        seconds: trace.durationSeconds / speed,
        weight: weights[index]! * Math.exp((-z * z) / 2),
      });
    }
  }
  return hypotheses.sort((a, b) => a.seconds - b.seconds);
}

/** How far the next run's pace may differ from the nearest past one's. Few runs prove little, so they widen it. */
function speedSpread(past: readonly Trace[]): number {
  const deviation = Math.sqrt(varianceOf(past.map((trace) => Math.log(trace.durationSeconds))));
  return clamp(SPEED_SHARE * deviation, Math.max(0.015, 0.06 / past.length), 0.15);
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
    const { trace, speed, seconds } = hypotheses[index]!;
    drawn.push({ trace, speed, seconds, weight: times / count });
    carried -= times;
  }
  return drawn;
}

const END_QUANTILES = [0.1, 0.5, 0.9];
const MAX_CURVE_STEPS = 512;
/** Scratch space: a blend is made for every run, every few samples. */
const [works, squares] = [new Float64Array(MAX_CURVE_STEPS), new Float64Array(MAX_CURVE_STEPS)];

/** The future of a run of some age, as the weighted blend of hypotheses that are still alive at that age. */
export function blend(
  model: Model,
  drawn: readonly Hypothesis[],
  ageSeconds: number,
  edgeAt: (step: number) => number,
): Curve {
  const lastSeconds = drawn.at(-1)!.seconds - ageSeconds;
  const edges = [0];
  while (edges.at(-1)! < lastSeconds)
    edges.push(edges.length < MAX_CURVE_STEPS ? Math.min(lastSeconds, edgeAt(edges.length)) : lastSeconds);
  const steps = edges.length - 1;
  works.fill(0, 0, steps);
  squares.fill(0, 0, steps);
  const { flatShare, meanCores, meanSquare } = model;

  for (const hypothesis of drawn) {
    const { trace, speed, weight } = hypothesis;
    const endSeconds = hypothesis.seconds - ageSeconds;
    const shaped = (weight * (1 - flatShare)) / speed;
    let work = trace.work(ageSeconds * speed);
    let squared = trace.squaredWork(ageSeconds * speed);
    for (let step = 0; edges[step]! < endSeconds; step++) {
      const toSeconds = Math.min(endSeconds, edges[step + 1]!);
      const flat = weight * flatShare * (toSeconds - edges[step]!);
      const nextWork = trace.work((ageSeconds + toSeconds) * speed);
      const nextSquared = trace.squaredWork((ageSeconds + toSeconds) * speed);
      works[step]! += shaped * (nextWork - work) + flat * meanCores;
      squares[step]! += shaped * (nextSquared - squared) + flat * meanSquare;
      work = nextWork;
      squared = nextSquared;
    }
  }
  const [mean, variance, top]: [number[], number[], number[]] = [[], [], []];
  for (let step = 0; step < steps; step++) {
    const width = edges[step + 1]! - edges[step]!;
    const cores = works[step]! / width;
    mean.push(cores);
    variance.push(Math.max(0, squares[step]! / width - cores * cores));
    top.push(Math.min(model.topCores, cores + 4 * Math.sqrt(variance[step]!)));
  }

  const [early, middle, late] = END_QUANTILES.map((quantile) => {
    let weight = 0;
    return drawn.find((hypothesis) => (weight += hypothesis.weight) >= quantile)!.seconds - ageSeconds;
  });
  return { edges, mean, variance, top, ends: [early!, middle!, late!] };
}
