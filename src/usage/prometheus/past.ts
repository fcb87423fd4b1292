// Reads a namespace's past from Prometheus, piece by piece.
import { UserError } from '../../api/errors.ts';
import type { Resources } from '../../api/resources.ts';
import type { PastPod } from '../../api/usage.ts';
import { TooLargeError } from '../http.ts';
import { CONTAINERS, CPU_METRIC, MEMORY_METRIC, uidOf } from './cadvisor.ts';
import type { PrometheusClient, Series } from './client.ts';
import { CPU_AND_MEMORY, type MetadataKeys, POD_METRICS } from './kube-state.ts';
import { PodRecord, type Span } from './pod-record.ts';

const FIRST_PIECE_SECONDS = 6 * 3600;
const LEAST_PIECE_SECONDS = 300;
/** A little over Prometheus's own limit, so that its word on a slow query arrives. */
const QUERY_TIMEOUT_SECONDS = 130;
const FIRST_ANSWER_SECONDS = 20;
const MAX_PODS = 200_000;

export interface PastQuery extends Span {
  namespace: string;
  keys: MetadataKeys;
  /** Called once for each pod, as soon as all of it has been read, so that raw series need not be kept. */
  onPod(pod: PastPod): void;
  /** From 0 to 1. */
  onProgress?(share: number): void;
}

interface Piece {
  usage: Series[];
  /** In the order of `POD_METRICS`. */
  facts: Series[][];
  allocatable: Series[];
}

/** Resolves to the allocatable resources of the nodes that kube-state-metrics knew. */
export async function readPast(client: PrometheusClient, query: PastQuery): Promise<Map<string, Partial<Resources>>> {
  // An address that swallows requests should not take a long query's time to report.
  await client.query('vector(1)', AbortSignal.timeout(FIRST_ANSWER_SECONDS * 1000));
  const records = new Records(query);
  const nodes = new Map<string, Partial<Resources>>();
  let pieceSeconds = FIRST_PIECE_SECONDS;
  for (let fromSeconds = query.fromSeconds; fromSeconds < query.toSeconds;) {
    const toSeconds = Math.min(query.toSeconds, fromSeconds + pieceSeconds);
    let piece: Piece;
    try {
      piece = await readPiece(client, query.namespace, { fromSeconds, toSeconds });
    } catch (error) {
      pieceSeconds = Math.ceil((toSeconds - fromSeconds) / 2);
      if (error instanceof TooLargeError && pieceSeconds >= LEAST_PIECE_SECONDS) continue;
      throw error;
    }
    records.add(piece);
    for (const { labels, points } of piece.allocatable) {
      const field = labels.resource === 'cpu' ? 'cpuCores' : 'memoryBytes';
      if (labels.node) nodes.set(labels.node, { ...nodes.get(labels.node), [field]: points[0]?.[1] });
    }
    fromSeconds = toSeconds;
    query.onProgress?.((toSeconds - query.fromSeconds) / (query.toSeconds - query.fromSeconds));
  }
  if (!records.hasUsage) throw new UserError(`${client.name} ${await whyEmpty(client, query)}`);
  records.flush(() => true);
  return nodes;
}

async function readPiece(client: PrometheusClient, namespace: string, span: Span): Promise<Piece> {
  const range = `[${Math.ceil(span.toSeconds - span.fromSeconds)}s]`;
  const ask = (promql: string): Promise<Series[]> =>
    client.query(promql, AbortSignal.timeout(QUERY_TIMEOUT_SECONDS * 1000), span.toSeconds);
  const usageOf = (metric: string): Promise<Series[]> =>
    ask(metric + client.selector({ namespace, ...CONTAINERS }) + range);
  // These two come first and alone: they are the ones that may be too large.
  const usage = (await Promise.all([CPU_METRIC, MEMORY_METRIC].map(usageOf))).flat();
  if (usage.length === 0) return { usage, facts: [], allocatable: [] };
  const [allocatable, ...facts] = await Promise.all([
    ask(`max_over_time(kube_node_status_allocatable${client.selector(CPU_AND_MEMORY)}${range})`),
    ...POD_METRICS.map(({ name, matchers }) =>
      ask(`max_over_time(${name}${client.selector({ namespace, ...matchers })}${range})`),
    ),
  ]);
  return { usage, facts, allocatable };
}

