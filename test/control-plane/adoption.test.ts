// Adoption through the chart's own webhook and RBAC, with a real API server and both schedulers.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { OPTIONS, POOL_LABEL, SKIPPED_ANNOTATION } from '../../src/api/adoption.ts';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../../src/api/names.ts';
import { EVENTS, NAMESPACES, PODS, refOf, resource } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { OWNER_KINDS } from '../../src/pods/owners.ts';
import { viewPod } from '../../src/pods/pod.ts';
import { effectiveRequests } from '../../src/pods/requests.ts';
import { CI_PODS, container, EXPECTED, inNamespace, RULES, type Shaped } from '../support/ci-pods.ts';
import { storeProfile } from '../support/ci-profiles.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { type Past, startPast } from '../support/past.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let past: Past;
let kubelet: FakeKubelet;

function crdOf(kind: 'Workflow' | 'EphemeralRunner') {
  const { apiVersion, plural } = OWNER_KINDS[kind];
  const [group, name] = apiVersion.split('/');
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind, plural },
      versions: [{ name, served: true, storage: true, schema }],
    },
  };
}

beforeAll(async () => {
  cluster = await startControlPlane({ scheduler: true });
  await cluster.apply([crdOf('Workflow'), crdOf('EphemeralRunner')]);
  await cluster.addNodes(4, { cpu: 64, memory: '256Gi' });
  kubelet = await cluster.startKubelet(() => ({}));
  past = await startPast(cluster, { adoption: { rules: RULES } });
});
afterAll(() => cluster?.stop());

const kindOf = (kind: string) => resource<any>(OWNER_KINDS[kind].apiVersion, kind, OWNER_KINDS[kind].plural);
const read = async (pod: V1Pod) => (await cluster.client.get(PODS, refOf(pod)))!;
const tryOut = (pod: V1Pod) => cluster.client.create(PODS, pod, { query: { dryRun: 'All' } });
const running = (pod: V1Pod) =>
  until(`${pod.metadata!.name} to run`, async () => (await read(pod)).status?.phase === 'Running');
const isPrepared = (pod: V1Pod) => pod.metadata!.labels?.[LABELS.managed] === 'true';

function gitlab(namespace: string, run: number, spec = {}, annotations = {}): V1Pod {
  const pod = inNamespace(namespace, CI_PODS.gitlab('unit', run).pod);
  Object.assign(pod.spec!, spec);
  Object.assign(pod.metadata!.annotations!, annotations);
  return pod;
}

/** An enforced namespace in which GitLab's job `unit` has a profile, once the webhook knows of both. */
async function enforced(labels = {}): Promise<string> {
  const namespace = await cluster.namespace('enforced', { [LABELS.mode]: 'enforce', ...labels });
  await storeProfile(cluster.client, gitlab(namespace, 0), 'gitlab/42/unit', { build: [0.5, 200], helper: [0.01, 10] });
  await until('sized pods', async () => effectiveRequests(await tryOut(gitlab(namespace, 0))).cpuCores < 1);
  return namespace;
}

describe.concurrent.each(Object.keys(CI_PODS))('%s', (system) => {
  const [key, budgetSeconds] = EXPECTED[system];

  async function threeRuns(namespace: string): Promise<V1Pod[]> {
    const shaped: Shaped[] = [CI_PODS[system]('unit', 1), CI_PODS[system]('unit', 2), CI_PODS[system]('lint', 3)];
    for (const { owner } of shaped)
      if (owner) await cluster.client.create(kindOf(owner.kind), inNamespace(namespace, owner));
    return shaped.map(({ pod }) => inNamespace(namespace, pod));
  }

  test('observed, two runs of one job share a profile and two jobs do not', async () => {
    const namespace = await cluster.namespace('observed', { [LABELS.mode]: 'observe' });
    const uids: string[] = [];
    for (const given of await threeRuns(namespace)) {
      const pod = await cluster.client.create(PODS, given);
      expect([pod.metadata!.labels, pod.metadata!.annotations]).toEqual([
        given.metadata!.labels,
        given.metadata!.annotations,
      ]);
      expect(pod.spec!.schedulerName).toBe('default-scheduler');
      await running(pod);
      // No usage is measured here, and an OOM kill is the one thing that is learned without any.
      kubelet.finish(refOf(pod), { exitCode: 137, reason: 'OOMKilled' });
      uids.push(pod.metadata!.uid!);
    }
    await until('two profiles', async () => {
      const profiles = await cluster.client.list(TEST_PROFILES, { namespace });
      const runs = profiles.map(({ spec }) => [key.test(spec.key), spec.runs.map(({ id }) => id).sort()]);
      expect(runs.sort()).toEqual([
        [false, uids.slice(2)],
        [true, uids.slice(0, 2).sort()],
      ]);
      return true;
    });
  });

  // Runners are only observed; the next test has them.
  if (system === 'arcRunner') return;

  test('enforced, its pods get that key and a wait budget, and run', async () => {
    const namespace = await cluster.namespace('enforced', { [LABELS.mode]: 'enforce' });
    const given = await threeRuns(namespace);
    await until('the key', async () => key.test(viewPod(await tryOut(given[1]!)).profileKey ?? ''));
    await until('the last owner', async () => /lint/.test(viewPod(await tryOut(given[2]!)).profileKey ?? ''));
    const pods = await Promise.all(given.map((pod) => cluster.client.create(PODS, pod)));
    const [first, second, other] = pods.map((pod) => viewPod(pod, { schedulerName: 'past' }));
    expect(first).toMatchObject({ role: 'managed', phase: 'gated', profileKey: second!.profileKey, budgetSeconds });
    expect(other!.profileKey).not.toBe(first!.profileKey);
    for (const pod of pods) await running(pod);
    await cluster.client.call('DELETE', `/api/v1/namespaces/${namespace}/pods`);
  });
});

