// The series that cAdvisor and kube-state-metrics leave in Prometheus for a pod, with their usual clutter.
import { createHash } from 'node:crypto';
import type { Resources } from '../../src/api/resources.ts';
import type { Run } from '../../src/profile/run.ts';
import { durationSeconds } from '../../src/profile/series.ts';
import { sum } from '../../src/profile/statistics.ts';
import type { Series } from './prometheus.ts';

export interface MadeUpPod {
  namespace: string;
  name: string;
  createdSeconds: number;
  startedSeconds: number;
  containers: Record<string, { run: Run; image?: string; requests?: Resources; limits?: Resources }>;
  /** As kube-state-metrics spells them, such as `label_app`. */
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  owner?: { kind: string; name: string };
  /** Without one, it is deleted while Running. */
  phase?: 'Succeeded' | 'Failed';
}

const SCRAPE_SECONDS = 30;
const NODE = 'worker-1';
const STATE = { job: 'kube-state-metrics' };

function scrapes(fromSeconds: number, toSeconds: number, every = SCRAPE_SECONDS): number[] {
  const first = Math.ceil(fromSeconds / every);
  return Array.from(
    { length: Math.max(0, Math.floor(toSeconds / every) - first + 1) },
    (_, index) => (first + index) * every,
  );
}

function uidOf({ namespace, name, createdSeconds }: MadeUpPod): string {
  const hex = createHash('md5').update(`${namespace}/${name}/${createdSeconds}`).digest('hex');
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

export function endOf({ startedSeconds, containers }: MadeUpPod): number {
  return startedSeconds + Math.max(...Object.values(containers).map(({ run }) => durationSeconds(run)));
}

/** Up to `untilSeconds`. Each cgroup is read at its own times, up to 10 s before the scrape that stores the reading. */
export function cadvisorSeries(pod: MadeUpPod, untilSeconds: number, random: () => number): Series[] {
  const cgroup = `/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${uidOf(pod).replaceAll('-', '_')}.slice`;
  return Object.entries(pod.containers).flatMap(([container, { run, image = 'node:24' }], index) => {
    const ages = scrapes(
      pod.startedSeconds + 1,
      Math.min(untilSeconds, pod.startedSeconds + durationSeconds(run) - 0.01),
    ).map((seconds) => Math.max(0, seconds - 10 * random() - pod.startedSeconds));
    const stepAt = (age: number) => Math.floor(age / run.stepSeconds);
    const cpuAt = (age: number) =>
      sum(run.cpuCores.slice(0, stepAt(age))) * run.stepSeconds + run.cpuCores[stepAt(age)]! * (age % run.stepSeconds);
    const common = {
      job: 'kubelet',
      metrics_path: '/metrics/cadvisor',
      namespace: pod.namespace,
      pod: pod.name,
      node: NODE,
    };
    const own = { ...common, container, image, id: `${cgroup}/cri-containerd-${container}.scope` };
    // The pod's own cgroup repeats its containers' use.
    return [own, ...(index === 0 ? [{ ...common, id: cgroup }] : [])].flatMap((labels): Series[] => [
      {
        name: 'container_cpu_usage_seconds_total',
        labels: { ...labels, cpu: 'total' },
        samples: ages.map((age) => [pod.startedSeconds + age, cpuAt(age)]),
      },
      {
        name: 'container_memory_working_set_bytes',
        labels,
        samples: ages.map((age) => [pod.startedSeconds + age, run.memoryBytes[stepAt(age)]!]),
      },
    ]);
  });
}

/** Scraped a few times in the pod's life, which is all that a constant needs. A finished pod lingers for an hour. */
export function kubeStateSeries(pod: MadeUpPod, untilSeconds: number): Series[] {
  const { createdSeconds, startedSeconds, phase, owner } = pod;
  const endedSeconds = endOf(pod);
  const goneSeconds = Math.min(untilSeconds, endedSeconds + (phase ? 3600 : 0));
  const series = (name: string, labels: object, value = 1, sinceSeconds = createdSeconds): Series => ({
    name,
    labels: { ...STATE, namespace: pod.namespace, pod: pod.name, uid: uidOf(pod), ...labels },
    samples: scrapes(sinceSeconds, goneSeconds)
      .filter((_, index, all) => index % 20 === 0 || index === all.length - 1)
      .map((seconds) => [seconds, value]),
  });
  const amounts = (name: string, container: string, resources?: Resources): Series[] =>
    resources
      ? [
          series(name, { container, resource: 'cpu', unit: 'core' }, resources.cpuCores),
          series(name, { container, resource: 'memory', unit: 'byte' }, resources.memoryBytes),
        ]
      : [];
  return [
    series('kube_pod_info', { node: NODE, created_by_kind: owner?.kind ?? '', created_by_name: owner?.name ?? '' }),
    series('kube_pod_created', {}, createdSeconds),
    series('kube_pod_status_scheduled_time', {}, startedSeconds - 2, startedSeconds),
    ...(pod.labels ? [series('kube_pod_labels', pod.labels)] : []),
    ...(pod.annotations ? [series('kube_pod_annotations', pod.annotations)] : []),
    ...['Succeeded', 'Failed'].map((each) =>
      series('kube_pod_status_phase', { phase: each }, +(each === phase), phase ? endedSeconds : createdSeconds),
    ),
    ...(phase ? [series('kube_pod_completion_time', {}, Math.floor(endedSeconds), endedSeconds)] : []),
    ...Object.entries(pod.containers).flatMap(([container, { image = 'node:24', requests, limits }]) => [
      series('kube_pod_container_info', { container, image_spec: image, image: `docker.io/library/${image}` }),
      series('kube_pod_container_state_started', { container }, Math.floor(startedSeconds), startedSeconds),
      ...amounts('kube_pod_container_resource_requests', container, requests),
      ...amounts('kube_pod_container_resource_limits', container, limits),
    ]),
  ];
}

export function nodeSeries(size: Resources, fromSeconds: number, untilSeconds: number): Series[] {
  return Object.entries({ cpu: size.cpuCores, memory: size.memoryBytes }).map(([resource, value]) => ({
    name: 'kube_node_status_allocatable',
    labels: { ...STATE, node: NODE, resource },
    samples: scrapes(fromSeconds, untilSeconds, 300).map((seconds) => [seconds, value]),
  }));
}
