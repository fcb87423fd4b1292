// What the parts of the plans benchmark share.
import { toTimestamp } from '../../src/api/duration.ts';
import { plannerSettingsSchema } from '../../src/api/settings/planner.ts';
import type { Test, TestRun } from '../../src/api/testrun.ts';
import { ProfileLibrary } from '../../src/profile/library.ts';
import type { Run } from '../../src/profile/run.ts';
import type { Stage } from '../../src/simulator/pipeline.ts';
import { virtualNode } from '../../src/simulator/views.ts';
import type { Random } from '../../test/support/random.ts';

/** Runs are created at time zero, so a finish time is also a duration. */
export function runOf(tests: Test[], deadlineSeconds?: number): TestRun {
  return {
    metadata: { name: 'bench', namespace: 'ci', uid: 'bench', generation: 1, creationTimestamp: new Date(0) },
    spec: {
      tests: tests.map((test) => ({ image: test.name, ...test })),
      deadline: deadlineSeconds === undefined ? undefined : toTimestamp(deadlineSeconds),
    },
  };
}

export function libraryOf(history: Iterable<[test: string, run: Run]>): ProfileLibrary {
  const library = new ProfileLibrary();
  for (const [name, run] of history) library.add({ namespace: 'ci', key: `bench/${name}` }, run);
  return library;
}

export function recorded(stepSeconds: number, cpuCores: number[]): Run {
  return { stepSeconds, cpuCores, memoryBytes: [], outcome: 'complete' };
}

export function nodesOf(count: number, cpuCores: number, pool = 'default') {
  const size = { cpuCores, memoryBytes: 64 * 2 ** 30 };
  return Array.from({ length: count }, (_, index) => virtualNode(`${pool}-${index}`, size, { pool, nodeClass: pool }));
}

/** Searches are boxed by their number of tries, so that results do not depend on the machine. */
export function stageOf(parts: Pick<Stage, 'nodes' | 'library'> & Partial<Stage>, planner = {}): Stage {
  const timeBox = (isFirst: boolean) => {
    let tries = isFirst ? Infinity : 100;
    return () => tries-- <= 0;
  };
  return { pools: [], planner: plannerSettingsSchema.parse(planner), timeBox, ...parts };
}

/** Each test needs each of the `reach` tests before it with the given chance. */
export function randomTests(count: number, chance: number, reach: number, random: Random): Test[] {
  const names = Array.from({ length: count }, (_, index) => `t${index}`);
  return names.map((name, index) => ({
    name,
    needs: names.slice(Math.max(0, index - reach), index).filter(() => random() < chance),
  }));
}

export function logNormal(deviation: number, random: Random): number {
  return Math.exp(deviation * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()));
}
