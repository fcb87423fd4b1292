import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { UserError } from '../../../src/api/errors.ts';
import { PROFILE_FORMAT, profileName } from '../../../src/api/testprofile.ts';
import type { Run } from '../../../src/profile/run.ts';
import { durationSeconds, meanCpuCores, peakMemoryBytes } from '../../../src/profile/series.ts';
import { fromTestProfile, toTestProfile } from '../../../src/profile/stored.ts';
import { flat, GIB, libraryOf, run, times } from './runs.ts';

const fixture = (format: number) =>
  parse(readFileSync(new URL(`../../fixtures/testprofile-format-${format}.yaml`, import.meta.url), 'utf8'));
const profileOf = (runs: Run[]) => ({ namespace: 'ci', key: 'unit', runs });

test('format 1 reads whole', () => {
  const declared = { cpuCores: 4, memoryBytes: 4 * GIB };
  expect({ ...fromTestProfile(fixture(1)) }).toEqual({
    namespace: 'ci',
    key: 'shop/unit',
    traits: { image: '3f1c9a2b', command: '9d04e7c1' },
    declared,
    runs: [
      {
        id: '0b6f3c1e-52a4-4c0b-9a57-1d1f0c7e8a21',
        outcome: 'complete',
        endedSeconds: Date.UTC(2027, 0, 2, 8) / 1000,
        stepSeconds: 2.5,
        cpuCores: [0.5, 2.5, 2.5, 1],
        memoryBytes: [200e6, 600e6, 1000e6, 1000e6],
        sampledPeakBytes: 1000e6,
        kernelPeakBytes: 1100e6,
        containers: { test: { meanCpuCores: 1.625, peakMemoryBytes: 1000e6, kernelPeakBytes: 1100e6 } },
        declared,
        nodeClass: 'm7i.2xlarge',
        shards: 4,
        warm: true,
        saturatedShare: 0.25,
        startLagSeconds: 1.5,
      },
      {
        outcome: 'oom',
        stepSeconds: 3,
        cpuCores: [],
        memoryBytes: [],
        oomBytes: 4 * GIB,
        containers: { test: { meanCpuCores: 0, peakMemoryBytes: 0, oomBytes: 4 * GIB } },
      },
      ...['failed', 'deleted', 'interrupted'].map((outcome) => ({
        outcome,
        stepSeconds: 1,
        cpuCores: [2],
        memoryBytes: [],
      })),
    ],
  });
});

test('the current format has a fixture, which is written back as it was read', () => {
  const object = fixture(PROFILE_FORMAT);
  // The summary is no part of the format: nothing reads it.
  const spec = { ...object.spec, summary: expect.anything() };
  expect(toTestProfile(fromTestProfile(object))).toEqual({ ...object, spec });
});

test('the summary says what is believed', () => {
  const summaryOf = (runs: Run[]) => toTestProfile(libraryOf(runs).get('ci', 'unit')!).spec.summary;
  const usual = times(3, () => run(90, 0, { cpuCores: [...flat(30, 3), ...flat(60, 0.3)], kernelPeakBytes: GIB }));
  expect(summaryOf(usual)).toEqual({
    runs: 3,
    trust: 'Trusted',
    duration: '1m30s',
    meanCpu: '1200m',
    peakCpu: '3',
    memory: '1178Mi',
  });
  expect(summaryOf([...usual, run(90, 4)])!.trust).toBe('Changed');
  expect(summaryOf([run(5, 1, { outcome: 'interrupted' })])).toEqual({ runs: 0, trust: 'Learning' });
});

test('a long quiet phase beside a short high peak keeps its level', () => {
  const original = run(100, 0, { cpuCores: [64, ...flat(99, 0.1)] });
  const [read] = fromTestProfile(toTestProfile(profileOf([original]))).runs;
  expect(meanCpuCores(read!)).toBeCloseTo(meanCpuCores(original), 2);
});

