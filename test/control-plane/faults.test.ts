// The short form of the fault run, and then proof that each of its checks can fail. `npm run bench -- faults` is the
// long form. Set FAULT_SEED for another order of faults.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../../src/api/names.ts';
import { profileName } from '../../src/api/testprofile.ts';
import { isFinal } from '../../src/api/testrun-status.ts';
import { EVENTS, pathOf, PODS, type Ref, refOf } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import { pod } from '../support/builders.ts';
import { extenderClient, readKeys } from '../support/extender-client.ts';
import * as checks from '../support/faults/checks.ts';
import { runFaults } from '../support/faults/run.ts';
import { Stage } from '../support/faults/stage.ts';
import { KINDS, SECRET } from '../support/faults/workload.ts';
import { named, preparedPod } from '../support/prepared.ts';
import { until } from '../support/wait.ts';

let stage: Stage;

beforeAll(async () => {
  stage = await Stage.start(6);
});
afterAll(() => stage?.cluster.stop());

test('under every fault, no test is lost or run twice and nothing is left gated, leaked, overbooked or damaged', async () => {
  const { violations } = await runFaults(stage, {
    seed: Number(process.env.FAULT_SEED ?? 1),
    tests: 100,
    calmSeconds: 3,
  });
  expect(Object.values(violations).flat()).toEqual([]);

  // The checks had something to judge.
  const plays = [...stage.kubelet.plays.values()];
  expect(plays.some(({ pod }) => pod.metadata.annotations?.[ANNOTATIONS.plannedStart])).toBe(true);
  expect(stage.interrupted.size).toBeGreaterThan(0);
  const profiles = await stage.cluster.client.list(TEST_PROFILES);
  expect(profiles.flatMap(({ spec }) => spec.runs).some(({ id }) => stage.kubelet.plays.has(id))).toBe(true);
}, 600_000);

test("no test's environment has reached a log, an Event, a status or a profile", async () => {
  const { client } = stage.cluster;
  const events = await client.list(EVENTS);
  expect(events.some(({ source }) => source?.component === 'past')).toBe(true);
  expect(stage.past.warnings()).not.toEqual([]);
  const logs = stage.past.operators.map(({ daemon }) => daemon.logs());
  const statuses = (await client.list(TEST_RUNS)).map(({ status }) => status);
  expect(JSON.stringify([logs, events, statuses, await client.list(TEST_PROFILES)])).not.toContain(SECRET);
});

describe('its checks find', () => {
  const finished = (ref: Ref) => until('it to finish', () => isFinal(stage.workload.runs.get(ref)?.status?.phase));
  const probe = (memory: string, key = 'probe') =>
    preparedPod(
      stage.cluster,
      pod(stage.workload.namespace, 'probe', { memory, annotations: { [ANNOTATIONS.profile]: key } }),
    );

  async function create(made) {
    const created = await stage.cluster.client.create(PODS, made);
    onTestFinished(() => stage.cluster.client.delete(PODS, refOf(created), { gracePeriodSeconds: 0 }));
    return created;
  }

  test('a test that is lost', async () => {
    const ref = await stage.workload.submit(['build', 'unit']);
    await stage.cluster.client.delete(TEST_RUNS, ref);
    expect(await checks.lostOrRunTwice(stage)).toContain(`${ref.name}/unit/0 is lost: it never ran to its end`);
  });

  test('a test that runs twice', async () => {
    const { client } = stage.cluster;
    const ref = await stage.workload.submit(['lint']);
    await finished(ref);
    // With its pod and its status gone, nothing says that it has run.
    const selection = { namespace: ref.namespace, labelSelector: `${LABELS.testRun}=${ref.name}` };
    await client.call('DELETE', pathOf(PODS, selection), {}, { query: { labelSelector: selection.labelSelector } });
    await until('its pod to go', async () => (await client.list(PODS, selection)).length === 0);
    await client.patch(TEST_RUNS, ref, { status: null }, { subresource: 'status' });
    await until('the second run', async () => {
      expect((await checks.lostOrRunTwice(stage)).join()).toContain(`${ref.name}/lint/0 ran again`);
      return true;
    });
    await until('it to finish again', async () => isFinal((await client.get(TEST_RUNS, ref)).status?.phase));
  });

  test('a pod that is left gated', async () => {
    const schedulingGates = [{ name: SCHEDULING_GATE }, { name: 'example.com/never-lifted' }];
    await create(pod('default', 'forgotten', { spec: { schedulingGates } }));
    expect(await checks.leftGated(stage)).toContain('forgotten is still gated');
  });

  test('memory that is overbooked', async () => {
    expect(checks.overbookedMemory(stage)).toEqual([]);
    // Three that the kubelet admits by their requests, put on one node behind PAST's back.
    const [nodeName] = stage.nodes;
    const template = await probe('1Gi', 'shop/hungry');
    template.spec = { ...template.spec, schedulingGates: undefined, nodeName };
    for (const name of ['a', 'b', 'c']) await create(named(template, `hungry-${name}`));
    const needed = (3 * KINDS.hungry.use.memoryBytes) / 2 ** 20;
    await until('all three to run', () =>
      checks.overbookedMemory(stage).join().includes(`${nodeName} needed ${needed}`),
    );
  });

  test('a profile that is damaged', async () => {
    const { client } = stage.cluster;
    const refTo = (key: string) => ({ namespace: stage.workload.namespace, name: profileName(key) });
    const copyRuns = async (from: string, to: string) => {
      const { runs } = (await client.get(TEST_PROFILES, refTo(from))).spec;
      await client.patch(TEST_PROFILES, refTo(to), { spec: { runs } });
    };
    await copyRuns('shop/job', 'shop/unit');
    await client.delete(TEST_PROFILES, refTo('shop/broken'));
    const found = (await checks.damagedProfiles(stage)).join('\n');
    expect(found).toContain('shop/unit holds a run that has the wrong memory');
    expect(found).toContain('shop/broken is gone');
  });

  test('a booking that is leaked', async () => {
    // The extender books a pod that does not exist, and keeps that for a minute.
    const node = [...stage.nodes].at(-1);
    const { metadata, spec } = named(await probe('64Mi'), 'phantom');
    const Pod = {
      metadata: { ...metadata, uid: randomUUID(), creationTimestamp: new Date() },
      spec: { ...spec, schedulingGates: undefined },
    };
    const call = extenderClient((await stage.past.leader()).extenderPort, readKeys(stage.past.schedulerTls));
    await until('the booking', async () => (await call('filter', { Pod, NodeNames: [node] })).body.NodeNames.length);
    expect(await checks.leakedBookings(stage, 4)).toContain(`${node} is empty, and PAST does not give it away`);
  });
});
