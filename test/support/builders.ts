// Small valid Kubernetes objects.
import type { V1Node, V1Pod, V1PodSpec, V1Taint } from '@kubernetes/client-node';

export interface NodeOptions {
  cpu?: number | string;
  memory?: string;
  pods?: number;
  labels?: Record<string, string>;
  taints?: V1Taint[];
}

export function node(name: string, { cpu = 4, memory = '16Gi', pods = 110, labels, taints }: NodeOptions = {}): V1Node {
  const allocatable = { cpu: String(cpu), memory, pods: String(pods) };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, labels: { 'kubernetes.io/hostname': name, 'kubernetes.io/os': 'linux', ...labels } },
    spec: { taints },
    status: { capacity: allocatable, allocatable, conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

export interface PodOptions {
  cpu?: number | string;
  memory?: string;
  /** Its command becomes `sleep SECONDS`, which the fake kubelet understands too. Default: an hour. */
  seconds?: number;
  image?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  spec?: Partial<V1PodSpec>;
}

export function pod(namespace: string, name: string, options: PodOptions = {}): V1Pod {
  const { cpu = 1, memory = '256Mi', seconds = 3600, image = 'busybox', labels, annotations, spec } = options;
  const resources = { requests: { cpu: String(cpu), memory } };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name, labels, annotations },
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: 'test', image, command: ['sleep', String(seconds)], resources }],
      ...spec,
    },
  };
}
