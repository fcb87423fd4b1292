import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { toSeconds } from '../../src/api/duration.ts';
import { COMPONENTS, DEFAULT_NAMESPACE, AUTHORITY_SECRET } from '../../src/api/installation.ts';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { MEBIBYTE } from '../../src/api/resources.ts';
import { EVENTS, PODS, SECRETS } from '../../src/kube/resources.ts';
import { issueAuthority, issueCertificate } from '../../src/operator/certificates/issue.ts';
import { keysOf } from '../../src/operator/certificates/secrets.ts';
import { readWait } from '../../src/pods/pod.ts';
import { groupBy, sum } from '../../src/profile/statistics.ts';
import { pod } from '../support/builders.ts';
import { type ControlPlane, inParallel, startControlPlane } from '../support/control-plane.ts';
import { extenderClient, readKeys } from '../support/extender-client.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { type Past, startPast } from '../support/past.ts';
import { ENFORCED, named, profiledPod } from '../support/prepared.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let past: Past;
let kubelet: FakeKubelet;
let nodes: string[];

beforeAll(async () => {
  cluster = await startControlPlane();
  nodes = await cluster.addNodes(20, { cpu: 4, memory: '4Gi' });
  kubelet = await cluster.startKubelet();
  past = await startPast(cluster, { operator: { replicas: 2 } });
});
afterAll(() => cluster?.stop());

const flat = (cores: number, seconds: number) => Array(seconds).fill(cores);
const curves = (cpuCores: number[], mebibytes: number) =>
  Array(5).fill({ stepSeconds: 1, cpuCores, memoryBytes: cpuCores.map(() => mebibytes * MEBIBYTE) });

test('200 pods created at once never overbook a node, yet share nodes that their peaks could not', async () => {
  const namespace = await cluster.namespace('burst', ENFORCED);
  // Two busy phases do not fit a node, and neither does the memory of four pods, though their requests would.
  const [busySeconds, seconds] = [2, 7];
  const shape = [...flat(3.5, busySeconds), ...flat(0.1, seconds - busySeconds)];
  const template = await profiledPod(cluster, namespace, 'spiky', curves(shape, 1100), {
    cpu: 3.5,
    memory: '1Gi',
    seconds,
  });
  await inParallel(
    Array.from({ length: 200 }, (_, index) => named(template, `spiky-${index}`)),
    (each) => cluster.client.create(PODS, each),
    50,
  );
  const plays = () => [...kubelet.plays.values()].filter((play) => play.pod.metadata.namespace === namespace);
  await until('all to end', () => plays().filter((play) => play.endedSeconds).length === 200, { timeoutSeconds: 170 });

  // When PAST let each pod go. The kubelet's lag after that is the machine's doing.
  const runs = plays().map(({ pod, endedSeconds }) => ({
    node: pod.spec.nodeName,
    go: toSeconds(pod.metadata.annotations[ANNOTATIONS.go]),
    endedSeconds,
  }));
  const atOnce = [];
  for (const [node, own] of groupBy(runs, (run) => run.node)) {
    const starts = own.map(({ go }) => go).sort((a, b) => a - b);
    // Two busy phases run at 4/7 of full speed while they overlap, so a longer overlap would cost more than 5%.
    const allowedSeconds = (0.05 * seconds) / (7 / 4 - 1);
    for (let index = 1; index < starts.length; index++) {
      expect(starts[index] - starts[index - 1], node).toBeGreaterThanOrEqual(busySeconds - allowedSeconds);
    }
    atOnce.push(...starts.map((at) => sum(own.map(({ go, endedSeconds }) => Number(go <= at && at < endedSeconds)))));
  }
  expect(Math.max(...atOnce)).toBe(3);
  expect(await past.metric('past_extender_errors_total')).toBe(0);
}, 180_000);

test('a wait is explained on the pod and in an Event, and the explanation goes when it ends', async () => {
  const namespace = await cluster.namespace('wait', ENFORCED);
  const spec = { nodeSelector: { 'kubernetes.io/hostname': nodes[0] } };
  const template = await profiledPod(cluster, namespace, 'large', curves(flat(0.5, 600), 2600), {
    cpu: 2,
    memory: '3Gi',
    spec,
  });
  const read = (name: string) => cluster.client.get(PODS, { namespace, name });
  await cluster.client.create(PODS, named(template, 'first'));
  await until('the first to run', async () => (await read('first')).status.phase === 'Running');
  await cluster.client.create(PODS, named(template, 'second'));

  const wait = await until('a reason', async () =>
    readWait((await read('second')).metadata.annotations[ANNOTATIONS.waiting]),
  );
  expect(wait).toMatchObject({ reason: 'Memory', behind: ['first'], until: expect.any(String) });
  await until('an Event', async () =>
    (await cluster.client.list(EVENTS, { namespace })).some(({ message }) => message === wait.message),
  );
  await cluster.client.delete(PODS, { namespace, name: 'first' });
  await until('the second to run', async () => (await read('second')).status.phase === 'Running');
  expect((await read('second')).metadata.annotations[ANNOTATIONS.waiting]).toBeFalsy();
  await cluster.client.delete(PODS, { namespace, name: 'second' });
});

