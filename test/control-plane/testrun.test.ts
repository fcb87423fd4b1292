import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { toSeconds, toTimestamp } from '../../src/api/duration.ts';
import { LABELS } from '../../src/api/names.ts';
import { isFinal } from '../../src/api/testrun-status.ts';
import { EVENTS, PODS, refOf, RESOURCE_QUOTAS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import { withRun } from '../../src/profile/history.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { pod as podOf } from '../support/builders.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { byCommand, type FakeKubelet } from '../support/fake-kubelet.ts';
import { type Past, startPast } from '../support/past.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let kubelet: FakeKubelet;
let past: Past;

beforeAll(async () => {
  cluster = await startControlPlane({ controllerManager: true, scheduler: true });
  await cluster.addNodes(1, { cpu: '64', labels: { use: 'any' } });
  for (const use of ['suspend', 'reserve', 'shards']) await cluster.addNodes(1, { cpu: '4', labels: { use } });
  for (const speed of ['slow', 'fast'])
    await cluster.addNodes(1, {
      cpu: '8',
      labels: { use: 'priced', speed, 'node.kubernetes.io/instance-type': speed },
    });
  await cluster.addNodes(1, { cpu: '4', labels: { use: 'ballast' } });
  kubelet = await cluster.startKubelet((pod) =>
    pod.spec!.containers[0]!.image === 'missing'
      ? { stuck: { reason: 'ErrImagePull', message: 'no such image' } }
      : byCommand(pod),
  );
  const pools = Object.entries({ slow: 1, fast: 9 }).map(([name, pricePerNodeHour]) => ({
    name,
    pricePerNodeHour,
    nodeSelector: { speed: name },
  }));
  past = await startPast(cluster, { pools, capacity: { enabled: false } });
});
afterAll(() => cluster?.stop());

const QUICK = ['true'];
const UNTIL_TOLD = ['wait'];
const cores = (cpu: number) => ({ resources: { requests: { cpu } } });

/** A namespace of its own, whose runs go to the nodes with this `use`. */
async function tenant(use = 'any', labels = {}) {
  const namespace = await cluster.namespace('runs', labels);
  const get = async (name: string) => (await cluster.client.get(TEST_RUNS, { namespace, name }))!;
  const pods = () => cluster.client.list(PODS, { namespace });
  const when = (name: string, what: string, holds: (run: any) => unknown) =>
    until(`${name}: ${what}`, async () => {
      const run = await get(name);
      return run.status?.phase && holds(run) ? (run as any) : undefined;
    });
  const inPhase = async (name: string, test: string, phase: string) =>
    entry(await when(name, `${test} ${phase}`, (run) => entry(run, test)?.phase === phase), test);
  return {
    namespace,
    get,
    pods,
    when,
    inPhase,
    create: (name: string, tests: object[], spec: any = {}) =>
      cluster.client.create(TEST_RUNS, {
        metadata: { namespace, name },
        spec: {
          suite: 'suite',
          tests: tests.map((one) => ({ image: 'busybox', command: QUICK, ...one })),
          ...spec,
          podTemplate: { ...spec.podTemplate, spec: { nodeSelector: { use }, ...spec.podTemplate?.spec } },
        },
      }),
    edit: (name: string, spec: object) => cluster.client.patch(TEST_RUNS, { namespace, name }, { spec }),
    finished: (name: string) => when(name, 'finished', (run) => isFinal(run.status.phase)),
    end: async (name: string, test: string, ending = {}) =>
      kubelet.finish({ namespace, name: (await inPhase(name, test, 'Running')).pod }, ending),
    plays: () => [...kubelet.plays.values()].filter(({ pod }) => pod.metadata!.namespace === namespace),
    /** Stores a profile of flat runs, and waits until plans use it. */
    async teach(
      test: string,
      runs: { seconds: number; cpu?: number; nodeClass?: string; shards?: number }[],
      samples = 2,
    ) {
      const identity = { namespace, key: `suite/${test}` };
      let profile;
      for (const { seconds, cpu = 1, ...rest } of [runs, runs, runs, runs].flat()) {
        const run = {
          stepSeconds: seconds / samples,
          cpuCores: Array(samples).fill(cpu),
          memoryBytes: [],
          endedSeconds: Date.now() / 1000,
        };
        profile = withRun(profile, identity, { ...run, ...rest, outcome: 'complete' });
      }
      await cluster.client.create(TEST_PROFILES, toTestProfile(profile!));
      await until('a plan that uses the profile', async () => {
        const spec = { suite: 'suite', notBefore: '2099-01-01T00:00:00Z', tests: [{ name: test, image: 'busybox' }] };
        const probe = await cluster.client.create(TEST_RUNS, { metadata: { namespace, generateName: 'probe-' }, spec });
        const { status } = await when(probe.metadata.name!, 'a status', () => true);
        await cluster.client.delete(TEST_RUNS, refOf(probe));
        return status.predictedFinish;
      });
    },
  };
}

const entry = (run: any, name: string) => run.status.tests?.find((test: any) => test.name === name);
const condition = (run: any, type: string) => run.status.conditions.find((one: any) => one.type === type);

describe.concurrent('at apply', () => {
  const apply = (tests: object[], spec = {}, name = 'run') =>
    cluster.client.create(TEST_RUNS, { metadata: { namespace: 'default', name }, spec: { tests, ...spec } } as any, {
      query: { dryRun: 'All' },
      timeoutSeconds: 120,
    });
  const a = { name: 'a', image: 'busybox' };
  const many = (count: number, more = {}) =>
    Array.from({ length: count }, (_, i) => ({ ...a, name: `t${i}`, ...more }));

  test.for([
    [[a, a], {}, /spec.tests\[1\]: Duplicate/],
    [[{ name: 'a' }], {}, /spec.tests: .*needs an image/],
    [[{ ...a, resources: { requests: { memory: '4 gigs' } } }], {}, /spec.tests\[0\].resources.requests.memory/],
    [[{ ...a, resources: { limits: { cpu: -1 } } }], {}, /spec.tests\[0\].resources.limits.cpu/],
    [[{ ...a, timeout: '10 minutes' }], {}, /spec.tests\[0\].timeout/],
    [[{ ...a, timeout: '0s' }], {}, /spec.tests\[0\].timeout: .*above zero/],
    [[{ ...a, shards: 257 }], {}, /spec.tests\[0\].shards: .*256/],
    [[{ ...a, shards: 'auto' }], {}, /spec.tests\[0\].maxShards: .*required/],
    [many(1001), {}, /spec.tests: Too many/],
    [many(4, { shards: 251 }), {}, /spec.tests: .*at most 1000/],
    [[a], { deadline: 'tomorrow' }, /spec.deadline: .*such as 45m/],
    [[a], { deadline: '2030-02-31T00:00:00Z' }, /spec.deadline/],
    [[a], { deadline: '2030-01-31T9:00:00Z' }, /spec.deadline: .*such as 45m/],
    [[a], { deadline: '9999999999h' }, /spec.deadline/],
    [[a], { notBefore: '22:00' }, /spec.notBefore/],
    [[a], { notBefore: '2030-01-02T00:00:00Z', deadline: '2030-01-01T00:00:00Z' }, /spec.deadline: .*after notBefore/],
  ] as [object[], object, RegExp][])('refusal %#: $2', async ([tests, spec, message]) => {
    await expect(apply(tests, spec)).rejects.toThrow(message);
  });

  test('takes what a Pod takes, and the most tests allowed', async () => {
    const tests = many(1000, { resources: { requests: { cpu: 0.5, memory: '1.5Gi' }, limits: { cpu: '1e3' } } });
    expect((await apply(tests, { deadline: '1h30m' })).status).toEqual({ observedGeneration: -1 });
  });

  test('what runs cannot be changed', async () => {
    const runs = await tenant();
    await runs.create('run', [{ name: 'a', ...cores(0.5) }], { suspend: true });
    await runs.edit('run', { deadline: '1h' });
    await expect(runs.edit('run', { tests: [{ ...a, ...cores(2) }] })).rejects.toThrow(
      /spec.tests: .*cannot be changed/,
    );
    await expect(runs.edit('run', { podTemplate: { spec: { hostPID: true } } })).rejects.toThrow(/cannot be changed/);
  });
});

describe.concurrent('a TestRun', () => {
  test('runs in order of needs, with shards, retries, skips, Events and kubectl wait', async (context) => {
    const runs = await tenant();
    const kubectl = (...args: string[]) => cluster.kubectl([...args, `--namespace=${runs.namespace}`]);
    await runs.create('run', [
      { name: 'build' },
      { name: 'unit', needs: ['build'], shards: 2 },
      { name: 'broken', command: ['false'], retries: 1 },
      { name: 'deploy', needs: ['unit', 'broken'] },
    ]);
    await kubectl('wait', '--for=condition=Finished', 'ptr/run', '--timeout=100s');
    const run = await runs.get('run');
    expect(run.status!.tests!.map(({ phase }) => phase).join()).toBe('Succeeded,Succeeded,Succeeded,Failed,Skipped');
    expect(entry(run, 'build')).toMatchObject({ node: 'node-1', plannedStart: expect.any(String) });
    expect(await kubectl('get', 'testruns')).toMatch(/PHASE +DONE +REASON.*\nrun +Failed +5\/5/);

    const played = (name: string) => runs.plays().filter(({ pod }) => pod.metadata!.labels![LABELS.test] === name);
    const shardOf = ({ pod }: any) => pod.spec.containers[0].env.map(({ value }: any) => value).join('/');
    expect(played('unit').map(shardOf).sort()).toEqual(['0/2', '1/2']);
    expect(played('unit')[0]!.boundSeconds).toBeGreaterThan(played('build')[0]!.endedSeconds!);
    expect(played('broken').map(({ pod }) => pod.spec!.schedulerName)).toEqual(['past', 'past']);
    await context.expect
      .poll(async () => (await cluster.client.list(EVENTS, runs)).map(({ reason }) => reason), { timeout: 30_000 })
      .toEqual(expect.arrayContaining(['Started', 'Retrying', 'TestFailed', 'Failed']));
  });

  test('takes its pods with it when deleted, or when its time to live ends', async () => {
    const runs = await tenant();
    await runs.create('brief', [{ name: 'a' }], { ttlSecondsAfterFinished: 0 });
    const run = await runs.create('run', [{ name: 'a', command: UNTIL_TOLD }]);
    await runs.inPhase('run', 'a', 'Running');
    await cluster.client.delete(TEST_RUNS, refOf(run));
    await until('no runs', async () => (await cluster.client.list(TEST_RUNS, runs)).length === 0);
    await until('no pods', async () => (await runs.pods()).length === 0);
    expect(runs.plays()).toHaveLength(2);
  });

  test('reruns a test that was evicted or deleted without using retries, and limits its time', async () => {
    const runs = await tenant();
    await runs.create('run', [{ name: 'a', command: UNTIL_TOLD, timeout: '10m' }]);
    const attempt = async (count: number) =>
      entry(
        await runs.when(
          'run',
          `attempt ${count}`,
          ({
            status: {
              tests: [a],
            },
          }) => (a.attempt ?? 0) === count && a.phase === 'Running',
        ),
        'a',
      );
    await runs.end('run', 'a', { exitCode: 137, podReason: 'Evicted' });
    await cluster.client.delete(PODS, { ...runs, name: (await attempt(1)).pod });
    const ref = { namespace: runs.namespace, name: (await attempt(2)).pod };
    const limit = await until(
      'a limit',
      async () => (await cluster.client.get(PODS, ref))!.spec!.activeDeadlineSeconds,
    );
    expect(limit).toBeGreaterThan(600);
    await runs.end('run', 'a', { exitCode: 137, podReason: 'DeadlineExceeded' });
    expect(entry(await runs.finished('run'), 'a')).toMatchObject({ reason: 'TimedOut', disruptions: 2 });
  });

  test('shows what is wrong', async () => {
    const runs = await tenant();
    await runs.create('cycle', [{ name: 'a', needs: ['a'] }]);
    await runs.create('typo', [{ name: 'a' }], { podTemplate: { spec: { nodeSelecter: {} } } });
    await runs.create('run', [
      { name: 'image', image: 'missing' },
      { name: 'huge', ...cores(500) },
      { name: 'invalid', resources: { requests: { cpu: 2 }, limits: { cpu: 1 } } },
    ]);
    expect(condition(await runs.finished('cycle'), 'Stalled').message).toMatch(/spec.tests\[0\].needs: forms a cycle/);
    expect(entry(await runs.finished('typo'), 'a').message).toMatch(/unknown field "spec.nodeSelecter"/);
    const run = await runs.when('run', 'causes', ({ status }) =>
      [/no such image/, /Insufficient cpu/, /less than or equal to cpu limit/].every((cause, index) =>
        cause.test(status.tests[index].message),
      ),
    );
    expect(condition(run, 'Stalled')).toMatchObject({ status: 'True', reason: 'ImagePullFailed' });
  });

  test("gets no more than a Job would under its namespace's policy, and goes on when that allows", async () => {
    const runs = await tenant('any', { 'pod-security.kubernetes.io/enforce': 'baseline' });
    await runs.create('run', [{ name: 'a' }], { podTemplate: { spec: { hostPID: true } } });
    const stalled = await runs.when('run', 'stalled', (run) => condition(run, 'Stalled'));
    expect(condition(stalled, 'Stalled').message).toMatch(/violates PodSecurity/);
    expect(await runs.pods()).toEqual([]);
    await cluster.kubectl(['label', 'namespace', runs.namespace, 'pod-security.kubernetes.io/enforce-']);
    expect((await runs.finished('run')).status.phase).toBe('Succeeded');
  });

  test('under a quota says so, and runs every test as the quota allows', async () => {
    const runs = await tenant();
    const { namespace } = runs;
    const quota = { metadata: { namespace, name: 'few' }, spec: { hard: { pods: '2' } } };
    await cluster.client.create(RESOURCE_QUOTAS, quota);
    await runs.create(
      'run',
      Array.from({ length: 20 }, (_, index) => ({ name: `t${index}`, command: UNTIL_TOLD })),
    );
    const held = await runs.when(
      'run',
      'the quota',
      ({ status }) => status.tests.filter(({ reason }: any) => reason === 'Quota').length >= 18,
    );
    expect(condition(held, 'Stalled')).toBeUndefined();
    await cluster.client.delete(RESOURCE_QUOTAS, refOf(quota));
    await runs.when('run', 'all running', ({ status }) => status.tests.every(({ phase }: any) => phase === 'Running'));
  });

  test('with the mode `observe` runs under the default scheduler', async () => {
    const runs = await tenant();
    await runs.create('run', [{ name: 'a' }], { podTemplate: { metadata: { labels: { [LABELS.mode]: 'observe' } } } });
    await runs.finished('run');
    expect(runs.plays().map(({ pod }) => pod.spec!.schedulerName)).toEqual(['default-scheduler']);
  });

  test('when suspended lets others have its turn', async () => {
    const runs = await tenant('suspend');
    const whole = { command: UNTIL_TOLD, ...cores(3) };
    await runs.create('first', [{ name: 'a', ...whole }]);
    await runs.inPhase('first', 'a', 'Running');
    await runs.create('second', [{ name: 'b', ...whole }]);
    await runs.when('second', 'a reason', (run) => entry(run, 'b').reason === 'Cpu');
    await runs.create('third', [{ name: 'c', ...whole }]);
    await runs.edit('second', { suspend: true });
    await runs.inPhase('second', 'b', 'Pending');
    await runs.end('first', 'a');
    await runs.end('third', 'c');
    await runs.edit('second', { suspend: false });
    await runs.end('second', 'b');
    expect(entry(await runs.finished('second'), 'b').disruptions).toBeUndefined();
    expect(runs.plays().map(({ pod }) => pod.metadata!.labels![LABELS.test])).toEqual(['a', 'c', 'b']);
  });

  test('cancels or replaces older ones of its concurrency group', async () => {
    const runs = await tenant();
    const push = (name: string, concurrencyPolicy?: string) =>
      runs.create(name, [{ name: 'a', command: UNTIL_TOLD }], { concurrencyGroup: 'main', concurrencyPolicy });
    await push('one');
    await runs.inPhase('one', 'a', 'Running');
    const typo = { concurrencyGroup: 'main', podTemplate: { spec: { nodeSelecter: {} } } };
    await runs.create('typo', [{ name: 'a' }], typo);
    await runs.finished('typo');
    expect((await runs.get('one')).status!.phase).toBe('Running');
    await push('two');
    await runs.inPhase('two', 'a', 'Running');
    await push('three', 'Replace');
    await push('four', 'Replace');
    await runs.when('four', 'its turn', (run) => entry(run, 'a').reason === 'ConcurrencyGroup');
    await runs.finished('three');
    await runs.end('two', 'a');
    await runs.end('four', 'a');
    const phases = ['one', 'two', 'three', 'four'].map(async (name) => (await runs.finished(name)).status.phase);
    expect(await Promise.all(phases)).toEqual(['Cancelled', 'Succeeded', 'Cancelled', 'Succeeded']);
    expect(runs.plays().map(({ ending }) => ending?.exitCode ?? 0)).toEqual([143, 0, 0]);
  });

  test('takes the cheap pool with slack and the fast one without, and says when a deadline cannot be met', async () => {
    const runs = await tenant('priced');
    await runs.teach('a', [
      { seconds: 1200, nodeClass: 'slow' },
      { seconds: 400, nodeClass: 'fast' },
    ]);
    const outcome = async (deadline: string) => {
      await runs.create(`in-${deadline}`, [{ name: 'a', command: UNTIL_TOLD, ...cores(1) }], { deadline });
      const { node } = await runs.inPhase(`in-${deadline}`, 'a', 'Running');
      const run = await runs.get(`in-${deadline}`);
      const minutes = (toSeconds(run.status!.predictedFinish!) - toSeconds(run.status!.startedAt!)) / 60;
      return [node, Math.round(minutes / 6.67), condition(run, 'DeadlineMet').reason];
    };
    expect(await outcome('2h')).toEqual(['node-5', 3, 'OnTrack']);
    expect(await outcome('15m')).toEqual(['node-6', 1, 'OnTrack']);
    expect(await outcome('1m')).toEqual(['node-6', 1, 'Unmeetable']);
  });

  test('says at once when the runs ahead of it leave no time for its deadline', async (context) => {
    await cluster.addNodes(1, { cpu: '4', labels: { use: 'queue' } });
    const runs = await tenant('queue');
    await runs.teach('a', [{ seconds: 600, cpu: 3 }]);
    const names = ['one', 'two', 'three', 'four', 'five'];
    for (const name of names) {
      await runs.create(name, [{ name: 'a', command: UNTIL_TOLD, ...cores(3) }], { deadline: '35m' });
      await runs.when(name, 'a pod', (run) => entry(run, 'a').phase !== 'Pending');
    }
    const verdictOf = async (name: string) => condition(await runs.get(name), 'DeadlineMet').reason;
    await context.expect
      .poll(() => Promise.all(names.map(verdictOf)), { timeout: 20_000 })
      .toEqual(['OnTrack', 'OnTrack', 'OnTrack', 'Unmeetable', 'Unmeetable']);
    const { status } = await runs.get('three');
    const seconds = toSeconds(status!.predictedFinish!) - toSeconds(status!.tests![0]!.plannedStart!);
    expect(Math.abs(seconds - 600)).toBeLessThan(60);
  });

  test('can be planned from the command line, with the profiles, nodes and prices of the cluster', async () => {
    const runs = await tenant();
    await runs.teach('a', [{ seconds: 3600, cpu: 2 }]);
    const tests = [{ name: 'a', image: 'busybox', nodeSelector: { speed: 'fast' } }];
    const run = { apiVersion: TEST_RUNS.apiVersion, kind: 'TestRun', metadata: { name: 'suite' }, spec: { tests } };
    const plan = JSON.parse(await cluster.past(['plan', '-', '-n', runs.namespace, '-o', 'json'], JSON.stringify(run)));
    expect(plan).toMatchObject({ finishSeconds: 3600, tests: [{ node: 'node-6', pool: 'fast' }] });
    expect(plan.cost).toBeCloseTo((9 * 2) / 8, 0);
  });

  test('with notBefore keeps long work out of its room, and lets short work in', async () => {
    const runs = await tenant('reserve');
    const others = await tenant('reserve');
    await runs.teach('night', [{ seconds: 600, cpu: 3 }]);
    await runs.teach('after', [{ seconds: 600, cpu: 3 }]);
    await others.teach('long', [{ seconds: 3000, cpu: 3 }]);
    await others.teach('short', [{ seconds: 10, cpu: 3 }]);
    const notBefore = toTimestamp(Math.round(Date.now() / 1000) + 1000);
    const tests = [{ name: 'night' }, { name: 'after', needs: ['night'] }].map((one) => ({ ...one, ...cores(3) }));
    await runs.create('nightly', tests, { notBefore });
    await runs.create('vast', [{ name: 'a', ...cores(500) }], { notBefore });
    await runs.when('nightly', 'a plan', (run) => entry(run, 'night').plannedStart === notBefore);
    const vast = await runs.when('vast', 'stalled', (run) => condition(run, 'Stalled'));
    expect(condition(vast, 'Stalled').message).toMatch(/^spec.notBefore: .*spec.tests\[0\]/);

    await others.create('run', [{ name: 'long', ...cores(3) }]);
    await others.when(
      'run',
      'a wait',
      (run) =>
        entry(run, 'long').reason === 'Reservation' &&
        toSeconds(entry(run, 'long').plannedStart) > toSeconds(notBefore),
    );
    await others.create('brief', [{ name: 'short', ...cores(3) }]);
    await others.inPhase('brief', 'short', 'Succeeded');
    const soonSeconds = Math.round(Date.now() / 1000) + 3;
    await runs.edit('nightly', { notBefore: toTimestamp(soonSeconds) });
    await Promise.all([runs.finished('nightly'), others.finished('run')]);
    expect(runs.plays()[0]!.startedSeconds).toBeGreaterThanOrEqual(soonSeconds);
    const long = others.plays().find(({ pod }) => pod.metadata!.labels![LABELS.test] === 'long')!;
    expect(long.startedSeconds).toBeGreaterThan(runs.plays()[0]!.startedSeconds!);
  });

  test('preempts a pod that only keeps its node warm, as under stock scheduling', async () => {
    const runs = await tenant('ballast');
    await cluster.apply([
      { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'ballast' }, value: -1 },
    ]);
    const spec = { priorityClassName: 'ballast', nodeSelector: { use: 'ballast' }, terminationGracePeriodSeconds: 0 };
    const labels = { 'runner.gitlab.com/pause-pod': 'true' };
    const ballast = podOf(runs.namespace, 'ballast', { cpu: 3.5, labels, spec });
    await until('its priority class', () => cluster.client.create(PODS, ballast).catch(() => undefined));
    await until('the ballast to run', async () => (await runs.pods())[0]?.status?.phase === 'Running');
    await runs.create('run', [{ name: 'a', ...cores(3) }]);
    expect((await runs.finished('run')).status.phase).toBe('Succeeded');
    expect((await runs.pods()).map(({ metadata }) => metadata!.name)).not.toContain('ballast');
  });

  test('takes a template with the empty fields that a Helm chart leaves', async () => {
    const runs = await tenant();
    const containers = [{ name: 'test', resources: { requests: { cpu: 0.5 }, limits: null } }];
    await runs.create('run', [{ name: 'a' }], { podTemplate: { spec: { volumes: null, containers } } });
    expect((await runs.finished('run')).status.phase).toBe('Succeeded');
    expect(runs.plays()[0]!.pod.spec!.schedulerName).toBe('past');
  });

  test('chooses as many shards as pay, and as there is room for', async () => {
    const runs = await tenant('shards');
    const counts = (setup: number, work: number) =>
      [1, 2].map((shards) => ({ shards, seconds: setup + work / shards, cpu: 0.9 }));
    // Of a test that is barely sampled, the engine would start only two shards at a time.
    await runs.teach('cheap', counts(10, 1000), 60);
    await runs.teach('costly', counts(1000, 80), 60);
    const auto = { shards: 'auto', maxShards: 16, ...cores(1) };
    await runs.create('run', [
      { name: 'cheap', ...auto },
      { name: 'costly', needs: ['cheap'], ...auto },
    ]);
    const run = await runs.finished('run');
    expect([entry(run, 'cheap').shards, entry(run, 'costly').shards, run.status.done]).toEqual([4, 2, '6/6']);
  });
});

