// How Cluster Autoscaler and Karpenter decide on nodes. Like them, it goes by requests, selectors and anti-affinity, and
// knows nothing of gates or extenders.
import type { V1Pod } from '@kubernetes/client-node';
import { addResources, fitsWithin, NO_RESOURCES, type Resources } from '../api/resources.ts';
import { constraintsOf, hasLabels, isEligible } from '../pods/eligibility.ts';
import { effectiveRequests } from '../pods/requests.ts';
import type { Constraints, NodeView } from '../pods/views.ts';

type Labels = Record<string, string>;

export interface Occupant {
  namespace: string;
  labels: Labels;
  requests: Resources;
  constraints: Constraints;
  /** The pods that it will not share a node with: in one namespace, or in any. */
  repels: { labels: Labels; namespace?: string }[];
}

export interface Bin {
  node: NodeView;
  occupants: Occupant[];
}

const repels = (one: Occupant, other: Occupant): boolean =>
  one.repels.some(
    ({ labels, namespace = other.namespace }) => namespace === other.namespace && hasLabels(other.labels, labels),
  );

/** A bin that keeps the sum of its occupants' requests. */
class Filling {
  private readonly bin: Bin;
  private requests: Resources;

  constructor(bin: Bin) {
    this.bin = bin;
    this.requests = bin.occupants.map(({ requests }) => requests).reduce(addResources, NO_RESOURCES);
  }

  /** False if it does not fit. */
  take(pod: Occupant): boolean {
    const { node, occupants } = this.bin;
    const requests = addResources(this.requests, pod.requests);
    if (!fitsWithin(requests, node.allocatable) || occupants.length >= node.maxPods) return false;
    if (!isEligible(node, pod.constraints) || occupants.some((one) => repels(pod, one) || repels(one, pod)))
      return false;
    this.requests = requests;
    occupants.push(pod);
    return true;
  }
}

/**
 * Puts each Unschedulable pod into the first bin that it fits: `bins` are the present nodes and those on their way.
 * Returns how many new nodes the rest need, up to `most`. A bin that is left with no occupant is unneeded.
 */
export function packPending(
  pending: readonly Occupant[],
  bins: readonly Bin[],
  template: NodeView,
  most = Infinity,
): number {
  const all = bins.map((bin) => new Filling(bin));
  for (const pod of pending) {
    if (all.some((one) => one.take(pod)) || all.length - bins.length >= most) continue;
    const added = new Filling({ node: template, occupants: [] });
    if (added.take(pod)) all.push(added);
  }
  return all.length - bins.length;
}

/** A pod as an autoscaler reads it. Only anti-affinity by host name and by plain labels is understood. */
export function occupantOf(pod: V1Pod): Occupant {
  const { namespace = '', labels = {} } = pod.metadata!;
  const terms = pod.spec!.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return {
    namespace,
    labels,
    requests: effectiveRequests(pod),
    constraints: constraintsOf(pod.spec),
    repels: terms.map(({ labelSelector, namespaceSelector }) => ({
      labels: labelSelector!.matchLabels!,
      namespace: namespaceSelector ? undefined : namespace,
    })),
  };
}