const figure = (max: number) => fc.double({ min: 0, max, noNaN: true });
const optional = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined });
const usage = fc.record({ meanCpuCores: figure(2000), peakMemoryBytes: figure(1e14), oomBytes: figure(1e12) });
const anyRun: fc.Arbitrary<Run> = fc
  .record({
    id: fc.uuid(),
    steps: fc.constantFrom(0, 1, 100, 128, 3000),
    cores: figure(2000),
    stepSeconds: fc.double({ min: 1e-4, max: 1e5, noNaN: true }),
    outcome: fc.constantFrom('complete', 'failed', 'deleted', 'interrupted', 'oom'),
    containers: optional(fc.dictionary(fc.stringMatching(/^[a-z]{50,63}$/), usage, { maxKeys: 40, size: 'max' })),
    declared: optional(fc.record({ cpuCores: figure(2000), memoryBytes: figure(1e14) })),
    nodeClass: optional(fc.string({ maxLength: 300, size: 'max' })),
    shards: optional(fc.integer({ min: 1, max: 9999 })),
    saturatedShare: figure(1),
    startLagSeconds: figure(600),
    endedSeconds: figure(4e9),
  })
  .map(({ steps, cores, ...rest }) => ({
    ...rest,
    cpuCores: times(steps, (i) => (cores * (i % 7)) / 6),
    memoryBytes: times(steps, (i) => (i + 1) * 1e6),
  }));

test('any history gives an object under 32 KiB that reads back, ends with the newest run, and is stable', () => {
  const key = fc.string({ unit: 'binary', minLength: 1, maxLength: 253, size: 'max' });
  const property = fc.property(key, fc.array(anyRun, { minLength: 1, maxLength: 50, size: 'max' }), (key, runs) => {
    const object = toTestProfile({ namespace: 'ci', key, runs });
    // A kibibyte is left for the metadata that the API server adds.
    for (const text of [JSON.stringify(object), stringify(object)])
      expect(Buffer.byteLength(text)).toBeLessThan(31_744);
    const read = fromTestProfile(object);
    expect(read.runs.at(-1)!.id).toBe(runs.at(-1)!.id);
    expect(peakMemoryBytes(read.runs.at(-1)!)).toBe(peakMemoryBytes(runs.at(-1)!));
    expect(toTestProfile(read).spec.runs.at(-1)).toEqual(object.spec.runs.at(-1));
  });
  fc.assert(property, { seed: 1, numRuns: 30 });
});

test('an ordinary test keeps at least 25 runs, however long they are', () => {
  const runs = times(100, (i) =>
    run(2000, 1.234, {
      id: `0b6f3c1e-52a4-4c0b-9a57-1d1f0c7e8${100 + i}`,
      stepSeconds: 18,
      kernelPeakBytes: GIB,
      containers: { test: { meanCpuCores: 1.234, peakMemoryBytes: GIB, kernelPeakBytes: GIB } },
      nodeClass: 'm7i.2xlarge',
      saturatedShare: 0.123,
      startLagSeconds: 1.5,
      endedSeconds: 1.8e9,
    }),
  );
  const read = fromTestProfile(toTestProfile(profileOf(runs)));
  expect(read.runs.length).toBeGreaterThanOrEqual(25);
  expect(durationSeconds(read.runs[0]!)).toBeCloseTo(36_000);
});

test('any key gives a valid name, and keys that look alike get different ones', () => {
  const property = fc.property(fc.string({ unit: 'binary', maxLength: 300 }), fc.lorem({ maxCount: 20 }), (a, b) => {
    for (const key of [a, b]) expect(profileName(key)).toMatch(/^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/);
  });
  fc.assert(property, { seed: 1 });
  expect(new Set(['a/b', 'a-b', 'A/b', 'a/b '].map(profileName)).size).toBe(4);
});

test.each<[string, (object: any) => unknown, RegExp]>([
  ['a newer format', (o) => (o.spec = { formatVersion: 2, curves: {} }), /format is 2, and this release reads up to 1/],
  ['no spec', (o) => delete o.spec, /spec: .*expected object/],
  ['a garbled curve', (o) => (o.spec.runs[0].cpu = 'not base64'), /runs\[0\]\.cpu: must be base64/],
  ['curves of different lengths', (o) => (o.spec.runs[0].memory = '/w=='), /runs\[0\]\.memory is not as long/],
  ['a curve without its scale', (o) => delete o.spec.runs[0].peakCpuCores, /peakCpuCores is missing/],
  ['absurd CPU', (o) => (o.spec.runs[0].peakCpuCores = 1e300), /peakCpuCores/],
  ['a step of no length', (o) => (o.spec.runs[0].stepSeconds = 0), /stepSeconds/],
  ["another key's name", (o) => (o.spec.key = 'shop/build'), /must be named shop-build-/],
])('%s is refused by name', (_, damage, message) => {
  const object = fixture(1);
  damage(object);
  expect(() => fromTestProfile(object)).toThrow(UserError);
  expect(() => fromTestProfile(object)).toThrow(message);
});
