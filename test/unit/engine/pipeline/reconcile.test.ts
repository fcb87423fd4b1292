import { describe, expect, test } from 'vitest';
import { toTimestamp } from '../../../../src/api/duration.ts';
import { INIT_GATE_CONTAINER } from '../../../../src/api/names.ts';
import { MAX_PODS } from '../../../../src/api/testrun-status.ts';
import { MAX_DISRUPTIONS } from '../../../../src/engine/pipeline/attempt.ts';
import { standingOf } from '../../../../src/engine/pipeline/group.ts';
import { noticesOf } from '../../../../src/engine/pipeline/notices.ts';
import { buildPod, podNameOf } from '../../../../src/engine/pipeline/pod.ts';
import { optInsOf } from '../../../../src/pods/policy.ts';
import { EPOCH_SECONDS, testRun, World } from './world.ts';

function settled(...args: Parameters<typeof testRun>): World {
  const world = new World(testRun(...args));
  world.settle();
  return world;
}

const phases = (world: World) => world.run.status!.tests!.map(({ phase }) => phase);

describe('tests', () => {
  test('a failure skips its dependants, however far, and nothing else', () => {
    const world = settled([{ name: 'c', needs: ['b'] }, { name: 'b', needs: ['a'] }, { name: 'a' }, { name: 'd' }]);
    world.play('a', 3);
    expect(phases(world)).toEqual(['Skipped', 'Skipped', 'Failed', 'Waiting']);
    world.play('d');
    expect(world.run.status).toMatchObject({ phase: 'Failed', done: '4/4' });
    expect(world.condition('Finished')).toMatchObject({ status: 'True', message: expect.stringContaining('code 3') });
  });

  test('failures use up retries, and disruptions do not, within a bound', () => {
    const world = settled([{ name: 'a', retries: 1 }]);
    for (let lost = 0; lost < MAX_DISRUPTIONS; lost++) {
      world.play('a', 137, 'Evicted');
      world.nowSeconds += 60;
    }
    expect(world.entry('a').retried).toBeUndefined();
    world.play('a', 1);
    world.nowSeconds += 60;
    world.play('a', 137, 'Evicted');
    expect(world.entry('a')).toMatchObject({ phase: 'Failed', reason: 'Evicted', retried: 1, attempt: 11 });
  });

  test('a test that exits with 0 when told to stop has not passed, and its rerun waits for it to stop', () => {
    const world = settled([{ name: 'a' }]);
    const first = world.entry('a').pod!;
    world.start(first);
    world.delete(first);
    world.settle();
    expect([...world.pods.keys()]).toEqual([first]);
    world.end(first, 0);
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Waiting', attempt: 1, disruptions: 1 });
  });

  test('a test that exits with 0 as its node shuts down has not passed either', () => {
    const world = settled([{ name: 'a' }]);
    const pod = world.entry('a').pod!;
    world.start(pod);
    world.end(pod, 0);
    const condition = { type: 'DisruptionTarget', status: 'True', reason: 'TerminationByKubelet' };
    world.change(pod, ({ status }) => (status.conditions = [condition]));
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Waiting', disruptions: 1 });
  });

  test.each([
    [0, 'Succeeded'],
    [3, 'Failed'],
  ])('an injected container that never exits is stopped after the test, whose logs stay: exit %i', (code, phase) => {
    const world = settled([{ name: 'a' }]);
    const pod = world.entry('a').pod!;
    world.start(pod);
    world.change(pod, ({ status }) => status.containerStatuses.push({ name: 'proxy', state: { running: {} } }));
    world.settle();
    world.end(pod, code);
    world.change(pod, ({ status }) => (status.phase = 'Running'));
    world.settle();
    expect(world.run.status!.phase).toBe(phase);
    expect(world.pods.get(pod).spec.activeDeadlineSeconds).toBe(1);
    expect(world.pods.get(pod).metadata.deletionTimestamp).toBeUndefined();
  });

  test.each([
    ['Pending', { waiting: { reason: 'ErrImagePull' } }],
    ['Failed', { terminated: { exitCode: 255 } }],
  ])('a test whose init gate cannot run goes again without one, at no cost to it: %s', (phase, state) => {
    const world = settled([{ name: 'a' }]);
    const initContainerStatuses = [{ name: INIT_GATE_CONTAINER, state }];
    world.change(world.entry('a').pod!, (pod) => (pod.status = { phase, initContainerStatuses }));
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Waiting', disruptions: 1 });
    expect(optInsOf(undefined, world.pods.get(world.entry('a').pod!).metadata, true).initGate).toBe(false);
  });

  test('a pod that vanished with its finalizer is reported, and not run again', () => {
    const world = settled([{ name: 'a' }]);
    world.pods = new Map();
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Failed', reason: 'ResultLost' });
    expect(world.pods.size).toBe(0);
  });

  test('a timeout counts from the start, and is enforced even if the kubelet does not', () => {
    const world = settled([{ name: 'a', timeout: '1m' }]);
    const pod = world.entry('a').pod!;
    world.nowSeconds += 1000;
    world.start(pod);
    world.change(pod, ({ status }) => (status.startTime = toTimestamp(world.nowSeconds - 20)));
    const { wakeSeconds } = world.settle();
    expect(world.pods.get(pod).spec.activeDeadlineSeconds).toBe(81);
    world.nowSeconds = wakeSeconds;
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Failed', reason: 'TimedOut' });
    expect(world.pods.get(pod).metadata.deletionTimestamp).toBeDefined();
  });

  test('a sidecar that keeps the test from starting stalls the run', () => {
    const world = settled([{ name: 'a' }]);
    const initContainerStatuses = [{ name: 'db', restartCount: 2, state: { waiting: { reason: 'CrashLoopBackOff' } } }];
    world.change(world.entry('a').pod!, (pod) => (pod.status = { phase: 'Pending', initContainerStatuses }));
    world.settle();
    expect(world.condition('Stalled')?.message).toContain('Container db keeps stopping');
  });

  test('an image that cannot be pulled stalls the run in its first words, until it can', () => {
    const world = settled([{ name: 'a' }]);
    const pod = world.entry('a').pod!;
    for (const waiting of [{ reason: 'ErrImagePull', message: 'not found' }, { reason: 'ImagePullBackOff' }]) {
      world.change(pod, ({ status }) => (status.containerStatuses = [{ name: 'test', state: { waiting } }]));
      world.settle();
    }
    expect(world.condition('Stalled')?.message).toBe('a: Container test: not found');
    world.play('a');
    expect(world.condition('Stalled')).toBeUndefined();
  });
});