test('an idle ARC runner is left alone, and learned under the job that it is then given', async () => {
  const namespace = await cluster.namespace('enforced', { [LABELS.mode]: 'enforce' });
  const { pod: given, owner } = CI_PODS.arcRunner('unit', 1);
  const runner = await cluster.client.create(kindOf(owner.kind), inNamespace(namespace, { ...owner, status: {} }));
  await until('the namespace', async () => (await tryOut(inNamespace(namespace, given))).metadata!.annotations);
  const pod = await cluster.client.create(PODS, inNamespace(namespace, given));
  expect(pod.metadata!.annotations).toEqual({ [SKIPPED_ANNOTATION]: 'JobUnknown' });
  await running(pod);
  await cluster.client.patch(kindOf(owner.kind), refOf(runner), { status: owner.status });
  const workflow = {
    ...given,
    metadata: { namespace, name: 'probe-workflow', labels: { 'runner-pod': owner.metadata.name } },
  };
  await until('the assignment to be seen', async () => isPrepared(await tryOut(workflow)));
  kubelet.finish(refOf(pod), { exitCode: 137, reason: 'OOMKilled' });
  const profile = await until('a profile', async () => (await cluster.client.list(TEST_PROFILES, { namespace }))[0]);
  expect(profile.spec.key).toMatch(EXPECTED.arcRunner[0]);
});

test('a pod label opts in or out, and one namespace label goes back', async () => {
  const labelled = (namespace: string, mode: string) => {
    const pod = gitlab(namespace, 1);
    pod.metadata!.labels![LABELS.mode] = mode;
    return tryOut(pod);
  };
  const plain = await cluster.namespace();
  expect(isPrepared(await tryOut(gitlab(plain, 1)))).toBe(false);
  expect(isPrepared(await labelled(plain, 'enforce'))).toBe(true);

  const name = await enforced();
  expect(isPrepared(await labelled(name, 'off'))).toBe(false);
  await cluster.client.patch(NAMESPACES, { name }, { metadata: { labels: { [LABELS.mode]: 'observe' } } });
  await until('pods to be left alone', async () => !isPrepared(await labelled(name, 'enforce')));
});

test('a pod with a nodeName is never gated, and one that is not understood is admitted unchanged', async () => {
  const namespace = await enforced();
  const pinned = await tryOut(gitlab(namespace, 1, { nodeName: 'node-1' }));
  expect(pinned.metadata!.annotations![SKIPPED_ANNOTATION]).toBe('NodeName');

  const faulty = gitlab(namespace, 2, {}, { [ANNOTATIONS.waitBudget]: 'soon' });
  expect((await tryOut(faulty)).metadata!.annotations).toEqual(faulty.metadata!.annotations);
  expect(await past.metric('past_webhook_pods_total', { result: 'NotUnderstood' })).toBe(1);
});

test("a pod is planned only once Kueue's gate has gone", async () => {
  const namespace = await enforced();
  const kueue = { name: 'kueue.x-k8s.io/admission' };
  const held = await cluster.client.create(PODS, gitlab(namespace, 1, { schedulingGates: [kueue] }));
  await running(await cluster.client.create(PODS, gitlab(namespace, 2)));
  expect((await read(held)).spec!.schedulingGates).toEqual([kueue, { name: SCHEDULING_GATE }]);
  await cluster.client.patch(PODS, refOf(held), [{ op: 'remove', path: '/spec/schedulingGates/0' }], { type: 'json' });
  await running(held);
});

