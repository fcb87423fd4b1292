import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface ReplicaMetrics {
  build: Gauge<'version'>;
  leader: Gauge;
  healthy: Gauge;
  paused: Gauge;
  apiRequests: Counter<'method' | 'code'>;
  extenderSeconds: Histogram<'verb'>;
  extenderErrors: Counter<'verb'>;
  stepSeconds: Histogram;
}

export function replicaMetrics(registry: Registry): ReplicaMetrics {
  const registers = [registry];
  return {
    build: new Gauge({
      name: 'past_build_info',
      help: 'Always 1, labelled with the version.',
      labelNames: ['version'],
      registers,
    }),
    leader: new Gauge({ name: 'past_leader', help: '1 on the replica that plans.', registers }),
    healthy: new Gauge({
      name: 'past_healthy',
      help: '1 while new pods are prepared: the planner and the scheduler are alive, and PAST is not paused.',
      registers,
    }),
    paused: new Gauge({ name: 'past_paused', help: '1 while PAST is paused.', registers }),
    apiRequests: new Counter({
      name: 'past_api_requests_total',
      help: 'Requests to the API server. Code 0 means no answer.',
      labelNames: ['method', 'code'],
      registers,
    }),
    extenderSeconds: new Histogram({
      name: 'past_extender_request_duration_seconds',
      help: 'Time to answer kube-scheduler. Only bind includes a write.',
      labelNames: ['verb'],
      buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5],
      registers,
    }),
    stepSeconds: new Histogram({
      name: 'past_planning_step_duration_seconds',
      help: 'Time that one round of decisions takes.',
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5],
      registers,
    }),
    extenderErrors: new Counter({
      name: 'past_extender_errors_total',
      help: 'Extender calls that were refused or failed. kube-scheduler then goes on without PAST.',
      labelNames: ['verb'],
      registers,
    }),
  };
}
