import type { V1Pod } from '@kubernetes/client-node';
import type { SkipReason } from '../api/adoption.ts';
import { LABELS } from '../api/names.ts';
import type { Identity } from './identity.ts';

const GITLAB_PAUSE_LABEL = 'runner.gitlab.com/pause-pod';
const K6_LABEL = 'k6_cr';
/** The other systems' labels that mark a pod as no test. */
export const EXCLUDING_LABELS = [K6_LABEL, GITLAB_PAUSE_LABEL];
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
  if (labels[GITLAB_PAUSE_LABEL] || labels[LABELS.placeholder]) return 'Placeholder';
  // Its runners all start together, and contention would spoil what they measure.
  if (labels[K6_LABEL] !== undefined) return 'LoadGenerator';
  if (isWindows(pod)) return 'Windows';
  if (pod.spec?.restartPolicy === 'Always' && !identity?.endsByDeletion) return 'LongRunning';
  return identity?.key === undefined ? 'NoIdentity' : undefined;
}

/**
 * Whether the pod only keeps a node warm, as overprovisioning Deployments and GitLab's pause pods do. kube-scheduler
 * preempts it for any ordinary pod, so its room is free.
 */
export function isBallast(pod: V1Pod): boolean {
  const { labels = {}, ownerReferences = [] } = pod.metadata ?? {};
  if ((pod.spec?.priority ?? 0) >= 0) return false;
  return labels[GITLAB_PAUSE_LABEL] !== undefined || ownerReferences.some(({ kind }) => kind === 'ReplicaSet');
}

/** Why PAST may learn from a test but not schedule it. */
export function whyUnschedulable({ spec }: V1Pod, ownSchedulerName: string): SkipReason | undefined {
  if (spec?.nodeName) return 'NodeName';
  const { schedulerName } = spec ?? {};
  return !schedulerName || schedulerName === 'default-scheduler' || schedulerName === ownSchedulerName
    ? undefined
    : 'OtherScheduler';
}
