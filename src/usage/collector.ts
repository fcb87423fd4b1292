import type { Resources } from '../api/resources.ts';
import type { NodeSample, PodSample, UsageSourceName } from '../api/usage.ts';
import { backoffSeconds } from '../kube/time.ts';
import { type Fault, screen } from './screen.ts';
import type { Read, Samples, UsageSource, Wanted, WatchedPod } from './source.ts';

/** A pod's last readings can come this long after the news of its end. Each source is asked once more after that. */
const ENDING_ROUNDS = 2;
/** At the start, each source lets the finer one go first by this much: that one may hold a backlog. */
const HEAD_START_ROUNDS = 3;
const MAX_BACKOFF_SECONDS = 30;

export interface CollectorOptions {
  /** The finest first. */
  sources: readonly UsageSource[];
  nowSeconds(): number;
  /** Per pod and node, windows come in order and never overlap. */
  deliver(samples: Samples, source: UsageSourceName): void;
  /** After each request; `error` is absent if it was answered. */
  onRead(source: UsageSourceName, key: string, error?: unknown): void;
  onDropped(source: UsageSourceName, fault: Fault): void;
}

/** When each source last had something new. */
type News = Partial<Record<UsageSourceName, { toSeconds: number; round: number }>>;

interface NodeState {
  size: Resources;
  deliveredSeconds: number;
  /** Apart, because many Prometheus set-ups keep the series of pods and drop those of nodes. */
  news: { pods: News; node: News };
}

interface PodState {
  pod: WatchedPod;
  deliveredSeconds: number;
}

interface Schedule {
  source: UsageSource;
  dueRound: number;
  /** The keys that are being read, or that failed last time. */
  held: Map<string, { untilRound: number; failures: number }>;
}

/** Asks the finest source that works for each node. Time is counted in rounds of a second, so no clock can upset it. */
export class Collector {
  private readonly options: CollectorOptions;
  private readonly schedules: Schedule[];
  private readonly nodes = new Map<string, NodeState>();
  private readonly pods = new Map<string, PodState>();
  /** The round in which each ended pod ended. */
  private readonly ending = new Map<string, number>();
  private readonly waiting = new Set<string>();
  private readonly requests = new Set<AbortController>();
  private currentRound = 0;

  constructor(options: CollectorOptions) {
    this.options = options;
    this.schedules = options.sources.map((source, rank) => ({
      source,
      dueRound: rank * HEAD_START_ROUNDS,
      held: new Map(),
    }));
  }

  setNode(name: string, size: Resources): void {
    const state = this.nodes.get(name) ?? { size, deliveredSeconds: -Infinity, news: { pods: {}, node: {} } };
    this.nodes.set(name, Object.assign(state, { size }));
  }

  removeNode(name: string): void {
    this.nodes.delete(name);
  }

  /** A pod that has not started. While there is one, the planner needs to know how busy the nodes are. */
  podWaits(uid: string): void {
    this.waiting.add(uid);
  }

  podRuns(pod: WatchedPod): void {
    this.waiting.delete(pod.uid);
    this.pods.set(pod.uid, { pod, deliveredSeconds: this.pods.get(pod.uid)?.deliveredSeconds ?? -Infinity });
  }

  /** It has ended, as `last` shows, or is gone. Harmless for a pod that was never known. */
  podEnds(uid: string, last?: WatchedPod): void {
    // A short pod may go from waiting to ended in one change.
    const ranUnseen = this.waiting.delete(uid) && last?.startedSeconds !== undefined;
    if (!ranUnseen && !this.pods.has(uid)) return;
    if (last) this.podRuns(last);
    if (!this.ending.has(uid)) this.ending.set(uid, this.currentRound);
  }

  /** Call once a second. It only starts requests; the promise, which never rejects, tells when they have ended. */
  async round(): Promise<void> {
    const round = ++this.currentRound;
    for (const uid of this.ending.keys()) {
      if (this.options.sources.some((source) => this.mayHaveMore(source, uid))) continue;
      this.ending.delete(uid);
      this.pods.delete(uid);
    }
    if (this.pods.size + this.waiting.size === 0) return;
    const started: Promise<void>[] = [];
    for (const schedule of this.schedules) {
      if (schedule.dueRound > round) continue;
      schedule.dueRound = round + schedule.source.intervalSeconds;
      for (const [key, { untilRound }] of schedule.held) {
        if (untilRound + 2 * MAX_BACKOFF_SECONDS < round) schedule.held.delete(key);
      }
      for (const read of schedule.source.reads(this.wantedOf(schedule.source))) {
        if ((schedule.held.get(read.key)?.untilRound ?? 0) <= round) started.push(this.run(schedule, read));
      }
    }
    await Promise.all(started);
  }

