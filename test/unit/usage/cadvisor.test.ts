import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CPU_METRIC, MEMORY_METRIC, podSamples } from '../../../src/usage/prometheus/cadvisor.ts';
import type { Point } from '../../../src/usage/prometheus/client.ts';

const UID = '3f2b8c1e-7a4d-4e9b-8c55-0d1e2f3a4b5c';
const POD = { uid: UID, namespace: 'ci', name: 'unit' };
const series =
  (metric: string) =>
  (container: string, points: Record<number, number>, labels: object = {}) => ({
    labels: { __name__: metric, container, ...labels },
    points: Object.entries(points).map(([seconds, value]): Point => [Number(seconds), value]),
  });
const [cpu, memory] = [series(CPU_METRIC), series(MEMORY_METRIC)];
const windows = (all: ReturnType<typeof cpu>[], containers?: any[], since = 0) =>
  podSamples({ ...POD, containers }, all, since).map((each) => [
    each.fromSeconds,
    each.toSeconds,
    each.cpuCores,
    each.memoryBytes,
  ]);

test('sums containers that are sampled at different times, and counts from their start', () => {
  const all = [
    cpu('a', { 110: 20, 120: 30 }),
    memory('a', { 110: 7, 120: 9 }),
    cpu('b', { 115: 15 }),
    memory('b', { 115: 1 }),
  ];
  const containers = ['a', 'b'].map((name) => ({ name, startedSeconds: 100 }));
  // After 115, `b` runs but has not been scraped: its use is unknown, not zero.
  expect(windows(all, containers)).toEqual([
    [100, 110, 3, 8],
    [110, 115, 2, 8],
  ]);
  expect(windows(all, [containers[0], { ...containers[1], finishedSeconds: 115 }]).at(-1)).toEqual([115, 120, 1, 9]);
});

test('does not count from a start that lies before the range', () => {
  expect(windows([cpu('a', { 110: 900, 120: 910 })], [{ name: 'a', startedSeconds: 5 }], 100)).toEqual([
    [110, 120, 1, undefined],
  ]);
});

test('a repeated scrape is no idle window, but half a minute of them is', () => {
  expect(windows([cpu('a', { 100: 0, 110: 0, 120: 20, 130: 20, 140: 20, 150: 20 })])).toEqual([
    [100, 120, 1, undefined],
    [120, 150, 0, undefined],
  ]);
});

test('counts nothing twice, and nothing that is not the test', () => {
  const id = (uid: string) => ({ id: `/kubepods.slice/kubepods-pod${uid.replaceAll('-', '_')}.slice/x.scope` });
  const all = [
    cpu('a', { 100: 0, 120: 20 }, id(UID)),
    cpu('a', { 101: 1, 119: 19 }, { metrics_path: '/metrics/resource' }),
    cpu('a', { 10: 0, 90: 500 }, id(UID.replace('3', '4'))),
    cpu('POD', { 100: 0, 120: 5 }),
    cpu('past-gate', { 100: 0, 120: 5 }),
  ];
  expect(windows(all)).toEqual([[100, 120, 1, undefined]]);
});

test('a restart leaves a gap, whether it begins a new series or resets the counter', () => {
  const expected = [
    [100, 110, 5, undefined],
    [120, 130, 1, undefined],
  ];
  expect(windows([cpu('a', { 120: 1, 130: 11 }), cpu('a', { 100: 0, 110: 50 })])).toEqual(expected);
  expect(windows([cpu('a', { 100: 0, 110: 50, 120: 1, 130: 11 })])).toEqual(expected);
});

test("a pod's memory is missing when one container's is missing, zero or old", () => {
  const both = [cpu('a', { 200: 0, 210: 1 }), memory('a', { 210: 5 }), cpu('b', { 200: 0, 210: 1 })];
  const memoryWith = (points: Record<number, number>) => windows([...both, memory('b', points)])[0][3];
  expect([{ 209: 2 }, {}, { 210: 0 }, { 100: 2 }].map(memoryWith)).toEqual([7, undefined, undefined, undefined]);
});

test('the samples add up to the CPU time on the counters', () => {
  const steps = fc.array(fc.tuple(fc.integer({ min: 1, max: 40 }), fc.nat(60)), { minLength: 1, maxLength: 12 });
  const property = fc.property(fc.array(steps, { minLength: 1, maxLength: 3 }), (containers) => {
    let expected = 0;
    const all = containers.map((each, index) => {
      let [seconds, total] = [100 + 7 * index, 0];
      const points = { [seconds]: 0 };
      for (const [gap, used] of each) points[(seconds += gap)] = total += used;
      expected += total;
      return cpu(`c${index}`, points);
    });
    expect(windows(all).reduce((sum, [from, to, cores]) => sum + (to! - from!) * cores!, 0)).toBeCloseTo(expected);
  });
  fc.assert(property, { seed: 7 });
});
