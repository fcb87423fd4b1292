import type {
  V1Container,
  V1ContainerState,
  V1ContainerStatus,
  V1Node,
  V1ObjectMeta,
  V1Pod,
  V1PodSpec,
  V1PodStatus,
  V1ResourceRequirements,
} from '@kubernetes/client-node';
import { GROUP } from '../api/names.ts';
import type { IdentityRule } from '../api/settings/adoption.ts';
import { readsRequests, runsDocker, traitsOf, type DigestedPod } from './containers.ts';
import { constraintsOf } from './eligibility.ts';
import { identityFields } from './identity.ts';

const PRESET_ANNOTATIONS = new Set(identityFields().annotations);
const KEPT_CONDITIONS = new Set(['PodScheduled', 'Ready', 'DisruptionTarget', 'PodResizePending']);

/** Keys that are absent stay absent, which keeps the objects small. */
function pick<T extends object, Key extends keyof T>(object: T, keys: readonly Key[]): Pick<T, Key> {
  const picked = {} as Pick<T, Key>;
  for (const key of keys) if (object[key] != null) picked[key] = object[key];
  return picked;
}

function trimMetadata(metadata: V1ObjectMeta = {}): V1ObjectMeta {
  return pick(metadata, [
    'name',
    'namespace',
    'uid',
    'resourceVersion',
    'creationTimestamp',
    'deletionTimestamp',
    'deletionGracePeriodSeconds',
    'labels',
    'ownerReferences',
    'finalizers',
  ]);
}

/** Other annotations may hold a copy of the whole pod, environment included. */
function trimAnnotations(annotations: Record<string, string>, rules: readonly IdentityRule[]): Record<string, string> {
  const isRead = (name: string): boolean =>
    name.startsWith(`${GROUP}/`) ||
    PRESET_ANNOTATIONS.has(name) ||
    rules.some((rule) => rule.annotations.includes(name));
  return pick(annotations, Object.keys(annotations).filter(isRead));
}

function trimContainer({ name, resources, restartPolicy }: V1Container): V1Container {
  const kept: V1ResourceRequirements | undefined = resources?.requests || resources?.limits ? resources : undefined;
  return restartPolicy ? { name, resources: kept, restartPolicy } : { name, resources: kept };
}

function trimSpec(spec: V1PodSpec): V1PodSpec {
  const { requiredAffinity, tolerations } = constraintsOf(spec);
  const trimmed: V1PodSpec = {
    containers: spec.containers.map(trimContainer),
    ...pick(spec, [
      'nodeName',
      'schedulerName',
      'schedulingGates',
      'priority',
      'activeDeadlineSeconds',
      'restartPolicy',
      'nodeSelector',
      'os',
      'overhead',
      'resources',
    ]),
  };
  if (spec.initContainers) trimmed.initContainers = spec.initContainers.map(trimContainer);
  if (tolerations) trimmed.tolerations = [...tolerations];
  if (requiredAffinity)
    trimmed.affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: requiredAffinity } };
  return trimmed;
}

/** A termination message is the container's own output, so it goes. */
function trimState(state: V1ContainerState): V1ContainerState {
  return state.terminated
    ? { terminated: pick(state.terminated, ['exitCode', 'reason', 'startedAt', 'finishedAt']) }
    : state;
}

function trimContainerStatus(status: V1ContainerStatus): V1ContainerStatus {
  const trimmed = pick(status, ['name', 'containerID', 'restartCount', 'allocatedResources']) as V1ContainerStatus;
  if (status.state) trimmed.state = trimState(status.state);
  if (status.lastState?.terminated) trimmed.lastState = trimState(status.lastState);
  return trimmed;
}

function trimStatus(status: V1PodStatus): V1PodStatus {
  const trimmed: V1PodStatus = pick(status, ['phase', 'reason', 'message', 'startTime', 'podIP']);
  trimmed.conditions = status.conditions
    ?.filter(({ type }) => KEPT_CONDITIONS.has(type))
    .map((condition) => pick(condition, ['type', 'status', 'reason', 'message', 'lastTransitionTime']));
  trimmed.containerStatuses = status.containerStatuses?.map(trimContainerStatus);
  if (status.initContainerStatuses)
    trimmed.initContainerStatuses = status.initContainerStatuses.map(trimContainerStatus);
  return trimmed;
}

/** Only what PAST reads: no environment, commands, images or volumes. Its view is that of the whole pod. */
export function trimPod(pod: V1Pod, rules: readonly IdentityRule[] = []): V1Pod {
  const metadata = trimMetadata(pod.metadata);
  if (pod.metadata?.annotations) metadata.annotations = trimAnnotations(pod.metadata.annotations, rules);
  const trimmed: DigestedPod = {
    metadata,
    spec: pod.spec && trimSpec(pod.spec),
    status: pod.status && trimStatus(pod.status),
    digest: { traits: traitsOf(pod), runsDocker: runsDocker(pod), readsRequests: readsRequests(pod) },
  };
  return trimmed;
}

/** Without the image list and the heartbeats, which are most of a node and of its changes. */
export function trimNode({ metadata, spec = {}, status = {} }: V1Node): V1Node {
  return {
    metadata: trimMetadata(metadata),
    spec: pick(spec, ['taints', 'unschedulable']),
    status: {
      allocatable: status.allocatable,
      capacity: status.capacity && pick(status.capacity, ['cpu']),
      conditions: status.conditions
        ?.filter(({ type }) => type === 'Ready')
        .map((condition) => pick(condition, ['type', 'status', 'lastTransitionTime'])),
    },
  };
}
