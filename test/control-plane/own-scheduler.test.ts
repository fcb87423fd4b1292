// The cluster's own kube-scheduler, pointed at the extender, with the configuration that the chart gives for that.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { pod, type PodOptions } from '../support/builders.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { type Past, startPast } from '../support/past.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let past: Past;

beforeAll(async () => {
  cluster = await startControlPlane();
  await cluster.addNodes(2);
  await cluster.addNodes(1, { labels: { disk: 'ssd' } });
  past = await startPast(cluster, { scheduler: { enabled: false } });
});
afterAll(() => cluster?.stop());

async function schedule(namespace: string, name: string, options?: PodOptions) {
  const created = await cluster.client.create(PODS, pod(namespace, name, options));
  const bound = await until(`${name} to be bound`, async () => {
    const current = await cluster.client.get(PODS, { namespace, name });
    return current?.spec?.nodeName && current;
  });
  return { created, bound };
}

/** The scheduler's own preference decides, which it cannot if the extender drops or scores nodes. */
async function expectScheduledAsBefore(name: string): Promise<void> {
  const preference = { matchExpressions: [{ key: 'disk', operator: 'In', values: ['ssd'] }] };
  const affinity = { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } };
  const { created, bound } = await schedule('default', name, { cpu: '100m', spec: { affinity } });
  expect(bound.spec).toEqual({ ...created.spec, nodeName: 'node-3' });
  expect(bound.metadata?.annotations).toBeUndefined();
}

test("PAST's pods are planned through the default scheduler", async () => {
  const namespace = await cluster.namespace('ci', { [LABELS.mode]: 'enforce' });
  const annotations = { [ANNOTATIONS.profile]: 'unit' };
  await until('the webhook', async () => {
    const trial = await cluster.client.create(PODS, pod(namespace, 'a', { annotations }), { query: { dryRun: 'All' } });
    return trial.metadata?.labels?.[LABELS.managed];
  });
  const { bound } = await schedule(namespace, 'unit', { annotations });
  expect(bound.spec?.schedulerName).toBe('default-scheduler');
  expect(bound.metadata?.annotations).toHaveProperty([ANNOTATIONS.plannedStart]);
});

test('other pods are scheduled as before', async () => {
  await expectScheduledAsBefore('operator-up');
  expect(past.warnings()).toEqual([]);
});

test('other pods are scheduled as before while the operator hangs', async () => {
  past.operators[0]!.daemon.pause();
  await expectScheduledAsBefore('operator-hung');
});

test('other pods are scheduled as before while the operator is down', async () => {
  await past.operators[0]!.daemon.kill();
  await expectScheduledAsBefore('operator-down');
});
