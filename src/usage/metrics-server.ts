import { z } from 'zod';
import { DURATION_PATTERN, parseDuration, toSeconds } from '../api/duration.ts';
import { parseInput } from '../api/fields.ts';
import { INIT_GATE_CONTAINER } from '../api/names.ts';
import { parseQuantity } from '../api/quantity.ts';
import type { NodeSample, PodSample, Usage } from '../api/usage.ts';
import type { KubeClient } from '../kube/client.ts';
import { keyOf, pathOf, resource } from '../kube/resources.ts';
import { groupBy } from '../profile/statistics.ts';
import { readBody } from './http.ts';
import { type Read, sumOfAll, type UsageSource, type Wanted, type WatchedPod } from './source.ts';

const POD_METRICS = resource('metrics.k8s.io/v1beta1', 'PodMetrics', 'pods');
const NODE_METRICS = resource('metrics.k8s.io/v1beta1', 'NodeMetrics', 'nodes');

/** The API has no paging. This is room for some 100,000 pods. */
const MAX_MEBIBYTES = 64;
/** With pods in more namespaces than this, one list of the whole cluster is cheaper. */
const MAX_NAMESPACE_LISTS = 20;

const usageSchema = z.object({ cpu: z.unknown().optional(), memory: z.unknown().optional() });
const windowSchema = z.object({ timestamp: z.string(), window: z.string().regex(DURATION_PATTERN) });
const nodeSchema = windowSchema.extend({ usage: usageSchema });
const podSchema = windowSchema.extend({ containers: z.array(z.object({ name: z.string(), usage: usageSchema })) });
const listSchema = z.object({ items: z.array(z.unknown()) });

interface Named {
  metadata?: { name?: string; namespace?: string };
}

/** The `metrics.k8s.io` API: the latest window of each pod and node, about 15 s long. */
export class MetricsServerSource implements UsageSource {
  readonly name = 'metrics-server';
  /** Its finest resolution, so no window is missed. */
  readonly intervalSeconds = 10;
  readonly timeoutSeconds = 20;
  readonly patienceSeconds = 90;
  private readonly client: KubeClient;

  constructor(client: KubeClient) {
    this.client = client;
  }

  reads({ pods, nodes }: Wanted): Read[] {
    const byNamespace = groupBy(pods, (pod) => pod.namespace);
    const lists = byNamespace.size > MAX_NAMESPACE_LISTS ? new Map([['', pods]]) : byNamespace;
    const reads = [...lists].map(([namespace, listed]): Read => {
      const path = pathOf(POD_METRICS, { namespace });
      return {
        key: path,
        run: async (signal) => ({ pods: podSamples(await this.list(path, signal), listed), nodes: [] }),
      };
    });
    if (nodes.length > 0) {
      const path = pathOf(NODE_METRICS);
      reads.push({
        key: path,
        run: async (signal) => ({ pods: [], nodes: nodeSamples(await this.list(path, signal), nodes) }),
      });
    }
    return reads;
  }

  /** By namespace and name. */
  private async list(path: string, signal: AbortSignal): Promise<Map<string, unknown>> {
    const response = await this.client.open('GET', path, undefined, { signal, timeoutSeconds: this.timeoutSeconds });
    const { items } = parseInput(listSchema, JSON.parse(await readBody(response, MAX_MEBIBYTES)), path);
    return new Map(items.map((item) => [keyOf({ name: '', ...(item as Named | null)?.metadata }), item]));
  }
}

function podSamples(items: Map<string, unknown>, pods: readonly WatchedPod[]): PodSample[] {
  return pods.flatMap((pod) => {
    const item = items.has(keyOf(pod)) ? podSchema.safeParse(items.get(keyOf(pod))).data : undefined;
    if (!item) return [];
    // Items have no uid. Those of an earlier pod of this name end before this one starts, and are dropped for that.
    const containers = item.containers
      .filter(({ name }) => name !== INIT_GATE_CONTAINER)
      .map(({ name, usage }) => [name, usageOf(usage)] as const);
    return {
      uid: pod.uid,
      ...windowOf(item),
      cpuCores: sumOfAll(containers.map(([, usage]) => usage.cpuCores)),
      memoryBytes: sumOfAll(containers.map(([, usage]) => usage.memoryBytes)),
      containers: Object.fromEntries(containers),
    };
  });
}

function nodeSamples(items: Map<string, unknown>, nodes: readonly string[]): NodeSample[] {
  return nodes.flatMap((node) => {
    const item = nodeSchema.safeParse(items.get(node)).data;
    return item ? { node, ...windowOf(item), ...usageOf(item.usage) } : [];
  });
}

function windowOf(item: z.infer<typeof windowSchema>): Pick<NodeSample, 'source' | 'fromSeconds' | 'toSeconds'> {
  const endSeconds = toSeconds(item.timestamp);
  return { source: 'metrics-server', fromSeconds: endSeconds - parseDuration(item.window), toSeconds: endSeconds };
}

function usageOf({ cpu, memory }: z.infer<typeof usageSchema>): Usage {
  return { cpuCores: figureOf(cpu), memoryBytes: figureOf(memory) };
}

function figureOf(quantity: unknown): number | undefined {
  try {
    return parseQuantity(String(quantity));
  } catch {
    return undefined;
  }
}
