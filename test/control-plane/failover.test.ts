// Two replicas. How soon the second takes over is a figure of `npm run bench -- faults`.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { LEASES, DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { LEASES as LEASE_OBJECTS, PODS, refOf } from '../../src/kube/resources.ts';
import { pod } from '../support/builders.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { extenderClient, readKeys } from '../support/extender-client.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { type Operator, type Past, startPast, writesOf } from '../support/past.ts';
import { ENFORCED, named, preparedPod } from '../support/prepared.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let past: Past;
let kubelet: FakeKubelet;
/** A prepared pod that takes all of the one node's memory. */
let whole;

beforeAll(async () => {
  cluster = await startControlPlane();
  await cluster.addNodes(1, { memory: '4Gi' });
  kubelet = await cluster.startKubelet();
  past = await startPast(cluster, { operator: { replicas: 2 } });
  const options = { memory: '4Gi', annotations: { [ANNOTATIONS.profile]: 'whole' } };
  whole = await preparedPod(cluster, pod(await cluster.namespace('failover', ENFORCED), 'whole', options));
});
afterAll(() => cluster?.stop());

const otherThan = (operator: Operator) => past.operators.find((each) => each !== operator);
const create = async (name: string) => refOf(await cluster.client.create(PODS, named(whole, name)));
const running = (ref) => until(`${ref.name} to run`, () => kubelet.play(ref)?.startedSeconds);
const waiting = (ref) =>
  until(
    `${ref.name} to wait`,
    async () => (await cluster.client.get(PODS, ref)).metadata.annotations[ANNOTATIONS.waiting],
  );

test("a standby gives the leader's answers, and writes nothing", async () => {
  const first = await create('first');
  await running(first);
  const standby = otherThan(await past.leader());
  const before = await writesOf(standby);
  const call = extenderClient(standby.extenderPort, readKeys(past.schedulerTls));
  // kube-scheduler finds no node for it, so that only this test asks about it.
  const Pod = await cluster.client.create(PODS, {
    ...named(whole, 'asked'),
    spec: { ...whole.spec, nodeSelector: { pool: 'none' } },
  });
  const refused = await call('filter', { Pod, NodeNames: ['node-1'] });
  expect(refused.body).toEqual({
    NodeNames: [],
    FailedAndUnresolvableNodes: { 'node-1': expect.stringContaining('PAST') },
  });

  const [spare] = await cluster.addNodes(1, { memory: '4Gi', taints: [{ key: 'spare', effect: 'NoSchedule' }] });
  await until('a node', async () => (await call('filter', { Pod, NodeNames: [spare] })).body.NodeNames.length);
  const { name: PodName, namespace: PodNamespace, uid: PodUID } = Pod.metadata;
  await cluster.client.patch(PODS, refOf(Pod), { spec: { schedulingGates: null } });
  expect((await call('bind', { PodName, PodNamespace, PodUID, Node: spare })).body).toEqual({ Error: '' });
  expect((await cluster.client.get(PODS, refOf(Pod))).spec.nodeName).toBe(spare);
  expect(await writesOf(standby)).toBe(before);
  kubelet.finish(first);
});

test('a leader that is stopped hands over its Lease, and the next one keeps its bookings', async () => {
  const first = await create('held');
  await running(first);
  const second = await create('waits');
  await waiting(second);
  const leader = await past.leader();
  expect(await leader.daemon.stop()).toBe(0);
  const lease = await cluster.client.get(LEASE_OBJECTS, { namespace: DEFAULT_NAMESPACE, name: LEASES.planner });
  expect(lease.spec.holderIdentity ?? '').not.toContain(leader.name);

  expect(await waiting(await create('explained-by-the-next'))).toContain('Memory');
  expect((await cluster.client.get(PODS, second)).spec.schedulingGates).toHaveLength(1);
  await cluster.client.delete(PODS, { ...second, name: 'explained-by-the-next' });
  kubelet.finish(first);
  await running(second);
  kubelet.finish(second);
  await leader.daemon.start();
});

test('a leader that was frozen past its Lease writes nothing when it wakes', async () => {
  const deposed = await past.leader();
  const first = await create('before');
  await running(first);
  const before = await writesOf(deposed);
  deposed.daemon.pause();
  const logged = deposed.daemon.logs().length;
  // It wakes to a free node and a gated pod, which it would release.
  kubelet.finish(first);
  const second = await create('during');
  await past.leader([otherThan(deposed)]);
  deposed.daemon.resume();
  await until('it to stand down', () => deposed.daemon.logs().slice(logged).includes('no longer leading'));
  await running(second);
  expect(await writesOf(deposed)).toBe(before);
  expect(await past.leader()).toBe(otherThan(deposed));
});
