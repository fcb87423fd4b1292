import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS } from '../../api/names.ts';
import { formatCpu } from '../../api/quantity.ts';
import { fitsWithin } from '../../api/resources.ts';
import { constraintsOf, isEligible } from '../../pods/eligibility.ts';
import { amountOf, effectiveRequests, isGuaranteed, requestOf, RESOURCE_NAMES } from '../../pods/requests.ts';
import type { NodeView } from '../../pods/views.ts';

/** Each container's requests, by its name. */
type Declared = Record<string, Record<string, string>>;

export interface Resize {
  containers: V1Container[];
  initContainers?: V1Container[];
}

/**
 * Lowered requests are safe only while the planner spaces the pods out. This gives them back as declared, so that a
 * released pod is packed as under stock Kubernetes. A request that PAST raised stays raised.
 * `undefined` means that there is nothing to restore, or that the pod would then fit none of its nodes.
 */
export function restoredRequests(pod: V1Pod, nodes: readonly NodeView[]): Resize | undefined {
  if (!pod.spec) return undefined;
  let resize: Resize;
  try {
    const declared = JSON.parse(pod.metadata?.annotations?.[ANNOTATIONS.declared] ?? '{}') as Declared;
    resize = {
      containers: pod.spec.containers.map((container) => restore(container, declared)),
      // Of init containers, only sidecars can be resized.
      initContainers: pod.spec.initContainers?.map((each) => restore(each, each.restartPolicy ? declared : {})),
    };
  } catch {
    // The annotation is the tenant's to edit, and nothing in it may keep a pod gated.
    return undefined;
  }
  const restored = { spec: { ...pod.spec, ...resize } };
  const requests = effectiveRequests(restored);
  if (fitsWithin(requests, effectiveRequests(pod))) return undefined;

  const constraints = constraintsOf(pod.spec);
  const eligible = nodes.filter((node) => isEligible(node, constraints));
  if (eligible.length > 0 && !eligible.some((node) => fitsWithin(requests, node.allocatable))) return undefined;

  // A resize may not change the QoS class, and one millicore less keeps the pod Burstable.
  const [first] = resize.containers;
  if (first && isGuaranteed(restored)) first.resources!.requests!.cpu = formatCpu(requestOf(first, 'cpu') - 0.001);
  return resize;
}

function restore(container: V1Container, declared: Declared): V1Container {
  const { name, restartPolicy, resources } = container;
  const requests = { ...resources?.requests };
  for (const resource of RESOURCE_NAMES) {
    const amount = amountOf(declared[name], resource) ?? 0;
    if (amount > requestOf(container, resource)) requests[resource] = declared[name]![resource]!;
  }
  return { name, restartPolicy, resources: { ...resources, requests } };
}
