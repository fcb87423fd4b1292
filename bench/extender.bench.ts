// How little kube-scheduler notices the extender. The API server, the operator and, for throughput, kube-scheduler
// are real; nodes are plain objects. Tests have the shapes of the bundled recordings, stretched to last an hour or so.
//
// Latency: 20,000 pods run on 1,000 nodes of 48 cores, and then 4,000 nodes more are added. For each of 1,000 pods,
// after 300 to warm up, one client calls filter with every node's name and prioritize with the nodes that passed, over
// mTLS. The pods have no booking yet, so each filter is a full search. `-- extender latency 32` gives the nodes 32
// cores, which leaves the first 1,000 no room for any pod.
//
// Throughput: 2,000 gated pods wait for 500 empty nodes, and the clock runs from the first lifted gate to the last
// binding. The other arm makes the same two writes for each pod, and its filter takes nodes in turn without looking.
// The arms alternate, twice each.
import type { V1Pod } from '@kubernetes/client-node';
import { type ControlPlane, startControlPlane } from '../test/support/control-plane.ts';
import { type Past, startPast } from '../test/support/past.ts';
import { ENFORCED, profiledPod } from '../test/support/prepared.ts';
import { latency } from './extender/latency.ts';
import { throughput } from './extender/throughput.ts';
import { longTests } from './fill.ts';
import type { Figure } from './main.ts';

export interface Stage {
  cluster: ControlPlane;
  past: Past;
  /** A prepared pod for each test. */
  templates: V1Pod[];
}

async function onStage(measure: (stage: Stage) => Promise<Figure[]>): Promise<Figure[]> {
  const cluster = await startControlPlane();
  try {
    await cluster.addNodes(1, { cpu: 32, memory: '128Gi' });
    const past = await startPast(cluster);
    const namespace = await cluster.namespace('bench', ENFORCED);
    const templates = [];
    for (const [job, curves] of await longTests()) {
      templates.push(await profiledPod(cluster, namespace, job, curves, { cpu: 4, memory: '2Gi' }));
    }
    return await measure({ cluster, past, templates });
  } finally {
    await cluster.stop();
  }
}

export default async function run([only, cores = '48']: string[]): Promise<Figure[]> {
  const figures = [];
  for (const [name, measure] of Object.entries({
    latency: (stage: Stage) => latency(stage, Number(cores)),
    throughput,
  })) {
    if (!only || only === name) figures.push(...(await onStage(measure)));
  }
  return figures;
}
