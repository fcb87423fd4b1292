import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Run } from '../../../src/profile/run.ts';
import { type ContainerResources, sizeRequests, type SizingOptions } from '../../../src/profile/sizing.ts';
import { sum } from '../../../src/profile/statistics.ts';
import { DECLARED, flat, GIB, libraryOf, run, times, UNIT } from './runs.ts';

const ALL: SizingOptions = { lowerCpu: true, lowerMemory: true, raise: true };
const container = (name: string, more: Partial<ContainerResources> = {}): ContainerResources => ({
  name,
  kind: 'app',
  requests: DECLARED,
  limits: {},
  ...more,
});
const kernel = (count: number, cores: number, gib: number, more: Partial<Run> = {}) =>
  times(count, () => run(100, cores, { gib, kernelPeakBytes: gib * GIB, ...more }));

function sized(runs: Run[], options: Partial<SizingOptions> = {}, query = {}, more = {}) {
  const [only] = sizeRequests(libraryOf(runs), { ...UNIT, ...query }, [container('test', more)], {
    ...ALL,
    ...options,
  });
  return [only!.cpuCores, Math.round((only!.memoryBytes / GIB) * 100) / 100];
}

const spiky = kernel(3, 2, 3, { memoryBytes: [...flat(90, GIB), ...flat(10, 3 * GIB)] });
const oom = run(5, 1, { outcome: 'oom', oomBytes: 4 * GIB });

test.each<[string, Parameters<typeof sized>, number[]]>([
  ['no runs', [[]], [4, 4]],
  ["a flat test's CPU goes to half its mean after one run", [kernel(1, 2, 1)], [1, 4]],
  ['memory stays after two', [kernel(2, 2, 1)], [1, 4]],
  ['memory is lowered after three', [kernel(3, 2, 1)], [1, 1.15]],
  ['but not from samples alone', [times(20, () => run(100, 2))], [1, 4]],
  ['nor from failures alone', [kernel(5, 2, 1, { outcome: 'failed' })], [1, 4]],
  ['nor for fewer shards than were seen', [kernel(5, 2, 1, { shards: 4 }), {}, { shards: 2 }], [1, 4]],
  ['shared memory is sized for the mean', [spiky, { sharedMemory: true }], [1, 1.38]],
  ['until it runs out', [[...spiky, oom], { sharedMemory: true }], [1, 6]],
  ['an idle test keeps a floor', [kernel(1, 0.001, 1)], [0.1, 4]],
  [
    'a bursty test gets up to 1.5 times its mean',
    [[run(100, 0, { cpuCores: [...flat(10, 8), ...flat(90, 0)] })]],
    [1.2, 4],
  ],
  ['between the two it follows the peak', [[run(2, 0, { cpuCores: [4, 0] })]], [1.6, 4]],
  ['both are raised', [kernel(1, 12, 8)], [6, 10.8]],
  ['no further than the limits', [kernel(1, 12, 8), {}, {}, { limits: { cpuCores: 5, memoryBytes: 9 * GIB } }], [5, 9]],
  ['or the largest node', [kernel(1, 12, 8), { largestNode: { cpuCores: 4.5, memoryBytes: 6 * GIB } }], [4.5, 6]],
  ['and not when raising is off', [kernel(1, 12, 8), { raise: false }], [4, 4]],
  ['nothing is lowered when that is off', [kernel(5, 2, 1), { lowerCpu: false, lowerMemory: false }], [4, 4]],
  ['an OOM kill raises memory, on a first run too', [[oom]], [4, 6]],
  ['and over many good runs', [[...kernel(20, 2, 1), oom]], [1, 6]],
  ['a changed test is not lowered', [[...kernel(9, 1, 1), ...kernel(1, 2, 1)]], [4, 4]],
  ['new declared resources reset trust', [kernel(9, 12, 8), {}, { declared: { cpuCores: 1, memoryBytes: 1 } }], [4, 4]],
  ['a borrowed profile changes nothing', [kernel(9, 1, 1), {}, { key: 'fresh' }], [4, 4]],
])('%s', (_, args, expected) => {
  expect(sized(...args)).toEqual(expected);
});

