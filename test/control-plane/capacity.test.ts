// Growing and shrinking pools, locality and node health, through the real kube-scheduler. The autoscaler is a model.
import type { V1Pod } from '@kubernetes/client-node';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { Cache } from '../../src/kube/cache.ts';
import { NAMESPACES, PODS, refOf } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { effectiveRequests } from '../../src/pods/requests.ts';
import type { Run } from '../../src/profile/run.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { pod, type PodOptions } from '../support/builders.ts';
import { TestAutoscaler } from '../support/cluster-autoscaler.ts';
import { type ControlPlane, inParallel, startControlPlane } from '../support/control-plane.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { type Past, startPast } from '../support/past.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let kubelet: FakeKubelet;
let past: Past;
let placeholders: Cache<V1Pod>;
/** Every state that any placeholder was seen in. */
const seen: V1Pod[] = [];

beforeAll(async () => {
  cluster = await startControlPlane();
  for (const group of ['locality', 'health'])
    for (const side of ['busy', 'idle']) await cluster.addNodes(1, { cpu: 16, labels: { group, side } });
  await cluster.addNodes(1, { labels: { group: 'fixed' } });
  kubelet = await cluster.startKubelet();
  past = await startPast(cluster, { capacity: { nodeStartup: '5s' } });
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await cluster.client.patch(NAMESPACES, { name: DEFAULT_NAMESPACE }, { metadata: { labels } });
  placeholders = new Cache(cluster.client, PODS, { namespace: DEFAULT_NAMESPACE, labelSelector: LABELS.placeholder });
  placeholders.subscribe((current) => current && seen.push(current));
  void placeholders.run(cluster.sandbox.signal);
});
afterAll(() => cluster?.stop());

const DEDICATED = { key: 'dedicated', value: 'ci', effect: 'NoSchedule' };
const inGroup = (group: string) => (one: V1Pod) => one.spec!.nodeSelector?.group === group;
const placeholdersOf = (group: string) => [...placeholders.values()].filter(inGroup(group));

/** A namespace whose tests declare 3 cores, and use 1.5 for ten minutes. Two fit a node, and five would by requests. */
async function tenant(group: string, runs: Partial<Run>[] = [{}]) {
  const namespace = await cluster.namespace(group, { [LABELS.mode]: 'enforce' });
  const declared = { cpuCores: 3, memoryBytes: 2 ** 28 };
  const run = {
    stepSeconds: 60,
    cpuCores: Array(10).fill(1.5),
    memoryBytes: [],
    outcome: 'complete' as const,
    declared,
  };
  const all = [runs, runs, runs, runs, runs].flat().map((more) => ({ ...run, ...more }));
  await cluster.client.create(TEST_PROFILES, toTestProfile({ namespace, key: 'job', runs: all }));
  const podOf = (name: string, { annotations }: PodOptions = {}, selector = {}) =>
    pod(namespace, name, {
      cpu: 3,
      annotations: { [ANNOTATIONS.profile]: 'job', ...annotations },
      spec: { nodeSelector: { group, ...selector }, tolerations: [DEDICATED] },
    });
  await until('the webhook to size pods from the profile', async () => {
    const trial = await cluster.client.create(PODS, podOf('trial', {}, { group: 'fixed' }), {
      query: { dryRun: 'All' },
    });
    return effectiveRequests(trial).cpuCores < 3;
  });
  const create = (...given: Parameters<typeof podOf>) => cluster.client.create(PODS, podOf(...given));
  const started = (name: string) =>
    until(
      `${name} to start`,
      () => kubelet.play({ namespace, name })?.startedSeconds && kubelet.play({ namespace, name }),
    );
  return {
    namespace,
    create,
    started,
    /** Resolves to the node that the test starts on. */
    run: (...given: Parameters<typeof podOf>) =>
      create(...given).then(async () => (await started(given[0]))!.pod.spec!.nodeName!),
    async end(name: string, ending = {}) {
      kubelet.finish({ namespace, name }, ending);
      await until(`${name} to end`, () =>
        /Succeeded|Failed/.test(kubelet.play({ namespace, name })!.pod.status!.phase!),
      );
    },
  };
}

function startAutoscaler(group: string, leastNodes: number) {
  const stop = new AbortController();
  const autoscaler = Object.assign(new TestAutoscaler(cluster, group, { taints: [DEDICATED] }), { leastNodes });
  const running = autoscaler.run(AbortSignal.any([stop.signal, cluster.sandbox.signal]));
  return { autoscaler, stop: () => (stop.abort(), running) };
}

const names = (count: number) => Array.from({ length: count }, (_, index) => `test-${index}`);

