// The experiments. plans.bench.ts describes them; the unit tests run them small.
import { fileURLToPath } from 'node:url';
import type { TestStatus } from '../../src/api/testrun-status.ts';
import type { Test } from '../../src/api/testrun.ts';
import type { PlannedPod } from '../../src/engine/pipeline/plan.ts';
import { seededRandom } from '../../src/planner/random.ts';
import type { NodeView } from '../../src/pods/views.ts';
import type { Run } from '../../src/profile/run.ts';
import { groupBy, mean, sum } from '../../src/profile/statistics.ts';
import { playRun, type PlayedRun, type Stage } from '../../src/simulator/pipeline.ts';
import { readHistory } from '../../src/usage/files/history.ts';
import { optimumSteps } from './exact.ts';
import { pick, type Random } from '../../test/support/random.ts';
import { libraryOf, logNormal, nodesOf, randomTests, recorded, runOf, stageOf } from './stage.ts';

const thrice = (name: string, run: Run) => [run, run, run].map((one): [string, Run] => [name, { ...one }]);
const costOf = ({ pods }: PlayedRun) => sum(pods.map(({ cost }) => cost!));
const paced = (run: Run, factor: number): Run => ({ ...run, stepSeconds: run.stepSeconds * factor });

async function recordings(): Promise<Run[][]> {
  const history = await readHistory(fileURLToPath(new URL('../../data/ci-suites.jsonl', import.meta.url)));
  return [...groupBy(history, ({ job }) => job).values()].map((runs) =>
    runs.map(({ run }) => ({ ...run, declared: undefined })),
  );
}

/** For each pipeline, the planned and the played finish and the lower bound, over the optimum. */
export function againstOptimum(pipelines: number) {
  const STEP_SECONDS = 20;
  return Array.from({ length: pipelines }, (_, seed) => {
    const random = seededRandom(seed);
    const tests = randomTests(7, 0.2, 7, random);
    const phase = () => Array<number>(pick([1, 2], random)).fill(pick([1, 1, 2, 3, 4], random));
    const curves = tests.map(() => [...phase(), ...phase()]);
    const library = libraryOf(tests.flatMap(({ name }, index) => thrice(name, recorded(STEP_SECONDS, curves[index]!))));
    const stage = stageOf({ nodes: nodesOf(2, 4), library }, { aggregate: 'Max', thresholdPercent: 100 });
    const { plan, finishSeconds } = playRun(runOf(tests), stage);
    const exact = tests.map(({ name, needs }, index) => ({
      needs: needs!.map((need) => Number(need.slice(1))),
      cores: curves[index]!,
      requestCores: plan.tests.get(name)!.pod.requests.cpuCores,
    }));
    const optimum = STEP_SECONDS * optimumSteps(exact, 2, 4);
    return {
      planned: plan.finishSeconds / optimum,
      played: finishSeconds / optimum,
      bound: plan.lowerBoundSeconds / optimum,
    };
  });
}

export function publishedExample(): PlayedRun {
  const percents = { a: [80, 20], b: [20, 80], c: [30, 30], d: [30, 30] };
  const history = Object.entries(percents).flatMap(([name, halves]) =>
    thrice(
      name,
      recorded(
        1,
        halves.flatMap((percent) => Array<number>(50).fill(percent / 100)),
      ),
    ),
  );
  const stage = stageOf({ nodes: nodesOf(1, 1), library: libraryOf(history) }, { aggregate: 'Max' });
  return playRun(runOf(Object.keys(percents).map((name) => ({ name }))), stage);
}

/** A pipeline and its history, for `past plan` to read. */
export async function largePipeline(count: number) {
  const random = seededRandom(count);
  const suites = await recordings();
  const tests = randomTests(count, 0.02, 60, random);
  const history = tests.flatMap(({ name }) => {
    const factor = 0.5 + 2 * random();
    return pick(suites, random)
      .slice(0, 5)
      .map((run) => ({ job: name, run: paced(run, factor) }));
  });
  return { run: runOf(tests), history };
}

const NODE_TYPES = [
  { name: 'slow', speed: 1, pricePerNodeHour: 1 },
  { name: 'medium', speed: 1.6, pricePerNodeHour: 2.2 },
  { name: 'fast', speed: 2.5, pricePerNodeHour: 4.5 },
];

/** The cheapest pool from which the test and all that follows it, on the fastest nodes with no waits, would be in time. */
function greedy(tests: Test[], deadlineSeconds: number, slowSeconds: Map<string, number>): Stage['advise'] {
  const after = new Map(tests.map(({ name }) => [name, 0]));
  for (const { name, needs } of tests.toReversed()) {
    const tail = after.get(name)! + slowSeconds.get(name)! / NODE_TYPES.at(-1)!.speed;
    for (const need of needs!) after.set(need, Math.max(after.get(need)!, tail));
  }
  return ({ entry: { name } }: PlannedPod, nowSeconds: number) => {
    const inTime = NODE_TYPES.find(
      ({ speed }) => nowSeconds + slowSeconds.get(name)! / speed + after.get(name)! <= deadlineSeconds,
    );
    return { remainingPathSeconds: after.get(name)!, pools: [inTime?.name ?? 'fast'] };
  };
}

