import { describe, expect, test } from 'vitest';
import { weightedMean } from '../../../src/profile/evidence.ts';
import { MAX_RUNS } from '../../../src/profile/history.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import type { Run } from '../../../src/profile/run.ts';
import { durationSeconds, MAX_STEPS, meanCpuCores, peakMemoryBytes } from '../../../src/profile/series.ts';
import { sum } from '../../../src/profile/statistics.ts';
import { DECLARED, flat, GIB, libraryOf, run, seeded, times, UNIT } from './runs.ts';

const usual = (count: number, more: Partial<Run> = {}) => times(count, (i) => run(100 + (i % 3), 1, more));
const evidenceOf = (...runs: (Run | Run[])[]) => libraryOf(...runs).evidence(UNIT)!;

test('evidence is the same object until its own profile changes', () => {
  const library = libraryOf(usual(3));
  const evidence = library.evidence(UNIT);
  library.add({ ...UNIT, key: 'other' }, run(5, 1));
  expect(library.evidence({ ...UNIT, declared: { ...DECLARED }, shards: 1, nodeClass: 'any' })).toBe(evidence);
  library.add(UNIT, run(100, 1));
  expect(library.evidence(UNIT)!.runs).toHaveLength(4);
});

test('a run with a known id is not added again', () => {
  const library = libraryOf(run(10, 1, { id: 'a' }));
  expect(library.add(UNIT, run(10, 1, { id: 'a' }))).toBe(false);
  expect(library.get('ci', 'unit')!.runs).toHaveLength(1);
});

test('a run of many hours keeps its work and its memory peak in a bounded number of steps', () => {
  const long = run(30_000, 0.5, { memoryBytes: flat(30_000, GIB).with(777, 3 * GIB) });
  const [kept] = evidenceOf({ ...long, cpuCores: long.cpuCores.with(5, 300.5) }).runs;
  expect(kept!.cpuCores).toHaveLength(MAX_STEPS);
  expect(durationSeconds(kept!)).toBeCloseTo(30_000);
  expect(meanCpuCores(kept!)).toBeCloseTo(0.51, 6);
  expect(peakMemoryBytes(kept!)).toBe(3 * GIB);
});

test('recent runs count more', () => {
  const evidence = evidenceOf(times(30, (i) => run(100, 1 + i / 150)));
  expect(evidence.runs).toHaveLength(30);
  expect(sum(evidence.weights)).toBeCloseTo(1);
  expect(evidence.weights.at(-1)! / evidence.weights[0]!).toBeGreaterThan(3);
});

describe('lower bounds', () => {
  test.each<[string, Run, boolean]>([
    ['an interrupted run', run(100, 1, { outcome: 'interrupted' }), false],
    ['an OOM-killed run', run(100, 1, { outcome: 'oom' }), false],
    ['an early failure', run(20, 1, { outcome: 'failed' }), false],
    ['a failure at the usual end', run(97, 1, { outcome: 'failed' }), true],
    ['an early deletion', run(20, 1, { outcome: 'deleted' }), false],
    ['a deletion at the usual end', run(97, 1, { outcome: 'deleted' }), true],
  ])('whether %s has a shape', (_, last, shaped) => {
    const evidence = evidenceOf(usual(4), last);
    expect(evidence.trust).toBe('trusted');
    expect(evidence.runs.includes(last)).toBe(shaped);
  });

  test('a suite that always fails has a shape once three failures agree on its end', () => {
    const failure = (seconds: number) => run(seconds, 1, { outcome: 'failed' });
    expect(evidenceOf(failure(100), failure(3), failure(99))).toBeUndefined();
    expect(evidenceOf(failure(100), failure(3), failure(99), failure(101)).runs).toHaveLength(3);
  });

  test('a job that always ends by deletion has a shape from its first run', () => {
    expect(evidenceOf(run(100, 1, { outcome: 'deleted' })).trust).toBe('trusted');
  });

  test('their memory is booked', () => {
    expect(evidenceOf(usual(4), run(9, 1, { outcome: 'interrupted', gib: 3 })).memoryBytes).toBeGreaterThan(3 * GIB);
  });

  test('a day of cancelled runs does not push the shape out', () => {
    const cancelled = times(200, () => run(5, 1, { outcome: 'interrupted' }));
    expect(evidenceOf(usual(MAX_RUNS), cancelled).runs.length).toBeGreaterThan(20);
  });

  test('a timeout after more work than ever before shows a change, and a hang does not', () => {
    const grown = evidenceOf(usual(5), run(100, 2, { outcome: 'interrupted' }));
    expect(grown.trust).toBe('changed');
    expect(weightedMean(grown, meanCpuCores)).toBeCloseTo(2);
    expect(evidenceOf(usual(5), run(3600, 0.02, { outcome: 'interrupted' })).trust).toBe('trusted');
  });
});

