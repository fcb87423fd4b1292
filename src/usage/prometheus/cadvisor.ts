// From cAdvisor's raw series to samples. Raw series, unlike `rate()` and stepped queries, neither smooth a peak nor
// keep a finished container alive for the lookback period.
import { INIT_GATE_CONTAINER } from '../../api/names.ts';
import type { NodeSample, PodSample, Usage } from '../../api/usage.ts';
import { groupBy } from '../../profile/statistics.ts';
import { sumOfAll, type WatchedPod } from '../source.ts';
import type { Matchers, Point, Series } from './client.ts';

export const CPU_METRIC = 'container_cpu_usage_seconds_total';
export const MEMORY_METRIC = 'container_memory_working_set_bytes';
/** Without a container name, a series is the pod's total or its sandbox, and would count twice. */
export const CONTAINERS: Matchers = { container: { not: '' } };
const NOT_THE_USERS = ['POD', INIT_GATE_CONTAINER];

/** cAdvisor refreshes a figure at least this often. Sooner than that, a scrape may just repeat the last one. */
const REFRESH_SECONDS = 30;
/** How far from a window's end a memory reading may be. */
const MEMORY_REACH_SECONDS = 60;
/** Pod timestamps are cut to whole seconds, so a shorter first window would give a rough rate. */
const MIN_FIRST_WINDOW_SECONDS = 4;

interface Rate {
  fromSeconds: number;
  toSeconds: number;
  cpuCores: number;
}

/** The pod uid in a series' cgroup path. The kubelet's `/metrics/resource` gives none. */
export function uidOf({ labels }: Series): string | undefined {
  return /pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12})/.exec(labels.id ?? '')?.[1]?.replaceAll('_', '-');
}

export function usersContainers(series: readonly Series[]): Series[] {
  return series.filter(({ labels }) => !NOT_THE_USERS.includes(labels.container!));
}

/** `series` are all those under the pod's name, complete from `sinceSeconds` on. */
export function podSamples(pod: WatchedPod, series: readonly Series[], sinceSeconds: number): PodSample[] {
  const own = usersContainers(series).filter((one) => (uidOf(one) ?? pod.uid) === pod.uid);
  const cgroups = [...groupBy(own, ({ labels }) => labels.container!)].map(([name, group]) => {
    const startedSeconds = pod.containers?.find((container) => container.name === name)?.startedSeconds ?? -Infinity;
    return { name, cgroup: new CgroupSeries(group, startedSeconds >= sinceSeconds ? startedSeconds : undefined) };
  });
  // Each container is sampled at its own times, so cut at all of them.
  const edges = cgroups.flatMap(({ cgroup }) => cgroup.rates.flatMap((rate) => [rate.fromSeconds, rate.toSeconds]));
  const times = [...new Set(edges)].sort((a, b) => a - b);

  return times.slice(1).flatMap((toSeconds, index) => {
    const fromSeconds = times[index]!;
    const containers: Record<string, Usage> = {};
    for (const { name, cgroup } of cgroups) {
      const usage = cgroup.usageUpTo(toSeconds);
      if (usage) containers[name] = usage;
    }
    const unmeasured = pod.containers?.some(
      ({ name, startedSeconds = Infinity, finishedSeconds = Infinity }) =>
        startedSeconds < toSeconds && finishedSeconds > fromSeconds && !Object.hasOwn(containers, name),
    );
    const usages = Object.values(containers);
    if (unmeasured || usages.length === 0) return [];
    const cpuCores = sumOfAll(usages.map((usage) => usage.cpuCores));
    const memoryBytes = sumOfAll(usages.map((usage) => usage.memoryBytes));
    return { uid: pod.uid, source: 'prometheus', fromSeconds, toSeconds, cpuCores, memoryBytes, containers };
  });
}

/** `series` are those of the node's root cgroup. */
export function nodeSamples(node: string, series: readonly Series[]): NodeSample[] {
  const cgroup = new CgroupSeries(series);
  return cgroup.rates.map((rate) => ({ node, source: 'prometheus', ...rate, ...cgroup.usageUpTo(rate.toSeconds) }));
}

/** One container or node over time, restarts included. */
class CgroupSeries {
  readonly rates: readonly Rate[];
  private readonly memory: readonly Point[];
  private rateIndex = 0;
  private memoryIndex = 0;

  constructor(series: readonly Series[], startedSeconds?: number) {
    const [first = [], ...later] = withoutDuplicates(series, CPU_METRIC);
    // The counter was zero at the start, which fills the time before the first scrape.
    const fromZero = startedSeconds !== undefined && (first[0]?.[0] ?? 0) > startedSeconds;
    const begun: readonly Point[] = fromZero
      ? [[startedSeconds, 0], ...first.filter(([seconds]) => seconds >= startedSeconds + MIN_FIRST_WINDOW_SECONDS)]
      : first;
    this.rates = [begun, ...later].flatMap(ratesOf);
    this.memory = withoutDuplicates(series, MEMORY_METRIC).flat();
  }

  /** What it used just before a time, if that was measured. Times must not go back from one call to the next. */
  usageUpTo(seconds: number): Usage | undefined {
    while ((this.rates[this.rateIndex]?.toSeconds ?? Infinity) < seconds) this.rateIndex++;
    while ((this.memory[this.memoryIndex + 1]?.[0] ?? Infinity) <= seconds) this.memoryIndex++;
    const rate = this.rates[this.rateIndex];
    if (!rate || rate.fromSeconds >= seconds) return undefined;
    const [readSeconds, bytes] = this.memory[this.memoryIndex] ?? [Infinity, 0];
    const memoryBytes = Math.abs(seconds - readSeconds) <= MEMORY_REACH_SECONDS && bytes > 0 ? bytes : undefined;
    return { cpuCores: rate.cpuCores, memoryBytes };
  }
}

/**
 * The metric's series in order of time. Of those that overlap, as when two jobs scrape one kubelet, the longest is
 * kept; the rest are the container's restarts.
 */
function withoutDuplicates(series: readonly Series[], metric: string): (readonly Point[])[] {
  const candidates = series.filter(({ labels, points }) => labels.__name__ === metric && points.length > 0);
  const span = (points: readonly Point[]): number => points.at(-1)![0] - points[0]![0];
  const kept: (readonly Point[])[] = [];
  for (const { points } of candidates.sort((a, b) => span(b.points) - span(a.points))) {
    if (kept.every((other) => other.at(-1)![0] < points[0]![0] || points.at(-1)![0] < other[0]![0])) kept.push(points);
  }
  return kept.sort((a, b) => a[0]![0] - b[0]![0]);
}

function ratesOf(counter: readonly Point[]): Rate[] {
  const rates: Rate[] = [];
  let [fromSeconds, before] = counter[0] ?? [0, 0];
  for (const [toSeconds, value] of counter.slice(1)) {
    // Read as it stands, a repeated figure would be a window of no use followed by one of double.
    if (value === before && toSeconds - fromSeconds < REFRESH_SECONDS) continue;
    // A counter that went back is a restart under the same labels.
    if (value >= before) rates.push({ fromSeconds, toSeconds, cpuCores: (value - before) / (toSeconds - fromSeconds) });
    [fromSeconds, before] = [toSeconds, value];
  }
  return rates;
}
