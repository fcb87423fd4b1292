import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import type { PodSample, UsageSourceName } from '../../../src/api/usage.ts';
import { Collector } from '../../../src/usage/collector.ts';
import type { Samples, UsageSource, Wanted } from '../../../src/usage/source.ts';

const START = 1_800_000_000;
const NODE = { cpuCores: 8, memoryBytes: 2 ** 34 };
const pod = (uid: string, node: string) => ({ uid, namespace: 'ci', name: uid, node, startedSeconds: START - 1000 });

afterEach(() => void vi.useRealTimers());

/** Sources whose answers the test scripts, each asked for one node at a time. */
function rig(names: UsageSourceName[] = ['agent', 'metrics-server']) {
  let now = START;
  const log = {
    asked: [] as string[],
    pods: [] as PodSample[],
    nodes: 0,
    errors: [] as string[],
    dropped: [] as string[],
  };
  const sampleOf = (source: UsageSourceName, uid: string, fields: object = {}): PodSample => {
    const fromSeconds = now - (source === 'agent' ? 1 : 15);
    return { uid, source, fromSeconds, toSeconds: now, cpuCores: 1, memoryBytes: 100, ...fields };
  };
  const answers: Record<string, (uids: string[], signal: AbortSignal) => Promise<PodSample[]> | PodSample[]> = {};
  const sources = names.map((name): UsageSource => ({
    name,
    intervalSeconds: name === 'agent' ? 1 : 10,
    timeoutSeconds: 5,
    patienceSeconds: 25,
    reads: ({ pods, nodes }: Wanted) =>
      [...new Set([...nodes, ...pods.map(({ node }) => node!)])].map((node) => ({
        key: node,
        async run(signal): Promise<Samples> {
          log.asked.push(`${name} ${node}`);
          const uids = pods.filter((each) => each.node === node).map(({ uid }) => uid);
          const answer = answers[`${name} ${node}`] ?? (() => uids.map((uid) => sampleOf(name, uid)));
          const samples = await answer(uids, signal);
          return {
            pods: samples,
            nodes: uids.length > 0 && samples.length === 0 ? [] : [{ ...sampleOf(name, ''), node }],
          };
        },
      })),
  }));
  const collector = new Collector({
    sources,
    nowSeconds: () => now,
    deliver: ({ pods, nodes }) => (log.pods.push(...pods), (log.nodes += nodes.length)),
    onRead: (source, key, error) => error && log.errors.push(`${source} ${key}: ${(error as Error).message}`),
    onDropped: (_, fault) => log.dropped.push(fault),
  });
  for (const node of ['n1', 'n2']) collector.setNode(node, NODE);
  const pass = async (seconds: number) => {
    for (let count = 0; count < seconds; count++) {
      now++;
      await collector.round();
    }
  };
  const sourcesOf = (uid: string) => [
    ...new Set(log.pods.filter((each) => each.uid === uid).map(({ source }) => source)),
  ];
  return { collector, log, answers, sampleOf, pass, sourcesOf };
}

const fail = () => Promise.reject(new Error('down'));

test('asks nothing while PAST has no pod, and only about nodes while its pods wait', async () => {
  const { collector, log, pass } = rig();
  await pass(30);
  expect(log.asked).toEqual([]);
  collector.podWaits('a');
  await pass(3);
  expect([log.pods.length, log.nodes > 0]).toEqual([0, true]);
  collector.podEnds('a');
  log.asked.length = 0;
  await pass(30);
  expect(log.asked).toEqual([]);
});

test('uses the finest source that works, node by node', async () => {
  const { collector, log, answers, pass, sourcesOf } = rig();
  collector.podRuns(pod('a', 'n1'));
  collector.podRuns(pod('b', 'n2'));
  answers['agent n2'] = fail;
  await pass(60);
  expect([sourcesOf('a'), sourcesOf('b')]).toEqual([['agent'], ['metrics-server']]);
  expect(log.asked).not.toContain('metrics-server n1');
  expect(Object.fromEntries(collector.coverage())).toEqual({ agent: 1, 'metrics-server': 1, none: 0 });
  // It backs off.
  expect(log.errors.length).toBeLessThan(15);

  delete answers['agent n2'];
  answers['agent n1'] = fail;
  await pass(60);
  log.pods.length = 0;
  await pass(20);
  expect([sourcesOf('a'), sourcesOf('b')]).toEqual([['metrics-server'], ['agent']]);
});

test.each(['nothing', 'the same again'])('a source that answers with %s gives way to the next', async (what) => {
  const { collector, answers, sampleOf, pass, sourcesOf } = rig(['prometheus', 'metrics-server']);
  collector.podRuns(pod('a', 'n1'));
  const frozen = sampleOf('prometheus', 'a');
  answers['prometheus n1'] = () => (what === 'nothing' ? [] : [{ ...frozen }]);
  await pass(45);
  expect(sourcesOf('a').at(-1)).toBe('metrics-server');
});

