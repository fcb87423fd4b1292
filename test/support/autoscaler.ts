// How Cluster Autoscaler and Karpenter decide on nodes, for the control-plane tests and the benchmark. Like them, it goes
// by requests, selectors and anti-affinity, and knows nothing of gates or extenders.
import type { V1Pod } from '@kubernetes/client-node';
import { addResources, fitsWithin, NO_RESOURCES, type Resources } from '../../src/api/resources.ts';
import { constraintsOf, hasLabels, isEligible } from '../../src/pods/eligibility.ts';
import { effectiveRequests } from '../../src/pods/requests.ts';
import type { Constraints, NodeView } from '../../src/pods/views.ts';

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

const repels = (one: Occupant, other: Occupant) =>
  one.repels.some(
    ({ labels, namespace = other.namespace }) => namespace === other.namespace && hasLabels(other.labels, labels),
  );

function fits(pod: Occupant, { node, occupants }: Bin): boolean {
  const requests = [...occupants, pod].reduce((sum, one) => addResources(sum, one.requests), NO_RESOURCES as Resources);
  return (
    isEligible(node, pod.constraints) &&
    fitsWithin(requests, node.allocatable) &&
    !occupants.some((other) => repels(pod, other) || repels(other, pod))
  );
}

/**
 * Puts each Unschedulable pod into the first bin that it fits: `bins` are the present nodes and those on their way.
 * Returns how many new nodes the rest need. A bin that is left with no occupant is unneeded.
 */
export function packPending(pending: readonly Occupant[], bins: readonly Bin[], template: NodeView): number {
  const all = [...bins];
  for (const pod of pending) {
    const bin = all.find((one) => fits(pod, one));
    if (bin) bin.occupants.push(pod);
    else if (fits(pod, { node: template, occupants: [] })) all.push({ node: template, occupants: [pod] });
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
