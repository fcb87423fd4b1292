// No operator runs here. The watchdog's stages are local processes with the rights that the chart gives them.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { COMPONENTS, DEFAULT_NAMESPACE as home, LEASES as PAST_LEASES } from '../../src/api/installation.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER, LABELS, SCHEDULING_GATE } from '../../src/api/names.ts';
import { RESULT_FINALIZER } from '../../src/api/testrun.ts';
import { CLUSTER_ROLES, DEPLOYMENTS, WEBHOOK_CONFIGURATIONS } from '../../src/kube/installation.ts';
import { LEASES, PODS, refOf } from '../../src/kube/resources.ts';
import { sleep } from '../../src/kube/time.ts';
import { pod, type PodOptions } from '../support/builders.ts';
import { findManifest, renderChart } from '../support/chart.ts';
import { parseManifests, PAST_CLI } from '../support/cluster.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { KUBERNETES_MINOR } from '../support/tools.ts';
import { until } from '../support/wait.ts';

const CAN_RESIZE = Number(KUBERNETES_MINOR.split('.')[1]) >= 33;
const PATIENCE_SECONDS = 3;

let cluster: ControlPlane;
let manifests: string;
let namespace: string;

beforeAll(async () => {
  cluster = await startControlPlane({ controllerManager: true });
  await cluster.addNodes(1, { cpu: 4, memory: '8Gi' });
  await cluster.kubectl(['create', 'namespace', home]);
  await cluster.ensureDefaultAccount(home);
  manifests = await renderChart(
    { crds: { install: false }, watchdog: { patience: `${PATIENCE_SECONDS}s` } },
    '--no-hooks',
  );
});
afterAll(() => cluster?.stop());
beforeEach(async () => {
  await cluster.apply(manifests);
  namespace = await cluster.namespace();
  const own = namespace;
  return async () => void (await cluster.kubectl(['delete', 'pods', '--all', '--force', `--namespace=${own}`]));
});

/** A pod as the webhook leaves it, with requests lowered from `declared`. */
function gated(name: string, declared: object = { cpu: '2', memory: '1Gi' }, options: PodOptions = {}): V1Pod {
  return pod(namespace, name, {
    cpu: '500m',
    memory: '256Mi',
    labels: { [LABELS.managed]: 'true' },
    annotations: { [ANNOTATIONS.declared]: JSON.stringify({ test: declared }), [ANNOTATIONS.waiting]: '{}' },
    ...options,
    spec: { schedulerName: 'past', schedulingGates: [{ name: SCHEDULING_GATE }], ...options.spec },
  });
}

const create = (...pods: V1Pod[]) => Promise.all(pods.map((each) => cluster.client.create(PODS, each)));
const read = async (name: string) => (await cluster.client.get(PODS, { namespace, name }))!;
const isReleased = async (name: string) => !(await read(name)).spec!.schedulingGates;
const requestsOf = async (name: string) => (await read(name)).spec!.containers[0]!.resources!.requests;
const drainRole = () => cluster.client.get(CLUSTER_ROLES, { name: COMPONENTS.drain });
const drainDeployment = () => cluster.client.get(DEPLOYMENTS, { namespace: home, name: COMPONENTS.drain });

/** Runs a stage with the arguments that the chart gives it. */
async function startStage(stage: 'watch' | 'uninstall' | 'drain', ...flags: string[]) {
  const all = parseManifests(manifests);
  const drainFile = cluster.sandbox.write(
    'drain.yaml',
    findManifest(all, 'ConfigMap', 'past-watchdog').data['drain.yaml'],
  );
  const workload = stage === 'drain' ? await drainDeployment() : findManifest(all, 'Deployment', 'past-watchdog');
  const { containers, serviceAccountName } = workload.spec.template.spec;
  const args = containers[0].args.map((arg: string) => arg.replace('/config/drain.yaml', drainFile));
  const kubeconfig = await cluster.kubeconfigFor(home, serviceAccountName);
  const daemon = cluster.sandbox.daemon(stage, {
    command: process.execPath,
    args: [PAST_CLI, 'watchdog', stage, ...args, ...flags, `--kubeconfig=${kubeconfig}`],
  });
  onTestFinished(() => daemon.kill());
  onTestFinished(({ task }) => void (task.result?.state === 'fail' && console.error(daemon.logs())));
  return daemon.start();
}

