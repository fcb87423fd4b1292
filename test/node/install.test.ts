// PAST's life in a cluster, in order: install, upgrade, lose the operator, uninstall; then the same without Helm.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { AUTHORITY_SECRET, COMPONENTS, DEFAULT_NAMESPACE as home } from '../../src/api/installation.ts';
import { ANNOTATIONS, API_VERSION, LABELS, SCHEDULING_GATE } from '../../src/api/names.ts';
import { parseQuantity } from '../../src/api/quantity.ts';
import { PACKAGE } from '../../src/cli/package.ts';
import { CLUSTER_ROLES, DEPLOYMENTS } from '../../src/kube/installation.ts';
import { NODES, PODS, SECRETS } from '../../src/kube/resources.ts';
import { pod } from '../support/builders.ts';
import { renderChart } from '../support/chart.ts';
import { CHART, merged, RELEASE } from '../support/cluster.ts';
import { IMAGES, imageValues } from '../support/node/cluster.ts';
import { sharedCluster } from '../support/node/shared.ts';
import { until } from '../support/wait.ts';

const cluster = sharedCluster();
const SECURITY_LABEL = 'pod-security.kubernetes.io/enforce';
const values = merged({ image: imageValues(IMAGES.past), watchdog: { patience: '8s' } }, cluster.info.values);
const SINGLE_REPLICAS = { operator: { replicas: 1 }, scheduler: { replicas: 1 } };

let ci: string;
/** Of which the node holds one at a time. */
let large: string;

beforeAll(async () => {
  await cluster.uninstallPast();
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: home } });
  await cluster.kubectl(['label', '--overwrite', 'namespace', home, `${SECURITY_LABEL}=restricted`]);
  ci = await cluster.namespace('ci', { [LABELS.mode]: 'enforce' });
  const node = await cluster.client.get(NODES, { name: cluster.info.nodeName });
  large = `${Math.ceil((parseQuantity(node!.status!.allocatable!.memory!) * 0.55) / 2 ** 20)}Mi`;
});
afterAll(async () => void (await cluster.kubectl(['label', 'namespace', home, `${SECURITY_LABEL}-`])));

const read = async (name: string) => (await cluster.client.get(PODS, { namespace: ci, name }))!;
const untilPhase = (name: string, phase: string) =>
  until(`${name} to be ${phase}`, async () => (await read(name)).status!.phase === phase, {
    timeoutSeconds: 150,
  }).catch(async (cause) => {
    throw new Error(`${await cluster.describe(ci)}\n${await cluster.describe(home)}`, { cause });
  });

/** Fills the node, and queues pods behind PAST's gate. The result frees the node and waits for them all to run. */
async function queuePods(prefix: string): Promise<() => Promise<void>> {
  const annotations = { [ANNOTATIONS.profile]: prefix, [ANNOTATIONS.waitBudget]: '1h' };
  const make = (name: string, seconds: number) =>
    pod(ci, name, { cpu: '10m', memory: large, image: IMAGES.node, seconds, annotations });
  await until('pods to be prepared', async () => {
    const trial = await cluster.client.create(PODS, make('trial', 0), { query: { dryRun: 'All' } });
    return trial.spec!.schedulingGates && cluster.client.get(CLUSTER_ROLES, { name: COMPONENTS.drain });
  });
  const [blocker, ...waiting] = [`${prefix}-blocker`, `${prefix}-1`, `${prefix}-2`] as const;
  await cluster.client.create(PODS, make(blocker, 3600));
  await untilPhase(blocker, 'Running');
  for (const name of waiting) {
    await cluster.client.create(PODS, make(name, 0));
    await until('a reason to wait', async () => (await read(name)).metadata!.annotations![ANNOTATIONS.waiting]);
    expect((await read(name)).spec).toMatchObject({
      schedulerName: 'past',
      schedulingGates: [{ name: SCHEDULING_GATE }],
    });
  }
  return async () => {
    expect((await read(blocker)).status!.phase).toBe('Running');
    await cluster.client.delete(PODS, { namespace: ci, name: blocker }, { gracePeriodSeconds: 1 });
    for (const name of waiting) await untilPhase(name, 'Succeeded');
  };
}

async function expectNothingLeft(): Promise<void> {
  const kinds = 'all,secrets,configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings';
  const args = ['get', `${kinds},mutatingwebhookconfigurations`, '-A', '-o=name'];
  await until('nothing to be left', async () => {
    expect(await cluster.kubectl([...args, '--selector=app.kubernetes.io/name=past-scheduler'])).toBe('');
    return true;
  });
  expect(await cluster.kubectl(['get', 'testruns.past-scheduler.io', '-n', ci, '-o=name'])).toContain('/upgrade');
}

