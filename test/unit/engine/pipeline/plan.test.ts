import { describe, expect, test } from 'vitest';
import { againstOptimum, autoShards, deadlines, publishedExample } from '../../../../bench/plans/parts.ts';
import { libraryOf, nodesOf, recorded, runOf, stageOf } from '../../../../bench/plans/stage.ts';
import { toTimestamp } from '../../../../src/api/duration.ts';
import type { TestRun } from '../../../../src/api/testrun.ts';
import { WarmUps } from '../../../../src/engine/capacity/warm-up.ts';
import { Engine } from '../../../../src/engine/engine.ts';
import { ClusterWatcher } from '../../../../src/engine/pipeline/cluster.ts';
import { type Plan, planRun, predictionOf, upcomingOf } from '../../../../src/engine/pipeline/plan.ts';
import { Demands } from '../../../../src/planner/demand.ts';
import { finish } from '../../../../src/planner/pipeline/problem.ts';
import type { NodeView } from '../../../../src/pods/views.ts';
import { mean } from '../../../../src/profile/statistics.ts';
import { VirtualCluster } from '../../../../src/simulator/cluster.ts';
import { playRun } from '../../../../src/simulator/pipeline.ts';

const lasting = (seconds: number, nodeClass?: string) => ({ ...recorded(seconds / 10, Array(10).fill(3)), nodeClass });
const chain = ['a', 'b', 'c', 'd'].map((name, index, names) => ({ name, needs: names.slice(0, index) }));
const chainLibrary = () =>
  libraryOf(
    chain.flatMap(({ name }) =>
      [1, 2, 3, 4].flatMap(() => [lasting(300, 'slow'), lasting(100, 'fast')].map((run) => [name, run] as any)),
    ),
  );

