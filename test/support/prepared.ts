// Pods as PAST prepares them, for tests that start from a known profile.
import type { V1Pod } from '@kubernetes/client-node';
import { OPTIONS } from '../../src/api/adoption.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { PODS, RESOURCE_QUOTAS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { traitsOf } from '../../src/pods/containers.ts';
import { effectiveRequests, ownRequests } from '../../src/pods/requests.ts';
import type { Run } from '../../src/profile/run.ts';
import { highest, mean } from '../../src/profile/statistics.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { pod, type PodOptions } from './builders.ts';
import type { Cluster } from './cluster.ts';
import { until } from './wait.ts';

export type Curve = Pick<Run, 'stepSeconds' | 'cpuCores' | 'memoryBytes'>;

/** The labels of a namespace whose pods get both gates. */
export const ENFORCED = { [LABELS.mode]: 'enforce', [OPTIONS.initGate]: 'true' };

/**
 * Stores a profile of these runs in an enforced namespace, and resolves to a pod of that test as the webhook sizes it,
 * not yet created. Its declared CPU must be well above the runs' mean.
 */
export async function profiledPod(
  cluster: Cluster,
  namespace: string,
  key: string,
  curves: Curve[],
  options: PodOptions,
): Promise<V1Pod> {
  const given = pod(namespace, key, {
    ...options,
    annotations: { ...options.annotations, [ANNOTATIONS.profile]: key },
  });
  const runs = curves.map((curve): Run => {
    const containers = { test: { meanCpuCores: mean(curve.cpuCores), peakMemoryBytes: highest(curve.memoryBytes) } };
    return { ...curve, containers, outcome: 'complete', declared: ownRequests(given), endedSeconds: Date.now() / 1000 };
  });
  await cluster.client.create(TEST_PROFILES, toTestProfile({ namespace, key, traits: traitsOf(given), runs }));
  return until(`${key} to be sized from its profile`, async () => {
    const sized = await preparedPod(cluster, given);
    return effectiveRequests(sized).cpuCores < effectiveRequests(given).cpuCores && sized;
  });
}

/** The pod as the webhook prepares it once PAST is healthy, with no name, and not yet created. */
export function preparedPod({ client }: Cluster, given: V1Pod): Promise<V1Pod> {
  return until('the webhook to prepare a pod', async () => {
    const { metadata, spec } = await client.create(PODS, given, { query: { dryRun: 'All' } });
    const { namespace, labels, annotations } = metadata!;
    return labels?.[LABELS.managed] === 'true' && { metadata: { namespace, labels, annotations }, spec };
  });
}

/** Gives the namespace a memory quota that is never reached. Under one, PAST does not raise requests. */
export async function limitByQuota({ client }: Cluster, namespace: string): Promise<void> {
  const metadata = { namespace, name: 'quota' };
  const hard = { 'requests.memory': '1Pi' };
  await client.create(RESOURCE_QUOTAS, { metadata, spec: { hard } });
  // With no controller manager, nothing else fills it in.
  const status = { hard, used: { 'requests.memory': '0' } };
  await client.patch(RESOURCE_QUOTAS, metadata, { status }, { subresource: 'status' });
}

export function named(template: V1Pod, name: string): V1Pod {
  return { ...template, metadata: { ...template.metadata, name } };
}