describe('runs', () => {
  test.each([
    [[{ name: 'a', needs: ['b'] }], 'spec.tests[0].needs: no test is named "b"'],
    [[{ name: 'a', args: ['x'.repeat(2 ** 19)] }], 'spec: is larger than 512 KiB'],
    [[{ name: 'a' }, { name: 'a' }], 'spec.tests[0].name: another test is named "a"'],
    [
      [
        { name: 'z', needs: ['a'] },
        { name: 'a', needs: ['b'] },
        { name: 'b', needs: ['a'] },
      ],
      'spec.tests[1].needs: forms a cycle: a needs b needs a',
    ],
    [
      [{ name: 'a', resources: { requests: { cpu: true } } }],
      'spec.tests[0].resources.requests.cpu: must be a quantity',
    ],
  ])('a faulty spec stalls and finishes the run, with no pods: %#', (tests: any, message) => {
    const world = settled(tests);
    expect(world.condition('Stalled')?.message).toContain(message);
    expect(world.condition('Finished')?.status).toBe('True');
    expect(world.pods.size).toBe(0);
  });

  test.each([{ containers: 'none' }, { containers: [null] }, { containers: [{ name: 'test', env: {} }] }])(
    'a misshapen pod template is a faulty spec: %j',
    (spec: any) => {
      expect(settled([{ name: 'a' }], { podTemplate: { spec } }).condition('Stalled')?.message).toMatch(
        /^spec.podTemplate.spec.containers/,
      );
    },
  );

  test('suspend withdraws what has not started, at no cost to it', () => {
    const world = settled([{ name: 'a' }, { name: 'b' }]);
    world.start(world.entry('a').pod!);
    world.edit({ suspend: true });
    world.settle();
    expect(phases(world)).toEqual(['Running', 'Pending']);
    expect(world.pods.size).toBe(1);
    world.edit({ suspend: false });
    world.play('b');
    expect(world.entry('b').phase).toBe('Succeeded');
    expect(world.entry('b').disruptions).toBeUndefined();
  });

  test('notBefore and the time to live wake it on time', () => {
    const world = settled([{ name: 'a' }], { notBefore: toTimestamp(EPOCH_SECONDS + 500), ttlSecondsAfterFinished: 7 });
    expect(world.settle().wakeSeconds).toBe(EPOCH_SECONDS + 500);
    expect(world.pods.size).toBe(0);
    world.nowSeconds += 500;
    world.play('a');
    expect([world.settle().wakeSeconds, world.expired]).toEqual([world.nowSeconds + 7, false]);
    world.nowSeconds += 7;
    world.settle();
    expect(world.expired).toBe(true);
  });

  test('a deadline that has passed is reported, and the run goes on', () => {
    const world = settled([{ name: 'a' }], { deadline: '2001-01-01T00:00:00Z' });
    expect(noticesOf(undefined, world.run.status!)).toMatchObject([{ type: 'Warning', reason: 'DeadlinePassed' }]);
    world.play('a');
    expect([world.run.status!.phase, world.condition('DeadlineMet')!.reason]).toEqual(['Succeeded', 'Missed']);
  });

  test('a run in which nothing happens writes nothing', () => {
    const world = settled([{ name: 'a' }, { name: 'b' }, { name: 'c', needs: ['a'] }], { deadline: '9h' });
    world.start(world.entry('a').pod!);
    world.settle();
    const { writes } = world;
    world.nowSeconds += 3600;
    world.settle();
    expect(world.writes).toBe(writes);
  });

  test('a prediction that slips for a day is rewritten a few dozen times', () => {
    const world = settled([{ name: 'a' }]);
    for (let seconds = 0; seconds < 86_400; seconds += 60) {
      world.facts.prediction = { finishSeconds: EPOCH_SECONDS + seconds + 60, startSeconds: new Map() };
      world.settle();
    }
    expect(world.writes).toBeLessThan(70);
  });

  test('the largest status is under half of what etcd stores', () => {
    const name = (index: number) => String(index).padStart(63, 'n');
    const world = settled(Array.from({ length: MAX_PODS }, (_, index) => ({ name: name(index) })));
    for (const { spec, status } of world.pods.values()) {
      spec.nodeName = name(0);
      status.containerStatuses = [
        { name: 'test', state: { waiting: { reason: 'ErrImagePull', message: 'x'.repeat(5000) } } },
      ];
    }
    world.settle();
    expect(JSON.stringify(world.run.status).length).toBeLessThan(0.75 * 2 ** 20);
  });
});

