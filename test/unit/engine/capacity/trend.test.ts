import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Trend } from '../../../../src/engine/capacity/trend.ts';
import { seededRandom } from '../../../../src/planner/random.ts';

/** Amounts of 1 arrive at random, `together` at a time. */
function flowAfter(seconds: number, rate: (seconds: number) => number, together = 1) {
  const [trend, random] = [new Trend(0), seededRandom(3)];
  for (let now = 0; now < seconds; now += 0.01)
    if (random() < rate(now) / together / 100) for (let index = 0; index < together; index++) trend.add(1, now);
  return trend.flow(seconds)!;
}

test.for([
  ['steady', () => 3, 3],
  ['rising', (seconds: number) => seconds / 300, 4.5],
  ['falling', (seconds: number) => 6 - seconds / 300, 1.5],
  ['doubled', (seconds: number) => (seconds < 600 ? 2 : 4), 4],
] as const)('follows a %s rate', ([, rate, expected]) => {
  expect(Math.abs(flowAfter(1200, rate).rate(150) - expected)).toBeLessThan(0.5);
});

test('tells a slow rise from chance swings, also after a steady night', () => {
  const night = 12 * 3600;
  expect(flowAfter(1200, () => 3).riseChance).toBeLessThan(0.05);
  expect(flowAfter(1200, (seconds) => 4 - seconds / 1200).riseChance).toBeLessThan(0.05);
  expect(flowAfter(1200, (seconds) => 2 + seconds / 1200).riseChance).toBeGreaterThan(0.5);
  expect(flowAfter(night + 900, (seconds) => 2 + Math.max(0, seconds - night) / 1200).riseChance).toBeGreaterThan(0.5);
});

test('takes one burst for no trend', () => {
  const trend = new Trend(0);
  trend.add(500, 14);
  trend.add(500, 16);
  for (const seconds of [17, 31, 100]) expect(trend.flow(seconds)).toBeUndefined();
});

test('counts pushes in full, though most steps are empty, and learns their size', () => {
  const flow = flowAfter(7200, () => 0.3, 20);
  expect(Math.abs(flow.rate(150) / 0.3 - 1)).toBeLessThan(0.25);
  expect(Math.abs(flow.clump / 20 - 1)).toBeLessThan(0.5);
  expect(flowAfter(1200, () => 3).clump).toBeLessThan(1.5);
});

test('whatever arrives or is taken back, the forecast is finite, and the same in any unit', () => {
  const arrival = fc.record({
    gapSeconds: fc.oneof({ arbitrary: fc.nat(20), weight: 20 }, { arbitrary: fc.nat(2000), weight: 1 }),
    amount: fc.oneof(fc.integer({ min: -100, max: 100 }), fc.nat(1e7)),
  });
  fc.assert(
    fc.property(fc.array(arrival, { maxLength: 300, size: 'max' }), (arrivals) => {
      const [trend, scaled] = [new Trend(0), new Trend(0)];
      let now = 0;
      for (const { gapSeconds, amount } of arrivals) {
        now += gapSeconds;
        trend.add(amount, now);
        scaled.add(amount * 1024, now);
        const flow = trend.flow(now);
        if (!flow) continue;
        expect([flow.rate(150), flow.clump].every((value) => value >= 0 && value < Infinity)).toBe(true);
        expect(flow.riseChance).toBeLessThanOrEqual(1);
        expect(scaled.flow(now)!.riseChance).toBeCloseTo(flow.riseChance, 5);
      }
    }),
    { seed: 1, numRuns: 50 },
  );
});
