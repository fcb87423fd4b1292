import type { V1Pod } from '@kubernetes/client-node';
import { messageOf } from '../../api/errors.ts';
import type { Settings } from '../../api/settings/operator.ts';
import { plannerSettingsSchema } from '../../api/settings/planner.ts';
import { Cache, type CacheOptions, type Listener } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { keyOf, type KubeObject, NAMESPACES, NODES, PODS, refOf, type Resource } from '../../kube/resources.ts';
import { TEST_PROFILES } from '../../kube/testprofiles.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { monotonicSeconds } from '../../kube/time.ts';
import { viewNode } from '../../pods/node.ts';
import { type Surroundings, viewPod } from '../../pods/pod.ts';
import { trimNode, trimPod } from '../../pods/trim.ts';
import { fromTestProfile } from '../../profile/stored.ts';
import { Picture } from '../../report/live/picture.ts';
import type { Access } from './access.ts';

/** A failing watch tries again within seconds, so one that has not failed for this long has healed. */
const TROUBLE_SECONDS = 8;

export interface Watched {
  picture: Picture;
  /** Resolves once every first list is in. */
  loaded: Promise<void>;
  warnings(): string[];
}

/** Keeps a picture of what the user may list, until the signal. Without `settings`, the defaults are assumed. */
export function watchCluster(
  client: KubeClient,
  access: Access,
  settings: Settings | undefined,
  signal: AbortSignal,
): Watched {
  const { namespace, listable } = access;
  const namespaces = new Map<string, KubeObject>();
  const around: Surroundings = {
    schedulerName: settings?.schedulerName,
    rules: settings?.adoption.rules,
    namespace: (name) => namespaces.get(name),
  };
  const picture = new Picture(settings?.planner ?? plannerSettingsSchema.parse({}), around);
  const setPod = (pod: V1Pod): void => picture.setPod(pod, viewPod(pod, around));
  const unreadable = new Map<string, string>();
  let trouble = { text: '', atSeconds: -Infinity };
  const log = {
    warn(fields: { kind?: string; error?: string; err?: unknown }): void {
      const text = `This page may be out of date: cannot follow ${fields.kind}s: ${fields.error ?? messageOf(fields.err)}`;
      trouble = { text, atSeconds: monotonicSeconds() };
    },
  };

  function follow<T extends KubeObject>(
    kind: Resource<T>,
    options: CacheOptions<T>,
    listener: Listener<T>,
  ): Promise<void> {
    if (!listable.has(kind)) return Promise.resolve();
    const cache = new Cache(client, kind, { ...options, log });
    cache.subscribe(listener);
    void cache.run(signal);
    return cache.synced;
  }

  async function load(): Promise<void> {
    // A namespace's own members may usually get it, though not list it.
    const own = namespace && (await client.get(NAMESPACES, { name: namespace }).catch(ignoring(403)));
    if (own) namespaces.set(namespace, own);
    await Promise.all([
      follow(NAMESPACES, {}, (current, previous) => {
        const { name } = refOf((current ?? previous)!);
        if (current) namespaces.set(name, current);
        else namespaces.delete(name);
        for (const { pod, view } of picture.pods.values()) if (view.namespace === name) setPod(pod);
      }),
      follow(NODES, { trim: trimNode }, (current, previous) => {
        if (current) picture.nodes.set(refOf(current).name, viewNode(current, settings?.pools ?? []));
        else picture.nodes.delete(refOf(previous!).name);
      }),
      follow(TEST_RUNS, { namespace }, (current, previous) => {
        if (current) picture.testRuns.set(keyOf(refOf(current)), current);
        else picture.testRuns.delete(keyOf(refOf(previous!)));
      }),
      follow(TEST_PROFILES, { namespace }, (current, previous) => {
        const key = keyOf(refOf((current ?? previous)!));
        unreadable.delete(key);
        try {
          picture.setProfile(key, current && fromTestProfile(current));
        } catch (error) {
          picture.setProfile(key, undefined);
          unreadable.set(key, `Left out: ${messageOf(error)}`);
        }
      }),
    ]);
    // Pods come last, because each keeps the forecast that it is first given.
    await follow(PODS, { namespace, trim: (pod) => trimPod(pod, around.rules) }, (current, previous) => {
      if (current) setPod(current);
      else picture.removePod(previous!.metadata!.uid!, Date.now() / 1000);
    });
  }

  return {
    picture,
    loaded: load(),
    warnings: () => [
      ...(monotonicSeconds() - trouble.atSeconds < TROUBLE_SECONDS ? [trouble.text] : []),
      ...access.warnings,
      ...[...unreadable.values()].slice(0, 3),
    ],
  };
}
