import { Cache } from '../../kube/cache.ts';
import { bareMetadata, keyOf, refOf, resource, type KubeObject } from '../../kube/resources.ts';
import type { OwnerLookup } from '../../pods/identity.ts';
import { OWNER_KINDS, readOwner, type Owner, type OwnerKind } from '../../pods/owners.ts';
import type { Replica } from '../context.ts';

/** A pod's run is learned after its owner is deleted, and must keep its key until then. */
const DEPARTED_KEPT = 2000;

interface OwnerEntry extends KubeObject {
  owner: Owner;
}

export interface Owners {
  find: OwnerLookup;
  /** Calls back when a GitHub runner is given a job. */
  onAssigned: (listener: (namespace: string, runner: string) => void, signal: AbortSignal) => void;
}

/** Follows Jobs, Argo Workflows and ARC runners, keeping a few words of each, so that the webhook asks nobody. */
export function watchOwners(replica: Pick<Replica, 'client' | 'log' | 'watch' | 'nowSeconds'>): Owners {
  const { client, log } = replica;
  const departed = new Map<string, Owner>();

  function follow(kind: OwnerKind): Cache<OwnerEntry> {
    const trim = (object: OwnerEntry): OwnerEntry => {
      const owner = readOwner(kind, object);
      const before = cache.get(refOf(object))?.owner;
      if (before) owner.assignedSeconds = owner.job && !before.job ? replica.nowSeconds() : before.assignedSeconds;
      return { metadata: bareMetadata(object), owner };
    };
    const { apiVersion, plural } = OWNER_KINDS[kind];
    const cache: Cache<OwnerEntry> = new Cache(client, resource<OwnerEntry>(apiVersion, kind, plural), {
      trim,
      optional: true,
      log,
    });
    cache.subscribe((current, previous) => {
      if (current || !previous) return;
      departed.set(`${kind}/${keyOf(refOf(previous))}`, previous.owner);
      if (departed.size > DEPARTED_KEPT) departed.delete(departed.keys().next().value!);
    });
    return replica.watch(cache);
  }
  const caches = { Job: follow('Job'), Workflow: follow('Workflow'), EphemeralRunner: follow('EphemeralRunner') };

  return {
    find: (kind, namespace, name) =>
      caches[kind].get({ namespace, name })?.owner ?? departed.get(`${kind}/${keyOf({ namespace, name })}`),
    onAssigned(listener, signal) {
      caches.EphemeralRunner.subscribe((current, previous) => {
        if (current && (!previous || current.owner.job !== previous.owner.job))
          listener(current.metadata!.namespace!, current.metadata!.name!);
      }, signal);
    },
  };
}
