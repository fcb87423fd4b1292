// Learning and planning feed each other. These replay the bundled recordings through both, in the simulator.
import { expect, test } from 'vitest';
import { groupBy, mean, quantile } from '../../../src/profile/statistics.ts';
import { type Arriving, type Played, simulate, slowdownOf } from '../../../src/simulator/simulate.ts';
import { drawBacklog, splitRuns } from '../../../src/simulator/workloads.ts';
import { readHistory } from '../../../src/usage/files/history.ts';
import { GIB, times } from './runs.ts';

const { history, unseen } = splitRuns(await readHistory(`${import.meta.dirname}/../../../data/ci-suites.jsonl`));
const CLUSTER = { history, nodes: 2, nodeSize: { cpuCores: 8, memoryBytes: 16 * GIB } };
const LIMIT = 1.05;

/** The same backlog again and again, each time on a cluster that has drained. */
function replay(rounds: number, size: number, change = (_round: number, arriving: Arriving) => arriving): Played[][] {
  const workload = times(rounds, (round) =>
    drawBacklog(unseen, size).map((each) =>
      change(round, { ...each, id: `${each.id}/${round}`, atSeconds: round * 1e4 }),
    ),
  ).flat();
  const { runs, measures } = simulate({ ...CLUSTER, workload });
  expect(measures.memoryOverruns).toBe(0);
  return [...groupBy(runs, ({ atSeconds }) => atSeconds).values()];
}

test('learning from its own packed runs, ten times over, does not raise slowdown', () => {
  const rounds = replay(10, 120).map((runs) => runs.map(slowdownOf));
  const [early, late] = [rounds.slice(0, 3).flat(), rounds.slice(-3).flat()];
  // Otherwise nothing was packed, and there was nothing to learn wrongly.
  expect(mean(early)).toBeGreaterThan(1.005);
  expect(mean(late)).toBeLessThan(mean(early) + 0.003);
  expect(quantile(late, 0.99)).toBeLessThanOrEqual(LIMIT);
}, 120_000);

test('when every test suddenly needs twice the CPU, slowdown is back under the limit within three runs of each', () => {
  const doubled = replay(2, 300, (round, arriving) => {
    const cpuCores = arriving.run.cpuCores.map((cores) => cores * (round + 1));
    return { ...arriving, run: { ...arriving.run, cpuCores } };
  })[1]!;
  const thirdEnds = [...groupBy(doubled, ({ job }) => job).values()].map(
    (runs) => runs.map(({ endSeconds }) => endSeconds).sort((a, b) => a - b)[2]!,
  );
  const after = doubled.filter(({ startSeconds }) => startSeconds >= Math.max(...thirdEnds));
  expect(quantile(doubled.map(slowdownOf), 0.99)).toBeGreaterThan(1.3);
  expect(after.length).toBeGreaterThan(150);
  expect(quantile(after.map(slowdownOf), 0.99)).toBeLessThanOrEqual(LIMIT);
}, 120_000);