const used = (meanCpuCores: number, gib: number) => ({
  meanCpuCores,
  peakMemoryBytes: gib * GIB,
  kernelPeakBytes: gib * GIB,
});

test('each container is sized from its own usage', () => {
  const containers = { build: used(1.5, 2), database: used(0.3, 1), helper: used(0, 0.5), mesh: used(0.2, 1) };
  const library = libraryOf(kernel(3, 2, 4, { containers }));
  const pod = [container('build'), container('database', { kind: 'sidecar' }), container('helper')];
  expect(sizeRequests(library, UNIT, [...pod, container('constructor')], ALL)).toEqual([
    { cpuCores: 0.75, memoryBytes: expect.closeTo(2.3 * GIB, -7) },
    { cpuCores: 0.15, memoryBytes: expect.closeTo(1.15 * GIB, -7) },
    { cpuCores: 0.01, memoryBytes: expect.closeTo(0.575 * GIB, -7) },
    DECLARED,
  ]);
});

test("a brief, busy init container does not set the pod's request for its whole life", () => {
  const library = libraryOf(kernel(3, 1, 1, { containers: { compile: used(6, 1), test: used(0.5, 1) } }));
  const pod = [container('unseen', { kind: 'init' }), container('compile', { kind: 'init' }), container('test')];
  const requests = sizeRequests(library, UNIT, pod, ALL);
  expect(requests.map(({ cpuCores }) => cpuCores)).toEqual([0.5, 0.5, 0.5]);
  expect(requests[0]!.memoryBytes).toBe(DECLARED.memoryBytes);
});

test("runs that do not tell containers apart split CPU as declared, and leave each one's memory", () => {
  const pod = [3, 1].map((cpuCores) => container(`c${cpuCores}`, { requests: { cpuCores, memoryBytes: GIB } }));
  expect(sizeRequests(libraryOf(kernel(3, 2, 0.1)), UNIT, pod, ALL)).toEqual([
    { cpuCores: 0.75, memoryBytes: GIB },
    { cpuCores: 0.25, memoryBytes: GIB },
  ]);
});

test('no request passes its limit, and a pod that fitted the largest node still does', () => {
  const amount = fc.integer({ min: 0, max: 64 }).map((n) => n / 4);
  const part = fc.record({ use: amount, request: amount, headroom: fc.option(amount) });
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), amount, (parts, spare) => {
    const both = (size: number) => ({ cpuCores: size, memoryBytes: size * GIB });
    const pod = parts.map(({ request, headroom }, i) =>
      container(`c${i}`, { requests: both(request), limits: headroom === null ? {} : both(request + headroom) }),
    );
    const containers = Object.fromEntries(parts.map(({ use }, i) => [`c${i}`, used(use, use)]));
    const total = sum(parts.map(({ use }) => use));
    const largestNode = both(sum(parts.map(({ request }) => request)) + spare);
    const requests = sizeRequests(libraryOf(kernel(3, total, total, { containers })), UNIT, pod, {
      ...ALL,
      largestNode,
    });
    for (const resource of ['cpuCores', 'memoryBytes'] as const) {
      expect(sum(requests.map((each) => each[resource]))).toBeLessThanOrEqual(largestNode[resource] + 1e-6);
      for (const [i, each] of requests.entries())
        expect(each[resource]).toBeLessThanOrEqual(pod[i]!.limits[resource] ?? Infinity);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('steps that run in turn are not raised to the sum of their peaks', () => {
  const names = ['build', 'test', 'scan', 'push'];
  const library = libraryOf(
    kernel(3, 1, 2, { containers: Object.fromEntries(names.map((name) => [name, used(1, 2)])) }),
  );
  const pod = names.map((name) => container(name, { requests: { cpuCores: 0, memoryBytes: 0 } }));
  const requests = sizeRequests(library, UNIT, pod, ALL);
  expect(sum(requests.map(({ memoryBytes }) => memoryBytes)) / GIB).toBeCloseTo(2.3, 1);
});