describe.each(['leader', 'standby'])('the %s', (role) => {
  let call: ReturnType<typeof extenderClient>;
  let port: number;
  let namespace: string;
  beforeAll(async () => {
    const leader = await past.leader();
    port = past.operators.find((each) => (each === leader) === (role === 'leader')).extenderPort;
    call = extenderClient(port, readKeys(past.schedulerTls));
    namespace = await cluster.namespace(role);
  });
  const bindArgs = ({ metadata }, Node) => ({
    PodName: metadata.name,
    PodNamespace: namespace,
    PodUID: metadata.uid,
    Node,
  });
  const nodeOf = async ({ metadata }) => (await cluster.client.get(PODS, metadata)).spec.nodeName;

  test("passes another's pod untouched, and will not bind it", async () => {
    const Pod = await cluster.client.create(PODS, pod(namespace, 'other'));
    expect((await call('filter', { Pod, Nodes: null, NodeNames: nodes })).body).toEqual({ NodeNames: nodes });
    expect((await call('prioritize', { Pod, Nodes: null, NodeNames: nodes })).body).toEqual([]);
    expect((await call('bind', bindArgs(Pod, nodes[1]))).body.Error).toContain('does not schedule');
    expect(await nodeOf(Pod)).toBeUndefined();
  });

  test('binds its own pod to an offered node alone, and answers a repeated bind with success', async () => {
    // The API server's copy is for a scheduler that does not run, so that this test alone makes the calls.
    const stored = await cluster.client.create(
      PODS,
      pod(namespace, 'own', { labels: { 'past-scheduler.io/managed': 'true' }, spec: { schedulerName: 'nobody' } }),
    );
    const Pod = { ...stored, spec: { ...stored.spec, schedulerName: 'past' } };
    const filter = async () => (await call('filter', { Pod, NodeNames: [nodes[2]] })).body;
    // The watch may bring the stored copy after a filter, which drops the booking.
    await until('the pod to be bound', async () => {
      expect(await filter()).toEqual({ NodeNames: [nodes[2]] });
      expect((await call('bind', bindArgs(Pod, nodes[3]))).body.Error).toContain(`did not offer node ${nodes[3]}`);
      return (await call('bind', bindArgs(Pod, nodes[2]))).body.Error === '';
    });
    expect(await nodeOf(Pod)).toBe(nodes[2]);
    await filter();
    expect((await call('bind', bindArgs(Pod, nodes[2]))).body).toEqual({ Error: '' });
  });

  test.each([
    ['filter', '{"Pod": {"env": "s3cret', 400, 'not valid JSON'],
    ['filter', { Pod: {}, NodeNames: [] }, 400, 'Pod: must be a pod'],
    [
      'filter',
      {
        Pod: { ...pod('a', 'b'), metadata: { name: 'a', namespace: 'b', uid: 'c' } },
        Nodes: { items: [] },
        NodeNames: null,
      },
      400,
      'nodeCacheCapable',
    ],
    ['prioritize', [], 400, 'expected object'],
    ['bind', { PodName: 'a' }, 400, 'PodUID'],
    ['filter', { padding: 'x'.repeat(4 * MEBIBYTE) }, 413, 'limit of 4 MiB'],
    ['preempt', {}, 404, 'takes POST /filter'],
  ])('refuses a bad %s call, with the cause (%#)', async (verb, body, status, cause) => {
    expect(await call(verb, body)).toEqual({ status, body: { Error: expect.stringContaining(cause) } });
    expect(past.warnings().join()).not.toContain('s3cret');
  });

  test("answers nobody but the scheduler: not without a certificate, with a stranger's, or with an agent's", async () => {
    const { ca } = readKeys(past.schedulerTls);
    const now = Date.now() / 1000;
    const own = keysOf(await cluster.client.get(SECRETS, { namespace: DEFAULT_NAMESPACE, name: AUTHORITY_SECRET }));
    const callAs = async (commonName, authority) =>
      extenderClient(port, {
        ca,
        ...(await issueCertificate({ commonName, dnsName: commonName, usages: ['clientAuth'] }, authority, now)),
      })('bind', {});
    await expect(extenderClient(port, { ca })('bind', {})).rejects.toThrow(/alert|ECONNRESET|hang up/);
    await expect(callAs(COMPONENTS.scheduler, await issueAuthority(now))).rejects.toThrow(/alert|ECONNRESET|hang up/);
    expect((await callAs(COMPONENTS.agent, own)).status).toBe(403);
    expect((await callAs(COMPONENTS.scheduler, own)).status).toBe(400);
  });
});
