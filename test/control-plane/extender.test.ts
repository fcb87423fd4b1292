import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { COMPONENTS, DEFAULT_NAMESPACE, AUTHORITY_SECRET } from '../../src/api/installation.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { MEBIBYTE } from '../../src/api/resources.ts';
import { EVENTS, PODS, SECRETS } from '../../src/kube/resources.ts';
import { issueAuthority, issueCertificate } from '../../src/operator/certificates/issue.ts';
import { keysOf } from '../../src/operator/certificates/secrets.ts';
import { groupBy } from '../../src/profile/statistics.ts';
import { pod } from '../support/builders.ts';
import { type ControlPlane, inParallel, startControlPlane } from '../support/control-plane.ts';
import { extenderClient, readKeys } from '../support/extender-client.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { type Past, startPast } from '../support/past.ts';
import { ENFORCED, limitByQuota, named, profiledPod } from '../support/prepared.ts';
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

test('a burst never overbooks memory, even where requests would fit', async () => {
  const namespace = await cluster.namespace('burst', ENFORCED);
  // Under a quota PAST may not raise requests, so four pods fit a node by theirs. By what they use, three do.
  await limitByQuota(cluster, namespace);
  const template = await profiledPod(cluster, namespace, 'hungry', curves(flat(0.1, 6), 1050), {
    cpu: 1,
    memory: '1Gi',
    seconds: 6,
  });
  expect(template.spec.containers[0].resources.requests.memory).toBe('1Gi');
  const pods = Array.from({ length: 100 }, (_, index) => named(template, `hungry-${index}`));
  await inParallel(pods, (each) => cluster.client.create(PODS, each));
  const plays = () => [...kubelet.plays.values()].filter((play) => play.pod.metadata.namespace === namespace);
  await until('all to end', () => plays().filter((play) => play.endedSeconds).length === pods.length);

  const atOnce = [...groupBy(plays(), (play) => play.pod.spec.nodeName).values()].flatMap((own) =>
    own.map(
      ({ startedSeconds: at }) => own.filter((play) => play.startedSeconds <= at && at < play.endedSeconds).length,
    ),
  );
  expect(Math.max(...atOnce)).toBe(3);
  expect(await past.metric('past_extender_errors_total')).toBe(0);
  await until(
    'the lateness of every start to be measured',
    async () => (await past.metric('past_start_lateness_seconds_count')) === pods.length,
  );
});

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
    JSON.parse((await read('second')).metadata.annotations[ANNOTATIONS.waiting]),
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
    // From here on, the tests alone make calls.
    await past.scheduler.stop();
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
    const options = { labels: { [LABELS.managed]: 'true' }, spec: { schedulerName: 'past' } };
    const Pod = await cluster.client.create(PODS, pod(namespace, 'own', options));
    expect((await call('filter', { Pod, NodeNames: [nodes[2]] })).body).toEqual({ NodeNames: [nodes[2]] });
    expect((await call('bind', bindArgs(Pod, nodes[3]))).body.Error).toContain(`did not offer node ${nodes[3]}`);
    expect(await nodeOf(Pod)).toBeUndefined();
    for (let time = 0; time < 2; time++)
      expect((await call('bind', bindArgs(Pod, nodes[2]))).body).toEqual({ Error: '' });
    expect(await nodeOf(Pod)).toBe(nodes[2]);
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
