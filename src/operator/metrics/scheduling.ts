import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface SchedulingMetrics {
  pods: Gauge<'phase'>;
  oldestWaitSeconds: Gauge;
  releases: Counter<'cause'>;
  waitSeconds: Histogram;
  latenessSeconds: Histogram;
  writeSeconds: Histogram;
  disruptions: Counter;
}

export function schedulingMetrics(registry: Registry): SchedulingMetrics {
  const registers = [registry];
  return {
    pods: new Gauge({
      name: 'past_pods',
      help: "PAST's pods: held by another's gate, gated, released to kube-scheduler, bound, or running.",
      labelNames: ['phase'],
      registers,
    }),
    oldestWaitSeconds: new Gauge({
      name: 'past_oldest_wait_seconds',
      help: 'Age of the oldest pod behind the scheduling gate.',
      registers,
    }),
    releases: new Counter({
      name: 'past_releases_total',
      help: 'Scheduling gates lifted: as planned, because no node is eligible, or because the wait budget ended.',
      labelNames: ['cause'],
      registers,
    }),
    waitSeconds: new Histogram({
      name: 'past_pod_wait_seconds',
      help: "Time from a pod's creation to its first container's start.",
      buckets: [1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600],
      registers,
    }),
    latenessSeconds: new Histogram({
      name: 'past_start_lateness_seconds',
      help: "Time from a pod's planned start to its first container's start, image pulls included.",
      buckets: [1, 2, 5, 10, 30, 60, 180],
      registers,
    }),
    writeSeconds: new Histogram({
      name: 'past_gate_write_seconds',
      help: 'Time from the decision to lift or open a gate until the API server has stored it.',
      buckets: [0.01, 0.05, 0.25, 1, 5, 30],
      registers,
    }),
    disruptions: new Counter({
      name: 'past_pod_disruptions_total',
      help: "PAST's pods that were evicted, refused by the kubelet or lost with their node.",
      registers,
    }),
  };
}
