import type { PastPod } from '../../api/usage.ts';
import { clamp, groupBy, highest, median } from '../../profile/statistics.ts';
import { CPU_METRIC, podSamples, usersContainers } from './cadvisor.ts';
import type { Point, Series } from './client.ts';
import { type MetadataKeys, PodFacts } from './kube-state.ts';

/** Readings are never further apart than this while all works. */
const MAX_SPACING_SECONDS = 120;
/** Where a container has fewer than two readings. */
const USUAL_SPACING_SECONDS = 30;

/** The time from which, and up to which, Prometheus has usage. */
export interface Span {
  fromSeconds: number;
  toSeconds: number;
}

/** All that has been read of one pod so far. */
export class PodRecord {
  readonly facts = new PodFacts();
  private readonly namespace: string;
  readonly name: string;
  uid: string | undefined;
  /** The last piece of time in which it had usage, and the last in which it was seen at all. */
  usedPiece = -1;
  seenPiece = -1;
  private readonly series = new Map<string, { labels: Series['labels']; points: Point[] }>();

  constructor(namespace: string, name: string) {
    this.namespace = namespace;
    this.name = name;
  }

  addUsage({ labels, points }: Series): void {
    const key = JSON.stringify(labels);
    const kept = this.series.get(key) ?? { labels, points: [] };
    this.series.set(key, kept);
    // A point on the border of two pieces comes with both.
    for (const point of points) if (point[0] > (kept.points.at(-1)?.[0] ?? 0)) kept.points.push(point);
  }

  /** Undefined for a pod that did not run within the span. */
  toPastPod(span: Span, keys: MetadataKeys): PastPod | undefined {
    const { facts } = this;
    const series = usersContainers([...this.series.values()]);
    const counters = series.filter(({ labels, points }) => labels.__name__ === CPU_METRIC && points.length > 0);
    const containers = [...groupBy(counters, ({ labels }) => labels.container!)].map(([name, group]) =>
      lifeOf(name, group, facts.startedSeconds.get(name)),
    );
    const startedSeconds = Math.min(...containers.map((life) => life.startedSeconds), ...facts.startedSeconds.values());
    const lastSeconds = highest(containers.map((life) => life.lastSeconds));
    if (startedSeconds === Infinity || (lastSeconds === 0 && startedSeconds < span.fromSeconds)) return undefined;

    const spacings = containers.flatMap((life) => life.spacingSeconds ?? []);
    const spacingSeconds = spacings.length > 0 ? median(spacings) : undefined;
    const guessedEndSeconds = Math.max(lastSeconds, startedSeconds) + (spacingSeconds ?? USUAL_SPACING_SECONDS) / 2;
    const firstSeconds = Math.min(...containers.map((life) => life.firstSeconds));
    const missesStart =
      containers.length > 0 &&
      (facts.startedSeconds.size > 0
        ? firstSeconds - startedSeconds > MAX_SPACING_SECONDS
        : firstSeconds - span.fromSeconds < MAX_SPACING_SECONDS);
    const missesEnd = facts.completedSeconds === undefined && span.toSeconds - guessedEndSeconds < MAX_SPACING_SECONDS;

    const identity = { namespace: this.namespace, name: this.name, uid: this.uid ?? `${this.name}@${startedSeconds}` };
    const names = containers.map(({ name }) => name);
    return {
      pod: facts.toPod(identity, names, keys),
      described: facts.seen,
      node: facts.node,
      createdSeconds: facts.createdSeconds,
      scheduledSeconds: facts.scheduledSeconds,
      startedSeconds: missesStart ? firstSeconds : startedSeconds,
      endedSeconds: Math.max(
        facts.completedSeconds ?? guessedEndSeconds,
        (missesStart ? firstSeconds : startedSeconds) + 1,
      ),
      ending: missesStart || missesEnd ? 'cut' : endingOf(facts),
      samples: podSamples({ ...identity, containers }, series, missesStart ? firstSeconds + 1 : startedSeconds),
      spacingSeconds,
    };
  }
}

interface Life {
  name: string;
  startedSeconds: number;
  /** The latest that it can have ended. Until then its use is unknown, not zero. */
  finishedSeconds: number;
  firstSeconds: number;
  lastSeconds: number;
  spacingSeconds?: number;
}

function lifeOf(name: string, counters: readonly Series[], recordedStartSeconds = Infinity): Life {
  const { points } = counters.reduce((a, b) => (a.points[0]![0] <= b.points[0]![0] ? a : b));
  const [[firstSeconds, firstValue], second] = points as [Point, Point?];
  const lastSeconds = highest(counters.map((counter) => counter.points.at(-1)![0]));
  const gaps = points.slice(1).map(([seconds], index) => seconds - points[index]![0]);
  const spacingSeconds = second && median(gaps);
  const reachSeconds = spacingSeconds ?? USUAL_SPACING_SECONDS;
  // With no record of its start, take the CPU time on its first reading to have been used at the pace that followed.
  const cores = second ? (second[1] - firstValue) / (second[0] - firstSeconds) : 0;
  const guessedStartSeconds = firstSeconds - (cores > 0 ? clamp(firstValue / cores, 0, reachSeconds) : reachSeconds);
  // After a restart, the recorded start is that of the last attempt.
  const startedSeconds = recordedStartSeconds <= firstSeconds + 1 ? recordedStartSeconds : guessedStartSeconds;
  return {
    name,
    startedSeconds,
    finishedSeconds: lastSeconds + reachSeconds,
    firstSeconds,
    lastSeconds,
    spacingSeconds,
  };
}

function endingOf({ oomKilled, phase }: PodFacts): PastPod['ending'] {
  if (oomKilled) return 'oom';
  if (phase === undefined) return 'vanished';
  return phase === 'Succeeded' ? 'succeeded' : 'failed';
}