async function whyEmpty(client: PrometheusClient, { namespace }: PastQuery): Promise<string> {
  const namespacesOf = async (selector: string): Promise<string[]> => {
    const series = await client.query(
      `count by (namespace) (${CPU_METRIC}${selector})`,
      AbortSignal.timeout(QUERY_TIMEOUT_SECONDS * 1000),
    );
    return series.map(({ labels }) => labels.namespace ?? '');
  };
  const matching = await namespacesOf(client.selector({}));
  if (matching.length > 0) {
    const some = matching.filter(Boolean).sort().slice(0, 10).join(', ');
    return `has no usage of pods in namespace "${namespace}" in that time. It now has usage from: ${some || 'no namespace'}`;
  }
  if ((await namespacesOf('')).length > 0) return `has ${CPU_METRIC}, but no series of it with the labels given`;
  return `has no ${CPU_METRIC} for namespace "${namespace}" in that time, and none at all now: it must scrape the kubelets' /metrics/cadvisor`;
}

/** Sorts series into pods, and hands over each pod once no more of it can come. */
class Records {
  private readonly query: PastQuery;
  private readonly byName = new Map<string, PodRecord[]>();
  /** kube-state-metrics reports a finished pod until it is deleted. */
  private readonly done = new Set<string>();
  private piece = 0;
  /** Prometheus may have kept less than was asked for. */
  private firstSeconds = Infinity;
  private count = 0;

  constructor(query: PastQuery) {
    this.query = query;
  }

  get hasUsage(): boolean {
    return this.firstSeconds < Infinity;
  }

  add({ usage, facts }: Piece): void {
    const piece = ++this.piece;
    for (const series of usage) {
      const record = this.recordOf(series.labels.pod, uidOf(series));
      if (!record) continue;
      record.addUsage(series);
      record.usedPiece = piece;
      this.firstSeconds = Math.min(this.firstSeconds, series.points[0]?.[0] ?? Infinity);
    }
    facts.forEach((all, index) => {
      for (const { labels, points } of all) {
        const record = points[0] && this.recordOf(labels.pod, labels.uid);
        if (!record) continue;
        record.facts.seen = true;
        POD_METRICS[index]!.read(record.facts, labels, points[0]![1]);
      }
    });
    this.flush(
      (record) => record.usedPiece < piece && (record.seenPiece < piece || record.facts.completedSeconds !== undefined),
    );
  }

  flush(isOver: (record: PodRecord) => boolean): void {
    const span = { fromSeconds: this.firstSeconds, toSeconds: this.query.toSeconds };
    for (const [name, records] of this.byName) {
      for (const record of records.filter(isOver)) {
        records.splice(records.indexOf(record), 1);
        if (record.facts.completedSeconds !== undefined) this.done.add(record.uid ?? name);
        const pod = record.toPastPod(span, this.query.keys);
        if (pod) this.query.onPod(pod);
      }
      if (records.length === 0) this.byName.delete(name);
    }
  }

  /** Names are reused, so the uid decides where both sides have one. */
  private recordOf(name: string | undefined, uid: string | undefined): PodRecord | undefined {
    if (name === undefined || this.done.has(uid ?? name)) return undefined;
    const records = this.byName.get(name) ?? [];
    let record = records.findLast((known) => uid === undefined || (known.uid ?? uid) === uid);
    if (!record) {
      if (++this.count > MAX_PODS)
        throw new UserError(`that time holds more than ${MAX_PODS.toLocaleString('en-US')} pods; ask for less of it`);
      record = new PodRecord(this.query.namespace, name);
      this.byName.set(name, [...records, record]);
    }
    record.uid ??= uid;
    record.seenPiece = this.piece;
    return record;
  }
}