describe('a changed test', () => {
  const phases = (first: number, second: number) =>
    run(100, 0, { cpuCores: [...flat(50, first), ...flat(50, second)] });

  test.each<[string, Run, Run]>([
    ['twice the CPU', run(100, 1), run(100, 2)],
    ['a third of the CPU', run(100, 1), run(100, 0.33)],
    ['twice as long', run(60, 1), run(120, 1)],
    ['its phases swapped', phases(2, 0.1), phases(0.1, 2)],
  ])('%s: distrusted at once, and trusted anew after three runs', (_, before, after) => {
    const history = times(10, () => ({ ...before }));
    const later = times(3, () => ({ ...after }));
    expect(evidenceOf(history, later.slice(0, 1)).trust).toBe('changed');
    expect(evidenceOf(history, later.slice(0, 2)).trust).toBe('changed');
    expect(evidenceOf(history, later)).toMatchObject({ trust: 'trusted', runs: later });
  });

  test('is believed at once if heavier, and not yet if lighter', () => {
    expect(weightedMean(evidenceOf(usual(10), run(100, 2)), meanCpuCores)).toBeCloseTo(2);
    expect(weightedMean(evidenceOf(usual(10), run(100, 0.3)), meanCpuCores)).toBeGreaterThan(0.9);
  });

  test('the short runs of a burst, which end first, do not make it a short test', () => {
    const history = [run(6, 1), ...usual(19)];
    expect(
      evidenceOf(
        history,
        times(8, () => run(6, 1)),
      ).runs,
    ).toHaveLength(28);
  });

  test('one odd run is forgiven by the next', () => {
    const evidence = evidenceOf(usual(10), run(100, 2), usual(1));
    expect(evidence.trust).toBe('trusted');
    expect(evidence.runs).toHaveLength(12);
  });

  test('other declared resources reset trust, and two branches that differ in them each keep theirs', () => {
    const declared = { cpuCores: 8, memoryBytes: 4 * GIB };
    const library = libraryOf(usual(5));
    expect(library.evidence({ ...UNIT, declared })!.trust).toBe('changed');
    library.add(UNIT, run(50, 2, { declared }));
    expect(library.evidence({ ...UNIT, declared })!.runs).toHaveLength(1);
    expect(library.evidence(UNIT)).toMatchObject({ trust: 'trusted', runs: usual(5) });
  });

  test('a noisy test seldom raises a false alarm', () => {
    const random = seeded(7);
    const library = new ProfileLibrary();
    const alarms = times(1000, () => {
      library.add(UNIT, run(Math.round(6 * 20 ** random()), 1 + 2 * random()));
      return library.evidence(UNIT)!.trust;
    }).slice(5);
    expect(alarms.filter((trust) => trust !== 'trusted').length).toBeLessThan(5);
  });
});