test('a result survives its pod being deleted while the operator is dead', async () => {
  const runs = await tenant();
  await runs.create('run', [
    { name: 'a', command: UNTIL_TOLD },
    { name: 'b', needs: ['a'] },
  ]);
  const ref = { namespace: runs.namespace, name: (await runs.inPhase('run', 'a', 'Running')).pod };
  const { daemon } = past.operators[0]!;
  await daemon.kill();
  await kubelet.finish(ref);
  await until('its end', async () => (await cluster.client.get(PODS, ref))!.status!.phase === 'Succeeded');
  await cluster.client.delete(PODS, ref);
  await daemon.start();
  expect((await runs.finished('run')).status.phase).toBe('Succeeded');
  expect(runs.plays()).toHaveLength(2);
  await until('the pod to go', async () => !(await cluster.client.get(PODS, ref)));
});

test('a new leader keeps reservations and the choice of pools', async () => {
  await cluster.addNodes(1, { cpu: '4', labels: { use: 'kept' } });
  await cluster.addNodes(1, { cpu: '4', labels: { use: 'thrifty', speed: 'slow' } });
  await cluster.addNodes(1, { cpu: '16', labels: { use: 'thrifty', speed: 'fast' } });
  const [nightly, others, thrifty] = [await tenant('kept'), await tenant('kept'), await tenant('thrifty')];
  for (const runs of [nightly, thrifty]) await runs.teach('a', [{ seconds: 600, cpu: 3 }]);
  await others.teach('a', [{ seconds: 3000, cpu: 3 }]);
  const tests = [{ name: 'a', command: UNTIL_TOLD, ...cores(3) }];
  await nightly.create('run', tests, { notBefore: toTimestamp(Math.round(Date.now() / 1000) + 1000) });
  await nightly.when('run', 'a plan', (run) => run.status.predictedFinish);
  await others.create('run', tests);
  await others.when('run', 'a wait', (run) => entry(run, 'a').reason === 'Reservation');
  await thrifty.create('run', [{ ...tests[0], shards: 3 }], { deadline: '8h' });
  await thrifty.inPhase('run', 'a', 'Running');
  const started = () => [others, thrifty].map((runs) => runs.plays().length);
  const before = started();
  expect(before[1]).toBeLessThan(3);

  const { daemon } = past.operators[0]!;
  await daemon.stop();
  await daemon.start();
  // Once this has run, the new leader has been through the queue.
  const probe = await tenant();
  await probe.create('run', [{ name: 'a' }]);
  await probe.finished('run');
  expect(started()).toEqual(before);
});
