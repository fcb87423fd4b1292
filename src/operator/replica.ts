import type { V1Pod } from '@kubernetes/client-node';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { LEASES, PAUSE_CONFIG_MAP } from '../api/installation.ts';
import type { Settings } from '../api/settings/operator.ts';
import { Cache } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import { LeaseObserver } from '../kube/lease.ts';
import { CONFIG_MAPS, type KubeObject, NAMESPACES, NODES, PODS } from '../kube/resources.ts';
import { viewPod } from '../pods/pod.ts';
import { trimNode, trimPod } from '../pods/trim.ts';
import { ProfileLibrary } from '../profile/library.ts';
import { watchAdoption } from './adoption.ts';
import type { Certificates } from './certificates.ts';
import type { Replica } from './context.ts';
import type { ReplicaMetrics } from './metrics/replica.ts';

export interface ReplicaParts {
  settings: Settings;
  client: KubeClient;
  log: Logger;
  registry: Registry;
  metrics: ReplicaMetrics;
  certificates: Certificates;
}

export interface StartedReplica {
  replica: Replica;
  plannerLease: LeaseObserver;
  /** Resolves once every cache added so far has its first list. */
  synced(): Promise<unknown>;
}

/** Nothing is scheduled while the watch of pods is dead, so that is noticed sooner. */
const POD_WATCH_SECONDS = 7;

/** Starts the caches that every replica keeps, until the signal is aborted. */
export function startReplica({ certificates, ...parts }: ReplicaParts, signal: AbortSignal): StartedReplica {
  const { settings, client, log } = parts;
  const { namespace } = settings;
  const syncs: Promise<void>[] = [];
  function watch<T extends KubeObject>(cache: Cache<T>): Cache<T> {
    void cache.run(signal);
    syncs.push(cache.synced);
    return cache;
  }

  const plannerLease = new LeaseObserver(client, { namespace, name: LEASES.planner }, log);
  const schedulerLease = new LeaseObserver(
    client,
    settings.schedulerLease ?? { namespace, name: LEASES.scheduler },
    log,
  );
  watch(plannerLease.cache);
  watch(schedulerLease.cache);
  const pause = watch(
    new Cache(client, CONFIG_MAPS, { namespace, fieldSelector: `metadata.name=${PAUSE_CONFIG_MAP}`, log }),
  );
  const base = {
    ...parts,
    pods: watch(
      new Cache(client, PODS, {
        trim: (pod: V1Pod) => trimPod(pod, settings.adoption.rules),
        watchSeconds: POD_WATCH_SECONDS,
        log,
      }),
    ),
    nodes: watch(new Cache(client, NODES, { trim: trimNode, log })),
    namespaces: watch(new Cache(client, NAMESPACES, { log })),
    profiles: new ProfileLibrary(),
    watch,
    tls: () => certificates.current(),
    healthy: () => plannerLease.fresh && schedulerLease.fresh && pause.size === 0,
    paused: () => pause.size > 0,
    nowSeconds: () => Date.now() / 1000,
  };
  const adoption = watchAdoption(base);
  const replica: Replica = { ...base, adoption, viewPod: (pod) => viewPod(pod, adoption) };
  return { replica, plannerLease, synced: () => Promise.all(syncs) };
}
