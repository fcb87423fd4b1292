import type { V1Namespace, V1Node, V1Pod } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { Settings } from '../api/settings/operator.ts';
import type { Action, EngineEvent, Scheduler } from '../engine/contract.ts';
import type { Cache } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { KubeObject } from '../kube/resources.ts';
import type { PodView } from '../pods/views.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import type { Adoption } from './adoption.ts';
import type { ReplicaMetrics } from './metrics/replica.ts';

/** PEMs. `ca` may hold several certificates. */
export interface TlsKeys {
  ca: string;
  cert: string;
  key: string;
}

/** What every replica has, leader or not, for the life of the process. */
export interface Replica {
  settings: Settings;
  client: KubeClient;
  log: Logger;
  registry: Registry;
  metrics: ReplicaMetrics;
  /** Every pod in the cluster, trimmed. */
  pods: Cache<V1Pod>;
  nodes: Cache<V1Node>;
  namespaces: Cache<V1Namespace>;
  profiles: ProfileLibrary;
  adoption: Adoption;
  viewPod(pod: V1Pod): PodView;
  /** Runs one more cache for the life of the process. One added during start-up is synced before the replica is ready. */
  watch<T extends KubeObject>(cache: Cache<T>): Cache<T>;
  /** The operator's current certificate. */
  tls(): TlsKeys;
  /** Whether pods may be prepared: the planner's and the scheduler's Leases are fresh, and PAST is not paused. */
  healthy(): boolean;
  paused(): boolean;
  nowSeconds(): number;
}

/** What the leader has, for one term. Its client refuses to write once the term is over; its registry is the term's own. */
export interface Context extends Replica {
  events: EventRecorder;
  /** For questions. It knows every pod and node before any other controller starts, and sees each change first. */
  engine: Scheduler;
  /** Tells the engine, and has it decide again soon. */
  send(event: EngineEvent): void;
  /** Has the engine's first decision wait, for a few seconds at most. Call it before the controller first yields. */
  decideAfter(informed: Promise<unknown>): void;
  /** Hears every event sent from now on, after the engine has. */
  onEvent(listener: (event: EngineEvent) => void): void;
  onAction(listener: (action: Action) => void): void;
}

/** Runs on the leader until the signal is aborted. A rejection is a bug, and ends the process. */
export type Controller = (context: Context, signal: AbortSignal) => Promise<void>;
