import { fileURLToPath } from 'node:url';
import { seededRandom } from '../../src/planner/random.ts';
import type { PodView } from '../../src/pods/views.ts';
import { workCoreSecondsOf } from '../../src/profile/series.ts';
import { highest, mean } from '../../src/profile/statistics.ts';
import { type Arriving, Declaring, startPast } from '../../src/simulator/simulate.ts';
import { virtualPod } from '../../src/simulator/views.ts';
import { drawBacklog, splitRuns } from '../../src/simulator/workloads.ts';
import { readHistory } from '../../src/usage/files/history.ts';
import { autoscale, ElasticCluster, react } from './elastic.ts';

const NODE_SIZE = { cpuCores: 8, memoryBytes: 32 * 2 ** 30 };
const STARTUP_SECONDS = 150;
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
  product: number;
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

export function play(workload: readonly Arriving[], scaler: Scaler, firstNodes: number): Result {
  const declaring = new Declaring(history, NODE_SIZE);
  const scenario = { history, workload, nodes: firstNodes, nodeSize: NODE_SIZE, conditions: CONDITIONS };
  const past = scaler === 'stock' ? undefined : startPast(scenario, declaring);
  const cluster = new ElasticCluster(past?.engine, NODE_SIZE, STARTUP_SECONDS, CONDITIONS);
  if (scaler === 'past') cluster.forecast(past!.engine);
  if (typeof scaler === 'string') autoscale(cluster, Math.min(1, firstNodes));
  else if ('reactiveTarget' in scaler) react(cluster, scaler.reactiveTarget);
  cluster.order(typeof scaler === 'object' && 'fixedNodes' in scaler ? scaler.fixedNodes : firstNodes, 0);

  const ended: PodView[] = [];
  const stockPod = (test: Arriving) =>
    virtualPod(test.id, {
      role: 'other',
      phase: 'released',
      requests: declaring.declared(test),
      createdSeconds: test.atSeconds,
    });
  function podOf(test: Arriving): PodView {
    const pod = past?.prepare(test) ?? stockPod(test);
    // As the webhook does for a pool with no node.
    return cluster.machines.size === 0 ? { ...pod, requests: pod.declared } : pod;
  }
  for (const test of workload) {
    cluster.at(test.atSeconds, () => cluster.submit(podOf(test), test.run, { onEnd: (pod) => void ended.push(pod) }));
  }
  while (ended.length < workload.length) {
    if (cluster.nowSeconds > 10 * LENGTH_SECONDS) throw new Error('Some tests never ran');
    cluster.play(cluster.nowSeconds + 60);
  }
  const waitsSeconds = ended.map((pod) => pod.startedSeconds! - pod.createdSeconds);
  const meanSeconds = mean(ended.map((pod) => pod.endedSeconds! - pod.createdSeconds));
  const nodeSeconds = cluster.nodeSeconds(ended.at(-1)!.endedSeconds!);
  return {
    waitsSeconds,
    meanWaitSeconds: mean(waitsSeconds) - CONDITIONS.startLatencySeconds,
    meanSeconds,
    nodeSeconds,
    product: meanSeconds * nodeSeconds,
    mostNodes: cluster.mostNodes,
  };
}