test("past release lifts PAST's gates alone, restores requests where it can, and removes placeholders", async () => {
  const foreign = { name: 'kueue.x-k8s.io/admission' };
  const guaranteed = gated('guaranteed');
  guaranteed.spec!.containers[0]!.resources!.limits = { cpu: '2', memory: '1Gi' };
  const finalized = pod(namespace, 'finalized', { labels: { [LABELS.testRun]: 'run' } });
  finalized.metadata!.finalizers = [RESULT_FINALIZER];
  const initContainers = [{ name: INIT_GATE_CONTAINER, image: 'past' }];
  const [untouched, placeholder] = await create(
    pod(namespace, 'untouched', { labels: { [LABELS.placeholder]: 'true' }, spec: { schedulingGates: [foreign] } }),
    pod(home, 'placeholder', { labels: { [LABELS.placeholder]: 'true' } }),
    gated('plain'),
    guaranteed,
    finalized,
    gated('queued', undefined, { spec: { schedulingGates: [foreign, { name: SCHEDULING_GATE }] } }),
    gated('larger-than-nodes', { cpu: '64' }),
    gated('rubbish', { cpu: 'lots' }, { labels: {} }),
    gated('bound', undefined, { spec: { nodeName: 'node-1', schedulingGates: undefined, initContainers } }),
  );

  const counts = '6 gated pods, 1 placeholder, 1 finalizer.\n';
  expect(await cluster.past(['release', '--dry-run'])).toBe(`Would release ${counts}`);
  expect(await cluster.past(['release'])).toBe(`Released ${counts}`);

  for (const name of ['plain', 'guaranteed', 'larger-than-nodes', 'rubbish']) expect(await isReleased(name)).toBe(true);
  expect((await read('plain')).metadata!.annotations).not.toHaveProperty([ANNOTATIONS.waiting]);
  expect((await read('queued')).spec!.schedulingGates).toEqual([foreign]);
  expect((await read('bound')).metadata!.annotations).toHaveProperty([ANNOTATIONS.go]);
  expect((await read('finalized')).metadata!.finalizers).toBeUndefined();
  expect((await read('untouched')).metadata!.resourceVersion).toBe(untouched!.metadata!.resourceVersion);
  expect(await cluster.client.get(PODS, refOf(placeholder!))).toBeUndefined();

  const lowered = { cpu: '500m', memory: '256Mi' };
  expect(await requestsOf('plain')).toEqual(CAN_RESIZE ? { cpu: '2', memory: '1Gi' } : lowered);
  expect(await requestsOf('guaranteed')).toEqual(CAN_RESIZE ? { cpu: '1999m', memory: '1Gi' } : lowered);
  for (const name of ['larger-than-nodes', 'rubbish', 'bound']) expect(await requestsOf(name)).toEqual(lowered);
  expect(await cluster.past(['release'])).toBe('Released 0 gated pods, 0 placeholders, 0 finalizers.\n');
});

test('a quota that refuses the declared requests does not keep a pod gated', async () => {
  await create(gated('limited'));
  await cluster.kubectl(['create', 'quota', 'cpu', '--hard=requests.cpu=1', `--namespace=${namespace}`]);
  await until('the quota', () => cluster.kubectl(['get', 'quota/cpu', '-n', namespace, '-o=jsonpath={.status.used}']));
  await cluster.past(['release']);
  expect(await isReleased('limited')).toBe(true);
  expect(await requestsOf('limited')).toMatchObject({ cpu: '500m' });
});

test('the watchdog leaves pods to a planner whose clock is an hour behind, and releases them once it stops', async () => {
  const renew = () => {
    const renewTime = new Date(Date.now() - 3_600_000).toISOString().replace('Z', '000Z');
    const spec = { holderIdentity: 'slow-clock', leaseDurationSeconds: 15, renewTime };
    const lease = { ...LEASES, plural: undefined, metadata: { namespace: home, name: PAST_LEASES.planner }, spec };
    return cluster.client.patch(LEASES, lease.metadata, lease, { type: 'apply', query: { fieldManager: 'test' } });
  };
  await create(gated('waiting'));
  await renew();
  await startStage('watch');
  await until('the watchdog to start', async () => (await renew()) && drainRole());
  for (let beats = 0; beats < PATIENCE_SECONDS * 6; beats++) await Promise.all([renew(), sleep(0.25)]);
  expect(await isReleased('waiting')).toBe(false);
  await until('the release', () => isReleased('waiting'));
});

