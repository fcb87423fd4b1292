import { keyOf } from '../../kube/resources.ts';
import { groupBy } from '../../profile/statistics.ts';
import { type Read, type Samples, type UsageSource, type Wanted, type WatchedPod } from '../source.ts';
import { CONTAINERS, CPU_METRIC, MEMORY_METRIC, nodeSamples, podSamples } from './cadvisor.ts';
import type { Matchers, PrometheusClient, Series } from './client.ts';

/** Long enough to hold two samples when scrapes are a minute apart. */
const RANGE_SECONDS = 150;
const PODS_PER_QUERY = 250;
/** A node's clock may be this far from ours. */
const SKEW_SECONDS = 30;

/** A Prometheus that scrapes the kubelets. */
export class PrometheusSource implements UsageSource {
  readonly name = 'prometheus';
  readonly intervalSeconds = 10;
  readonly timeoutSeconds = 30;
  readonly patienceSeconds = 90;
  private readonly client: PrometheusClient;
  private readonly nowSeconds: () => number;

  constructor(client: PrometheusClient, nowSeconds: () => number) {
    this.client = client;
    this.nowSeconds = nowSeconds;
  }

  reads({ pods, nodes }: Wanted): Read[] {
    const reads: Read[] = [];
    for (let first = 0; first < pods.length; first += PODS_PER_QUERY) {
      const batch = pods.slice(first, first + PODS_PER_QUERY);
      reads.push({ key: `pods from ${first}`, run: (signal) => this.readPods(batch, signal) });
    }
    if (nodes.length > 0) reads.push({ key: 'nodes', run: (signal) => this.readNodes(nodes, signal) });
    return reads;
  }

  close(): void {
    this.client.close();
  }

  private async readPods(pods: readonly WatchedPod[], signal: AbortSignal): Promise<Samples> {
    const sinceSeconds = this.nowSeconds() - RANGE_SECONDS;
    const namespace = [...new Set(pods.map((pod) => pod.namespace))];
    const series = await this.recent({ namespace, pod: pods.map((pod) => pod.name), ...CONTAINERS }, signal);
    const byPod = groupBy(series, ({ labels }) => keyOf({ namespace: labels.namespace, name: labels.pod ?? '' }));
    return { pods: pods.flatMap((pod) => podSamples(pod, byPod.get(keyOf(pod)) ?? [], sinceSeconds)), nodes: [] };
  }

  private async readNodes(nodes: readonly string[], signal: AbortSignal): Promise<Samples> {
    // The kubelet does not name its node; scrape configurations add one of these labels.
    const series = await this.recent({ id: '/' }, signal);
    const byNode = groupBy(series, ({ labels }) => labels.node ?? labels.instance ?? '');
    return { pods: [], nodes: nodes.flatMap((node) => nodeSamples(node, byNode.get(node) ?? [])) };
  }

  private async recent(matchers: Matchers, signal: AbortSignal): Promise<Series[]> {
    // Samples carry their node's time, which may be ahead. Some services refuse a pattern for the metric's name.
    const atSeconds = this.nowSeconds() + SKEW_SECONDS;
    const queries = [CPU_METRIC, MEMORY_METRIC].map((metric) =>
      this.client.query(
        `${metric}${this.client.selector(matchers)}[${RANGE_SECONDS + SKEW_SECONDS}s]`,
        signal,
        atSeconds,
      ),
    );
    return (await Promise.all(queries)).flat();
  }
}
