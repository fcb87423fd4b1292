// A real operator and kube-scheduler, under the chart's rights.
import { once } from 'node:events';
import { request } from 'node:https';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  COMPONENTS,
  DEFAULT_NAMESPACE,
  operatorServerName,
  UNPLANNED_ANNOTATION,
  WEBHOOK_CONFIGURATION,
  WEBHOOK_PATH,
} from '../../src/api/installation.ts';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../../src/api/names.ts';
import { DEPLOYMENTS, WEBHOOK_CONFIGURATIONS } from '../../src/kube/installation.ts';
import { PODS } from '../../src/kube/resources.ts';
import { pod } from '../support/builders.ts';
import { findManifest } from '../support/chart.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { type Past, startPast } from '../support/past.ts';
import { attempt } from '../support/processes.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let past: Past;
let enforced: string;

beforeAll(async () => {
  cluster = await startControlPlane({ scheduler: true });
  await cluster.addNodes(1, { cpu: 4 });
  enforced = await cluster.namespace('ci', { [LABELS.mode]: 'enforce' });
  past = await startPast(cluster, { metricsServer: { enabled: true } });
});
afterAll(() => cluster?.stop());

const annotations = { [ANNOTATIONS.profile]: 'job', [ANNOTATIONS.waitBudget]: '1h' };
const job = (name: string, cpu: number | string) => pod(enforced, name, { cpu, annotations });
const read = async (name: string, namespace = enforced) => (await cluster.client.get(PODS, { namespace, name }))!;
const bound = (name: string, namespace = enforced) =>
  until(`${name} to be bound`, async () => {
    const current = await read(name, namespace);
    return current.spec!.nodeName ? current : undefined;
  });
const untilPrepared = (prepared: boolean) =>
  until(`pods to be ${prepared ? 'prepared' : 'left alone'}`, async () => {
    const trial = await cluster.client.create(PODS, job('trial', 1), { query: { dryRun: 'All' } });
    return (trial.spec!.schedulingGates !== undefined) === prepared;
  });

async function doctor(): Promise<{ code: number | null; findings: Record<string, any> }> {
  const { code, stdout } = await attempt(process.execPath, [PAST_CLI, 'doctor', '-o', 'json'], { env: cluster.env });
  return { code, findings: Object.fromEntries(JSON.parse(stdout).map((each: any) => [each.check, each])) };
}

test('a pause releases the waiting pods, leaves new ones alone, and survives applying the chart again', async () => {
  await untilPrepared(true);
  await cluster.client.create(PODS, job('first', 3));
  await bound('first');
  await cluster.client.create(PODS, job('second', 3));
  await until('a reason to wait', async () => (await read('second')).metadata!.annotations![ANNOTATIONS.waiting]);
  expect((await read('second')).spec!.schedulingGates).toEqual([{ name: SCHEDULING_GATE }]);

  expect(await cluster.past(['pause', '--reason', 'release day'])).toMatch(/^Paused/);
  expect(await cluster.past(['pause'])).toBe('PAST was already paused.\n');
  await cluster.apply(past.manifests.filter(({ kind }) => kind === 'ConfigMap'));
  await until('the release', async () => !(await read('second')).spec!.schedulingGates);
  await untilPrepared(false);
  expect((await doctor()).findings.pause).toMatchObject({
    status: 'warning',
    message: expect.stringContaining('release day'),
  });
  await cluster.client.delete(PODS, { namespace: enforced, name: 'first' }, { gracePeriodSeconds: 0 });
  expect((await bound('second')).metadata!.annotations).toHaveProperty([UNPLANNED_ANNOTATION]);

  expect(await cluster.past(['resume'])).toBe('Resumed.\n');
  await untilPrepared(true);
  expect(past.warnings().filter((line) => line.includes('forbidden'))).toEqual([]);
});

