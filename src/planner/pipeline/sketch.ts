import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { Forecast } from '../../profile/forecast.ts';
import { memoize } from '../../profile/series.ts';
import type { Demand } from '../demand.ts';
import type { Shape } from './problem.ts';

const MAX_PARTS = 6;
/** About the margin, in deviations of each test, that the engine's slowdown guard comes to keep on a full node. */
const DEVIATIONS = 0.25;

interface Part {
  seconds: number;
  work: number;
  squared: number;
  top: number;
}

function joined(a: Part, b: Part): Part {
  return {
    seconds: a.seconds + b.seconds,
    work: a.work + b.work,
    squared: a.squared + b.squared,
    top: Math.max(a.top, b.top),
  };
}

/** The squared error that joining two parts adds. */
function loss(a: Part, b: Part): number {
  return ((a.work / a.seconds - b.work / b.seconds) ** 2 * a.seconds * b.seconds) / (a.seconds + b.seconds);
}

/** The curve up to its median end, with the most alike neighbours joined until few parts are left. */
const partsOf = memoize(({ curve: { edges, mean, variance, top, ends } }: Forecast): Part[] => {
  const parts: Part[] = [];
  for (let step = 0; step < mean.length && edges[step]! < ends[1]; step++) {
    const seconds = Math.min(ends[1], edges[step + 1]!) - edges[step]!;
    const squared = (mean[step]! ** 2 + variance[step]!) * seconds;
    parts.push({ seconds, work: mean[step]! * seconds, squared, top: top[step]! });
  }
  const losses = parts.slice(1).map((part, index) => loss(parts[index]!, part));
  while (parts.length > 1) {
    let at = 0;
    for (let index = 1; index < losses.length; index++) if (losses[index]! < losses[at]!) at = index;
    if (parts.length <= MAX_PARTS && losses[at]! > 1e-9) break;
    parts.splice(at, 2, joined(parts[at]!, parts[at + 1]!));
    losses.splice(at, 1);
    for (const index of [at - 1, at]) if (index in losses) losses[index] = loss(parts[index]!, parts[index + 1]!);
  }
  return parts;
});

/** A demand in the few steps that the search can afford, on a node that runs it `speed` times as fast. */
export function sketch(demand: Demand, speed: number, { aggregate }: PlannerSettings): Shape {
  const { forecast, lagSeconds } = demand;
  const edges = lagSeconds > 0 ? [0, lagSeconds] : [0];
  const cores = lagSeconds > 0 ? [0] : [];
  let coreSeconds = 0;
  for (const { seconds, work, squared, top } of partsOf(forecast)) {
    const deviation = Math.sqrt(Math.max(0, squared / seconds - (work / seconds) ** 2));
    const counted = aggregate === 'Forecast' ? Math.min(top, work / seconds + DEVIATIONS * deviation) : top;
    edges.push(edges.at(-1)! + seconds / speed);
    cores.push(Math.min(demand.limitCores, counted));
    coreSeconds += (Math.min(demand.limitCores, aggregate === 'Forecast' ? work / seconds : top) * seconds) / speed;
  }
  return { edges, cores, coreSeconds, requestCores: demand.requests.cpuCores, memoryBytes: demand.peakMemoryBytes };
}