  /** How many of the nodes with running pods each source serves; `none` counts those that no source has figures for. */
  coverage(): Map<UsageSourceName | 'none', number> {
    const counts = new Map<UsageSourceName | 'none', number>(this.options.sources.map(({ name }) => [name, 0]));
    counts.set('none', 0);
    for (const node of new Set([...this.pods.values()].map(({ pod }) => pod.node ?? ''))) {
      const name = this.finest(this.nodes.get(node)?.news.pods ?? {})?.name ?? 'none';
      counts.set(name, counts.get(name)! + 1);
    }
    return counts;
  }

  close(): void {
    for (const request of this.requests) request.abort();
    this.requests.clear();
    for (const source of this.options.sources) source.close?.();
  }

  private mayHaveMore(source: UsageSource, uid: string): boolean {
    return this.currentRound <= (this.ending.get(uid) ?? Infinity) + ENDING_ROUNDS + source.intervalSeconds;
  }

  private finest(news: News): UsageSource | undefined {
    return this.options.sources.find(
      ({ name, patienceSeconds }) => this.currentRound - (news[name]?.round ?? -Infinity) <= patienceSeconds,
    );
  }

  private wantedOf(source: UsageSource): Wanted {
    const { sources } = this.options;
    const needs = (news: News): boolean => sources.indexOf(source) <= sources.indexOf(this.finest(news) ?? source);
    const nodes: string[] = [];
    const hosts = new Set<string | undefined>();
    for (const [name, { news }] of this.nodes) {
      if (needs(news.node)) nodes.push(name);
      if (needs(news.pods)) hosts.add(name);
    }
    const pods: WatchedPod[] = [];
    for (const { pod } of this.pods.values())
      if (hosts.has(pod.node) && this.mayHaveMore(source, pod.uid)) pods.push(pod);
    return { pods, nodes, ending: new Set(this.ending.keys()) };
  }

  private async run({ source, held }: Schedule, read: Read): Promise<void> {
    const failures = (held.get(read.key)?.failures ?? 0) + 1;
    held.set(read.key, { untilRound: Infinity, failures });
    const request = new AbortController();
    const giveUp = (): void => request.abort(new Error(`timed out after ${source.timeoutSeconds} s`));
    const timer = setTimeout(giveUp, source.timeoutSeconds * 1000);
    this.requests.add(request);
    try {
      const samples = await read.run(request.signal);
      held.delete(read.key);
      this.accept(source.name, samples);
      this.options.onRead(source.name, read.key);
    } catch (error) {
      held.set(read.key, { untilRound: this.currentRound + backoffSeconds(failures, MAX_BACKOFF_SECONDS), failures });
      // After `close`, a failure says nothing about the source.
      if (this.requests.has(request)) this.options.onRead(source.name, read.key, request.signal.reason ?? error);
    } finally {
      clearTimeout(timer);
      this.requests.delete(request);
    }
  }

  private accept(source: UsageSourceName, samples: Samples): void {
    const nowSeconds = this.options.nowSeconds();
    const isNew = (
      sample: PodSample | NodeSample,
      node: NodeState,
      news: News,
      state: NodeState | PodState,
    ): boolean => {
      const fault = screen(sample, node.size, nowSeconds);
      if (fault) {
        this.options.onDropped(source, fault);
        return false;
      }
      // A source that keeps repeating itself is as good as dead.
      if (sample.toSeconds > (news[source]?.toSeconds ?? -Infinity))
        news[source] = { toSeconds: sample.toSeconds, round: this.currentRound };
      if (sample.toSeconds <= state.deliveredSeconds) return false;
      sample.fromSeconds = Math.max(sample.fromSeconds, state.deliveredSeconds);
      state.deliveredSeconds = sample.toSeconds;
      return true;
    };
    const pods = samples.pods.filter((sample) => {
      const state = this.pods.get(sample.uid);
      const node = this.nodes.get(state?.pod.node ?? '');
      return state && node && overlapsRun(sample, state.pod) && isNew(sample, node, node.news.pods, state);
    });
    const nodes = samples.nodes.filter((sample) => {
      const node = this.nodes.get(sample.node);
      return node && isNew(sample, node, node.news.node, node);
    });
    if (pods.length + nodes.length > 0) this.options.deliver({ pods, nodes }, source);
  }
}

/** Pod timestamps are cut to whole seconds, so the true end is up to a second later. */
function overlapsRun(sample: PodSample, { startedSeconds = -Infinity, endedSeconds = Infinity }: WatchedPod): boolean {
  return !(sample.toSeconds <= startedSeconds || sample.fromSeconds >= endedSeconds + 1);
}
