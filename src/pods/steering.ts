import type { V1Pod } from '@kubernetes/client-node';
import { POOL_LABEL } from '../api/adoption.ts';
import { fitsWithin } from '../api/resources.ts';
import type { Pool } from '../api/settings/pools.ts';
import { constraintsOf, hasLabels, isEligible } from './eligibility.ts';
import { effectiveRequests } from './requests.ts';
import type { NodeView } from './views.ts';

/** The pod confined to a pool, or undefined if it might never run there. A selector cannot be taken back. */
export function steer(
  pod: V1Pod,
  poolName: string,
  pools: readonly Pool[],
  nodes: Iterable<NodeView>,
): V1Pod | undefined {
  const spec = pod.spec!;
  const configured = pools.find(({ name }) => name === poolName);
  const selector = configured?.nodeSelector ?? { [POOL_LABEL]: poolName };
  const nodeSelector = { ...selector, ...spec.nodeSelector };
  if (!hasLabels(nodeSelector, selector)) return undefined;

  const toleration = { key: POOL_LABEL, operator: 'Equal', value: poolName, effect: 'NoSchedule' };
  const steered = { ...pod, spec: { ...spec, nodeSelector, tolerations: [...(spec.tolerations ?? []), toleration] } };
  const constraints = constraintsOf(steered.spec);
  const requests = effectiveRequests(pod);
  let isEmpty = true;
  for (const node of nodes) {
    if (!hasLabels(node.labels, selector)) continue;
    if (node.schedulable && isEligible(node, constraints) && fitsWithin(requests, node.allocatable)) return steered;
    isEmpty = false;
  }
  // A pool that the administrator named may have scaled to zero; only a pod that any node suits can count on it.
  const ownConstraints = constraintsOf(spec);
  return isEmpty && configured && !ownConstraints.nodeSelector && !ownConstraints.requiredAffinity
    ? steered
    : undefined;
}
