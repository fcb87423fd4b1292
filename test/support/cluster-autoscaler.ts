// An autoscaler for one group of nodes on a control plane, in seconds where a real one takes minutes.
import type { V1Node, V1Pod } from '@kubernetes/client-node';
import { Cache } from '../../src/kube/cache.ts';
import { NODES, PODS, refOf } from '../../src/kube/resources.ts';
import { monotonicSeconds, sleep } from '../../src/kube/time.ts';
import { hasEnded } from '../../src/pods/lifecycle.ts';
import { viewNode } from '../../src/pods/node.ts';
import { sum } from '../../src/profile/statistics.ts';
import { type Bin, occupantOf, packPending } from '../../src/simulator/packing.ts';
import { node, type NodeOptions } from './builders.ts';
import type { ControlPlane } from './control-plane.ts';

const SCAN_SECONDS = 0.5;
const STARTUP_SECONDS = 2;
const UNNEEDED_SECONDS = 4;
const UNDERUSED_SHARE = 0.5;
const REMOVAL = { key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' };

const isUnschedulable = ({ spec, status }: V1Pod) =>
  !spec!.nodeName &&
  status?.conditions?.some(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');

const isProtected = ({ metadata }: V1Pod) =>
  metadata!.annotations?.['cluster-autoscaler.kubernetes.io/safe-to-evict'] === 'false';

/**
 * Adds nodes only for Unschedulable pods that fit a new node and no present one. Removes a node whose requests have been
 * under half for a while, and evicts the pods there unless one of them forbids it.
 */
export class TestAutoscaler {
  /** Every node that it has ordered, and the pods that it has evicted. */
  readonly ordered: string[] = [];
  readonly evicted: string[] = [];
  leastNodes = 0;
  private readonly cluster: ControlPlane;
  private readonly group: string;
  private readonly options: NodeOptions;
  private readonly pods: Cache<V1Pod>;
  private readonly nodes: Cache<V1Node>;
  /** When each node that is not in the cache yet is due. */
  private readonly coming = new Map<string, number>();
  private readonly neededSeconds = new Map<string, number>();

  /** Its nodes have the label `group`. */
  constructor(cluster: ControlPlane, group: string, options: NodeOptions = {}) {
    this.cluster = cluster;
    this.group = group;
    this.options = { ...options, labels: { ...options.labels, group } };
    this.pods = new Cache(cluster.client, PODS);
    this.nodes = new Cache(cluster.client, NODES, { labelSelector: `group=${group}` });
  }

  get size(): number {
    return this.nodes.size;
  }

  async run(signal: AbortSignal): Promise<void> {
    const caches = [this.pods, this.nodes];
    for (const cache of caches) void cache.run(signal);
    await Promise.all(caches.map(({ synced }) => synced));
    for (; !signal.aborted; await sleep(SCAN_SECONDS, signal)) await this.scan();
  }

  private async scan(): Promise<void> {
    const pods = [...this.pods.values()].filter((pod) => !hasEnded(pod));
    const podsOn = (name: string) => pods.filter(({ spec }) => spec!.nodeName === name);
    const present = Array.from(this.nodes.values(), (one) => ({
      node: viewNode(one, []),
      occupants: podsOn(one.metadata!.name!).map(occupantOf),
    }));
    for (const { node } of present) this.coming.delete(node.name);
    const template = viewNode(node('new', this.options), []);
    const coming = Array.from(this.coming, () => ({ node: template, occupants: [] }));
    const lacking = packPending(pods.filter(isUnschedulable).map(occupantOf), [...present, ...coming], template);
    for (let count = Math.max(lacking, this.leastNodes - present.length - coming.length); count > 0; count--) {
      const name = `${this.group}-${this.ordered.length + 1}`;
      this.ordered.push(name);
      this.coming.set(name, monotonicSeconds() + STARTUP_SECONDS);
    }
    for (const [name, dueSeconds] of this.coming) {
      if (dueSeconds > monotonicSeconds()) continue;
      this.coming.set(name, Infinity);
      await this.cluster.client.create(NODES, node(name, this.options));
    }
    for (const bin of present.slice(this.leastNodes)) await this.consolidate(bin, podsOn(bin.node.name));
  }

  private async consolidate({ node: { name, allocatable, taints, schedulable }, occupants }: Bin, pods: V1Pod[]) {
    const { client } = this.cluster;
    const requestedShare = sum(occupants.map(({ requests }) => requests.cpuCores)) / allocatable.cpuCores;
    const isNeeded = requestedShare >= UNDERUSED_SHARE || occupants.length > pods.length || pods.some(isProtected);
    if (isNeeded || !this.neededSeconds.has(name)) this.neededSeconds.set(name, monotonicSeconds());
    if (schedulable && monotonicSeconds() - this.neededSeconds.get(name)! >= UNNEEDED_SECONDS)
      await client.patch(NODES, { name }, { spec: { taints: [...taints, REMOVAL] } });
    if (schedulable) return;
    for (const pod of pods) {
      this.evicted.push(pod.metadata!.name!);
      await client.delete(PODS, refOf(pod), { gracePeriodSeconds: 0 });
    }
    await client.delete(NODES, { name });
  }
}