describe.concurrent('capacity', () => {
  test('gated tests grow a pool that their requests would fit, and it empties with none evicted', async (context) => {
    const { autoscaler, stop } = startAutoscaler('elastic', 1);
    context.onTestFinished(stop);
    await until('the first node', () => autoscaler.size === 1);
    const ci = await tenant('elastic');

    // Beside the requests of the first two there seems to be room for the peak of the third.
    for (const name of names(3)) await ci.run(name);
    expect(autoscaler.ordered).toHaveLength(2);

    await inParallel(names(12).slice(3), (name) => ci.create(name));
    for (const name of names(12)) await ci.started(name);
    await until('the placeholders to go', () => placeholdersOf('elastic').length === 0);
    expect(autoscaler.ordered.length).toBeGreaterThanOrEqual(6);
    expect(autoscaler.ordered.length).toBeLessThanOrEqual(7);

    const own = seen.filter(inGroup('elastic'));
    expect(own.filter(({ spec }) => spec!.nodeName)).toEqual([]);
    expect(own[0]!.spec!.tolerations).toContainEqual(DEDICATED);
    expect(effectiveRequests(own[0]!).cpuCores).toBeGreaterThanOrEqual(1.5);

    // One test stays on a node that looks nearly empty, for longer than the others take to go.
    autoscaler.leastNodes = 0;
    for (const name of names(11)) await ci.end(name);
    await until('all but one node to go', () => autoscaler.size === 1);
    await ci.end('test-11');
    await until('the pool to empty', () => autoscaler.size === 0);
    expect(autoscaler.evicted).toEqual([]);
    expect(placeholdersOf('elastic')).toEqual([]);
  });

  test('a burst grows a pool from zero in one round, by its declared requests', async (context) => {
    const ci = await tenant('zero');
    const created = await inParallel(names(8), (name) => ci.create(name));
    expect(created.map((one) => effectiveRequests(one).cpuCores)).toEqual(Array(8).fill(3));
    const { autoscaler, stop } = startAutoscaler('zero', 0);
    context.onTestFinished(stop);
    for (const name of names(8)) await ci.started(name);
    // One more may be ordered between a node's arrival and the removal of a placeholder.
    expect(autoscaler.ordered.length).toBeLessThanOrEqual(9);

    for (const name of names(8)) await ci.end(name);
    await until('the pool to empty', () => autoscaler.size === 0 && placeholdersOf('zero').length === 0);
    expect(autoscaler.evicted).toEqual([]);
  });

  test("a test prefers the node that ran its namespace's cache key", async () => {
    const runs = [{ warm: false }, { warm: true, stepSeconds: 55 }];
    const [ci, other] = await Promise.all([tenant('locality', runs), tenant('locality', runs)]);
    const keyed = { annotations: { [ANNOTATIONS.cacheKey]: 'modules' } };
    const busy = await ci.run('resident', {}, { side: 'busy' });
    const warm = await ci.run('first', keyed, { side: 'idle' });
    await ci.end('first');

    expect(await ci.run('unkeyed')).toBe(busy);
    expect(await other.run('foreign', keyed)).toBe(busy);
    expect(await ci.run('second', keyed)).toBe(warm);
  });

  test('a node that keeps losing tests ranks lower', async () => {
    const ci = await tenant('health');
    const busy = await ci.run('resident', {}, { side: 'busy' });
    for (const name of ['lost-1', 'lost-2']) {
      expect(await ci.run(name)).toBe(busy);
      const second = Math.floor(Date.now() / 1000);
      await until('a later second, so that it is another incident', () => Date.now() / 1000 >= second + 1);
      await ci.end(name, { exitCode: 137, podReason: 'Evicted' });
    }
    await until('the node to count as unhealthy', async () => (await past.metric('past_nodes_unhealthy')) === 1);
    expect(await ci.run('next')).not.toBe(busy);
  });
});

test('placeholders come back if deleted, are asked for again after a restart, and go with the need or a pause', async () => {
  const ci = await tenant('fixed');
  for (const name of names(2)) await ci.run(name);
  const waiting = await ci.create('waiting');
  const first = await until('a placeholder', () => placeholdersOf('fixed')[0]);
  await cluster.client.delete(PODS, refOf(first));
  await until('another', () => placeholdersOf('fixed').some(({ metadata }) => metadata!.uid !== first.metadata!.uid));

  await past.operators[0]!.daemon.restart();
  await until('the new leader to want it', async () => (await past.metric('past_placeholders')) === 1);
  await until('just one', () => placeholdersOf('fixed').length === 1);
  await cluster.client.delete(PODS, refOf(waiting));
  await until('it to go', () => placeholders.size === 0);

  await ci.create('paused');
  await until('a placeholder again', () => placeholders.size === 1);
  await cluster.past(['pause']);
  await until('the pause to remove it', () => placeholders.size === 0);
  expect(past.warnings()).toEqual([]);
});
