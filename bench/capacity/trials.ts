import { fileURLToPath } from 'node:url';
import { seededRandom } from '../../src/planner/random.ts';
import { workCoreSecondsOf } from '../../src/profile/series.ts';
import { highest, mean } from '../../src/profile/statistics.ts';
import { autoscaled } from '../../src/simulator/autoscaler.ts';
import { type Arriving, type Scaling, simulate } from '../../src/simulator/simulate.ts';
import { drawBacklog, splitRuns } from '../../src/simulator/workloads.ts';
import { readHistory } from '../../src/usage/files/history.ts';
import { reactive } from './reactive.ts';

const NODE_SIZE = { cpuCores: 8, memoryBytes: 32 * 2 ** 30 };
const GROUP = { mostNodes: Infinity, startupSeconds: 150, unneededSeconds: 60 };
const LENGTH_SECONDS = 3600;
const CONDITIONS = { sampleSeconds: 5, startLatencySeconds: 1 };
/** GitLab's preset, and the limit that it is meant to stay under. */
const GITLAB_BUDGET_SECONDS = 90;
export const GITLAB_LIMIT_SECONDS = 180;

/** The nodes that each load would keep wholly busy, by the share of its hour that has passed. */
export const LOADS = {
  constant: () => 6,
  rising: (share: number) => 1 + 11 * share,
  falling: (share: number) => 12 - 11 * share,
  wave: (share: number) => 6.5 - 5.5 * Math.cos(4 * Math.PI * share),
};
export type Load = keyof typeof LOADS;

export const peakOf = (load: Load) => highest([0, 0.25, 1].map(LOADS[load]));

export type Scaler = { fixedNodes: number } | { reactiveTarget: number } | 'past' | 'stock';

export interface Result {
  waitsSeconds: number[];
  meanWaitSeconds: number;
  /** From a test's creation to its end. */
  meanSeconds: number;
  nodeSeconds: number;
  mostNodes: number;
}

const recorded = await readHistory(fileURLToPath(new URL('../../data/ci-suites.jsonl', import.meta.url)));
const { history, unseen } = splitRuns(recorded);

/** Poisson arrivals, by thinning. */
export function arrivals(load: Load, seed: number): Arriving[] {
  const random = seededRandom(seed);
  const testsPerNodeSecond = NODE_SIZE.cpuCores / mean(unseen.map(({ run }) => workCoreSecondsOf(run)));
  const mostNodes = peakOf(load);
  const times: number[] = [];
  for (let seconds = 0; seconds < LENGTH_SECONDS; seconds -= Math.log(1 - random()) / (mostNodes * testsPerNodeSecond))
    if (random() * mostNodes < LOADS[load](seconds / LENGTH_SECONDS)) times.push(seconds);
  return drawBacklog(unseen, times.length, seed).map((test, index) => ({ ...test, atSeconds: times[index]! }));
}

export function burst(pods: number, seed: number): Arriving[] {
  return drawBacklog(unseen, pods, seed).map((test) => ({
    ...test,
    atSeconds: 5,
    budgetSeconds: GITLAB_BUDGET_SECONDS,
  }));
}

function scalingOf(scaler: Scaler, firstNodes: number): Scaling {
  const group = { ...GROUP, leastNodes: Math.min(1, firstNodes) };
  if (typeof scaler === 'string') return autoscaled(group);
  return 'reactiveTarget' in scaler ? reactive(scaler.reactiveTarget, GROUP.startupSeconds) : () => {};
}

export function play(workload: readonly Arriving[], scaler: Scaler, firstNodes: number): Result {
  const nodes = typeof scaler === 'object' && 'fixedNodes' in scaler ? scaler.fixedNodes : firstNodes;
  const scaling = scalingOf(scaler, firstNodes);
  const scenario = { history, workload, nodes, nodeSize: NODE_SIZE, conditions: CONDITIONS, scaling };
  const { runs, measures } = simulate(scenario, scaler === 'stock' ? 'declared' : 'past');
  return {
    waitsSeconds: runs.map(({ atSeconds, startSeconds }) => startSeconds - atSeconds),
    meanWaitSeconds: measures.meanWaitSeconds - CONDITIONS.startLatencySeconds,
    meanSeconds: measures.meanTurnaroundSeconds,
    nodeSeconds: 3600 * measures.nodeHours,
    mostNodes: measures.mostNodes,
  };
}
