import fc from 'fast-check';
import { expect, test } from 'vitest';
import { sum } from '../../../src/profile/statistics.ts';
import { compact } from '../../../src/report/compact.ts';
import { edgesFor, endOf, totalOver } from '../../../src/report/curves.ts';

const workOf = (curve) => sum(curve.cpuCores) * curve.stepSeconds;

test('a stack holds the work of its curves, on their own steps or on even slots', () => {
  const curve = fc.record({
    startSeconds: fc.nat(1000).map((tenths) => tenths / 10),
    stepSeconds: fc.constantFrom(0.5, 1, 7),
    cpuCores: fc.array(fc.nat(8), { minLength: 1, maxLength: 20 }),
    memoryBytes: fc.constant([]),
  });
  fc.assert(
    fc.property(fc.array(curve), fc.integer({ min: 1, max: 200 }), (curves, slots) => {
      const edges = edgesFor(curves, [0, 250], slots);
      const areas = totalOver(edges, curves, 'cpuCores').map((cores, slot) => cores * (edges[slot + 1] - edges[slot]));
      expect(edges.length).toBeLessThanOrEqual(slots + 1);
      expect(sum(areas)).toBeCloseTo(sum(curves.map(workOf)), 6);
    }),
    { seed: 1 },
  );
});

test('a long curve is thinned to the same span and work, and takes nothing else into the page', () => {
  const cpuCores = Array.from({ length: 100_000 }, (_, step) => step % 5);
  const curve = { startSeconds: 30, stepSeconds: 1, cpuCores, memoryBytes: [], nodeClass: 'private' };
  const section = { kind: 'nodes', title: '', nodes: [{ name: 'n', bookings: [{ name: 'run', curve }] }] } as const;
  const thinned = (compact({ title: '', clock: 'elapsed', sections: [section] }) as any).sections[0].nodes[0]
    .bookings[0].curve;
  expect(thinned.cpuCores).toHaveLength(600);
  expect(endOf(thinned)).toBeCloseTo(endOf(curve));
  expect(workOf(thinned) / workOf(curve)).toBeCloseTo(1, 3);
  expect(thinned).not.toHaveProperty('nodeClass');
});
