import { Counter, Histogram, type Registry } from 'prom-client';

export function webhookMetrics(registry: Registry): { pods: Counter<'result'>; seconds: Histogram } {
  const registers = [registry];
  return {
    pods: new Counter({
      name: 'past_webhook_pods_total',
      help: 'Pods that the webhook saw, by result: Prepared, NotUnderstood, or the reason for leaving them alone.',
      labelNames: ['result'],
      registers,
    }),
    seconds: new Histogram({
      name: 'past_webhook_duration_seconds',
      help: 'Time that the webhook took to decide on a pod.',
      buckets: [0.0005, 0.001, 0.0025, 0.005, 0.025, 0.1, 1],
      registers,
    }),
  };
}

type Group = 'namespace' | 'mode';

export interface AdoptionMetrics {
  seconds: Histogram<Group>;
  failures: Counter<Group>;
  coreSeconds: Counter<Group | 'basis'>;
  ignored: Counter<'reason'>;
}

export function adoptionMetrics(registry: Registry): AdoptionMetrics {
  const registers = [registry];
  return {
    seconds: new Histogram({
      name: 'past_adopted_pod_duration_seconds',
      help: "Time from an adopted pod's creation to its finish, by mode: enforce or observe.",
      labelNames: ['namespace', 'mode'],
      buckets: [15, 60, 180, 600, 1800, 3600, 10_800],
      registers,
    }),
    failures: new Counter({
      name: 'past_adopted_pod_failures_total',
      help: 'Adopted pods that failed, ran out of memory, were disrupted, or were given up before they started.',
      labelNames: ['namespace', 'mode'],
      registers,
    }),
    coreSeconds: new Counter({
      name: 'past_adopted_core_seconds_total',
      help: "Finished adopted pods' CPU from binding to end, by basis: as declared, as reserved, or as needed under PAST.",
      labelNames: ['namespace', 'mode', 'basis'],
      registers,
    }),
    ignored: new Counter({
      name: 'past_ignored_pods_total',
      help: 'New pods in adopted namespaces that PAST does not learn from, by reason.',
      labelNames: ['reason'],
      registers,
    }),
  };
}