test('steered pods get the init gate, and run on their tainted pool', async () => {
  const taints = [{ key: POOL_LABEL, value: 'ci', effect: 'NoSchedule' }];
  const [name] = await cluster.addNodes(1, { labels: { [POOL_LABEL]: 'ci' }, taints });
  const namespace = await enforced({ [OPTIONS.nodePool]: 'ci', [OPTIONS.initGate]: 'true' });
  const pod = await cluster.client.create(PODS, gitlab(namespace, 1));
  await running(pod);
  expect(viewPod(await read(pod))).toMatchObject({ node: name, initGate: 'open', openedSeconds: expect.any(Number) });
});

test('at the end of its budget a pod is released, says so, and stays Pending until there is room', async () => {
  const [nodeName] = await cluster.addNodes(1, { cpu: 2, labels: { size: 'small' } });
  const namespace = await enforced();
  const spec = { nodeSelector: { size: 'small' }, containers: [container('build', '1500m')] };
  // It passes every scheduler, as ARC's older workflow pods do, and still counts on its node.
  const first = await cluster.client.create(PODS, gitlab(namespace, 1, { ...spec, nodeName }));
  await running(first);
  const second = await cluster.client.create(PODS, gitlab(namespace, 2, spec, { [ANNOTATIONS.waitBudget]: '2s' }));
  const events = () => cluster.client.list(EVENTS, { namespace, fieldSelector: 'reason=WaitBudgetEnded' });
  expect((await until('an Event', async () => (await events())[0])).involvedObject.uid).toBe(second.metadata!.uid);
  await until('Unschedulable', async () =>
    (await read(second)).status!.conditions!.some(({ reason }) => reason === 'Unschedulable'),
  );
  expect(await past.metric('past_releases_total', { cause: 'budget' })).toBe(1);
  kubelet.finish(refOf(first));
  await running(second);
});

test("late starts and the kubelet's refusals are measured", async () => {
  const pod = await cluster.client.create(PODS, gitlab(await enforced(), 1));
  await running(pod);
  kubelet.finish(refOf(pod), { podReason: 'OutOfcpu' });
  await until('the refusal to be counted', async () => (await past.metric('past_pod_disruptions_total')) === 1);
  expect(await past.metric('past_gate_write_seconds_count')).toBeGreaterThan(0);
  expect(await past.metric('past_start_lateness_seconds_count')).toBeGreaterThan(0);
});

test('both modes are reported side by side', async () => {
  const namespace = await enforced();
  const control = gitlab(namespace, 2);
  control.metadata!.labels![LABELS.mode] = 'observe';
  const pods = await Promise.all([gitlab(namespace, 1), control].map((pod) => cluster.client.create(PODS, pod)));
  for (const pod of pods) await running(pod);
  // Timestamps are whole seconds, so a run has to span one to reserve anything.
  await until('a second of running', () =>
    pods.every((pod) => Date.now() / 1000 > kubelet.play(refOf(pod))!.startedSeconds! + 1),
  );
  await cluster.client.delete(PODS, refOf(pods[0]!));
  kubelet.finish(refOf(pods[1]!), { exitCode: 1 });

  const of = (name: string, labels = {}) => past.metric(`past_adopted_${name}`, { namespace, ...labels });
  await until('both to be counted', async () => (await of('pod_duration_seconds_count')) === 2);
  const share = async (mode: string, basis: string) =>
    (await of('core_seconds_total', { mode, basis })) / (await of('core_seconds_total', { mode, basis: 'declared' }));
  expect([
    await of('pod_failures_total', { mode: 'enforce' }),
    await of('pod_failures_total', { mode: 'observe' }),
  ]).toEqual([0, 1]);
  expect(await share('enforce', 'reserved')).toBeLessThan(0.3);
  expect(await share('observe', 'reserved')).toBeCloseTo(1);
  expect(await share('observe', 'needed')).toBeCloseTo(0.51 / 2.1, 1);
});

test.each([
  ['scheduler', 'Unhealthy'],
  ['operator', undefined],
])('with the %s stopped, new pods run under the default scheduler as declared', async (part, reason) => {
  const namespace = await enforced();
  const daemon = part === 'scheduler' ? past.scheduler : past.operators[0]!.daemon;
  await daemon.stop();
  await until('PAST to stand aside', async () => !isPrepared(await tryOut(gitlab(namespace, 0))));
  const pod = await cluster.client.create(PODS, gitlab(namespace, 1));
  await running(pod);
  expect(pod.spec!.schedulerName).toBe('default-scheduler');
  expect(effectiveRequests(pod)).toEqual(effectiveRequests(gitlab(namespace, 1)));
  expect(pod.metadata!.annotations![SKIPPED_ANNOTATION]).toBe(reason);
  await daemon.start();
});
