import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { assess } from '../../../src/simulator/assess.ts';
import { metadataKeys, type PastRun } from '../../../src/simulator/past-runs.ts';

const GIB = 2 ** 30;
const OPTIONS = { nodeSize: { cpuCores: 8, memoryBytes: 32 * GIB }, lowerMemory: false, maxRuns: 5000 };

/** Pushes an hour apart, each of eight ten-minute pods that declare 4 cores and use less than one. */
function pushes(count: number, change: (pod: PastRun, push: number) => void = () => {}): PastRun[] {
  return Array.from({ length: count * 8 }, (_, index) => {
    const createdSeconds = 1_800_000_000 + 3600 * (index >> 3);
    const declared = { cpuCores: 4, memoryBytes: 2 * GIB };
    const pod: PastRun = {
      name: `pod-${index}`,
      job: 'unit',
      guessed: false,
      whole: true,
      run: {
        stepSeconds: 60,
        cpuCores: Array(10).fill(0.8),
        memoryBytes: Array(10).fill(GIB),
        outcome: 'complete',
        declared,
      },
      createdSeconds,
      startedSeconds: createdSeconds,
      endedSeconds: createdSeconds + 600,
      budgetSeconds: 600,
      spacingSeconds: 60,
    };
    change(pod, index >> 3);
    return pod;
  });
}

const nodesOf = (pods: PastRun[], options: object = {}) =>
  Object.values(assess(pods, { ...OPTIONS, ...options }).policies).map(({ nodes }) => nodes);

test('counts the nodes that declared requests, right-sizing and PAST need', () => {
  expect(nodesOf(pushes(6))).toEqual([4, 1, 1]);
});

test('gives each policy the waiting time that the pods really had', () => {
  expect(nodesOf(pushes(6, (pod) => (pod.waitedSeconds = 600)))[0]).toBe(2);
  expect(nodesOf(pushes(6), { delaySeconds: 1800 })[0]).toBe(1);
});

test('slowdown counts as delay, so requests that are too low need no fewer nodes', () => {
  const understated = pushes(6, ({ run }) =>
    Object.assign(run, { cpuCores: Array(10).fill(4), declared: { cpuCores: 0, memoryBytes: 0 } }),
  );
  expect(nodesOf(understated)[0]).toBe(4);
});

test('no policy sizes a pod from its own run, or from one that had not ended', () => {
  const { policies } = assess(
    pushes(6, (pod, push) => (pod.job = `new-${push}`)),
    OPTIONS,
  );
  for (const { nodes, simulation } of Object.values(policies)) {
    expect(nodes).toBe(4);
    expect(new Set(simulation.runs.map(({ requests }) => requests.cpuCores))).toEqual(new Set([4]));
  }
});

test('memory requests hold every policy back until they may be lowered', () => {
  const hungry = () => pushes(6, ({ run }) => (run.declared = { cpuCores: 4, memoryBytes: 16 * GIB }));
  expect(assess(hungry(), OPTIONS).memoryBound).toBe(true);
  expect(nodesOf(hungry())).toEqual([4, 4, 4]);
  expect(nodesOf(hungry(), { lowerMemory: true })).toEqual([4, 1, 1]);
});

test('gives no count where memory runs out on any number of nodes', () => {
  const pods = pushes(3, ({ run }) => (run.memoryBytes = Array(10).fill(40 * GIB)));
  expect(nodesOf(pods)).toEqual([undefined, undefined, undefined]);
  expect(assess(pods, OPTIONS).replay.tooLarge).toBe(16);
});

test('replays only the latest pods of a long past', () => {
  expect(assess(pushes(12), { ...OPTIONS, maxRuns: 16 }).replay).toMatchObject({ tests: 16, learnedFrom: 80 });
});

test("the manual's allowlist names every annotation that a preset reads", () => {
  const listed = /annotations-allowlist=pods=\[(.*)\]/.exec(readFileSync('docs/assess.md', 'utf8'))![1].split(',');
  expect(new Set(listed)).toEqual(new Set(metadataKeys([]).annotations));
});
