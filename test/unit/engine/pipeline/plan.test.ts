import { expect, test } from 'vitest';
import { againstOptimum, autoShards, deadlines, publishedExample } from '../../../../bench/plans/parts.ts';
import { libraryOf, nodesOf, recorded, runOf, stageOf } from '../../../../bench/plans/stage.ts';
import { toTimestamp } from '../../../../src/api/duration.ts';
import type { TestRun } from '../../../../src/api/testrun.ts';
import { ClusterWatcher } from '../../../../src/engine/pipeline/cluster.ts';
import { planRun, predictionOf, upcomingOf } from '../../../../src/engine/pipeline/plan.ts';
import { Demands } from '../../../../src/planner/demand.ts';
import { finish } from '../../../../src/planner/pipeline/problem.ts';
import { mean } from '../../../../src/profile/statistics.ts';
import { playRun } from '../../../../src/simulator/pipeline.ts';

const lasting = (seconds: number, nodeClass?: string) => ({ ...recorded(seconds / 10, Array(10).fill(3)), nodeClass });
const chain = ['a', 'b', 'c', 'd'].map((name, index, names) => ({ name, needs: names.slice(0, index) }));
const chainLibrary = () =>
  libraryOf(
    chain.flatMap(({ name }) =>
      [1, 2, 3, 4].flatMap(() => [lasting(300, 'slow'), lasting(100, 'fast')].map((run) => [name, run] as any)),
    ),
  );

function planOf(run: TestRun, quotas: object[] = []) {
  const { nodes, planner, library } = stageOf({ nodes: nodesOf(8, 4), library: chainLibrary() });
  const admitting: any = {
    settings: { pools: [] },
    library,
    limits: () => ({ limitRanges: [], quotas }),
    nodes: () => nodes,
  };
  const snapshot = { ...new ClusterWatcher().snapshot([]), nodes };
  const planning = { admitting, settings: planner, demands: new Demands(planner), snapshot, nowSeconds: 1000 };
  return finish(planRun(run, planning, { expired: () => true }));
}

test('the published example takes 200 s, through the engine', () => {
  expect(publishedExample().finishSeconds).toBeCloseTo(200, 0);
});

test('small pipelines are planned to within 2% of the optimum, and never under it', () => {
  const ratios = againstOptimum(12);
  expect(mean(ratios.map(({ planned }) => planned))).toBeLessThan(1.02);
  for (const { planned, bound } of ratios) expect([planned >= 1 - 1e-6, bound <= 1 + 1e-6]).toEqual([true, true]);
});

test('deadlines are met by runs that vary from their forecasts, for less than on the fastest nodes', async () => {
  for (const { outcomes } of await deadlines(1, [2])) {
    expect(outcomes[0]!.past.met).toBe(true);
    expect(outcomes[0]!.past.cost).toBeLessThan(outcomes[0]!.fastest.cost);
  }
});

test('when an early test overruns, the rest move to the fast pool', () => {
  const pools = [
    { name: 'slow', nodeSelector: {}, pricePerNodeHour: 1 },
    { name: 'fast', nodeSelector: {}, pricePerNodeHour: 9 },
  ];
  const play = (firstSeconds: number) => {
    const reality = {
      runOf: ({ name }: any, { pool }: any) => lasting(name === 'a' ? firstSeconds : pool === 'slow' ? 300 : 100),
      conditions: { sampleSeconds: 10 },
    };
    const nodes = pools.flatMap(({ name }) => nodesOf(1, 4, name));
    const { pods, finishSeconds } = playRun(
      runOf(chain, 1600),
      stageOf({ nodes, pools, library: chainLibrary(), reality }),
    );
    return [pods.map(({ node }) => node.pool).join(), finishSeconds <= 1600];
  };
  expect(play(300)).toEqual(['slow,slow,slow,slow', true]);
  expect(play(1250)).toEqual(['slow,fast,fast,fast', true]);
});

test('auto shards learn their way to within 10% of the best fixed count', () => {
  expect(autoShards(60, 240, 8).ratio).toBeLessThan(1.1);
});

test('a reserved run that is due keeps no room for a test whose needs have yet to start', () => {
  const run = runOf(chain);
  run.spec.notBefore = toTimestamp(1000);
  const { plan } = playRun(run, stageOf({ nodes: nodesOf(1, 4), library: chainLibrary() }));
  expect(upcomingOf(plan, () => false).map(({ reserved }) => reserved)).toEqual([true, false, false, false]);
});

test.each(['Quota', 'PodRefused', 'ImagePullFailed'])(
  'a run that is stuck on %s keeps no room, and asks for no nodes',
  (reason) => {
    const run = runOf(chain);
    run.spec.notBefore = toTimestamp(1000);
    run.status = { observedGeneration: 1, tests: [{ name: 'a', phase: 'Pending', reason }] };
    expect(upcomingOf(planOf(run), () => false)).toEqual([]);
  },
);

test.each([
  [{ 'requests.cpu': '5', 'requests.memory': '1Ti' }, 2],
  [{ pods: '1', 'limits.cpu': '100' }, 1],
  [{ cpu: '0' }, 0],
  [{ secrets: '1' }, Infinity],
])('a quota of %o could fill %d nodes of four cores', (hard, mostNodes) => {
  expect(upcomingOf(planOf(runOf(chain), [{ spec: { hard } }]), () => false)[0]).toMatchObject({ mostNodes });
});

test('a test with no profile is run, and nothing is predicted', () => {
  const { plan, pods } = playRun(runOf(chain), stageOf({ nodes: nodesOf(1, 4), library: libraryOf([]) }));
  expect([predictionOf(plan), pods.length]).toEqual([{}, 4]);
});
