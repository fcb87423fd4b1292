import type {
  CoreV1Event,
  V1ConfigMap,
  V1Lease,
  V1LimitRange,
  V1Namespace,
  V1Node,
  V1Pod,
  V1ResourceQuota,
  V1Secret,
} from '@kubernetes/client-node';

export interface KubeObject {
  metadata?: { name?: string; namespace?: string; uid?: string; resourceVersion?: string };
}

/** A kind of object. Objects are plain JSON: timestamps are strings, whatever their type says. */
export interface Resource<T extends KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  /** Never set; it carries the type. */
  object?: T;
}

/** Leave `namespace` out for a cluster-wide kind. */
export interface Ref {
  namespace?: string;
  name: string;
}

export function resource<T extends KubeObject>(apiVersion: string, kind: string, plural: string): Resource<T> {
  return { apiVersion, kind, plural };
}

export const PODS = resource<V1Pod>('v1', 'Pod', 'pods');
export const NODES = resource<V1Node>('v1', 'Node', 'nodes');
export const NAMESPACES = resource<V1Namespace>('v1', 'Namespace', 'namespaces');
export const EVENTS = resource<CoreV1Event>('v1', 'Event', 'events');
export const SECRETS = resource<V1Secret>('v1', 'Secret', 'secrets');
export const SERVICE_ACCOUNTS = resource('v1', 'ServiceAccount', 'serviceaccounts');
export const CONFIG_MAPS = resource<V1ConfigMap>('v1', 'ConfigMap', 'configmaps');
export const LIMIT_RANGES = resource<V1LimitRange>('v1', 'LimitRange', 'limitranges');
export const RESOURCE_QUOTAS = resource<V1ResourceQuota>('v1', 'ResourceQuota', 'resourcequotas');
export const LEASES = resource<V1Lease>('coordination.k8s.io/v1', 'Lease', 'leases');

export function pathOf(
  { apiVersion, plural }: Resource<KubeObject>,
  ref: Partial<Ref> = {},
  subresource?: string,
): string {
  const segments = [...(ref.namespace ? ['namespaces', ref.namespace] : []), plural, ref.name, subresource];
  const path = segments.flatMap((segment) => (segment === undefined ? [] : encodeURIComponent(segment))).join('/');
  return `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}/${path}`;
}

export function refOf({ metadata }: KubeObject): Ref {
  return { namespace: metadata?.namespace, name: metadata?.name ?? '' };
}

export function keyOf({ namespace, name }: Ref): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The inverse of `keyOf`, for a namespaced object. */
export function refAt(key: string): Ref {
  const [namespace, name = ''] = key.split('/');
  return { namespace, name };
}

/** The least that a cache must keep of an object's metadata. */
export function bareMetadata({ metadata = {} }: KubeObject): Ref & { uid?: string; resourceVersion?: string } {
  const { name = '', namespace, uid, resourceVersion } = metadata;
  return { name, namespace, uid, resourceVersion };
}
