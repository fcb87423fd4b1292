import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Heap } from '../../../src/planner/heap.ts';
import { earliestShift, staysWithin } from '../../../src/planner/shift.ts';

const SEEDED = { seed: 1, numRuns: 300 };

test.each([
  [[60, 60, 10, 30, 5, 5, 5], [60, 40, 20, 30, 20, 10, 80], 2],
  [[10, 10, 80, 10, 10], [10, 10, 50], 1],
  [[95, 95], [95], 2],
])('beside %j, %j starts at %d', (base, added, shift) => {
  expect(earliestShift([{ base, added, limit: 90 }])).toBe(shift);
});

const series = fc.array(fc.nat(100), { minLength: 1, maxLength: 12 });

test('the earliest start is the one that brute force finds, for both resources', () => {
  const lane = fc.record({ base: series, added: series, limit: fc.integer({ min: 50, max: 150 }) });
  fc.assert(
    fc.property(lane, lane, (...lanes) => {
      const clashes = new Set(
        lanes.flatMap(({ base, added, limit }) =>
          base.flatMap((one, at) => added.flatMap((other, step) => (one + other > limit ? at - step : []))),
        ),
      );
      expect(earliestShift(lanes)).toBe([...Array(14).keys()].find((shift) => !clashes.has(shift)));
    }),
    SEEDED,
  );
});

test("the engine's rule for curves first passes at that same start", () => {
  const curve = (top: number[]) => ({
    edges: [...Array(top.length + 1).keys()],
    mean: top,
    variance: top.map(() => 0),
    top,
    ends: [top.length, top.length, top.length] as const,
  });
  fc.assert(
    fc.property(series, series, (base, added) => {
      const fits = (offsetSeconds: number) =>
        staysWithin([{ curve: curve(base), offsetSeconds: 0 }], { curve: curve(added), offsetSeconds }, 100);
      expect([...Array(14).keys()].find(fits)).toBe(earliestShift([{ base, added, limit: 100 }]));
    }),
    SEEDED,
  );
});

test('a heap gives what is left in order, whatever was removed', () => {
  fc.assert(
    fc.property(fc.array(fc.record({ rank: fc.nat(20), removed: fc.boolean() }), { maxLength: 40 }), (items) => {
      const heap = new Heap<(typeof items)[number]>((a, b) => a.rank - b.rank);
      for (const item of items) heap.push(item);
      for (const item of items) if (item.removed) heap.remove(item);
      const left = items.filter(({ removed }) => !removed).map(({ rank }) => rank);
      expect(left.map(() => heap.pop()!.rank)).toEqual(left.sort((a, b) => a - b));
      expect(heap.size).toBe(0);
    }),
    SEEDED,
  );
});
