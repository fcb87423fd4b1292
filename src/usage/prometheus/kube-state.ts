// What kube-state-metrics recorded of pods and nodes, put back into Kubernetes' own shapes.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import type { Matchers } from './client.ts';

type Labels = Readonly<Record<string, string | undefined>>;

/** The keys of labels and annotations to look for. Prometheus spells them in a way that cannot be undone. */
export interface MetadataKeys {
  labels: readonly string[];
  annotations: readonly string[];
}

/** All of it is optional: kube-state-metrics may be absent, old, or filtered. */
export class PodFacts {
  seen = false;
  node?: string;
  owner?: { kind: string; name: string };
  restartPolicy?: string;
  createdSeconds?: number;
  scheduledSeconds?: number;
  completedSeconds?: number;
  phase?: string;
  oomKilled = false;
  readonly startedSeconds = new Map<string, number>();
  readonly containers = new Map<string, V1Container>();
  readonly initContainers = new Map<string, V1Container>();
  /** Under Prometheus's names, such as `label_job_name`. */
  metadata: Labels = {};

  /** `measured` are the containers that have usage series. */
  toPod(identity: { namespace: string; name: string; uid: string }, measured: string[], keys: MetadataKeys): V1Pod {
    const pick = (prefix: string, names: readonly string[]): Record<string, string> =>
      Object.fromEntries(
        names.flatMap((name) => {
          const value = this.metadata[prometheusName(prefix, name)];
          return value === undefined ? [] : [[name, value]];
        }),
      );
    // Labels are exported only on request, but the owner always is, and it says the same.
    const jobLabel = this.owner?.kind === 'Job' && { 'job-name': this.owner.name };
    const unlisted = measured.filter((name) => !this.containers.has(name) && !this.initContainers.has(name));
    return {
      metadata: {
        ...identity,
        labels: { ...jobLabel, ...pick('label', keys.labels) },
        annotations: pick('annotation', keys.annotations),
        ownerReferences: this.owner && [{ ...this.owner, apiVersion: '', uid: '' }],
      },
      spec: {
        restartPolicy: this.restartPolicy,
        containers: [...this.containers.values(), ...unlisted.map((name) => ({ name }))],
        // Their order is not recorded. With sidecars first, the pod's requests come out at their highest.
        initContainers: [...this.initContainers.values()].sort((a, b) => +!a.restartPolicy - +!b.restartPolicy),
      },
    };
  }
}

function prometheusName(prefix: string, key: string): string {
  const words = key.replace(/\W/g, '_').replace(/([a-z0-9])([A-Z])/g, '$1_$2');
  return `${prefix}_${words.toLowerCase()}`;
}

export interface PodMetric {
  name: string;
  matchers?: Matchers;
  /** `value` is the series' highest. */
  read(facts: PodFacts, labels: Labels, value: number): void;
}

export const CPU_AND_MEMORY: Matchers = { resource: ['cpu', 'memory'] };

function containerMetrics(prefix: string, list: 'containers' | 'initContainers'): PodMetric[] {
  const containerOf = (facts: PodFacts, { container: name = '' }: Labels): V1Container => {
    if (!facts[list].has(name)) facts[list].set(name, { name });
    return facts[list].get(name)!;
  };
  const resources = (kind: 'requests' | 'limits'): PodMetric => ({
    name: `${prefix}_resource_${kind}`,
    matchers: CPU_AND_MEMORY,
    read(facts, labels, value) {
      ((containerOf(facts, labels).resources ??= {})[kind] ??= {})[labels.resource!] = String(value);
    },
  });
  const info: PodMetric = {
    name: `${prefix}_info`,
    read(facts, labels) {
      const container = containerOf(facts, labels);
      container.image = labels.image_spec ?? labels.image;
      container.restartPolicy = labels.restart_policy;
    },
  };
  return [info, resources('requests'), resources('limits')];
}

function readMetadata(facts: PodFacts, labels: Labels): void {
  facts.metadata = { ...facts.metadata, ...labels };
}

export const POD_METRICS: readonly PodMetric[] = [
  {
    name: 'kube_pod_info',
    read(facts, { node, created_by_kind: kind, created_by_name: name }) {
      facts.node ??= node;
      if (kind && name) facts.owner = { kind, name };
    },
  },
  { name: 'kube_pod_labels', read: readMetadata },
  { name: 'kube_pod_annotations', read: readMetadata },
  { name: 'kube_pod_restart_policy', read: (facts, { type }) => (facts.restartPolicy = type) },
  { name: 'kube_pod_created', read: (facts, _, value) => (facts.createdSeconds = value) },
  { name: 'kube_pod_status_scheduled_time', read: (facts, _, value) => (facts.scheduledSeconds = value) },
  { name: 'kube_pod_completion_time', read: (facts, _, value) => (facts.completedSeconds = value) },
  {
    name: 'kube_pod_status_phase',
    matchers: { phase: ['Succeeded', 'Failed'] },
    read(facts, { phase }, value) {
      if (value === 1) facts.phase = phase;
    },
  },
  {
    name: 'kube_pod_container_status_terminated_reason',
    matchers: { reason: 'OOMKilled' },
    read: (facts, _, value) => (facts.oomKilled ||= value === 1),
  },
  {
    name: 'kube_pod_container_state_started',
    read(facts, { container = '' }, value) {
      if (value > 0 && !facts.startedSeconds.has(container)) facts.startedSeconds.set(container, value);
    },
  },
  ...containerMetrics('kube_pod_container', 'containers'),
  ...containerMetrics('kube_pod_init_container', 'initContainers'),
];
