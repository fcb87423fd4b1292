import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { ANNOTATIONS } from '../api/names.ts';
import { formatCpu, formatMemory, parseQuantity } from '../api/quantity.ts';
import { fitsWithin, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import { sizeRequests, type ContainerResources } from '../profile/sizing.ts';
import { ownContainers, readsRequests, runsDocker, traitsOf } from './containers.ts';
import { constraintsOf, isEligible } from './eligibility.ts';
import { hasQuota, leastRequest, mostPodRequest, type NamespaceLimits } from './namespace-limits.ts';
import type { OptIns } from './policy.ts';
import { shardsOf } from './pod.ts';
import {
  amountOf,
  effectiveRequests,
  isGuaranteed,
  ownRequests,
  requestOf,
  RESOURCE_FIELDS,
  RESOURCE_NAMES,
  sumContainers,
  type ResourceName,
} from './requests.ts';
import type { NodeView } from './views.ts';

/** The share of a node that a raised request may take; DaemonSets need the rest. */
const RAISED_SHARE_OF_NODE = 0.8;
const FORMATS = { cpu: formatCpu, memory: formatMemory };

export interface Sizing {
  key: string;
  optIns: OptIns;
  /** Whether the planner shares memory over time. */
  sharedMemory?: boolean;
  library: ProfileLibrary;
  limits: NamespaceLimits;
  nodes: () => Iterable<NodeView>;
}

/** Why a pod's requests may not be lowered. The first two reasons also keep them from being raised. */
export function whyKept(
  pod: V1Pod,
  optIns: OptIns,
): 'PodLevelResources' | 'ReadsRequests' | 'Docker' | 'Guaranteed' | undefined {
  if (pod.spec?.resources?.requests ?? pod.spec?.resources?.limits) return 'PodLevelResources';
  if (readsRequests(pod)) return 'ReadsRequests';
  if (!optIns.lowerDocker && runsDocker(pod)) return 'Docker';
  return !optIns.lowerGuaranteed && isGuaranteed(pod) ? 'Guaranteed' : undefined;
}

function describe(container: V1Container, { initContainers }: V1PodSpec): ContainerResources {
  const { name, restartPolicy, resources } = container;
  const initKind = restartPolicy === 'Always' ? 'sidecar' : 'init';
  return {
    name,
    kind: initContainers?.includes(container) ? initKind : 'app',
    requests: { cpuCores: requestOf(container, 'cpu'), memoryBytes: requestOf(container, 'memory') },
    limits: {
      cpuCores: amountOf(resources?.limits, 'cpu') || undefined,
      memoryBytes: amountOf(resources?.limits, 'memory') || undefined,
    },
  };
}

/** The room on one node that takes the pod as declared: one that holds `wanted`, else the one with the most memory. */
function roomFor(pod: V1Pod, wanted: Resources, nodes: Iterable<NodeView>): Resources {
  const constraints = constraintsOf(pod.spec);
  const declared = effectiveRequests(pod);
  const own = ownRequests(pod);
  const leftOf = (field: keyof Resources, node: NodeView): number =>
    Math.max(own[field], node.allocatable[field] * RAISED_SHARE_OF_NODE - (declared[field] - own[field]));
  let most: Resources = NO_RESOURCES;
  for (const node of nodes) {
    if (!node.schedulable || !fitsWithin(declared, node.allocatable) || !isEligible(node, constraints)) continue;
    const room = { cpuCores: leftOf('cpuCores', node), memoryBytes: leftOf('memoryBytes', node) };
    if (fitsWithin(wanted, room)) return room;
    if ((room.memoryBytes - most.memoryBytes || room.cpuCores - most.cpuCores) > 0) most = room;
  }
  return most;
}

/** The container's new request, as near to `wanted` as its limit and the LimitRanges allow. */
function quantityFor(
  container: V1Container,
  resource: ResourceName,
  wanted: number,
  limits: NamespaceLimits,
): string | undefined {
  const declared = requestOf(container, resource);
  if (wanted === declared) return undefined;
  const limit = amountOf(container.resources?.limits, resource) ?? 0;
  const quantity = FORMATS[resource](Math.max(wanted, leastRequest(limits, 'Container', resource, limit)));
  const amount = parseQuantity(quantity);
  if (wanted < declared) return amount < declared ? quantity : undefined;
  return limit > 0 && amount >= limit ? container.resources?.limits?.[resource] : quantity;
}

function withRequests(
  spec: V1PodSpec,
  resource: ResourceName,
  quantities: ReadonlyMap<string, string | undefined>,
): V1PodSpec {
  const resized = (container: V1Container): V1Container => {
    const quantity = quantities.get(container.name);
    if (quantity === undefined) return container;
    const { resources } = container;
    return { ...container, resources: { ...resources, requests: { ...resources?.requests, [resource]: quantity } } };
  };
  return { ...spec, initContainers: spec.initContainers?.map(resized), containers: spec.containers.map(resized) };
}

function passesPodRanges(spec: V1PodSpec, resource: ResourceName, limits: NamespaceLimits): boolean {
  const request = sumContainers(spec, (container) => requestOf(container, resource));
  const limit = sumContainers(spec, ({ resources }) => amountOf(resources?.limits, resource) ?? 0);
  return request >= leastRequest(limits, 'Pod', resource, limit) && request <= mostPodRequest(limits, resource);
}

function withSizes(pod: V1Pod, sizes: readonly Resources[], limits: NamespaceLimits): V1Pod {
  const containers = ownContainers(pod);
  let spec = pod.spec!;
  for (const resource of RESOURCE_NAMES) {
    const quantities = containers.map((container, index) => {
      const wanted = sizes[index]![RESOURCE_FIELDS[resource]];
      return [container.name, quantityFor(container, resource, wanted, limits)] as const;
    });
    const resized = withRequests(spec, resource, new Map(quantities));
    if (passesPodRanges(resized, resource, limits)) spec = resized;
  }
  return { ...pod, spec };
}

/**
 * Whether there are nodes, and none that the pod may use. An autoscaler then sizes the pool by requests alone, and with
 * lowered ones most of a burst would wait for a second round of nodes.
 */
function startsFromZero({ spec }: V1Pod, nodes: Iterable<NodeView>): boolean {
  const constraints = constraintsOf(spec);
  let seen = false;
  for (const node of nodes) {
    if (node.schedulable && isEligible(node, constraints)) return false;
    seen = true;
  }
  return seen;
}

/** The pod with requests from its profile. Admission takes it if it takes the pod as declared. */
export function resize(pod: V1Pod, { key, optIns, sharedMemory, library, limits, nodes }: Sizing): V1Pod {
  const kept = whyKept(pod, optIns);
  if (kept === 'PodLevelResources' || kept === 'ReadsRequests') return pod;
  const { namespace = '', annotations } = pod.metadata ?? {};
  const declared = ownRequests(pod);
  const query = {
    namespace,
    key,
    declared,
    traits: traitsOf(pod),
    shards: shardsOf(annotations?.[ANNOTATIONS.shards]),
  };
  const containers = ownContainers(pod).map((container) => describe(container, pod.spec!));
  const lower = !kept && !startsFromZero(pod, nodes());
  const options = { lowerCpu: lower, lowerMemory: lower && optIns.lowerMemory, raise: !hasQuota(limits), sharedMemory };
  const sized = (largestNode?: Resources): V1Pod =>
    withSizes(pod, sizeRequests(library, query, containers, { ...options, largestNode }), limits);

  // Only a pod that grows needs a look at the nodes.
  const unbounded = sized();
  const wanted = ownRequests(unbounded);
  if (fitsWithin(wanted, declared)) return unbounded;
  const room = roomFor(pod, wanted, nodes());
  return fitsWithin(wanted, room) ? unbounded : sized(room);
}