function varied(runs: Run[], scale: number, nodeClass: string, random: Random): Run {
  const { speed } = NODE_TYPES.find(({ name }) => name === nodeClass)!;
  return { ...paced(pick(runs, random), (scale * logNormal(0.15, random)) / speed), nodeClass };
}

/** For each pipeline and each multiple of its fastest time: whether each policy met the deadline, and its cost. */
export async function deadlines(pipelines: number, multiples: number[]) {
  const suites = await recordings();
  const nodes = NODE_TYPES.flatMap(({ name }) => nodesOf(2, 8, name));
  const pools = NODE_TYPES.map(({ name, pricePerNodeHour }) => ({ name, pricePerNodeHour, nodeSelector: {} }));
  return Array.from({ length: pipelines }, (_, seed) => {
    const random = seededRandom(1000 + seed);
    const tests = randomTests(10 + Math.floor(31 * random()), pick([0.03, 0.08, 0.15], random), 12, random);
    const kinds = new Map(tests.map(({ name }) => [name, { runs: pick(suites, random), scale: 2 + 6 * random() }]));
    const history = [...kinds].flatMap(([name, { runs, scale }]) =>
      Array.from({ length: 12 }, (_, index): [string, Run] => [
        name,
        varied(runs.slice(0, 4), scale, NODE_TYPES[index % 3]!.name, random),
      ]),
    );
    const play = (deadlineSeconds: number, more: Partial<Stage> = {}) => {
      const runOn = ({ name }: TestStatus, node: NodeView) => {
        const { runs, scale } = kinds.get(name)!;
        return varied(runs.slice(4), scale, node.nodeClass, seededRandom(seed * 1000 + Number(name.slice(1))));
      };
      const reality = { runOf: runOn, conditions: { sampleSeconds: 15, startLatencySeconds: 2 } };
      return playRun(
        runOf(tests, deadlineSeconds),
        stageOf({ nodes, pools, library: libraryOf(history), reality, ...more }),
      );
    };
    const hurried = play(0);
    const fastOnly = play(0, { nodes: nodes.filter(({ pool }) => pool === 'fast') });
    const slowSeconds = new Map(
      [
        ...groupBy(
          history.filter(([, run]) => run.nodeClass === 'slow'),
          ([name]) => name,
        ),
      ].map(([name, runs]) => [name, mean(runs.map(([, run]) => run.stepSeconds * run.cpuCores.length))]),
    );
    const outcomes = multiples.map((multiple) => {
      const deadlineSeconds = multiple * Math.min(hurried.finishSeconds, fastOnly.finishSeconds);
      const judge = (played: PlayedRun) => ({ met: played.finishSeconds <= deadlineSeconds, cost: costOf(played) });
      const advise = greedy(tests, deadlineSeconds, slowSeconds);
      return {
        past: judge(play(deadlineSeconds)),
        greedy: judge(play(deadlineSeconds, { advise })),
        fastest: judge(fastOnly),
      };
    });
    return { outcomes, predictionError: hurried.plan.finishSeconds / hurried.finishSeconds - 1 };
  });
}

/** The count that `auto` settles on with nothing known at first, and its finish over that of the best fixed count. */
export function autoShards(setupSeconds: number, workSeconds: number, maxShards = 32) {
  const library = libraryOf([]);
  let round = 0;
  const runOn = ({ shard = 0, shards = 1 }: TestStatus): Run => {
    const seconds = setupSeconds + workSeconds / shards;
    const cpuCores = Array.from({ length: 50 }, (_, step) => (step / 50 < setupSeconds / seconds ? 0.6 : 0.95));
    return recorded((seconds / 50) * logNormal(0.03, seededRandom(round * 1000 + shard)), cpuCores);
  };
  const play = (shards: Pick<Test, 'shards' | 'maxShards'>, known = library) => {
    const reality = { runOf: runOn, conditions: { sampleSeconds: 2, startLatencySeconds: 2 } };
    const run = runOf([{ name: 'unit', resources: { requests: { cpu: 1 } }, ...shards }]);
    run.metadata.uid = `round-${round}`;
    return playRun(run, stageOf({ nodes: nodesOf(3, 4), library: known, reality }));
  };
  for (; round < 3; round++) play({ shards: 'auto', maxShards });
  const copy = () => {
    const known = libraryOf([]);
    known.set(library.get('ci', 'bench/unit')!);
    return known;
  };
  const fixed = Array.from({ length: maxShards }, (_, index) => play({ shards: index + 1 }, copy()).finishSeconds);
  const auto = play({ shards: 'auto', maxShards });
  const bestSeconds = Math.min(...fixed);
  return {
    shards: auto.pods.length,
    bestShards: fixed.indexOf(bestSeconds) + 1,
    ratio: auto.finishSeconds / bestSeconds,
  };
}
