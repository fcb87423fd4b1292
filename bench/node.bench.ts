// Does PAST finish the same tests sooner on a real node, without slowing them?
//
// Method: a real-node cluster with the chart installed from the built image, and the agent on. One TestRun of six
// tests (scripts/demo/trial.ts), each busy for 4 s of its 28 at 40% of the node, so that two peaks fit and three do not.
// A busy phase ends when it has had its CPU time: waiting for a core lengthens it, and cache contention does not.
// Each test first runs alone, and slowdown is against that, by the test's own clock. Then three arms:
//   stock  the default scheduler, with requests at the peak. PAST learns its profiles from this arm alone.
//   PAST   the same TestRun, under PAST with default settings.
//   mean   the default scheduler, with requests at the mean, so that nothing is delayed.
// An arm lasts from the TestRun's creation until it is Finished. The control plane shares the node's cores, a
// tenth of which are kept out of allocatable for it.
// The simulator is given only what was known before the PAST arm: the runs and the start lag that PAST had learned.
import { toSeconds } from '../src/api/duration.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../src/api/names.ts';
import type { Profile } from '../src/profile/run.ts';
import { highest, median } from '../src/profile/statistics.ts';
import { simulate } from '../src/simulator/simulate.ts';
import {
  type ArmResult,
  BUSY_SHARE,
  CLUSTER_OPTIONS,
  learnedProfiles,
  runArm,
  setUpTrial,
  slowdowns,
} from '../scripts/demo/trial.ts';
import type { Trial } from '../scripts/demo/trial.ts';
import { startNodeCluster } from '../test/support/node/start.ts';
import type { Figure } from './main.ts';

/** A gate that is open from the start still takes up to this long, by timestamps in whole seconds. */
const OPEN_GATE_SECONDS = 1;

function predictedSeconds({ freeCores, freeMemoryBytes }: Trial, profiles: Profile[]): number {
  const history = profiles.flatMap(({ key, runs }) => runs.map((run) => ({ job: key, run })));
  const startLatencySeconds = median(history.map(({ run }) => run.startLagSeconds ?? 0));
  return simulate({
    history,
    workload: history.map((recorded, index) => ({ ...recorded, id: String(index), atSeconds: 0 })),
    nodes: 1,
    nodeSize: { cpuCores: freeCores, memoryBytes: freeMemoryBytes },
    conditions: { startLatencySeconds, usageLagSeconds: 1, sharing: 'weighted' },
    initGate: true,
  }).measures.makespanSeconds;
}

/** For each pod that its init gate held, how far its test's start was from the plan that was made when it was bound. */
function missedPlanSeconds({ tests }: ArmResult): number[] {
  return tests.flatMap(({ pod, startedSeconds }) => {
    const gate = pod.status!.initContainerStatuses!.find(({ name }) => name === INIT_GATE_CONTAINER)!.state!
      .terminated!;
    const heldSeconds = toSeconds(gate.finishedAt!) - toSeconds(gate.startedAt!);
    const plannedSeconds = toSeconds(pod.metadata!.annotations![ANNOTATIONS.plannedStart]!);
    return heldSeconds > OPEN_GATE_SECONDS ? Math.abs(startedSeconds - plannedSeconds) : [];
  });
}

async function measure(trial: Trial): Promise<Figure[]> {
  const arm = (options: Parameters<typeof runArm>[1]) => {
    console.error(`Running: ${options.name}`);
    return runArm(trial, options);
  };
  const alone = await arm({ name: 'alone', scheduler: 'stock', alone: true });
  const stock = await arm({ name: 'stock', scheduler: 'stock' });
  const predicted = predictedSeconds(trial, await learnedProfiles(trial));
  const past = await arm({ name: 'past', scheduler: 'past' });
  const mean = await arm({ name: 'mean', scheduler: 'stock', requestShare: BUSY_SHARE });

  const percents = (result: ArmResult) => slowdowns(result, alone).map((share) => 100 * share);
  const figuresOf = (name: string, result: ArmResult, target?: Partial<Figure>): Figure[] => [
    { name: `${name}: duration`, value: result.seconds, unit: 's' },
    { name: `${name}: median slowdown`, value: median(percents(result)), unit: '%', ...target },
    { name: `${name}: worst slowdown`, value: Math.max(...percents(result)), unit: '%' },
    { name: `${name}: mean load`, value: 100 * result.load.mean, unit: '%' },
  ];
  const missed = missedPlanSeconds(past);
  return [
    ...figuresOf('stock, peak requests', stock),
    ...figuresOf('stock, mean requests', mean, { atLeast: 10 }),
    ...figuresOf('PAST', past, { atMost: 5 }),
    { name: 'PAST: speed against peak requests', value: stock.seconds / past.seconds, unit: 'x', atLeast: 1.6 },
    { name: 'PAST: pods held by their init gate', value: missed.length, atLeast: 1 },
    { name: 'PAST: their median start, off plan', value: median(missed), unit: 's', atMost: 2 },
    { name: 'PAST: their worst start, off plan', value: highest(missed), unit: 's' },
    { name: 'simulator: duration under PAST', value: predicted, unit: 's' },
    { name: 'simulator: error', value: 100 * Math.abs(predicted / past.seconds - 1), unit: '%', atMost: 15 },
  ];
}

export default async function run(): Promise<Figure[]> {
  const { cluster, stop } = await startNodeCluster(CLUSTER_OPTIONS);
  try {
    return await measure(await setUpTrial(cluster));
  } finally {
    await stop();
  }
}
