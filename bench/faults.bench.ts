// PAST under faults, and how soon it schedules again after losing its leader: `-- faults [run|failover] [SEED] [TESTS]`.
// The API server, kube-scheduler and two operators are real. Kubelets and usage sources are played, and clocks are up to
// 30 s ahead of the API server's or behind it. test/support/faults/ has the faults and the checks.
//
// Run: TestRuns and other systems' pods keep 24 nodes oversubscribed until 2,000 tests have been submitted and every
// fault has happened. Then the faults stop, the tests drain, and the checks are made.
//
// Failover: on a calm cluster the leader is ended, three times in each way, and a pod is made every 250 ms. The clock
// runs from the signal until one of those pods is bound with a plan. The figure is the worst of the three.
import { highest } from '../src/profile/statistics.ts';
import { secondsToResume } from '../test/support/faults/resume.ts';
import { runFaults } from '../test/support/faults/run.ts';
import { Stage } from '../test/support/faults/stage.ts';
import type { Figure } from './main.ts';

const TESTS = 2000;

async function run(stage: Stage, seed: number, tests: number): Promise<Figure[]> {
  const begunSeconds = Date.now() / 1000;
  const elapsedSeconds = () => Math.round(Date.now() / 1000 - begunSeconds);
  const log = (line: string) => console.error(`${elapsedSeconds()} s, ${stage.workload.tests.size} tests: ${line}`);
  const { faults, violations } = await runFaults(stage, { seed, tests, calmSeconds: 16, log });
  for (const violation of Object.values(violations).flat()) console.error(violation);
  return [
    { name: 'seed', value: seed },
    { name: 'tests', value: stage.workload.tests.size, atLeast: TESTS },
    { name: 'duration', value: elapsedSeconds(), unit: 's' },
    ...[...faults].map(([name, value]) => ({ name, value, unit: 'times', atLeast: 1 })),
    ...Object.entries(violations).map(([name, found]) => ({ name, value: found.length, atMost: 0 })),
  ];
}

async function failover(stage: Stage): Promise<Figure[]> {
  const seconds = { kill: [] as number[], stop: [] as number[] };
  for (let round = 0; round < 3; round++) {
    for (const how of ['stop', 'kill'] as const) seconds[how].push(await secondsToResume(stage, how));
  }
  return [
    { name: 'scheduling resumes after a kill', value: highest(seconds.kill), unit: 's', atMost: 20 },
    { name: 'scheduling resumes after a clean stop', value: highest(seconds.stop), unit: 's', atMost: 3 },
  ];
}

export default async function faultFigures([only, seed = '1', tests = String(TESTS)]: string[]): Promise<Figure[]> {
  const figures = [];
  for (const [name, measure] of Object.entries({ run, failover })) {
    if (only && only !== name) continue;
    const stage = await Stage.start(24);
    try {
      figures.push(...(await measure(stage, Number(seed), Number(tests))));
    } finally {
      await stage.cluster.stop();
    }
  }
  if (figures.length === 0) throw new Error('The parts are run and failover');
  return figures;
}