describe('an edit', () => {
  test.for(['2030-01-31T9:00:00Z', '9999999999999h'])(
    'to the unreadable deadline %s is reported, and stops nothing',
    (deadline) => {
      const world = settled([{ name: 'a' }]);
      world.edit({ deadline });
      world.play('a');
      expect(world.run.status!.phase).toBe('Succeeded');
      expect(world.condition('DeadlineMet')).toMatchObject({
        reason: 'InvalidSpec',
        message: expect.stringMatching(/^spec.deadline: /),
      });
    },
  );

  test('to an unreadable notBefore holds the run until it is mended', () => {
    const world = settled([{ name: 'a' }], { notBefore: '2099-01-01T00:00:00Z', deadline: '1h' });
    world.edit({ notBefore: '2099-01-01T00:00:00+24:00' });
    world.settle();
    expect([world.pods.size, world.condition('Stalled')!.message]).toEqual([
      0,
      expect.stringMatching(/^spec.notBefore: /),
    ]);
    world.edit({ notBefore: undefined });
    world.play('a');
    expect(world.run.status!.phase).toBe('Succeeded');
  });

  test('that resumes a run before its pods are seen to go costs no rerun', () => {
    const world = settled([{ name: 'a' }]);
    world.edit({ suspend: true });
    for (const step of world.decide().steps) world.take(step);
    world.facts.withdrawn = new Set([world.entry('a').pod!]);
    world.edit({ suspend: false });
    world.settle();
    expect(world.entry('a')).toMatchObject({ phase: 'Waiting', attempt: 1 });
    expect(world.entry('a').disruptions).toBeUndefined();
  });
});