test('the webhook answers at its secret path alone', async () => {
  const { webhooks } = (await cluster.client.get(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION }))!;
  const { caBundle, service } = webhooks![0]!.clientConfig;
  const tls = { ca: atob(caBundle!), servername: operatorServerName(DEFAULT_NAMESPACE) };
  async function statusAt(path: string): Promise<number> {
    const address = { host: '127.0.0.1', port: past.operators[0]!.webhookPort, path };
    const call = request({ ...tls, ...address, method: 'POST', headers: { 'content-type': 'application/json' } });
    const review = { uid: 'a', namespace: enforced, operation: 'CREATE', object: job('trial', 1) };
    const [response] = await once(call.end(JSON.stringify({ request: review })), 'response');
    return response.resume().statusCode;
  }
  expect(await statusAt(`${service!.path}?timeout=2s`)).toBe(200);
  for (const path of ['/', WEBHOOK_PATH, `${WEBHOOK_PATH}/${'0'.repeat(32)}`]) expect(await statusAt(path)).toBe(404);
});

test('doctor names each fault, with a remedy', async () => {
  // No pod runs here, so the Deployments are given the status that the daemons have earned.
  for (const name of [COMPONENTS.operator, COMPONENTS.scheduler, COMPONENTS.watchdog]) {
    const { metadata } = await cluster.client.create(DEPLOYMENTS, findManifest(past.manifests, 'Deployment', name));
    const status = { replicas: 2, readyReplicas: 2 };
    await cluster.client.patch(DEPLOYMENTS, { ...metadata, name }, { status }, { subresource: 'status' });
  }
  await cluster.client.create(PODS, job('planned', '100m'));
  expect((await bound('planned')).metadata!.annotations).not.toHaveProperty([UNPLANNED_ANNOTATION]);
  const before = await doctor();
  expect(before.code).toBe(1);
  expect(before.findings).toMatchObject({
    ...Object.fromEntries(
      ['crds', 'operator', 'scheduler', 'webhook', 'extender', 'pods', 'namespaces', 'nodes'].map((check) => [
        check,
        { status: 'ok' },
      ]),
    ),
    watchdog: { status: 'fault', message: expect.stringContaining('has not prepared the drain') },
    usage: { status: 'fault', message: expect.stringContaining('metrics-server is not installed') },
  });

  await cluster.namespace('typo', { [LABELS.mode]: 'enforced' });
  await cluster.client.create(PODS, pod('default', 'web', { cpu: '10m', spec: { nodeName: 'node-1' } }));
  const orphan = { labels: { [LABELS.managed]: 'true' }, spec: { schedulerName: 'earlier' } };
  await cluster.client.create(PODS, pod('default', 'orphan', orphan));
  const image = 'kube-scheduler=registry.k8s.io/kube-scheduler:v1.99.0';
  await cluster.kubectl(['set', 'image', `deployment/${COMPONENTS.scheduler}`, image, '-n', DEFAULT_NAMESPACE]);
  const misdirected = [0, 1].map((i) => ({
    op: 'replace',
    path: `/webhooks/${i}/clientConfig/service/port`,
    value: past.operators[0]!.statusPort,
  }));
  await cluster.client.patch(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION }, misdirected, { type: 'json' });
  await untilPrepared(false);
  await past.operators[0]!.daemon.stop();
  await cluster.kubectl(['annotate', 'pod', 'planned', `${ANNOTATIONS.plannedStart}-`, '-n', enforced]);

  const { findings } = await doctor();
  for (const [check, status, message] of [
    ['operator', 'fault', 'no replica holds the planner Lease'],
    ['scheduler', 'fault', 'kube-scheduler is 1.99'],
    ['webhook', 'fault', 'did not answer'],
    ['extender', 'fault', 'the last 1 pod got a node without it'],
    ['pods', 'fault', 'default/orphan'],
    ['namespaces', 'warning', 'unknown mode counts as off in typo-'],
    ['nodes', 'warning', 'share node-1'],
  ] as const) {
    const expected = { check, status, message: expect.stringContaining(message), remedy: expect.any(String) };
    expect(findings[check]).toEqual(expected);
  }
});

test('pause refuses a namespace that PAST is not in', async () => {
  await expect(cluster.past(['pause', '-n', 'default'])).rejects.toThrow('PAST is installed in past-system');
});