test('one pod that cannot be changed holds up no other, and is named', async () => {
  const metadata = { name: 'frozen' };
  const apiVersion = 'admissionregistration.k8s.io/v1';
  const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }];
  const validations = [{ expression: "object.metadata.name != 'frozen'" }];
  await cluster.apply([
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicy',
      metadata,
      spec: { matchConstraints: { resourceRules }, validations },
    },
    {
      apiVersion,
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata,
      spec: { policyName: 'frozen', validationActions: ['Deny'] },
    },
  ]);
  await create(gated('frozen'), gated('other'));
  await until('the policy', () =>
    cluster.client
      .patch(PODS, { namespace, name: 'frozen' }, {}, { query: { dryRun: 'All' } })
      .then(() => false, Boolean),
  );
  await expect(cluster.past(['release'])).rejects.toThrow(`could not release 1 pod; ${namespace}/frozen:`);
  expect(await isReleased('other')).toBe(true);
});

test('long after the planner has gone, the watchdog lets a deleted TestRun pod go, and keeps the other results', async () => {
  const pinned = ['deleted', 'kept'].map((name) => pod(namespace, name, { labels: { [LABELS.testRun]: 'run' } }));
  for (const { metadata } of pinned) metadata!.finalizers = [RESULT_FINALIZER];
  await create(...pinned);
  await cluster.client.delete(PODS, { namespace, name: 'deleted' });
  await startStage('watch', '--patience=100ms');
  await until('the pod to go', async () => !(await read('deleted')));
  expect((await read('kept')).metadata!.finalizers).toEqual([RESULT_FINALIZER]);
  await cluster.client.patch(PODS, { namespace, name: 'kept' }, { metadata: { finalizers: null } });
});

test('kubectl delete of every manifest leaves a drain, which stays until the last pod is bound', async () => {
  const watchdog = await startReadyWatchdog();
  await cluster.kubectl(['delete', '--filename=-'], manifests);
  await create(gated('waiting'));
  expect(await watchdog.stop()).toBe(0);

  const drain = await startStage('drain');
  await until('the release', () => isReleased('waiting'));
  await until('the drain to say so', () => drain.logs().includes('released'));
  expect(await drainDeployment()).toBeDefined();

  const binding = { metadata: { name: 'waiting' }, target: { name: 'node-1' } };
  await cluster.client.call('POST', `/api/v1/namespaces/${namespace}/pods/waiting/binding`, binding);
  const kinds = 'clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,deployments';
  const selector = '--selector=app.kubernetes.io/name=past-scheduler';
  await until('nothing to be left', async () => !(await cluster.kubectl(['get', kinds, '-A', '-o=name', selector])));
});

test('a restart of the watchdog starts no drain, and a removal with nothing waiting leaves none', async () => {
  expect(await (await startReadyWatchdog()).stop()).toBe(0);
  expect(await drainDeployment()).toBeUndefined();
  expect(await drainRole()).toBeDefined();

  const watchdog = await startReadyWatchdog();
  await cluster.kubectl(['delete', '--filename=-'], manifests);
  expect(await watchdog.stop()).toBe(0);
  expect(await drainRole()).toBeUndefined();
});

test('the uninstall hook starts the drain itself, which gives way to a new installation', async () => {
  await create(gated('waiting'));
  const hook = await startStage('uninstall');
  await until('the hook to end', () => !hook.pid);
  expect(await hook.stop()).toBe(0);
  expect(await cluster.client.list(WEBHOOK_CONFIGURATIONS)).toEqual([]);
  expect(await isReleased('waiting')).toBe(true);

  await startStage('drain');
  await cluster.apply(manifests);
  await until('the drain to leave', async () => !(await drainDeployment()));
  expect(await drainRole()).toBeDefined();
});

test('the uninstall hook does nothing when it is applied as an ordinary object', async () => {
  await cluster.apply(await renderChart({}, '--show-only=templates/uninstall.yaml'));
  await create(gated('waiting'));
  const hook = await startStage('uninstall');
  await until('the hook to end', () => !hook.pid);
  expect(await hook.stop()).toBe(0);
  expect(await cluster.client.list(WEBHOOK_CONFIGURATIONS)).toHaveLength(1);
  expect(await isReleased('waiting')).toBe(false);
});

async function startReadyWatchdog() {
  const watchdog = await startStage('watch');
  await until('the drain to be ready', () => watchdog.logs().includes('the drain is ready'));
  return watchdog;
}