describe('memory', () => {
  test('the margin shrinks as runs agree, and is wider without kernel peaks', () => {
    const booked = (count: number, more = {}) => evidenceOf(usual(count, more)).memoryBytes! / GIB;
    const kernel = { kernelPeakBytes: GIB };
    expect(booked(1, kernel)).toBeCloseTo(1.35);
    expect(booked(30, kernel)).toBeCloseTo(1.06);
    expect(booked(30)).toBeCloseTo(1.16);
  });

  test('memory that was never measured is not zero', () => {
    expect(evidenceOf(usual(3, { memoryBytes: [] })).memoryBytes).toBeUndefined();
  });

  test('a rare peak outlives its turn by two weeks', () => {
    const library = libraryOf(run(100, 1, { gib: 3, endedSeconds: 0 }), usual(100, { endedSeconds: 3600 }));
    expect(library.evidence(UNIT)!.memoryBytes).toBeGreaterThan(3 * GIB);
    library.add(UNIT, run(100, 1, { endedSeconds: 15 * 86_400 }));
    expect(library.evidence(UNIT)!.memoryBytes).toBeLessThan(1.5 * GIB);
  });
});

describe('node classes', () => {
  const on = (nodeClass: string, seconds: number) => run(seconds, 1, { nodeClass });

  test('are pooled until they measurably differ', () => {
    const alike = libraryOf(times(20, (i) => on(`type-${i % 4}`, 95 + ((i * 7) % 11))));
    expect(alike.evidence({ ...UNIT, nodeClass: 'type-1' })).toBe(alike.evidence(UNIT));

    const apart = libraryOf(times(12, (i) => (i % 2 ? on('fast', 50 + i) : on('slow', 100 + i))));
    expect(apart.evidence({ ...UNIT, nodeClass: 'fast' })!.runs.map((r) => r.nodeClass)).toEqual(
      times(6, () => 'fast'),
    );
    expect(apart.evidence({ ...UNIT, nodeClass: 'new' })).toBe(apart.evidence(UNIT));
  });

  test('are not told apart by imported runs, or by a few runs of a variable test', () => {
    const few = times(3, () => on('new', 80));
    const variable = times(20, (i) => on('old', 60 + 20 * i));
    for (const library of [libraryOf(usual(9), few), libraryOf(variable.toReversed(), few)])
      expect(library.evidence({ ...UNIT, nodeClass: 'new' })).toBe(library.evidence(UNIT));
  });

  test('a first run on slower hardware is no change of the test', () => {
    expect(evidenceOf(usual(10, { nodeClass: 'fast' }), on('slow', 250)).trust).toBe('trusted');
  });

  test('speeds carry over from other tests of the namespace, whatever their lengths', () => {
    const library = libraryOf(on('slow', 100));
    for (const each of [on('slow', 40), on('medium', 20)]) library.add({ ...UNIT, key: 'a' }, each);
    for (const each of [on('medium', 120), on('fast', 80)]) library.add({ ...UNIT, key: 'b' }, each);
    for (const each of [on('slow', 10), on('fast', 100)]) library.add({ namespace: 'other', key: 'a' }, each);
    const speeds = ['slow', 'medium', 'fast', 'unseen'].map((nodeClass) => library.speed({ ...UNIT, nodeClass }));
    expect(speeds).toEqual([1, 2, 3, 1].map((speed) => expect.closeTo(speed, 1)));
  });
});

