import type { V1NodeSelector, V1Taint, V1Toleration } from '@kubernetes/client-node';
import type { Resources } from '../api/resources.ts';
import type { Wait } from '../api/wait.ts';
import type { Outcome, Traits } from '../profile/run.ts';

/** All that the engine knows of a node. */
export interface NodeView {
  name: string;
  allocatable: Resources;
  /** All of its cores, those kept for the system included. */
  capacityCpuCores?: number;
  maxPods: number;
  labels: Readonly<Record<string, string>>;
  taints: readonly V1Taint[];
  /** Ready, not cordoned and not marked for removal. */
  schedulable: boolean;
  /** An autoscaler would like it to drain. */
  removalCandidate: boolean;
  /** Its hardware, such as the instance type. */
  nodeClass: string;
  pool: string;
  createdSeconds: number;
}

/** Where a pod may run. Pods with equal constraints have the same `key`. */
export interface Constraints {
  key: string;
  nodeSelector?: Readonly<Record<string, string>>;
  requiredAffinity?: V1NodeSelector;
  tolerations?: readonly V1Toleration[];
}

/**
 * - `held`: behind somebody else's scheduling gate.
 * - `gated`: behind PAST's scheduling gate alone.
 * - `released`: with kube-scheduler.
 * - `bound`: on a node, with no user container started.
 * - `running`: its first user container, init containers included, has started.
 * - `ended`: Succeeded or Failed.
 */
export type PodPhase = 'held' | 'gated' | 'released' | 'bound' | 'running' | 'ended';

export interface ContainerView {
  name: string;
  /** The runtime's id, without its `containerd://` prefix. */
  id?: string;
  startedSeconds?: number;
  finishedSeconds?: number;
  oomKilled?: boolean;
  memoryRequestBytes?: number;
  memoryLimitBytes?: number;
}

/** All that the engine knows of a pod. Resources are the pod's effective ones. */
export interface PodView {
  uid: string;
  namespace: string;
  name: string;
  /** PAST schedules and learns from `managed` pods, only learns from `observed` ones, and only counts `other` ones. */
  role: 'managed' | 'observed' | 'other';
  phase: PodPhase;
  terminating: boolean;
  /** None for a pod that is only there to be preempted. Whatever it uses still shows in its node's usage. */
  requests: Resources;
  /** What its author asked for. For a test, that leaves out injected sidecars and the runtime's overhead. */
  declared: Resources;
  /** Absent where some container has no limit. */
  limits: Partial<Resources>;
  constraints: Constraints;
  priority: number;
  createdSeconds: number;
  profileKey?: string;
  traits?: Traits;
  /** The longest that PAST may hold it, from its creation. */
  budgetSeconds?: number;
  initGate: 'none' | 'closed' | 'open';
  node?: string;
  boundSeconds?: number;
  plannedStartSeconds?: number;
  /** When PAST opened its init gate. */
  openedSeconds?: number;
  startedSeconds?: number;
  endedSeconds?: number;
  /** Set once it has ended, or is being deleted after it started. */
  outcome?: Outcome;
  /** It was evicted, refused by the kubelet or lost with its node, through no fault of its own. */
  disrupted?: boolean;
  /** User containers, for pods that PAST learns from. */
  containers?: readonly ContainerView[];
  /** It may sit idle before its system gives it a job. */
  idlesUntilAssigned?: boolean;
  /** The wait last written on it. */
  wait?: Wait;
  testRunUid?: string;
  shards?: number;
  cacheKey?: string;
}
