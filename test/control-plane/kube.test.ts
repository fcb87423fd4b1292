import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Cache } from '../../src/kube/cache.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { Election, type Term } from '../../src/kube/election.ts';
import { LeaseObserver } from '../../src/kube/lease.ts';
import { CONFIG_MAPS, LEASES, PODS, resource } from '../../src/kube/resources.ts';
import { aborted } from '../../src/kube/time.ts';
import { changePod } from '../../src/operator/gates.ts';
import { remindKubelets } from '../../src/operator/reminders.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER, SCHEDULING_GATE } from '../../src/api/names.ts';
import { pod } from '../support/builders.ts';
import { type ControlPlane, inParallel, startControlPlane } from '../support/control-plane.ts';
import { Link } from '../support/link.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
const log = { warn() {} };

beforeAll(async () => {
  cluster = await startControlPlane();
});
afterAll(() => cluster?.stop());

/** A client of the cluster behind a link that can be broken, for one test. */
async function linked() {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const link = new Link(cluster.admin.server);
  const client = new KubeClient({ ...cluster.client.connection, server: await link.open(stop.signal) });
  return { link, client, signal: stop.signal };
}

test('calls share one connection', async () => {
  const { link, client } = await linked();
  for (let call = 0; call < 20; call++) await client.list(CONFIG_MAPS, { namespace: 'default' });
  expect(link.connections).toBe(1);
});

test('a silent link costs one timeout, however many connections were idle', async () => {
  const { link, client } = await linked();
  const list = () => client.list(CONFIG_MAPS, { namespace: 'default' }, { retries: 1, timeoutSeconds: 3 });
  await Promise.all(Array.from({ length: 8 }, list));
  link.silence();
  await expect(list()).resolves.toBeInstanceOf(Array);
});

test("a refused change to a pod does not quote the pod's environment", async () => {
  const given = pod(await cluster.namespace(), 'secretive');
  given.spec.containers[0].env = [{ name: 'TOKEN', value: 'hunter2' }];
  await cluster.client.create(PODS, given);
  const change = [{ op: 'replace', path: '/spec/containers/0/env/0/value', value: 'hunter3' }];
  const refusal = await cluster.client.patch(PODS, given.metadata, change, { type: 'json' }).catch((error) => error);
  expect(refusal.message).toContain('may not change fields');
  expect(refusal.message).not.toContain('hunter');
});

describe('a cache', () => {
  async function watched(watchSeconds = 2) {
    const namespace = await cluster.namespace();
    const { link, client, signal } = await linked();
    const create = (name: string) => cluster.client.create(CONFIG_MAPS, { metadata: { namespace, name } });
    const remove = (name: string) => cluster.client.delete(CONFIG_MAPS, { namespace, name });
    const cache = new Cache(client, CONFIG_MAPS, { namespace, watchSeconds, log });
    const changes: string[] = [];
    cache.subscribe((now, before) => changes.push(now ? `+${now.metadata.name}` : `-${before.metadata.name}`));
    await create('first');
    void cache.run(signal);
    await cache.synced;
    await create('second');
    await until('the watch', () => cache.size === 2);
    return { link, cache, changes, create, remove };
  }

  test.each(['reset', 'silence'] as const)('heals after a %s', async (fault) => {
    const { link, cache, changes, create } = await watched();
    link[fault]();
    await create('third');
    await until('the change', () => cache.size === 3);
    expect(changes).toEqual(['+first', '+second', '+third']);
  });

  test('catches up on demand, though its watch has silently died', async () => {
    const { link, cache, create, remove } = await watched(3600);
    link.silence();
    await create('third');
    await remove('first');
    await cache.catchUp();
    expect([...cache.values()].map(({ metadata }) => metadata.name)).toEqual(['second', 'third']);
    await create('fourth');
    await until('it to go on watching', () => cache.size === 3);
  });

  test('finds what it missed while the API server restarted, and tells a reused name apart', async () => {
    const { link, changes, create, remove } = await watched();
    link.down = true;
    link.reset();
    await remove('first');
    await remove('second');
    await create('second');
    // The new server's history begins after these changes, so it answers the old watch with 410 Gone.
    await cluster.apiServer.kill();
    await cluster.apiServer.start();
    link.down = false;
    await until('the changes', () => changes.length === 5);
    expect(changes.slice(2)).toEqual(['-second', '+second', '-first']);
  });

  test('lists in pages and groups by an index', async () => {
    const namespace = await cluster.namespace();
    const names = Array.from({ length: 520 }, (_, index) => `map-${index}`);
    await inParallel(names, (name) =>
      cluster.client.create(CONFIG_MAPS, { metadata: { namespace, name }, data: { group: name.at(-1) } }),
    );
    const cache = new Cache(cluster.client, CONFIG_MAPS, { namespace });
    const inGroup = cache.index((map) => map.data.group);
    void cache.run((await linked()).signal);
    await cache.synced;
    expect([cache.size, inGroup('7').length]).toEqual([520, 52]);
    await cluster.client.patch(CONFIG_MAPS, { namespace, name: 'map-7' }, { data: { group: 'other' } });
    await until('the move', () => inGroup('other').length === 1);
    expect(inGroup('7')).toHaveLength(51);
  });

  test('of an optional kind that is not installed is empty', async () => {
    const cache = new Cache(cluster.client, resource('example.com/v1', 'Thing', 'things'), { optional: true });
    void cache.run((await linked()).signal);
    await cache.synced;
    expect(cache.size).toBe(0);
  });
});

