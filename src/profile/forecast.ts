import type { PlannerSettings } from '../api/settings/planner.ts';
import { type Curve, flatCurve } from './forecast/curve.ts';
import { blend, draw, modelOf } from './forecast/model.ts';
import { FlatTracker, guessRemainingSeconds, ModelTracker, overrun, raise, type Tracker } from './forecast/tracker.ts';
import type { Evidence, Run } from './run.ts';

/** What a test is expected to do with the CPU, from its start. */
export interface Forecast {
  /** False for a test with no profile, whose curve is its request and whose duration is a guess. */
  learned: boolean;
  curve: Curve;
  /** The finest detail that the curve holds. */
  stepSeconds: number;
  durationSeconds: number;
  meanCores: number;
  peakCores: number;
  /** A forecast of its own for one run, which follows that run's age and usage. */
  follow(): Tracker;
  /** The same, counting on at least `cpuCores` while it runs: for evidence that may describe another test. */
  atLeast(cpuCores: number): Forecast;
}

export type Aggregate = PlannerSettings['aggregate'];

const START_DRAWS = 64;
const EVEN_STEPS = 192;
const MAX_AGGREGATE_STEPS = 512;

export function flatForecast(cpuCores: number): Forecast {
  const durationSeconds = guessRemainingSeconds(0);
  return {
    learned: false,
    curve: flatCurve(cpuCores, durationSeconds),
    stepSeconds: 5,
    durationSeconds,
    meanCores: cpuCores,
    peakCores: cpuCores,
    follow: () => new FlatTracker(cpuCores),
    atLeast: (floorCores) => flatForecast(Math.max(cpuCores, floorCores)),
  };
}

type Recorded = Pick<Evidence, 'runs'> & { weights?: readonly number[] };

export function forecastFrom({ runs, weights }: Recorded, aggregate: Aggregate = 'Forecast'): Forecast {
  if (aggregate !== 'Forecast') return aggregateForecast(runs, aggregate);
  const model = modelOf(runs, weights ?? runs.map(() => 1));
  const { hypotheses, stepSeconds } = model;
  // Steps are even through a typical run, and widen through the tail of much longer ones.
  const edgeAt = (step: number): number => step * stepSeconds * 1.05 ** Math.max(0, step - EVEN_STEPS);
  const drawn = draw(
    hypotheses,
    hypotheses.map(({ weight }) => weight),
    START_DRAWS,
  );
  return learnedForecast(
    model,
    blend(model, drawn, 0, edgeAt),
    (curve, floorCores) => new ModelTracker(model, curve, floorCores),
  );
}

type Summary = Pick<Forecast, 'stepSeconds' | 'durationSeconds' | 'meanCores' | 'peakCores'>;

function learnedForecast(
  summary: Summary,
  recorded: Curve,
  follow: (curve: Curve, floorCores: number) => Tracker,
  floorCores = 0,
): Forecast {
  const curve = raise(recorded, floorCores, 0);
  return {
    learned: true,
    curve,
    stepSeconds: summary.stepSeconds,
    durationSeconds: summary.durationSeconds,
    meanCores: Math.max(floorCores, summary.meanCores),
    peakCores: Math.max(floorCores, summary.peakCores),
    follow: () => follow(curve, floorCores),
    atLeast: (cpuCores) => learnedForecast(summary, recorded, follow, Math.max(cpuCores, floorCores)),
  };
}

/** The published aggregates: each step's maximum, or its mean over the runs that lasted that long. */
export function aggregateSeries(series: readonly (readonly number[])[], aggregate: 'Max' | 'Mean'): number[] {
  const length = series.reduce((longest, values) => Math.max(longest, values.length), 0);
  return Array.from({ length }, (_, step) => {
    const values = series.filter((one) => step < one.length).map((one) => one[step]!);
    return (
      values.reduce((a, b) => (aggregate === 'Max' ? Math.max(a, b) : a + b)) /
      (aggregate === 'Max' ? 1 : values.length)
    );
  });
}

