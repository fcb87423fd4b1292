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