test('the packaged chart installs where the restricted level is enforced', async () => {
  await cluster.helm(['package', CHART, `--destination=${cluster.dir}`]);
  const archive = join(cluster.dir, `past-scheduler-${PACKAGE.version}.tgz`);
  await cluster.helm(['install', RELEASE, archive, '-n', home, '--values=-', '--wait'], JSON.stringify(values));
  await cluster.untilHealthy();
  const report = await until('doctor to find the watchdog ready', async () => {
    // It exits with 1 here, where there is no metrics-server.
    const text = await cluster.past(['doctor']).catch(String);
    return /^watchdog +ok/m.test(text) && text;
  });
  for (const check of ['crds', 'operator', 'scheduler', 'webhook'])
    expect(report).toMatch(RegExp(`^${check} +ok`, 'm'));
});

test('helm upgrade during a run loses nothing', async () => {
  const step = (name: string, script: string, needs: string[] = []) => ({
    name,
    needs,
    image: IMAGES.node,
    command: ['sh', '-c', script],
    resources: { requests: { cpu: '10m', memory: large } },
  });
  const tests = [step('running', 'until [ -e /tmp/end ]; do sleep 0.2; done'), step('after', 'true', ['running'])];
  const ask = (path: string) => cluster.kubectl(['get', 'ptr/upgrade', '-n', ci, `-o=jsonpath={${path}}`]);
  await cluster.apply({ apiVersion: API_VERSION, kind: 'TestRun', metadata: { name: 'upgrade' }, spec: { tests } }, ci);
  const running = await until('the first pod', () => ask('.status.tests[0].pod'));
  await untilPhase(running, 'Running');
  const annotations = { [ANNOTATIONS.profile]: 'queued', [ANNOTATIONS.waitBudget]: '1h' };
  const options = { cpu: '10m', memory: large, image: IMAGES.node, seconds: 0, annotations };
  await cluster.client.create(PODS, pod(ci, 'queued', options));
  const authority = () => cluster.client.get(SECRETS, { namespace: home, name: AUTHORITY_SECRET });
  const before = await authority();

  await cluster.installPast({ ...values, podAnnotations: { upgraded: 'true' } });
  expect((await authority())!.data).toEqual(before!.data);
  expect((await read('queued')).spec!.schedulingGates).toEqual([{ name: SCHEDULING_GATE }]);

  await cluster.kubectl(['exec', '-n', ci, running, '-c', 'test', '--', 'touch', '/tmp/end']);
  await cluster.kubectl(['wait', '-n', ci, 'ptr/upgrade', '--for=condition=Finished', '--timeout=150s']);
  expect(await ask('.status.tests[*].phase')).toBe('Succeeded Succeeded');
  expect(await cluster.client.list(PODS, { namespace: ci, labelSelector: LABELS.testRun })).toHaveLength(2);
  await untilPhase('queued', 'Succeeded');
});

test('helm uninstall leaves no pod stuck, not even those that do not fit yet, and then nothing but the data', async () => {
  const expectAllToRun = await queuePods('helm');
  await cluster.uninstallPast();
  await expectAllToRun();
  await expectNothingLeft();
});

async function applyTemplate(more: object = {}): Promise<void> {
  const { gitVersion } = await cluster.client.call<any>('GET', '/version');
  const manifests = await renderChart(merged(values, SINGLE_REPLICAS, more), `--kube-version=${gitVersion}`);
  await cluster.kubectl(['apply', '--filename=-'], manifests);
  await cluster.kubectl(['rollout', 'status', 'deployment', '-n', home, '--timeout=150s']);
  await cluster.kubectl(['wait', 'jobs', '--all', '-n', home, '--for=condition=Complete', '--timeout=150s']);
}

test('helm template | kubectl apply installs, hooks and all; with the operator then gone, waiting pods run', async () => {
  await applyTemplate();
  const expectAllToRun = await queuePods('gone');
  await cluster.client.patch(DEPLOYMENTS, { namespace: home, name: COMPONENTS.operator }, { spec: { replicas: 0 } });
  await until('the watchdog', async () => !(await read('gone-1')).spec!.schedulingGates);
  await expectAllToRun();
});

test('kubectl apply upgrades, and kubectl delete leaves no pod stuck', async () => {
  const changed = { logLevel: 'debug' };
  await applyTemplate(changed);
  const expectAllToRun = await queuePods('kubectl');
  await cluster.kubectl(
    ['delete', '-f-'],
    await renderChart(merged(values, SINGLE_REPLICAS, changed, { crds: { install: false } })),
  );
  await until('the drain', async () => !(await read('kubectl-1')).spec!.schedulingGates);
  await expectAllToRun();
  await expectNothingLeft();
});