describe('an election', () => {
  async function candidate(name: string, identity: string, leaseSeconds: number) {
    const { link, client, signal } = await linked();
    const observer = new LeaseObserver(client, { namespace: 'default', name }, log);
    void observer.cache.run(signal);
    await observer.cache.synced;
    const stop = new AbortController();
    const terms: Term[] = [];
    const lead = (term: Term) => (terms.push(term), aborted(term.signal));
    const done = new Election(client, observer, { identity, leaseSeconds, log }).run(
      lead,
      AbortSignal.any([signal, stop.signal]),
    );
    return { link, observer, terms, stop: () => (stop.abort(), done) };
  }

  test('hands over on a clean stop, without waiting for the Lease to lapse', async () => {
    const first = await candidate('clean', 'first', 3600);
    await until('a leader', () => first.terms.length);
    const second = await candidate('clean', 'second', 3600);
    expect([second.observer.fresh, second.terms]).toEqual([true, []]);
    await first.stop();
    await until('the handover', () => second.terms.length);
    expect(first.terms[0].held()).toBe(false);
  });

  test('deposes a leader that is cut off before another leads, and its writes are refused', async () => {
    const first = await candidate('cut', 'first', 4);
    await until('a leader', () => first.terms.length);
    const second = await candidate('cut', 'second', 4);
    const fenced = new KubeClient(cluster.client.connection, { mayWrite: () => first.terms.at(-1).held() });
    first.link.down = true;
    first.link.reset();
    await until('the takeover', () => second.terms.length);
    await expect(fenced.create(CONFIG_MAPS, { metadata: { namespace: 'default', name: 'late' } })).rejects.toThrow(
      'not the leader',
    );
  });

  test("judges a Lease by its renewals, and not by its holder's clock", async () => {
    const ref = { namespace: 'default', name: 'skewed' };
    const spec = (second: number) => ({
      holderIdentity: 'other',
      leaseDurationSeconds: 3600,
      renewTime: `2001-01-01T00:00:0${second}.000000Z`,
    });
    await cluster.client.create(LEASES, { metadata: ref, spec: spec(0) });
    const { observer, terms } = await candidate(ref.name, 'mine', 3600);
    expect([observer.fresh, observer.free]).toEqual([false, false]);
    await cluster.client.patch(LEASES, ref, { spec: spec(1) });
    await until('the renewal', () => observer.fresh);
    expect(terms).toEqual([]);
  });
});

test("lifting PAST's gate keeps the others, can be repeated, and spares a pod that took the name", async () => {
  const ref = { namespace: 'default', name: 'gated' };
  const schedulingGates = [{ name: 'example.com/other' }, { name: SCHEDULING_GATE }];
  const { metadata } = await cluster.client.create(PODS, pod(ref.namespace, ref.name, { spec: { schedulingGates } }));
  const read = () => cluster.client.get(PODS, ref);

  expect(await changePod(cluster.client, { ...ref, uid: 'an-earlier-pod' }, { lift: true })).toBe(false);
  expect((await read()).spec.schedulingGates).toEqual(schedulingGates);
  for (const goSeconds of [0, 60])
    expect(await changePod(cluster.client, { ...ref, uid: metadata.uid }, { lift: true, goSeconds })).toBe(true);
  expect(await read()).toMatchObject({
    metadata: { annotations: { [ANNOTATIONS.go]: '1970-01-01T00:01:00.000Z' } },
    spec: { schedulingGates: [{ name: 'example.com/other' }] },
  });
  expect(await changePod(cluster.client, { ...ref, name: 'absent', uid: metadata.uid }, { lift: true })).toBe(false);
});

test('a pod whose open init gate goes on running is changed again, and one whose gate is closed is not', async () => {
  const namespace = await cluster.namespace();
  const { client, signal } = await linked();
  const pods = new Cache(client, PODS, { namespace });
  const status = { initContainerStatuses: [{ name: INIT_GATE_CONTAINER, state: { running: {} } }] };
  for (const [name, annotations] of Object.entries({ closed: {}, open: { [ANNOTATIONS.go]: 'now' } })) {
    const spec = { initContainers: [{ name: INIT_GATE_CONTAINER, image: 'past' }] };
    await client.create(PODS, pod(namespace, name, { annotations, spec }));
    await client.patch(PODS, { namespace, name }, { status }, { subresource: 'status' });
  }
  void pods.run(signal);
  void remindKubelets({ client, pods, log, nowSeconds: () => 0 }, signal);
  const reminded = (name: string) => pods.get({ namespace, name })?.metadata.annotations?.[ANNOTATIONS.released];
  await until('a reminder', () => reminded('open'));
  expect(reminded('closed')).toBeUndefined();
});
