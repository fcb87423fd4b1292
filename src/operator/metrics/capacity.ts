import { Counter, Gauge, type Registry } from 'prom-client';

export interface CapacityMetrics {
  placeholders: Gauge;
  lackingNodes: Gauge;
  surplusNodes: Gauge;
  restingPools: Gauge;
  startupSeconds: Gauge;
  refused: Counter;
}

export function capacityMetrics(registry: Registry): CapacityMetrics {
  const registers = [registry];
  const gauge = (name: string, help: string): Gauge => new Gauge({ name, help, registers });
  return {
    placeholders: gauge('past_placeholders', 'Placeholder pods that PAST wants to exist. Each stands for one node.'),
    lackingNodes: gauge('past_nodes_lacking', 'Nodes that the forecast calls for and the cluster does not have.'),
    surplusNodes: gauge('past_nodes_surplus', 'Nodes that are left to drain, because the forecast does not need them.'),
    restingPools: gauge('past_pools_not_growing', 'Pools with tests where PAST has backed off, because no node came.'),
    startupSeconds: gauge('past_node_startup_seconds', 'The learned time from asking for a node until it takes pods.'),
    refused: new Counter({
      name: 'past_placeholders_refused_total',
      help: 'Placeholder pods that the API server would not create.',
      registers,
    }),
  };
}

export function nodeHealthMetrics(registry: Registry, unhealthy: () => number = () => 0): void {
  const nodes: Gauge = new Gauge({
    name: 'past_nodes_unhealthy',
    help: 'Nodes that rank lower because they have lately lost tests.',
    registers: [registry],
    collect: () => nodes.set(unhealthy()),
  });
}
