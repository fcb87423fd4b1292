import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Curve, HORIZON_SECONDS, SLOT_EDGES, slotAt } from '../../../src/profile/forecast/curve.ts';
import { aggregateSeries, forecastBand, forecastFrom } from '../../../src/profile/forecast.ts';
import { mean, sum, variance } from '../../../src/profile/statistics.ts';
import { flat, run, seeded, times } from './runs.ts';

const at = ({ edges, mean: cores }: Curve, seconds: number) =>
  cores[edges.findIndex((edge) => edge > seconds) - 1] ?? 0;
const work = ({ edges, mean: cores }: Curve) =>
  sum(cores.map((value, step) => value * (edges[step + 1]! - edges[step]!)));
const shaped = (cpuCores: number[]) => run(cpuCores.length, 0, { cpuCores });

test('every distance falls in its own slot', () => {
  fc.assert(
    fc.property(fc.double({ min: 0, max: HORIZON_SECONDS - 1, noNaN: true }), (seconds) => {
      expect(SLOT_EDGES[slotAt(seconds)]).toBeLessThanOrEqual(seconds);
      expect(SLOT_EDGES[slotAt(seconds) + 1]).toBeGreaterThan(seconds);
    }),
    { seed: 1 },
  );
});

test('runs of different lengths give a forecast with their mean work, in which ended runs count as zero', () => {
  const { curve } = forecastFrom({ runs: times(8, (index) => run(index % 2 ? 50 : 150, 2)) });
  expect(work(curve) / 200).toBeCloseTo(1, 1);
  expect([at(curve, 10), at(curve, 90)].map((cores) => Math.round(cores * 4) / 4)).toEqual([2, 1]);
});

test('a run that has outlived the short runs is forecast from the long ones', () => {
  const tracker = forecastFrom({ runs: times(8, (index) => run(index % 2 ? 50 : 150, 2)) }).follow();
  const { curve } = tracker.remainder(80);
  expect(at(curve, 10)).toBeCloseTo(2, 1);
  expect(curve.ends[1]).toBeCloseTo(70, -1);
});

test('a run that has outlived them all still counts', () => {
  const { curve } = forecastFrom({ runs: [run(50, 2)] })
    .follow()
    .remainder(500);
  expect(at(curve, 100)).toBe(2);
});

test('observed usage realigns a run that is early or late', () => {
  const withPeakAt = (seconds: number) => shaped([...flat(seconds, 0.5), ...flat(30, 4), ...flat(60, 0.5)]);
  const forecast = forecastFrom({ runs: [20, 30, 40, 50, 60].map(withPeakAt) });
  const endOf = (seconds: number) => {
    const tracker = forecast.follow();
    for (let age = 0; age < 70; age++) tracker.observe(age, age + 1, withPeakAt(seconds).cpuCores[age]!);
    const { curve, ageSeconds } = tracker.remainder(70);
    return ageSeconds + curve.ends[1];
  };
  expect(Math.abs(endOf(22) - 112)).toBeLessThan(10);
  expect(Math.abs(endOf(58) - 148)).toBeLessThan(10);
});

test('where shape does not repeat, the forecast is flat; where it does, it is kept', () => {
  const random = seeded(7);
  const noise = () => times(32, () => random()).flatMap((level) => flat(4, 4 * level));
  const scatter = (runs: number[][]) => variance(forecastFrom({ runs: runs.map(shaped) }).curve.mean.slice(0, 110));
  const repeated = noise();
  expect(scatter(times(4, noise))).toBeLessThan(0.05);
  expect(scatter(times(4, () => repeated))).toBeGreaterThan(0.6);
});

test('recent runs count by their weights', () => {
  const { curve } = forecastFrom({ runs: [run(100, 1), run(100, 3)], weights: [0.25, 0.75] });
  expect(at(curve, 20)).toBeCloseTo(2.5, 1);
});

test('the cost of a forecast does not grow with the length of its runs', () => {
  const steps = (stepSeconds: number) => forecastFrom({ runs: [{ ...run(128, 1), stepSeconds }] }).curve.mean.length;
  expect(steps(600)).toBe(steps(1));
});

test('Max and Mean aggregate each step over the runs that lasted that long', () => {
  const series = [
    [1, 4, 2],
    [3, 2],
  ];
  expect([aggregateSeries(series, 'Max'), aggregateSeries(series, 'Mean')]).toEqual([
    [3, 4, 2],
    [2, 3, 2],
  ]);
  expect(forecastFrom({ runs: series.map(shaped) }, 'Max').curve.mean).toEqual([3, 4, 2]);
});

test('the band lies around the mean and within what was recorded', () => {
  const band = forecastBand({ runs: [run(60, 1), run(60, 3)] }).slice(0, 40);
  expect(mean(band.map(({ meanCores }) => meanCores))).toBeCloseTo(2, 1);
  for (const { lowCores, meanCores, highCores } of band)
    expect(lowCores < meanCores && meanCores < highCores && highCores <= 3).toBe(true);
});
