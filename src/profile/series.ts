import { PROFILE_LIMITS } from '../api/testprofile.ts';
import type { Run } from './run.ts';
import { highest, mean, sum } from './statistics.ts';

/** A run has at most this many steps however long it lasted, so that cost does not grow with duration. */
export const MAX_STEPS = PROFILE_LIMITS.steps;
const MOST_PICKING_ERROR = 0.04;

export type Curves = Pick<Run, 'stepSeconds' | 'cpuCores' | 'memoryBytes'>;

/** Remembers a function of an immutable object for as long as the object lives. */
export function memoize<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const known = new WeakMap<Key, Value>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) known.set(key, (value = compute(key)));
    return value;
  };
}

export function durationSeconds(run: Curves): number {
  return run.stepSeconds * run.cpuCores.length;
}

export const meanCpuCores = memoize((run: Curves) => mean(run.cpuCores));

export function workCoreSecondsOf(run: Curves): number {
  return meanCpuCores(run) * durationSeconds(run);
}

export const peakCpuCores = memoize((run: Curves) => highest(run.cpuCores));

/** The highest working set that was sampled; 0 where memory was not measured. */
export const peakMemoryBytes = memoize((run: Run) => run.sampledPeakBytes ?? highest(run.memoryBytes));

/**
 * Lays uneven stretches onto `steps` even ones. CPU is averaged, so the work done stays the same; memory takes the
 * highest value, so no peak is lost.
 */
export function resample(
  stretches: Pick<Curves, 'cpuCores' | 'memoryBytes'>,
  stretchSeconds: readonly number[],
  steps: number,
): Curves {
  const stepSeconds = sum(stretchSeconds) / steps;
  const cpuCores = zeros(steps);
  const memoryBytes = zeros(stretches.memoryBytes.length > 0 ? steps : 0);
  // Keeps rounding from spilling a stretch's memory into a step that it only touches.
  const sliver = 1e-6;
  let from = 0;
  for (let index = 0; index < stretchSeconds.length; index++) {
    const to = from + stretchSeconds[index]! / stepSeconds;
    const first = Math.min(Math.floor(from + sliver), steps - 1);
    const last = Math.max(first, Math.min(Math.ceil(to - sliver), steps) - 1);
    for (let step = first; step <= last; step++) {
      cpuCores[step]! += stretches.cpuCores[index]! * Math.max(0, Math.min(to, step + 1) - Math.max(from, step));
      if (memoryBytes.length > 0) memoryBytes[step] = Math.max(memoryBytes[step]!, stretches.memoryBytes[index]!);
    }
    from = to;
  }
  return { stepSeconds, cpuCores, memoryBytes };
}

/**
 * For stretches about as long as the steps, where averaging would smear every edge over two steps and make the run look
 * smoother than it is. Each step takes the CPU of the stretch at its middle, scaled so that the work stays the same.
 */
export function resampleSharply(...[stretches, stretchSeconds, steps]: Parameters<typeof resample>): Curves {
  const averaged = resample(stretches, stretchSeconds, steps);
  let index = 0;
  let endSeconds = stretchSeconds[0]!;
  const picked = averaged.cpuCores.map((_, step) => {
    while (endSeconds < (step + 0.5) * averaged.stepSeconds) endSeconds += stretchSeconds[++index]!;
    return stretches.cpuCores[index]!;
  });
  const scale = sum(averaged.cpuCores) / sum(picked);
  // A larger error means that something of weight fell between two middles.
  if (!(Math.abs(scale - 1) < MOST_PICKING_ERROR)) return averaged;
  return { ...averaged, cpuCores: picked.map((cores) => cores * scale) };
}

function zeros(length: number): number[] {
  const values: number[] = [];
  while (values.length < length) values.push(0);
  return values;
}

/** The same run in at most `MAX_STEPS` steps. */
export function compact(run: Run): Run {
  if (run.cpuCores.length <= MAX_STEPS) return run;
  const stretchSeconds = run.cpuCores.map(() => run.stepSeconds);
  return { ...run, ...resample(run, stretchSeconds, MAX_STEPS) };
}