/** Puts one resource of runs with different steps on one even step. Each new step is the highest that it covers. */
function align(
  runs: readonly Run[],
  resource: 'cpuCores' | 'memoryBytes',
): { stepSeconds: number; series: number[][] } {
  const finest = Math.min(...runs.map((run) => run.stepSeconds));
  const longest = Math.max(...runs.map((run) => run.cpuCores.length * run.stepSeconds));
  const stepSeconds = finest * Math.ceil(longest / finest / MAX_AGGREGATE_STEPS);
  const series = runs.map((run) => {
    const ratio = run.stepSeconds / stepSeconds;
    const steps: number[] = [];
    for (const [index, value] of run[resource].entries()) {
      for (let step = Math.floor(index * ratio + 1e-9); step < (index + 1) * ratio - 1e-9; step++)
        steps[step] = Math.max(steps[step] ?? 0, value);
    }
    return steps;
  });
  return { stepSeconds, series };
}

function evenCurve(values: readonly number[], stepSeconds: number): Curve {
  const endSeconds = values.length * stepSeconds;
  return {
    edges: Array.from({ length: values.length + 1 }, (_, step) => step * stepSeconds),
    mean: values,
    variance: values.map(() => 0),
    top: values,
    ends: [endSeconds, endSeconds, endSeconds],
  };
}

function aggregateForecast(runs: readonly Run[], aggregate: 'Max' | 'Mean'): Forecast {
  const { stepSeconds, series } = align(runs, 'cpuCores');
  const cores = aggregateSeries(series, aggregate);
  const durationSeconds = cores.length * stepSeconds;
  const meanCores = cores.reduce((a, b) => a + b) / cores.length;
  const summary = { stepSeconds, durationSeconds, meanCores, peakCores: Math.max(...cores) };
  return learnedForecast(summary, evenCurve(cores, stepSeconds), (curve, floorCores) => ({
    observe: () => {},
    remainder: (ageSeconds) =>
      ageSeconds < durationSeconds
        ? { curve, ageSeconds: 0 }
        : overrun(Math.max(floorCores, meanCores), ageSeconds, durationSeconds),
  }));
}

/** How early or late a phase may come, as a share of its time from the start. */
const MEMORY_DRIFT = 0.1;

/**
 * Memory over time in bytes, for the mode that shares it: the highest recorded at about each moment, scaled so that its
 * peak is `peakBytes`. Undefined where some run has no memory samples.
 */
export function memoryEnvelope(runs: readonly Run[], peakBytes: number): Curve | undefined {
  if (runs.some((run) => run.memoryBytes.length === 0)) return undefined;
  const { stepSeconds, series } = align(runs, 'memoryBytes');
  const highest = aggregateSeries(series, 'Max');
  const scale = peakBytes / Math.max(1, ...highest);
  const widened = highest.map((_, step) => {
    const drift = 1 + Math.ceil(step * MEMORY_DRIFT);
    return scale * Math.max(...highest.slice(Math.max(0, step - drift), step + drift + 1));
  });
  const late = Array.from({ length: 1 + Math.ceil(widened.length * MEMORY_DRIFT) }, () => widened.at(-1)!);
  return evenCurve([...widened, ...late], stepSeconds);
}

/** One point of a forecast as people see it. It holds from `seconds` until the next point. */
export interface BandPoint {
  seconds: number;
  meanCores: number;
  /** About the 10th and the 90th percentile. */
  lowCores: number;
  highCores: number;
}

const BAND_DEVIATIONS = 1.28;

/** A test's forecast from its start, for charts. The last point marks its end. */
export function forecastBand(recorded: Recorded, aggregate: Aggregate = 'Forecast'): BandPoint[] {
  const { edges, mean, variance, top } = forecastFrom(recorded, aggregate).curve;
  return edges.map((seconds, step) => {
    const meanCores = mean[step] ?? 0;
    const spread = BAND_DEVIATIONS * Math.sqrt(variance[step] ?? 0);
    return {
      seconds,
      meanCores,
      lowCores: Math.max(0, meanCores - spread),
      highCores: Math.min(top[step] ?? 0, meanCores + spread),
    };
  });
}
