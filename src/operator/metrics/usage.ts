import { Counter, Gauge, type Registry } from 'prom-client';

export interface UsageMetrics {
  requests: Counter<'source' | 'outcome'>;
  samples: Counter<'source'>;
  dropped: Counter<'source' | 'reason'>;
  nodes: Gauge<'source'>;
}

export function usageMetrics(registry: Registry): UsageMetrics {
  const registers = [registry];
  return {
    requests: new Counter({
      name: 'past_usage_requests_total',
      help: 'Requests to usage sources, by outcome: ok or error.',
      labelNames: ['source', 'outcome'],
      registers,
    }),
    samples: new Counter({
      name: 'past_usage_samples_total',
      help: 'Samples of pods and nodes that reached the planner.',
      labelNames: ['source'],
      registers,
    }),
    dropped: new Counter({
      name: 'past_usage_dropped_samples_total',
      help: 'Samples that were not believed, by reason: stale or invalid.',
      labelNames: ['source', 'reason'],
      registers,
    }),
    nodes: new Gauge({
      name: 'past_usage_nodes',
      help: 'Nodes that run tests, by the source of their figures. Under "none", no source has any yet.',
      labelNames: ['source'],
      registers,
    }),
  };
}
