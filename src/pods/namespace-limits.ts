import type { V1Container, V1LimitRange, V1LimitRangeItem, V1ResourceQuota } from '@kubernetes/client-node';
import type { Resources } from '../api/resources.ts';
import { amountOf, type ResourceName } from './requests.ts';
import type { PodView } from './views.ts';

/** What admission will hold a pod to after PAST has sized it. */
export interface NamespaceLimits {
  limitRanges: readonly V1LimitRange[];
  quotas: readonly V1ResourceQuota[];
}

/** The API server compares ratios in floating point, and refuses some that are exactly at the maximum. */
const RATIO_MARGIN = 1 + 1e-6;

function itemsOf({ limitRanges }: NamespaceLimits, type: 'Container' | 'Pod'): V1LimitRangeItem[] {
  return limitRanges.flatMap(({ spec }) => spec?.limits ?? []).filter((item) => item.type === type);
}

/** The least that a container or pod with this limit may request. */
export function leastRequest(
  limits: NamespaceLimits,
  type: 'Container' | 'Pod',
  resource: ResourceName,
  limit: number,
): number {
  return Math.max(
    0,
    ...itemsOf(limits, type).flatMap(({ min, maxLimitRequestRatio }) => [
      amountOf(min, resource) ?? 0,
      (limit / (amountOf(maxLimitRequestRatio, resource) ?? Infinity)) * RATIO_MARGIN,
    ]),
  );
}

export function mostPodRequest(limits: NamespaceLimits, resource: ResourceName): number {
  return Math.min(...itemsOf(limits, 'Pod').map(({ max }) => amountOf(max, resource) ?? Infinity));
}

/** Whether a higher request could pass a quota, or move the pod into a quota's scope. Object counts cannot. */
export function hasQuota({ quotas }: NamespaceLimits): boolean {
  return quotas.some(
    ({ spec = {} }) =>
      spec.scopes ||
      spec.scopeSelector ||
      Object.keys(spec.hard ?? {}).some((name) => /(^|\.)(cpu|memory)$/.test(name)),
  );
}

/** How many times the namespace's quotas hold a pod. Those with scopes may not apply, and are left out. */
function timesWithinQuota({ quotas }: NamespaceLimits, requests: Resources, limits: Partial<Resources>): number {
  const sizes = {
    pods: 1,
    'count/pods': 1,
    cpu: requests.cpuCores,
    'requests.cpu': requests.cpuCores,
    'limits.cpu': limits.cpuCores ?? requests.cpuCores,
    memory: requests.memoryBytes,
    'requests.memory': requests.memoryBytes,
    'limits.memory': limits.memoryBytes ?? requests.memoryBytes,
  };
  const counts = quotas
    .filter(({ spec }) => !spec?.scopes && !spec?.scopeSelector)
    .flatMap(({ spec }) =>
      Object.entries(sizes).map(([name, size]) => (amountOf(spec?.hard, name) ?? Infinity) / size || 0),
    );
  return Math.min(...counts);
}

/** How many nodes of this size the namespace's pods could take up. */
export function nodesWithinQuota(namespace: NamespaceLimits, size: Resources): number {
  return Math.ceil(timesWithinQuota(namespace, size, size));
}

/** How many such pods it could have at once. */
export function podsWithinQuota(namespace: NamespaceLimits, { requests, limits }: PodView): number {
  return Math.floor(timesWithinQuota(namespace, requests, limits) + 1e-9);
}

/** The container with the resources that admission gives it. A pod at the webhook already has them. */
export function withDefaults(container: V1Container, limits: NamespaceLimits): V1Container {
  const resources = { ...container.resources };
  if (resources.limits) resources.requests = { ...resources.limits, ...resources.requests };
  for (const item of itemsOf(limits, 'Container')) {
    // The client's types call the field `_default`.
    const defaultLimits = (item as { default?: Record<string, string> }).default;
    if (defaultLimits) resources.limits = { ...defaultLimits, ...resources.limits };
    if (item.defaultRequest) resources.requests = { ...item.defaultRequest, ...resources.requests };
  }
  return resources.requests ? { ...container, resources } : container;
}
