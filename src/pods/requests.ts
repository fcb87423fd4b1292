import type { V1Container, V1Pod, V1PodSpec } from '@kubernetes/client-node';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../api/names.ts';
import { parseQuantity } from '../api/quantity.ts';
import type { Resources } from '../api/resources.ts';
import { isInjected, ownContainers } from './containers.ts';

export type ResourceName = 'cpu' | 'memory';
export const RESOURCE_FIELDS = { cpu: 'cpuCores', memory: 'memoryBytes' } as const;
export const RESOURCE_NAMES: readonly ResourceName[] = ['cpu', 'memory'];

type Quantities = Readonly<Record<string, string>>;

/** The API server takes quantities that no float can hold. */
const HUGE_QUANTITY = /^\d{20}|[eE]\+?\d{3}/;

// A cluster uses few distinct quantities, and each pod event reads a dozen.
const parsed = new Map<string, number>();

export function amountOf(quantities: Quantities | undefined, resource: string): number | undefined {
  const quantity = quantities?.[resource];
  if (quantity == null) return undefined;
  let amount = parsed.get(quantity);
  if (amount === undefined) {
    amount = HUGE_QUANTITY.test(quantity) ? Number.MAX_SAFE_INTEGER : parseQuantity(quantity);
    if (parsed.size >= 4096) parsed.clear();
    if (typeof quantity === 'string' && quantity.length < 12) parsed.set(quantity, amount);
  }
  return amount;
}

/** A limit with no request is also the request. The API server fills that in on pods, but not on templates. */
export function requestOf({ resources }: V1Container, resource: ResourceName): number {
  return amountOf(resources?.requests, resource) ?? amountOf(resources?.limits, resource) ?? 0;
}

/** Kubernetes' rule: app containers and sidecars, or the largest init container and the sidecars before it. */
export function sumContainers(spec: V1PodSpec | undefined, amount: (container: V1Container) => number): number {
  let running = 0;
  let initPeak = 0;
  for (const container of spec?.initContainers ?? []) {
    if (container.restartPolicy === 'Always') running += amount(container);
    else initPeak = Math.max(initPeak, running + amount(container));
  }
  for (const container of spec?.containers ?? []) running += amount(container);
  return Math.max(running, initPeak);
}

type Request = (container: V1Container, resource: ResourceName) => number;

function totalRequests({ spec }: V1Pod, request: Request, overhead?: Quantities): Resources {
  const total = (resource: ResourceName): number =>
    (amountOf(spec?.resources?.requests, resource) ??
      sumContainers(spec, (container) => request(container, resource))) + (amountOf(overhead, resource) ?? 0);
  return { cpuCores: Math.round(total('cpu') * 1e6) / 1e6, memoryBytes: total('memory') };
}

/** What kube-scheduler and the kubelet reserve for the pod, also while it is being resized. */
export function effectiveRequests(pod: V1Pod): Resources {
  const { containerStatuses, conditions } = pod.status ?? {};
  const refused = conditions?.some(({ type, reason }) => type === 'PodResizePending' && reason === 'Infeasible');
  const reserved: Request = (container, resource) => {
    const status = containerStatuses?.find(({ name }) => name === container.name);
    const allocated = amountOf(status?.allocatedResources, resource);
    if (allocated === undefined) return requestOf(container, resource);
    return refused ? allocated : Math.max(allocated, requestOf(container, resource));
  };
  return totalRequests(pod, reserved, pod.spec?.overhead);
}

/** A resource is absent where some container has no limit on it. */
export function effectiveLimits({ spec }: V1Pod): Partial<Resources> {
  const limits: Partial<Resources> = {};
  for (const resource of RESOURCE_NAMES) {
    const limit =
      amountOf(spec?.resources?.limits, resource) ||
      sumContainers(spec, ({ name, resources }) =>
        name === INIT_GATE_CONTAINER ? 0 : amountOf(resources?.limits, resource) || Infinity,
      );
    if (limit > 0 && limit < Infinity)
      limits[RESOURCE_FIELDS[resource]] = limit + (amountOf(spec?.overhead, resource) ?? 0);
  }
  return limits;
}

/** The part of the effective requests that the pod's author wrote, which is the same before and after admission. */
export function ownRequests(pod: V1Pod, request: Request = requestOf): Resources {
  const isOwn = ({ name }: V1Container): boolean => name !== INIT_GATE_CONTAINER && !isInjected(name);
  return totalRequests(pod, (container, resource) => (isOwn(container) ? request(container, resource) : 0));
}

/**
 * The pod's own requests before PAST sized them. The record is the tenant's to edit, so it counts only where it
 * describes a pod that could exist: for the pod's own containers, up to their limits.
 */
export function declaredRequests(pod: V1Pod): Resources {
  const record = pod.metadata?.annotations?.[ANNOTATIONS.declared];
  if (record === undefined) return ownRequests(pod);
  try {
    const declared = JSON.parse(record) as Record<string, Quantities>;
    return ownRequests(pod, (container, resource) => {
      const limit = amountOf(container.resources?.limits, resource) || Infinity;
      return Math.min(amountOf(declared[container.name], resource) ?? 0, limit);
    });
  } catch {
    return ownRequests(pod);
  }
}

export function isGuaranteed(pod: V1Pod): boolean {
  return ownContainers(pod).every((container) =>
    RESOURCE_NAMES.every((resource) => {
      const limit = amountOf(container.resources?.limits, resource);
      return limit && limit === requestOf(container, resource);
    }),
  );
}