/** Plans at 1000 s, against what the engine holds. */
function planOf(
  run: TestRun,
  quotas: object[] = [],
  { nodes = nodesOf(8, 4), library = chainLibrary(), engine }: any = {},
) {
  const { planner } = stageOf({ nodes, library });
  const admitting: any = {
    settings: { pools: [] },
    library,
    limits: () => ({ limitRanges: [], quotas }),
    nodes: () => nodes,
  };
  const snapshot = {
    ...new ClusterWatcher().snapshot(engine ?? new Engine({ planner, profiles: library }), 1000),
    nodes,
  };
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

test('a pool with no node is no fault of a reservation, and a test too large for its nodes is', () => {
  const faultOn = (nodes: unknown[]) => {
    const run = runOf([{ name: 'a', resources: { requests: { memory: '1Ti' } } }]);
    return predictionOf(planOf(run, [], { nodes, library: libraryOf([]) })).reservationFault;
  };
  expect(faultOn([])).toBeUndefined();
  expect(faultOn(nodesOf(1, 4))).toMatch(/^spec.notBefore: .*spec.tests\[0\]/);
});

test('a node that is warming up counts in full', () => {
  const watcher = new ClusterWatcher();
  new WarmUps((event) => watcher.apply(event)).begin(nodesOf(1, 4)[0]!, 0);
  const { planner, library } = stageOf({ nodes: [], library: libraryOf([]) });
  expect(watcher.snapshot(new Engine({ planner, profiles: library }), 0).unmanaged.size).toBe(0);
});

describe('auto shards', () => {
  const auto = { name: 'a', shards: 'auto', maxShards: 16, resources: { requests: { cpu: 2 } } } as const;
  const library = (samples = 30) =>
    libraryOf([1, 2, 3, 4, 5].map(() => ['a', recorded(600 / samples, Array(samples).fill(2))]));

  test('stay within the quota', () => {
    const shardsUnder = (quotas: object[]) => planOf(runOf([auto]), quotas, { library: library() }).pods.size;
    expect(shardsUnder([])).toBeGreaterThan(4);
    expect(shardsUnder([{ spec: { hard: { pods: '4' } } }])).toBe(4);
  });

  test('are as few as the deadline allows where nodes have prices', () => {
    const pools = Object.entries({ spot: 0.1, dear: 1 }).map(([name, pricePerNodeHour]) => ({
      name,
      pricePerNodeHour,
      nodeSelector: {},
    }));
    const play = (deadlineSeconds: number) => {
      const nodes = [...nodesOf(1, 5, 'spot'), ...nodesOf(4, 8, 'dear')];
      const { pods, finishSeconds } = playRun(
        runOf([auto], deadlineSeconds),
        stageOf({ nodes, pools, library: library() }),
      );
      expect(finishSeconds).toBeLessThan(deadlineSeconds);
      return pods.map(({ node }) => node.pool);
    };
    expect(play(30_000)).toEqual(['spot']);
    expect(play(500)).toEqual(['spot', 'spot']);
    expect(play(250)).toContain('dear');
  });

  test('all start at once, also when each is too short to be sampled well', () => {
    const history = [1, 2, 1, 2, 1, 2].map((shards) => ['a', { ...recorded(2 + 60 / shards, [2, 2]), shards }]);
    const { pods } = playRun(runOf([auto]), stageOf({ nodes: nodesOf(2, 8), library: libraryOf(history as any) }));
    expect(pods.length).toBeGreaterThan(2);
    expect(pods.filter(({ startSeconds }) => startSeconds > 1)).toEqual([]);
  });

  test('all start at once, also when the profile has few samples', () => {
    const { pods } = playRun(runOf([auto]), stageOf({ nodes: nodesOf(2, 10), library: library(10) }));
    expect(pods.length).toBeGreaterThan(4);
    expect(pods.filter(({ startSeconds }) => startSeconds > 1)).toEqual([]);
  });
});

describe("other runs' work that has no node yet", () => {
  /** Nodes that each hold one test of 300 s, at any count of shards. */
  function cluster(count = 1, more: NodeView[] = []) {
    const library = libraryOf([]);
    for (const namespace of ['ci', 'other'])
      for (const shards of [1, 2, 1, 2]) library.add({ namespace, key: 'bench/a' }, { ...lasting(300), shards });
    const { nodes, planner } = stageOf({ nodes: [...nodesOf(count, 4), ...more], library });
    const engine = new Engine({ planner, profiles: library });
    const virtual = new VirtualCluster(engine, { sampleSeconds: Infinity });
    virtual.nowSeconds = 1000;
    for (const node of nodes) virtual.addNode(node);
    let runs = 0;
    let last: TestRun;
    /** In tests' lengths from now. */
    const startOf = (plan: Plan) => Math.round((plan.tests.get('a')!.startSeconds - 1000) / 300);
    /** Plans a run and tells the engine, as the operator does. Returns its start. */
    function add({ namespace = 'ci', priority = 0, quotas = [], ...spec }: any = {}, shards = 1) {
      const run = (last = runOf([{ name: 'a', shards, resources: { requests: { cpu: 3 } } }]));
      const name = `run-${++runs}`;
      Object.assign(run.metadata, { namespace, name, uid: name, creationTimestamp: new Date((900 + runs) * 1000) });
      Object.assign(run.spec, { suite: 'bench', ...spec });
      const plan = planOf(run, quotas, { nodes, library, engine });
      if (run.spec.notBefore)
        virtual.send({ type: 'upcoming', testRunUid: name, tests: upcomingOf(plan, () => false) });
      for (const { pod, advice } of run.spec.notBefore ? [] : plan.pods.values()) {
        virtual.submit({ ...pod, priority, uid: pod.name, createdSeconds: 900 + runs }, lasting(300));
        virtual.send({ type: 'advice', uid: pod.name, advice });
      }
      virtual.play(1000);
      return startOf(plan);
    }
    const edit = (spec: object) =>
      startOf(planOf({ ...last, spec: { ...last.spec, ...spec } }, [], { nodes, library, engine }));
    return Object.assign(add, { edit });
  }

  test.for([{}, { deadline: '1h' }])('delays a run that is behind it in the queue: %o', (spec) => {
    const add = cluster();
    expect([1, 2, 3, 4, 5].map(() => add(spec))).toEqual([0, 1, 2, 3, 4]);
  });

  test('does so however long the queue is', () => {
    const add = cluster(3);
    add({}, 240);
    expect(add()).toBeOneOf([80, 81]);
  });

  test('does not delay a run with less slack', () => {
    const add = cluster();
    add({ deadline: '10h' }, 20);
    expect(add({ deadline: '1h' })).toBe(1);
    expect(add({ deadline: '20h' })).toBe(21);
  });

  test('nor one whose deadline the engine has yet to hear of', () => {
    const add = cluster();
    add({}, 6);
    expect([add(), add.edit({}), add.edit({ deadline: '1h' })]).toEqual([6, 6, 1]);
  });

  test('nor a new one, where all pods have a default priority', () => {
    const add = cluster();
    add({ priority: 1000 }, 6);
    expect(add({ priority: 1000, deadline: '1h' })).toBe(1);
  });

  test('is not expected on nodes that are too small for it', () => {
    const add = cluster(1, nodesOf(20, 2, 'small'));
    expect([1, 2, 3, 4].map(() => add())).toEqual([0, 1, 2, 3]);
  });

  test.for([
    ['ci', [{ spec: { hard: { cpu: '4' } } }], 0],
    ['other', [], 0],
    ['ci', [], 1],
  ])('keeps no more room than the engine would: reserved by %s under %j', ([namespace, quotas, start]) => {
    const add = cluster(4);
    add({ namespace, quotas, notBefore: toTimestamp(1010) }, 4);
    expect(add()).toBe(start);
  });

  test('does not take the turn of an earlier reservation that has just come due', () => {
    const add = cluster();
    add({ notBefore: toTimestamp(1001), deadline: '1h' });
    expect(add({ notBefore: toTimestamp(1000) })).toBe(0);
  });

  test('takes turns when several runs reserve the same room, and keeps a run out that would not end in time', () => {
    const add = cluster();
    const notBefore = toTimestamp(1000 + 200);
    expect([1, 2, 3].map(() => add({ notBefore, deadline: '1h' }))).toEqual([1, 2, 3]);
    expect(add()).toBe(4);
  });
});