test.for([
  [{ finishSeconds: EPOCH_SECONDS + 50, blocked: true }, 'NoPrediction'],
  [{ finishSeconds: EPOCH_SECONDS + 5000, blocked: true }, 'Unmeetable'],
  [{}, 'NoPrediction'],
] as const)('a predicted finish is taken back once the plan says %o', ([prediction, reason]) => {
  const world = new World(testRun([{ name: 'a' }], { deadline: '1h' }));
  world.facts.prediction = { finishSeconds: EPOCH_SECONDS + 50 };
  world.settle();
  expect(world.run.status!.predictedFinish).toBe(toTimestamp(EPOCH_SECONDS + 50));
  world.facts.prediction = prediction;
  world.settle();
  expect([world.run.status!.predictedFinish, world.condition('DeadlineMet')!.reason]).toEqual([undefined, reason]);
});

describe('concurrency groups', () => {
  const member = (name: string, arrival: number, spec = {}, status = {}) => ({
    ...testRun([{ name: 'a' }], { concurrencyGroup: 'main', ...spec }, name),
    status: {
      observedGeneration: 1,
      arrival: String(arrival),
      tests: [{ name: 'a', phase: 'Waiting' as const }],
      ...status,
    },
  });
  const replace = { concurrencyPolicy: 'Replace' };
  const pending = (reason: string) => ({ tests: [{ name: 'a', phase: 'Pending', reason }] });
  const started = { startedAt: toTimestamp(EPOCH_SECONDS) };

  test.each([
    ['Cancel stops a started run', member('z', 9, {}, started), member('a', 10), { supersededBy: 'a' }, {}],
    ['Replace stops a waiting run', member('z', 9), member('a', 10, replace), { supersededBy: 'a' }, { behind: 'z' }],
    ['Replace waits for a started run', member('z', 9, {}, started), member('a', 10, replace), {}, { behind: 'z' }],
    ['a faulty run stops nothing', member('z', 9), member('a', 10, {}, { tests: undefined }), {}, {}],
    ['nor does one whose pod is yet to be taken', member('z', 9), member('a', 10, {}, pending('Starting')), {}, {}],
    ['nor one whose pod was refused', member('z', 9), member('a', 10, {}, { phase: 'Failed', tests: [] }), {}, {}],
    ['nor one that was cancelled', member('z', 9), member('a', 10, {}, { phase: 'Cancelled', ...started }), {}, {}],
    [
      'a run that lacks quota stops it',
      member('z', 9),
      member('a', 10, {}, pending('Quota')),
      { supersededBy: 'a' },
      {},
    ],
    ['a run for later stops nothing', member('z', 9), member('a', 10, { notBefore: '2099-01-01T00:00:00Z' }), {}, {}],
  ])('%s', (_, older, newer, ...standings) => {
    expect([older, newer].map((run) => standingOf(run, [older, newer], EPOCH_SECONDS))).toEqual(standings);
  });
});

describe('pods', () => {
  test('names are valid and distinct, however long their parts', () => {
    const run = testRun([], {}, `a.${'b'.repeat(61)}`);
    const names = ['x', 'y'].map((last) => podNameOf(run, { name: 't'.repeat(62) + last, shard: 255, attempt: 20 }));
    for (const name of names) expect(name).toMatch(/^[a-z][-a-z0-9]{0,61}[a-z0-9]$/);
    expect(names[0]).not.toBe(names[1]);
  });

  test("a template is the base, and sets nothing of PAST's", () => {
    const containers = [
      { name: 'db', image: 'postgres' },
      { name: 'test', env: [{ name: 'A', value: '1' }], resources: { limits: { memory: '1Gi' } } },
    ];
    const metadata = { labels: { team: 'x', 'past-scheduler.io/managed': 'true' } };
    const spec = { name: 'a', env: [{ name: 'A', value: '2' }], resources: { requests: { cpu: 0.5 } } };
    const run = testRun([spec], { podTemplate: { metadata, spec: { containers } } });
    const pod = buildPod(run, run.spec.tests[0]!, { name: 'a', shard: 1, shards: 4 });
    expect(pod.metadata!.labels).toEqual({
      team: 'x',
      'past-scheduler.io/testrun': 'run',
      'past-scheduler.io/test': 'a',
    });
    expect(pod.spec!.initContainers).toEqual([{ name: 'db', image: 'postgres', restartPolicy: 'Always' }]);
    expect(pod.spec!.containers[0]!.env!.map(({ value }) => value)).toEqual(['1', '4', '2']);
    expect(pod.spec!.containers[0]!.resources!.requests).toEqual({ cpu: '0.5', memory: '1Gi' });
  });
});