describe('cold start', () => {
  const traits = { image: 'node', command: 'npm test' };
  const fresh = { ...UNIT, key: 'fresh', traits };

  test('borrows from the closest family, and follows it as it changes', () => {
    const library = new ProfileLibrary();
    const cores = () => library.evidence(fresh)?.runs.map(meanCpuCores);
    library.add({ namespace: 'ci', key: 'same size', traits: { image: 'go', command: 'go test' } }, run(10, 1));
    expect(cores()).toEqual([1]);
    library.add({ namespace: 'ci', key: 'same image', traits: { ...traits, command: 'lint' } }, run(10, 2));
    expect(cores()).toEqual([2]);
    library.add({ namespace: 'ci', key: 'twin', traits }, run(10, 3));
    expect(cores()).toEqual([3]);
    expect(library.evidence(fresh)!.trust).toBe('borrowed');
    expect(library.evidence({ ...fresh, key: 'another' })).toBe(library.evidence(fresh));
    library.delete('ci', 'twin');
    expect(cores()).toEqual([2]);
    library.add(fresh, run(10, 0.5));
    expect(cores()).toEqual([0.5]);
  });

  test('keeps a rare heavy shape among the lenders, at its true weight, and books its memory', () => {
    const library = new ProfileLibrary();
    library.add({ namespace: 'ci', key: 'heavy', traits }, run(100, 6, { gib: 3 }));
    for (let i = 0; i < 19; i++) library.add({ namespace: 'ci', key: `light-${i}`, traits }, run(20, 1));
    const evidence = library.evidence(fresh)!;
    expect(evidence.runs.length).toBeLessThan(6);
    expect(weightedMean(evidence, meanCpuCores)).toBeCloseTo(1.25);
    expect(evidence.memoryBytes).toBeGreaterThan(3 * GIB);
  });

  test('never borrows from another namespace, or from an unlike test', () => {
    const library = new ProfileLibrary();
    library.add({ namespace: 'other', key: 'fresh', traits }, run(10, 1));
    library.add({ namespace: 'ci', key: 'unlike' }, run(10, 1, { declared: { cpuCores: 1, memoryBytes: GIB } }));
    expect(library.evidence(fresh)).toBeUndefined();
  });
});

describe('shards', () => {
  /** 20 s of set-up at half a core, then its part of 240 s at two cores. */
  const shard = (shards: number) => {
    const cpuCores = [...flat(20, 0.5), ...flat(240 / shards, 2)];
    return run(cpuCores.length, 0, { cpuCores, shards });
  };

  test('set-up and divisible work are fitted from two counts', () => {
    expect(libraryOf(shard(4)).shardFit(UNIT)!.measured).toBe(false);
    expect(libraryOf(shard(4), shard(4), shard(12)).shardFit(UNIT)).toEqual({
      setupSeconds: expect.closeTo(20),
      divisibleSeconds: expect.closeTo(240),
      measured: true,
    });
  });

  test('a profile stays trusted at a new count, with its set-up unchanged', () => {
    const evidence = libraryOf(
      times(4, () => shard(4)),
      times(12, () => shard(12)),
    ).evidence({ ...UNIT, shards: 6 })!;
    expect(evidence.trust).toBe('trusted');
    expect(evidence.runs).toHaveLength(16);
    for (const scaled of evidence.runs)
      expect(scaled.cpuCores).toEqual(shard(6).cpuCores.map((c) => expect.closeTo(c)));
  });

  test('one wide TestRun does not push the other counts out', () => {
    expect(
      libraryOf(
        shard(4),
        times(80, () => shard(80)),
      ).shardFit(UNIT)!.setupSeconds,
    ).toBeCloseTo(20);
  });

  test('shards that all fail early at a new count teach nothing', () => {
    const broken = times(12, () => run(2, 1, { shards: 12, outcome: 'failed' }));
    expect(libraryOf(shard(4), broken).shardFit(UNIT)!.measured).toBe(false);
  });

  test('more shards that ran slower give no negative work', () => {
    const fit = libraryOf(run(50, 1, { shards: 2 }), run(70, 1, { shards: 8 })).shardFit(UNIT);
    expect(fit).toMatchObject({ setupSeconds: 60, divisibleSeconds: 0 });
  });
});

test("a warm cache's saving is learned, and is no change of the test", () => {
  const library = libraryOf(usual(6, { warm: false }));
  expect(library.warmSavingSeconds(UNIT)).toBe(0);
  library.add(UNIT, run(31, 1, { warm: true }));
  expect(library.evidence(UNIT)!.trust).toBe('trusted');
  expect(library.warmSavingSeconds(UNIT)).toBe(70);
});
