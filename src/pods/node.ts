import type { V1Node } from '@kubernetes/client-node';
import { POOL_LABEL } from '../api/adoption.ts';
import { toSeconds } from '../api/duration.ts';
import type { Pool } from '../api/settings/pools.ts';
import { hasLabels } from './eligibility.ts';
import { amountOf } from './requests.ts';
import type { NodeView } from './views.ts';

const POOL_LABELS = [
  POOL_LABEL,
  'karpenter.sh/nodepool',
  'cloud.google.com/gke-nodepool',
  'eks.amazonaws.com/nodegroup',
  'kubernetes.azure.com/agentpool',
];
const REMOVAL_TAINTS = new Set(['ToBeDeletedByClusterAutoscaler', 'karpenter.sh/disrupted', 'karpenter.sh/disruption']);
const CANDIDATE_TAINT = 'DeletionCandidateOfClusterAutoscaler';

export function viewNode({ metadata = {}, spec = {}, status = {} }: V1Node, pools: readonly Pool[]): NodeView {
  const { labels = {} } = metadata;
  const { taints = [] } = spec;
  const ready = status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
  const cpuCores = amountOf(status.allocatable, 'cpu') ?? 0;
  return {
    name: metadata.name ?? '',
    allocatable: { cpuCores, memoryBytes: amountOf(status.allocatable, 'memory') ?? 0 },
    capacityCpuCores: amountOf(status.capacity, 'cpu'),
    maxPods: amountOf(status.allocatable, 'pods') ?? 0,
    labels,
    taints,
    schedulable:
      ready && !spec.unschedulable && !metadata.deletionTimestamp && !taints.some(({ key }) => REMOVAL_TAINTS.has(key)),
    removalCandidate: taints.some(({ key }) => key === CANDIDATE_TAINT),
    nodeClass:
      labels['node.kubernetes.io/instance-type'] ?? `${labels['kubernetes.io/arch'] ?? 'node'}-${Math.ceil(cpuCores)}`,
    pool:
      pools.find(({ nodeSelector }) => hasLabels(labels, nodeSelector))?.name ??
      POOL_LABELS.map((label) => labels[label]).find(Boolean) ??
      'default',
    createdSeconds: toSeconds(metadata.creationTimestamp ?? new Date(0)),
  };
}
