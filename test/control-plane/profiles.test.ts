// The profile controller against a real API server, with learned runs handed to it as the engine would.
import { setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { profileSettingsSchema } from '../../src/api/settings/profiles.ts';
import { profileName } from '../../src/api/testprofile.ts';
import type { Action } from '../../src/engine/contract.ts';
import { Cache } from '../../src/kube/cache.ts';
import { EventRecorder } from '../../src/kube/events.ts';
import { EVENTS, NAMESPACES } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import type { Context } from '../../src/operator/context.ts';
import { watchProfiles } from '../../src/operator/profiles.ts';
import { ProfileLibrary } from '../../src/profile/library.ts';
import type { Run } from '../../src/profile/run.ts';
import { fromTestProfile, toTestProfile } from '../../src/profile/stored.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { until } from '../support/wait.ts';
import { run, times } from '../unit/profile/runs.ts';

const DAY = 86_400;
const FIXTURE = readFileSync(new URL('../fixtures/testprofile-format-1.yaml', import.meta.url), 'utf8');

let cluster: ControlPlane;
beforeAll(async () => {
  cluster = await startControlPlane({ crds: false });
  await cluster.kubectl(['apply', '--server-side', '--filename=crds/testprofiles.yaml']);
  await until('the kind to be served', () => cluster.client.list(TEST_PROFILES));
});
afterAll(() => cluster?.stop());

async function startReplica({ leads = true, settings = {}, aheadSeconds = 0 } = {}) {
  const { client } = cluster;
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const log = pino({ level: 'silent' });
  const synced: Promise<void>[] = [];
  const listeners: ((action: Action) => void)[] = [];
  const watch = (cache: Cache<any>) => {
    void cache.run(stop.signal);
    synced.push(cache.synced);
    return cache;
  };
  const context = {
    client,
    log,
    watch,
    settings: { profiles: profileSettingsSchema.parse(settings) },
    registry: new Registry(),
    profiles: new ProfileLibrary(),
    namespaces: watch(new Cache(client, NAMESPACES)),
    events: new EventRecorder(client, log),
    nowSeconds: () => Date.now() / 1000 + aheadSeconds,
    onAction: (listener: (action: Action) => void) => void listeners.push(listener),
  } as unknown as Context;
  const controller = watchProfiles(context);
  await Promise.all(synced);
  const done = leads ? controller(context, stop.signal) : undefined;
  const end = () => (stop.abort(), done);
  onTestFinished(end);
  return {
    end,
    ids: (namespace: string, key = 'unit') => context.profiles.get(namespace, key)?.runs.map(({ id }) => id),
    metrics: () => context.registry.metrics(),
    learn(namespace: string, learned: Run, key = 'unit') {
      context.profiles.add({ namespace, key }, learned);
      for (const listener of listeners)
        listener({ type: 'learned', pod: { namespace, profileKey: key }, run: learned } as Action);
    },
  };
}

const runOf = (id: string, more: Partial<Run> = {}) => run(60, 1, { id, ...more });
const refOf = (namespace: string, key = 'unit') => ({ namespace, name: profileName(key) });
const stored = (namespace: string, key = 'unit') => cluster.client.get(TEST_PROFILES, refOf(namespace, key));
const storedIds = async (namespace: string) => (await stored(namespace))?.spec.runs.map(({ id }) => id);
const keysIn = async (namespace: string) =>
  (await cluster.client.list(TEST_PROFILES, { namespace })).map(({ spec }) => spec.key).sort();
const create = (namespace: string, key: string, runs: Run[], formatVersion = 1) => {
  const object = toTestProfile({ namespace, key, runs });
  return cluster.client.create(TEST_PROFILES, { ...object, spec: { ...object.spec, formatVersion } });
};

test('runs that end together are stored in one write, reach a standby, and show in kubectl', async () => {
  const namespace = await cluster.namespace();
  const [leader, standby] = [await startReplica(), await startReplica({ leads: false })];
  const ids = times(8, (i) => `shard-${i}`);
  for (const id of ids) leader.learn(namespace, runOf(id));
  await until('the standby to have them', () => standby.ids(namespace)?.length === 8);
  expect(await stored(namespace)).toMatchObject({ metadata: { generation: 1 } });
  expect(leader.ids(namespace)).toEqual(ids);
  expect(await cluster.kubectl(['get', 'tprof', '-n', namespace])).toMatch(
    /KEY +RUNS +TRUST +DURATION +CPU +MEMORY +AGE\nunit-\w+ +unit +8 +Trusted +1m +1 +1216Mi /,
  );

  await cluster.client.delete(TEST_PROFILES, refOf(namespace));
  await until('both to forget it', () => !leader.ids(namespace) && !standby.ids(namespace));
});

test('writers that race lose no run, and store none twice', async () => {
  const namespace = await cluster.namespace();
  const writers = [await startReplica(), await startReplica(), await startReplica()];
  const expected: string[] = [];
  for (let round = 0; round < 3; round++) {
    for (const [index, writer] of writers.entries()) {
      for (const id of [`${round}-${index}`, `${round}-shared`]) writer.learn(namespace, runOf(id));
      expected.push(`${round}-${index}`);
    }
    expected.push(`${round}-shared`);
    await until('all to be stored', async () => expected.length <= ((await storedIds(namespace))?.length ?? 0));
  }
  expect((await storedIds(namespace))!.sort()).toEqual(expected.sort());
});

test('runs wait out an API server outage, and a clean stop stores the last ones', async () => {
  const namespace = await cluster.namespace();
  const leader = await startReplica();
  const restarted = cluster.apiServer.restart();
  leader.learn(namespace, runOf('during', { outcome: 'oom' }));
  await restarted;
  await until('it to be stored', () => storedIds(namespace));
  leader.learn(namespace, runOf('last'));
  await leader.end();
  await until('the last write', async () => (await storedIds(namespace))?.length === 2);
  expect(await storedIds(namespace)).toEqual(['during', 'last']);
});

test('a copy made with kubectl carries its runs, keeps its labels, and stays under 32 KiB as it fills', async () => {
  const [from, to] = [await cluster.namespace(), await cluster.namespace()];
  await cluster.kubectl(['apply', '-f', '-'], FIXTURE.replace('namespace: ci', `namespace: ${from}`));
  const { name } = refOf(from, 'shop/unit');
  const copy = parse(await cluster.kubectl(['get', 'testprofile', name, '-n', from, '-o', 'yaml']));
  expect(copy.spec).toEqual(parse(FIXTURE).spec);
  const metadata = { name, namespace: to, labels: { team: 'shop' } };
  await cluster.kubectl(['apply', '-f', '-'], JSON.stringify({ ...copy, metadata }));

  const leader = await startReplica();
  await until('the copy to be read', () => leader.ids(to, 'shop/unit')?.length === 5);
  const usage = { meanCpuCores: 1.234, peakMemoryBytes: 2e9, kernelPeakBytes: 2e9 };
  const containers = Object.fromEntries(times(12, (i) => [`step-${i}`, usage]));
  for (let i = 0; i < 60; i++) leader.learn(to, run(5000, 1, { id: `r${i}`, containers }), 'shop/unit');
  await until('the runs', async () => fromTestProfile((await stored(to, 'shop/unit'))!).runs.at(-1)!.id === 'r59');
  const yaml = await cluster.kubectl(['get', 'testprofile', name, '-n', to, '-o', 'yaml', '--show-managed-fields']);
  expect(yaml.length).toBeGreaterThan(20 * 1024);
  expect(yaml.length).toBeLessThan(32 * 1024);
  expect(parse(yaml).metadata.labels).toEqual({ team: 'shop' });
});

test('corrupt and newer profiles are reported, left untouched and treated as absent', async () => {
  const namespace = await cluster.namespace();
  const leader = await startReplica();
  await create(namespace, 'corrupt', [runOf('a')]);
  await until('it to be read', () => leader.ids(namespace, 'corrupt'));
  const damage = [{ op: 'replace', path: '/spec/runs/0/memory', value: '/w==' }];
  const before = [
    await cluster.client.patch(TEST_PROFILES, refOf(namespace, 'corrupt'), damage, { type: 'json' }),
    await create(namespace, 'newer', [runOf('a')], 2),
  ];
  const messages = await until('both Events', async () => {
    const events = await cluster.client.list(EVENTS, { namespace });
    return events.length === 2 && events.map(({ reason, message }) => `${reason} ${message}`).sort();
  });
  expect(messages).toEqual([
    expect.stringMatching(/^Unreadable .*spec.runs\[0\].memory is not as long/),
    expect.stringMatching(/^Unreadable .*its format is 2/),
  ]);

  for (const key of ['corrupt', 'newer']) leader.learn(namespace, runOf('b'), key);
  await until('both runs to be dropped', async () => (await leader.metrics()).includes('{reason="unreadable"} 2'));
  expect([leader.ids(namespace, 'corrupt'), leader.ids(namespace, 'newer')]).toEqual([undefined, undefined]);
  expect(await cluster.client.list(TEST_PROFILES, { namespace })).toEqual(before);
  expect(await leader.metrics()).toContain('past_profiles{state="unreadable"} 2');
});

test('the API server refuses absurd figures', async () => {
  const namespace = await cluster.namespace();
  const absurd = FIXTURE.replace('namespace: ci', `namespace: ${namespace}`).replace('Cores: 2.5', 'Cores: 99999');
  await expect(cluster.kubectl(['apply', '-f', '-'], absurd)).rejects.toThrow(/runs\[0\].peakCpuCores/);
});

test('runs of a namespace that is gone are dropped', async () => {
  const leader = await startReplica();
  leader.learn('gone', runOf('a'));
  await until('the run to be dropped', async () => (await leader.metrics()).includes('{reason="refused"} 1'));
  expect(leader.ids('gone')).toBeUndefined();
});

test('past the cap, the longest unused profile makes room, in its own namespace only', async () => {
  const [full, other] = [await cluster.namespace(), await cluster.namespace()];
  const endedIn = (seconds: number) => [runOf('a', { endedSeconds: Date.now() / 1000 + seconds })];
  await create(other, 'oldest', endedIn(0));
  await create(full, 'recent', endedIn(20));
  await create(full, 'old', endedIn(10));
  const leader = await startReplica({ settings: { maxPerNamespace: 2 } });
  leader.learn(full, endedIn(30)[0]!, 'new');
  await until('room to be made', async () => (await keysIn(full)).join() === 'new,recent');
  expect(await keysIn(other)).toEqual(['oldest']);
});

test('unused profiles expire, when their time comes, but unreadable ones do not', async () => {
  const namespace = await cluster.namespace();
  const aheadSeconds = 40 * DAY;
  const endedAgo = (seconds: number) => [runOf('a', { endedSeconds: Date.now() / 1000 + aheadSeconds - seconds })];
  await create(namespace, 'newer', endedAgo(35 * DAY), 2);
  await create(namespace, 'unused', endedAgo(35 * DAY));
  await create(namespace, 'due soon', endedAgo(30 * DAY - 4));
  await create(namespace, 'used', endedAgo(29 * DAY));
  await startReplica({ aheadSeconds });
  await until('two to expire', async () => (await keysIn(namespace)).length <= 2);
  expect(await keysIn(namespace)).toEqual(['newer', 'used']);
});
