import { join } from 'node:path';
import { COMPONENTS, DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { Cache } from '../../src/kube/cache.ts';
import { pathOf, PODS } from '../../src/kube/resources.ts';
import { mean } from '../../src/profile/statistics.ts';
import { inParallel } from '../../test/support/control-plane.ts';
import { named } from '../../test/support/prepared.ts';
import type { Daemon } from '../../test/support/processes.ts';
import { until } from '../../test/support/wait.ts';
import type { Stage } from '../extender.bench.ts';
import type { Figure } from '../main.ts';

const COUNT = 2000;

export async function throughput(stage: Stage): Promise<Figure[]> {
  const { cluster, past } = stage;
  const [{ daemon: operator, extenderPort }] = past.operators;
  await cluster.addNodes(499, { cpu: 32, memory: '128Gi' });
  await operator.stop();
  const idle: Daemon = cluster.sandbox.daemon('do-nothing', {
    command: process.execPath,
    args: [
      '--import=tsx',
      join(import.meta.dirname, 'do-nothing.ts'),
      await cluster.kubeconfigFor(DEFAULT_NAMESPACE, COMPONENTS.operator),
      String(extenderPort),
    ],
    ready: async () => idle.logs().includes('listening'),
  });
  const rates = { idle: [] as number[], past: [] as number[] };
  for (let round = 0; round < 2; round++) {
    rates.idle.push(await podsPerSecond(stage, idle));
    rates.past.push(await podsPerSecond(stage, operator));
  }
  return [
    { name: '500 nodes: do-nothing extender', value: mean(rates.idle), unit: 'pods/s' },
    { name: '500 nodes: PAST', value: mean(rates.past), unit: 'pods/s' },
    {
      name: '500 nodes: PAST against do-nothing',
      value: (100 * mean(rates.past)) / mean(rates.idle),
      unit: '%',
      atLeast: 70,
    },
  ];
}

async function podsPerSecond({ cluster, templates }: Stage, extender: Daemon): Promise<number> {
  const { namespace } = templates[0].metadata!;
  await inParallel([...Array(COUNT).keys()], (index) =>
    cluster.client.create(PODS, named(templates[index % templates.length], `pod-${index}`)),
  );

  const stop = new AbortController();
  const pods = new Cache(cluster.client, PODS, { namespace });
  let [firstMs, lastMs, bound, planned] = [Infinity, 0, 0, 0];
  pods.subscribe((pod, before) => {
    if (pod && !pod.spec!.schedulingGates) firstMs = Math.min(firstMs, performance.now());
    if (!pod?.spec!.nodeName || before?.spec!.nodeName) return;
    lastMs = performance.now();
    bound++;
    // A pod that kube-scheduler bound by itself, after a failed call, does not count.
    if (pod.metadata!.annotations![ANNOTATIONS.plannedStart]) planned++;
  });
  void pods.run(stop.signal);
  await pods.synced;
  await extender.start();
  await until('every pod to be bound', () => bound === COUNT);
  console.error(
    `${extender.name}: ${planned} of ${COUNT} pods bound by the extender in ${Math.round(lastMs - firstMs)} ms`,
  );
  stop.abort();
  await extender.stop();
  await cluster.client.call('DELETE', pathOf(PODS, { namespace }), { gracePeriodSeconds: 0 }, { timeoutSeconds: 120 });
  return (1000 * planned) / (lastMs - firstMs);
}
