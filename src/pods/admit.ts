import type { V1Pod } from '@kubernetes/client-node';
import { SKIPPED_ANNOTATION, type SkipReason } from '../api/adoption.ts';
import { DURATION_PATTERN } from '../api/duration.ts';
import { UserError } from '../api/errors.ts';
import { ANNOTATIONS, LABELS } from '../api/names.ts';
import type { Settings } from '../api/settings/operator.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import { digestOf, userContainers } from './containers.ts';
import { whyNoTest, whyUnschedulable } from './exclusions.ts';
import { identifyPod } from './identity.ts';
import type { NamespaceLimits } from './namespace-limits.ts';
import { isManaged, type Surroundings } from './pod.ts';
import { enforcedPercentOf, modeOf, nodePoolOf, optInsOf } from './policy.ts';
import { prepare, withAnnotations, type Preparation } from './prepare.ts';
import { steer } from './steering.ts';
import type { NodeView } from './views.ts';

const MAX_CONTAINERS = 256;

/** All that admission reads of the cluster. Every answer comes from memory. */
export interface Admitting extends Surroundings {
  settings: Pick<Settings, 'schedulerName' | 'image' | 'imagePullPolicy' | 'pools'> &
    Partial<Pick<Settings, 'planner'>>;
  library: ProfileLibrary;
  limits(namespace: string): NamespaceLimits;
  nodes(): Iterable<NodeView>;
  healthy(): boolean;
}

export interface Admission {
  pod: V1Pod;
  result: 'Prepared' | 'AlreadyPrepared' | 'NotEnforced' | SkipReason;
}

function skip(pod: V1Pod, reason: SkipReason): Admission {
  return { pod: withAnnotations(pod, { [SKIPPED_ANNOTATION]: reason }), result: reason };
}

/** `eager` pods have their memory lowered and an init gate added unless they opt out. */
function preparationOf(pod: V1Pod, key: string, cluster: Admitting, eager = false): Preparation {
  const namespace = pod.metadata?.namespace ?? '';
  return {
    key,
    optIns: optInsOf(cluster.namespace?.(namespace)?.metadata, pod.metadata, eager),
    sharedMemory: cluster.settings.planner?.memory === 'Shared',
    settings: cluster.settings,
    library: cluster.library,
    limits: cluster.limits(namespace),
    nodes: () => cluster.nodes(),
  };
}

/** From 0 up to 100, and the same for the same text. */
function percentileOf(text: string): number {
  return (Number.parseInt(digestOf(text).slice(0, 8), 16) / 2 ** 32) * 100;
}

/** What the webhook makes of a new pod. Throws a `UserError` where the pod's or its namespace's options are faulty. */
export function admit(pod: V1Pod, requestUid: string, cluster: Admitting): Admission {
  const { metadata = {} } = pod;
  const { schedulerName, pools } = cluster.settings;
  const namespace = cluster.namespace?.(metadata.namespace ?? '')?.metadata;
  if (isManaged(pod, schedulerName)) return { pod, result: 'AlreadyPrepared' };
  if (modeOf(namespace, metadata) !== 'enforce' || metadata.labels?.[LABELS.testRun])
    return { pod, result: 'NotEnforced' };

  if (userContainers(pod).length > MAX_CONTAINERS) throw new UserError(`it has more than ${MAX_CONTAINERS} containers`);
  const identity = identifyPod(pod, cluster.rules, cluster.owner);
  const isAsked = metadata.labels?.[LABELS.mode] === 'enforce';
  const reason =
    whyNoTest(pod, identity) ?? whyUnschedulable(pod, schedulerName) ?? (isAsked ? undefined : identity?.observeOnly);
  if (reason || !identity?.key) return skip(pod, reason ?? 'NoIdentity');
  if (!DURATION_PATTERN.test(metadata.annotations?.[ANNOTATIONS.waitBudget] ?? '0')) {
    throw new UserError(`${ANNOTATIONS.waitBudget} must be a duration such as 90s, 10m or 1h30m`);
  }
  if (!cluster.healthy()) return skip(pod, 'Unhealthy');
  // Systems that reuse pod names must not always have the same jobs in the same group.
  if (percentileOf(requestUid) >= enforcedPercentOf(namespace)) return skip(pod, 'Percent');

  const pool = nodePoolOf(namespace);
  const steered = pool === undefined ? pod : steer(pod, pool, pools, cluster.nodes());
  if (!steered) return skip(pod, 'NoPoolNode');
  const preparation = { ...preparationOf(pod, identity.key, cluster), budgetSeconds: identity.budgetSeconds };
  return { pod: prepare(steered, preparation), result: 'Prepared' };
}

/** A TestRun's pod, which names its own profile: prepared, or left to stock Kubernetes with the reason. */
export function admitTest(pod: V1Pod, cluster: Admitting): Admission {
  const reason = whyUnschedulable(pod, cluster.settings.schedulerName) ?? (cluster.healthy() ? undefined : 'Unhealthy');
  const key = identifyPod(pod)?.key;
  if (reason || !key) return skip(pod, reason ?? 'NoIdentity');
  return { pod: prepare(pod, preparationOf(pod, key, cluster, true)), result: 'Prepared' };
}
