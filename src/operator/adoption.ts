import type { V1LimitRange, V1Pod, V1ResourceQuota } from '@kubernetes/client-node';
import { Cache } from '../kube/cache.ts';
import { LIMIT_RANGES, RESOURCE_QUOTAS, type KubeObject, type Resource } from '../kube/resources.ts';
import type { Admitting } from '../pods/admit.ts';
import { viewNode } from '../pods/node.ts';
import { modeOf } from '../pods/policy.ts';
import type { NodeView } from '../pods/views.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import { watchOwners } from './adoption-owners.ts';
import type { Replica } from './context.ts';

/** Pass it to `viewPod`, `admit` and `admitTest`. */
export interface Adoption extends Admitting {
  /** Calls back with each pod whose view may have changed although the pod has not. */
  onViewChange(listener: (pod: V1Pod) => void, signal: AbortSignal): void;
}

type Needs = Pick<
  Replica,
  'settings' | 'client' | 'log' | 'pods' | 'nodes' | 'namespaces' | 'watch' | 'healthy' | 'nowSeconds'
>;

/** Adds the caches that preparing and viewing pods read. Call it during a replica's start-up. */
export function watchAdoption(replica: Needs, library: ProfileLibrary): Adoption {
  const { settings, client, log, pods, namespaces } = replica;
  const byNamespace = <T extends KubeObject & { spec?: object }>(kind: Resource<T>): ((namespace: string) => T[]) => {
    const trim = ({ metadata: { name, namespace, uid, resourceVersion } = {}, spec }: T): T =>
      ({ metadata: { name, namespace, uid, resourceVersion }, spec }) as T;
    return replica.watch(new Cache(client, kind, { trim, log })).index(({ metadata }) => metadata?.namespace);
  };
  const limitRanges = byNamespace<V1LimitRange>(LIMIT_RANGES);
  const quotas = byNamespace<V1ResourceQuota>(RESOURCE_QUOTAS);
  const owners = watchOwners(replica);

  const nodes = new Map<string, NodeView>();
  replica.nodes.subscribe((current, previous) => {
    if (current) nodes.set(current.metadata!.name!, viewNode(current, settings.pools));
    else nodes.delete(previous!.metadata!.name!);
  });

  return {
    settings,
    library,
    schedulerName: settings.schedulerName,
    rules: settings.adoption.rules,
    namespace: (name) => namespaces.get({ name }),
    owner: owners.find,
    limits: (namespace) => ({ limitRanges: limitRanges(namespace), quotas: quotas(namespace) }),
    nodes: () => nodes.values(),
    healthy: () => replica.healthy(),
    onViewChange(listener, signal) {
      namespaces.subscribe((current, previous) => {
        if (!current || !previous || modeOf(current.metadata) === modeOf(previous.metadata)) return;
        for (const pod of pods.values()) if (pod.metadata?.namespace === current.metadata?.name) listener(pod);
      }, signal);
      owners.onAssigned((namespace, runner) => {
        for (const name of [runner, `${runner}-workflow`]) {
          const pod = pods.get({ namespace, name });
          if (pod) listener(pod);
        }
      }, signal);
    },
  };
}
