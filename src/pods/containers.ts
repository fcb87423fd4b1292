import { createHash } from 'node:crypto';
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { INIT_GATE_CONTAINER } from '../api/names.ts';
import type { Traits } from '../profile/run.ts';

const MESH_CONTAINER =
  /^(istio-(proxy|init|validation)|linkerd-(proxy|init|network-validator)|kuma-(sidecar|init)|consul-(dataplane|connect-inject-init)|envoy(-sidecar)?|daprd|vault-agent(-init)?)$/;
const DOCKER_IMAGE = /(^|[-/:])dind($|[-/:@])/;
const RUNTIME_SOCKET = /\/(docker|containerd|podman)\.sock$/;

/** A container that another webhook adds. PAST does not resize it, and a run does not start with it. */
export function isInjected(name: string): boolean {
  return MESH_CONTAINER.test(name);
}

/** Init containers first, without PAST's gate. */
export function userContainers(pod: V1Pod): V1Container[] {
  const { initContainers, containers = [] } = pod.spec ?? {};
  return initContainers
    ? [...initContainers.filter(({ name }) => name !== INIT_GATE_CONTAINER), ...containers]
    : containers;
}

/** The containers that the pod's author wrote. */
export function ownContainers(pod: V1Pod): V1Container[] {
  return userContainers(pod).filter(({ name }) => !isInjected(name));
}

/** Whether the pod may start containers of its own, whose usage can fall outside its cgroup. */
export function runsDocker(pod: V1Pod): boolean {
  return (
    (pod as DigestedPod).digest?.runsDocker ??
    (ownContainers(pod).some(
      ({ name, image = '', securityContext }) =>
        name === 'dind' || DOCKER_IMAGE.test(image) || securityContext?.privileged,
    ) ||
      (pod.spec?.volumes ?? []).some(({ hostPath }) => hostPath && RUNTIME_SOCKET.test(hostPath.path)))
  );
}

/** Whether the pod is told its own requests, as when `GOMAXPROCS` is set from them: sizing would change what it does. */
export function readsRequests(pod: V1Pod): boolean {
  const isRequest = (source?: { resourceFieldRef?: { resource: string } }): boolean =>
    /^requests\.(cpu|memory)$/.test(source?.resourceFieldRef?.resource ?? '');
  return (
    (pod as DigestedPod).digest?.readsRequests ??
    (ownContainers(pod).some(({ env }) => env?.some(({ valueFrom }) => valueFrom && isRequest(valueFrom))) ||
      (pod.spec?.volumes ?? []).some(({ downwardAPI }) => downwardAPI?.items?.some(isRequest)))
  );
}

/** What a trimmed pod keeps of the fields that it drops. The API server prunes the field, so it cannot be forged. */
export interface DigestedPod extends V1Pod {
  digest?: { traits: Traits; runsDocker: boolean; readsRequests: boolean };
}

export function digestOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}

/** The image without its tag or digest, which often change with every commit. */
function repositoryOf(image = ''): string {
  const [name = ''] = image.split('@', 1);
  const tagAt = name.lastIndexOf(':');
  return tagAt > name.lastIndexOf('/') ? name.slice(0, tagAt) : name;
}

export function traitsOf(pod: V1Pod): Traits {
  const kept = (pod as DigestedPod).digest;
  if (kept) return kept.traits;
  const containers = (pod.spec?.containers ?? []).filter(({ name }) => !isInjected(name));
  return {
    image: digestOf(
      containers
        .map(({ image }) => repositoryOf(image))
        .sort()
        .join(),
    ),
    command: digestOf(JSON.stringify(containers.map(({ command = [], args = [] }) => [...command, ...args]))),
  };
}