test('a source that hangs holds up no other node, is asked once at a time, and times out', async () => {
  vi.useFakeTimers();
  const { collector, log, answers, pass } = rig(['agent']);
  collector.podRuns(pod('a', 'n1'));
  collector.podRuns(pod('b', 'n2'));
  answers['agent n2'] = (_, signal) => new Promise((_, reject) => (signal.onabort = reject));
  for (let count = 0; count < 5; count++) await Promise.race([pass(1), vi.advanceTimersByTimeAsync(0)]);
  expect(log.pods).toHaveLength(5);
  expect(log.asked.filter((each) => each === 'agent n2')).toHaveLength(1);
  await vi.advanceTimersByTimeAsync(5000);
  expect(log.errors).toEqual(['agent n2: timed out after 5 s']);
});

test('an ended pod is asked about for three more seconds, even one that was never seen running', async () => {
  const { collector, log, pass } = rig(['agent']);
  collector.podWaits('a');
  collector.podEnds('a', pod('a', 'n1'));
  collector.podEnds('unknown', pod('unknown', 'n1'));
  await pass(10);
  expect(log.pods.map(({ uid }) => uid)).toEqual(['a', 'a', 'a']);
  expect(log.asked).toHaveLength(6);
});

test('a slower source is asked once more after the end too', async () => {
  const { collector, log, pass } = rig(['prometheus']);
  collector.podRuns(pod('a', 'n1'));
  await pass(2);
  collector.podEnds('a');
  await pass(60);
  expect(log.pods.map(({ toSeconds }) => toSeconds - START)).toEqual([1, 11]);
});

test.each([
  ['a stale sample', { fromSeconds: START - 400, toSeconds: START - 390 }, ['stale']],
  ['one from the future', { fromSeconds: START + 3600, toSeconds: START + 3610 }, ['invalid']],
  ['one with no window', { fromSeconds: NaN }, ['invalid']],
  ['one with no possible figure', { cpuCores: -1, memoryBytes: 0 }, ['invalid']],
  ['one of an earlier pod of the same name', { fromSeconds: START - 1020, toSeconds: START - 1005 }, []],
  ['one of a pod that was not asked about', { uid: 'other' }, []],
])('drops %s, and takes the next', async (_, fields, dropped) => {
  const { collector, log, answers, sampleOf, pass } = rig(['agent']);
  collector.podRuns(pod('a', 'n1'));
  answers['agent n1'] = () => [sampleOf('agent', 'a', fields), sampleOf('agent', 'a', { cpuCores: 2 })];
  await pass(1);
  expect(log.pods.map(({ cpuCores }) => cpuCores)).toEqual([2]);
  expect(log.dropped).toEqual(dropped);
});

test.each([-30, 30])(
  'takes samples from a node whose clock is %i s off, and leaves out only absurd figures',
  async (skew) => {
    const { collector, log, answers, sampleOf, pass } = rig(['agent']);
    collector.podRuns(pod('a', 'n1'));
    const window = { fromSeconds: START + skew, toSeconds: START + skew + 1 };
    const containers = { test: { cpuCores: Infinity, memoryBytes: 5, kernelPeakBytes: 2 ** 60 } };
    answers['agent n1'] = () => [sampleOf('agent', 'a', { ...window, cpuCores: 900, containers })];
    await pass(1);
    expect(log.pods).toEqual([
      { uid: 'a', source: 'agent', ...window, memoryBytes: 100, containers: { test: { memoryBytes: 5 } } },
    ]);
  },
);

test("whatever sources say, a pod's windows come in order and never overlap", async () => {
  const window = fc.tuple(fc.integer({ min: -300, max: 300 }), fc.integer({ min: -5, max: 60 }));
  const property = fc.asyncProperty(fc.array(fc.array(window, { maxLength: 5 }), { maxLength: 30 }), async (script) => {
    const { collector, log, answers, sampleOf, pass } = rig();
    collector.podRuns(pod('a', 'n1'));
    for (const source of ['agent', 'metrics-server'] as const) {
      answers[`${source} n1`] = () =>
        (script.pop() ?? []).map(([at, length]) =>
          sampleOf(source, 'a', { fromSeconds: START + at - length, toSeconds: START + at }),
        );
    }
    await pass(30);
    return log.pods.every(
      (each, index) => each.toSeconds > each.fromSeconds && each.fromSeconds >= (log.pods[index - 1]?.toSeconds ?? 0),
    );
  });
  await fc.assert(property, { seed: 7, numRuns: 100 });
});
