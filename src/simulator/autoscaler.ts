// A model of a cluster autoscaler. It removes only empty nodes, as one does where tests may not be evicted.
import { LABELS } from '../api/names.ts';
import { placeholderPod } from '../pods/placeholder.ts';
import type { PodView } from '../pods/views.ts';
import { groupBy } from '../profile/statistics.ts';
import type { ElasticCluster } from './elastic.ts';
import { type Occupant, occupantOf, packPending } from './packing.ts';
import type { Scaling } from './simulate.ts';
import { virtualNode } from './views.ts';

export interface NodeGroup {
  leastNodes: number;
  mostNodes: number;
  startupSeconds: number;
  /** How long a node must be unneeded before it is removed. */
  unneededSeconds: number;
}

export const SCAN_SECONDS = 10;
const INSTALLATION = { namespace: 'past', image: 'past', imagePullPolicy: 'Never', schedulerName: 'past' } as const;

function occupant({ namespace, role, requests, constraints }: PodView): Occupant {
  const labels: Occupant['labels'] = role === 'managed' ? { [LABELS.managed]: 'true' } : {};
  return { namespace, labels, requests, constraints, repels: [] };
}

/** Adds nodes for Unschedulable pods, placeholders among them, and removes those that have long been unneeded. */
export function autoscale(cluster: ElasticCluster, group: NodeGroup): void {
  const template = virtualNode('new', cluster.nodeSize);
  const neededSeconds = new Map<string, number>();
  cluster.every(SCAN_SECONDS, () => {
    const pods = cluster.livePods();
    const byNode = groupBy(pods, ({ node }) => node);
    const present = Array.from(cluster.machines.values(), ({ view }) => ({
      node: view,
      occupants: (byNode.get(view.name) ?? []).map(occupant),
    }));
    const coming = Array.from({ length: cluster.starting }, () => ({ node: template, occupants: [] }));
    const allowed = group.mostNodes - present.length - coming.length;
    // Pending pods can only order a node, or keep an empty one.
    if (allowed > 0 || present.some(({ occupants }) => occupants.length === 0)) {
      const pending = [
        ...pods.filter(({ phase }) => phase === 'released').map(occupant),
        ...(cluster.capacity?.placeholders() ?? []).map((one) => occupantOf(placeholderPod('', one, INSTALLATION))),
      ];
      cluster.order(packPending(pending, [...present, ...coming], template, allowed), group.startupSeconds);
    }
    for (const { node, occupants } of present) {
      if (occupants.length > 0 || !neededSeconds.has(node.name)) neededSeconds.set(node.name, cluster.nowSeconds);
      else if (
        cluster.nowSeconds - neededSeconds.get(node.name)! >= group.unneededSeconds &&
        cluster.machines.size > group.leastNodes
      )
        cluster.retire(node.name);
    }
    const mayAsk = (cluster.capacity?.nextReviewSeconds() ?? Infinity) < Infinity;
    return mayAsk || pods.length + cluster.starting > 0 || cluster.machines.size > group.leastNodes;
  });
  // An autoscaler that watches pods knows of those that came and went between two scans.
  cluster.onBind = (node) => neededSeconds.set(node, cluster.nowSeconds);
}

/** An autoscaled pool, for which PAST's pods are forecast as the operator does by default. */
export function autoscaled(group: NodeGroup): Scaling {
  return (cluster, engine) => {
    if (engine) cluster.forecast(engine);
    autoscale(cluster, group);
  };
}
