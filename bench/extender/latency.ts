import { randomUUID } from 'node:crypto';
import { NODES } from '../../src/kube/resources.ts';
import { sleep } from '../../src/kube/time.ts';
import { extenderClient, readKeys } from '../../test/support/extender-client.ts';
import { named } from '../../test/support/prepared.ts';
import { until } from '../../test/support/wait.ts';
import type { Stage } from '../extender.bench.ts';
import { addRunningPods } from '../fill.ts';
import type { Figure } from '../main.ts';

const RUNNING = 20_000;
const [WARM_UP, TIMED] = [300, 1000];

export async function latency(stage: Stage, cpu: number): Promise<Figure[]> {
  const node = { cpu, memory: '128Gi' };
  const { cluster, past, templates } = stage;
  await past.scheduler.stop();
  await cluster.addNodes(999, node);
  await addRunningPods(cluster, templates, RUNNING, 20);
  await until(
    'the operator to see them',
    async () => (await past.metric('past_pods', { phase: 'running' })) === RUNNING,
  );

  const figures = await time(stage, 5);
  await cluster.addNodes(4000, node);
  return [...figures, ...(await time(stage, 20))];
}

async function time({ cluster, past, templates }: Stage, targetMs: number): Promise<Figure[]> {
  const NodeNames = (await cluster.client.list(NODES)).map(({ metadata }) => metadata!.name!);
  // The operator has yet to work off the set-up's changes.
  await sleep(5);
  const call = extenderClient(past.operators[0].extenderPort, readKeys(past.schedulerTls));
  const timesMs: number[] = [];
  let placed = 0;
  for (let index = -WARM_UP; index < TIMED; index++) {
    const { metadata, spec } = named(templates.at(index % templates.length)!, `new-${index}`);
    const Pod = {
      metadata: { ...metadata, uid: randomUUID(), creationTimestamp: new Date() },
      spec: { ...spec, schedulingGates: undefined },
    };
    const body = JSON.stringify({ Pod, Nodes: null, NodeNames });
    const begunMs = performance.now();
    const filtered = await call('filter', body);
    const scored = await call('prioritize', { Pod, Nodes: null, NodeNames: filtered.body.NodeNames });
    if (filtered.status !== 200 || scored.status !== 200) throw new Error(JSON.stringify([filtered, scored]));
    if (index < 0) continue;
    timesMs.push(performance.now() - begunMs);
    placed += Number(filtered.body.NodeNames.length > 0);
  }
  timesMs.sort((a, b) => a - b);
  const name = `${NodeNames.length} nodes`;
  return [
    { name: `${name}: pods given a node`, value: placed, unit: `of ${TIMED}` },
    { name: `${name}: filter and prioritize, median`, value: timesMs[TIMED / 2], unit: 'ms' },
    { name: `${name}: filter and prioritize, p99`, value: timesMs[TIMED * 0.99 - 1], unit: 'ms', atMost: targetMs },
  ];
}
