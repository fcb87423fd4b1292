import type { V1Pod } from '@kubernetes/client-node';
import type { SkipReason } from '../api/adoption.ts';
import { LABELS } from '../api/names.ts';
import type { Identity } from './identity.ts';

const SERVICE_OWNERS = new Set(['DaemonSet', 'ReplicaSet', 'StatefulSet', 'ReplicationController', 'Node']);

export function isWindows({ spec }: V1Pod): boolean {
  const terms = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms ?? [];
  return (
    spec?.os?.name === 'windows' ||
    spec?.nodeSelector?.['kubernetes.io/os'] === 'windows' ||
    spec?.nodeSelector?.['node.kubernetes.io/windows-build'] !== undefined ||
    terms.some(({ matchExpressions = [] }) =>
      matchExpressions.some(
        ({ key, operator, values }) => key === 'kubernetes.io/os' && operator === 'In' && values?.includes('windows'),
      ),
    )
  );
}

/** Why a pod is no test to learn from or to schedule, in either mode. */
export function whyNoTest(pod: V1Pod, identity: Identity | undefined): SkipReason | undefined {
  const { labels = {}, ownerReferences = [] } = pod.metadata ?? {};
  if (ownerReferences.some(({ kind }) => SERVICE_OWNERS.has(kind))) return 'LongRunning';
  if (labels['runner.gitlab.com/pause-pod'] || labels[LABELS.placeholder]) return 'Placeholder';
  // Its runners all start together, and contention would spoil what they measure.
  if (labels.k6_cr !== undefined) return 'LoadGenerator';
  if (isWindows(pod)) return 'Windows';
  if (pod.spec?.restartPolicy === 'Always' && !identity?.endsByDeletion) return 'LongRunning';
  return identity?.key === undefined ? 'NoIdentity' : undefined;
}

/** Why PAST may learn from a test but not schedule it. */
export function whyUnschedulable({ spec }: V1Pod, ownSchedulerName: string): SkipReason | undefined {
  if (spec?.nodeName) return 'NodeName';
  const { schedulerName } = spec ?? {};
  return !schedulerName || schedulerName === 'default-scheduler' || schedulerName === ownSchedulerName
    ? undefined
    : 'OtherScheduler';
}
