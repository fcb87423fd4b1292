// Ways to size a pool. Everything is simulated: the operator's engine and capacity forecast under a virtual clock, with a
// model of an autoscaler. `npm run bench -- capacity [SEEDS]` averages over that many draws of each load (default 3).
//
// Tests     The newer half of the bundled recordings (about 40 s each), with profiles from the older half, on 8-core nodes.
//           Samples are 5 s long, and a start takes 1 s. The engine places the tests in every arm but "stock", so that only
//           the scaling differs.
// Loads     An hour of Poisson arrivals, in nodes kept wholly busy: constant at 6, rising from 1 to 12, falling from 12 to
//           1, and two waves between 1 and 12. Scalers start with the nodes that the first moment fills to 75%.
// Nodes     A node takes 150 s to start, and is paid for from its order until it is removed or the last test ends.
// Time      The mean time from a test's creation to its end. Waiting is until its start, less the 1 s.
// Fixed     The pool size with the lowest product, chosen in hindsight. Its nodes are there from the start.
// Reactive  Looks every 10 s at the last half minute's CPU use or requests, whichever is more, and counts a pool with a
//           queue as full. Above 80% or below 20% it resizes the pool in one step, counting the nodes on their way, and
//           drains what it removes. Of the targets 50%, 65% and 75%, the one with the lowest product is chosen in hindsight.
// PAST      Its placeholders go to the simulator's autoscaler, which scans every 10 s, packs Unschedulable pods by
//           requests and anti-affinity, and removes a node that has been unneeded for 60 s.
// Burst     300 pods at once with GitLab's wait budget, on 2 nodes and from zero. "Stock" is kube-scheduler with requests
//           at each job's peak, under the same autoscaler. A pod that has not started after 180 s counts as timed out.
import { mean } from '../src/profile/statistics.ts';
import {
  arrivals,
  burst,
  GITLAB_LIMIT_SECONDS,
  type Load,
  LOADS,
  peakOf,
  play,
  type Result,
  type Scaler,
} from './capacity/trials.ts';
import type { Figure } from './main.ts';

const REACTIVE_TARGETS = [0.5, 0.65, 0.75];
const FIXED_SHARES_OF_PEAK = [0.9, 1, 1.1, 1.2, 1.35, 1.5];
const BURST_PODS = 300;

function compare(load: Load, seeds: number[]): Figure[] {
  const workloads = seeds.map((seed) => arrivals(load, seed));
  function arm(name: string, scaler: Scaler) {
    const results = workloads.map((workload) => play(workload, scaler, Math.ceil(LOADS[load](0) / 0.75)));
    const of = (measure: 'meanWaitSeconds' | 'meanSeconds' | 'nodeSeconds') => mean(results.map((one) => one[measure]));
    const [wait, time, nodeSeconds] = [of('meanWaitSeconds'), of('meanSeconds'), of('nodeSeconds')];
    return { name, wait, time, nodeSeconds, product: time * nodeSeconds };
  }
  const best = (arms: ReturnType<typeof arm>[]) => arms.reduce((a, b) => (b.product < a.product ? b : a));
  // A pool no larger than a constant load never catches up.
  const sizes = [...new Set(FIXED_SHARES_OF_PEAK.map((share) => Math.round(share * peakOf(load))))].filter(
    (nodes) => nodes > LOADS.constant(),
  );
  const fixed = best(sizes.map((fixedNodes) => arm(`fixed at ${fixedNodes}`, { fixedNodes })));
  const reactive = best(
    REACTIVE_TARGETS.map((target) => arm(`reactive to ${100 * target}%`, { reactiveTarget: target })),
  );
  const past = arm('PAST', 'past');
  return [
    ...[fixed, reactive, past].flatMap(({ name, wait, time, nodeSeconds, product }) => [
      { name: `${load}, ${name}: waiting`, value: wait, unit: 's' },
      { name: `${load}, ${name}: time`, value: time, unit: 's' },
      { name: `${load}, ${name}: node-seconds`, value: Math.round(nodeSeconds) },
      { name: `${load}, ${name}: product`, value: Math.round(product) },
    ]),
    {
      name: `${load}: PAST's product over the best other`,
      value: past.product / best([fixed, reactive]).product,
      unit: 'x',
      atMost: load === 'constant' ? 1.05 : 1,
    },
    {
      name: `${load}: PAST's waiting over the reactive scaler's`,
      value: past.wait / reactive.wait,
      unit: 'x',
      atMost: load === 'rising' || load === 'wave' ? 0.5 : undefined,
    },
  ];
}

function timeouts(firstNodes: number): Figure[] {
  const [stock, past] = (['stock', 'past'] as const).map((scaler) => play(burst(BURST_PODS, 1), scaler, firstNodes));
  const timedOut = ({ waitsSeconds }: Result) =>
    waitsSeconds.filter((seconds) => seconds > GITLAB_LIMIT_SECONDS).length;
  const name = `burst on ${firstNodes} nodes`;
  return [
    { name: `${name}, stock: timed out`, value: timedOut(stock!) },
    { name: `${name}, PAST: timed out`, value: timedOut(past!), atMost: timedOut(stock!) },
    { name: `${name}, stock: most nodes`, value: stock!.mostNodes },
    { name: `${name}, PAST: most nodes`, value: past!.mostNodes },
  ];
}

export default async function run([count = '3']: string[]): Promise<Figure[]> {
  const seeds = Array.from({ length: Number(count) }, (_, index) => index + 1);
  return [...(Object.keys(LOADS) as Load[]).flatMap((load) => compare(load, seeds)), ...timeouts(2), ...timeouts(0)];
}
