import type { V1LimitRange, V1ResourceQuota } from '@kubernetes/client-node';
import { Cache } from '../kube/cache.ts';
import { bareMetadata, LIMIT_RANGES, RESOURCE_QUOTAS, type KubeObject, type Resource } from '../kube/resources.ts';
import type { Admitting } from '../pods/admit.ts';
import { viewNode } from '../pods/node.ts';
import type { NodeView } from '../pods/views.ts';
import { watchOwners, type Owners } from './adoption/owners.ts';
import type { Replica } from './context.ts';

/** Pass it to `viewPod`, `admit` and `admitTest`. */
export interface Adoption extends Admitting {
  onAssigned: Owners['onAssigned'];
}

type Needs = Pick<
  Replica,
  'settings' | 'client' | 'log' | 'nodes' | 'namespaces' | 'profiles' | 'watch' | 'healthy' | 'nowSeconds'
>;

/** Adds the caches that preparing and viewing pods read. Call it during a replica's start-up. */
export function watchAdoption(replica: Needs): Adoption {
  const { settings, client, log, namespaces } = replica;
  const byNamespace = <T extends KubeObject & { spec?: object }>(kind: Resource<T>): ((namespace: string) => T[]) => {
    const trim = (object: T): T => ({ metadata: bareMetadata(object), spec: object.spec }) as T;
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
    library: replica.profiles,
    schedulerName: settings.schedulerName,
    rules: settings.adoption.rules,
    namespace: (name) => namespaces.get({ name }),
    owner: owners.find,
    limits: (namespace) => ({ limitRanges: limitRanges(namespace), quotas: quotas(namespace) }),
    nodes: () => nodes.values(),
    healthy: () => replica.healthy(),
    onAssigned: owners.onAssigned,
  };
}
