// Small runs and libraries for the profile tests.
import { ProfileLibrary } from '../../../src/profile/library.ts';
import type { EvidenceQuery, Run } from '../../../src/profile/run.ts';

export const GIB = 2 ** 30;
export const DECLARED = { cpuCores: 4, memoryBytes: 4 * GIB };
export const UNIT: EvidenceQuery = { namespace: 'ci', key: 'unit', declared: DECLARED };

export const flat = (steps: number, value: number): number[] => Array.from({ length: steps }, () => value);

/** A flat run of one-second steps. */
export function run(seconds: number, cores: number, more: Partial<Run> & { gib?: number } = {}): Run {
  const { gib = 1, ...rest } = more;
  return {
    stepSeconds: 1,
    cpuCores: flat(seconds, cores),
    memoryBytes: flat(seconds, gib * GIB),
    outcome: 'complete',
    declared: DECLARED,
    ...rest,
  };
}

export const times = <T>(count: number, make: (index: number) => T): T[] => flat(count, 0).map((_, i) => make(i));

export function libraryOf(...runs: (Run | Run[])[]): ProfileLibrary {
  const library = new ProfileLibrary();
  for (const each of runs.flat()) library.add(UNIT, each);
  return library;
}

/** Numbers from 0 to 1, the same for the same seed. */
export function seeded(seed: number): () => number {
  return () => (seed = (seed * 48_271) % 2_147_483_647) / 2_147_483_647;
}
