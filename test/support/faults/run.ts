// A fault run: a steady stream of tests, while each lane of faults goes round in a seeded order. The seed fixes the
// order of the faults and the pauses between them; what a fault then hits depends on timing too.
import { setMaxListeners } from 'node:events';
import { sleep } from '../../../src/kube/time.ts';
import { seededRandom } from '../../../src/planner/random.ts';
import { CHECKS } from './checks.ts';
import type { Random } from '../random.ts';
import { type Fault, keepSchedulerUp, LANES } from './faults.ts';
import type { Stage } from './stage.ts';

export interface FaultRunOptions {
  seed: number;
  /** It goes on until it has submitted this many, and has had every fault. */
  tests: number;
  /** The longest calm between two faults of a lane. */
  calmSeconds: number;
  log?: (line: string) => void;
}

export interface FaultRunResult {
  /** How often each fault happened. */
  faults: Map<string, number>;
  /** By check. */
  violations: Record<string, string[]>;
}

/** After the last fault. It covers a silent watch, a Lease and the backoff of a test that has lost several pods. */
const DRAIN_SECONDS = 150;

function shuffled<T>(items: T[], random: Random): T[] {
  return items
    .map((item) => ({ item, order: random() }))
    .sort((a, b) => a.order - b.order)
    .map(({ item }) => item);
}

export async function runFaults(
  stage: Stage,
  { seed, tests, calmSeconds, log }: FaultRunOptions,
): Promise<FaultRunResult> {
  const { workload, past } = stage;
  const faults = new Map(LANES.flatMap(Object.keys).map((name) => [name, 0]));
  const [calm, over] = [new AbortController(), new AbortController()];
  const signal = AbortSignal.any([over.signal, stage.cluster.sandbox.signal]);
  setMaxListeners(0, signal);
  const isEnough = () => signal.aborted || (workload.tests.size >= tests && [...faults.values()].every(Boolean));

  async function strike(lane: Record<string, Fault>, random: Random): Promise<void> {
    for (let due: string[] = []; !isEnough();) {
      if (due.length === 0) due = shuffled(Object.keys(lane), random);
      const name = due.pop()!;
      // A fault draws from its own numbers, so that how many it takes does not move the later ones.
      const own = seededRandom(2 ** 31 * random());
      await sleep(calmSeconds * (0.25 + 0.75 * random()), signal);
      if (isEnough()) return;
      log?.(name);
      await lane[name](stage, own);
      faults.set(name, faults.get(name)! + 1);
    }
  }

  async function stream(play: () => Promise<void>): Promise<void> {
    while (!calm.signal.aborted && !signal.aborted) await play();
  }

  // Together they ask for about half as much again as the nodes hold, so that there is always a queue.
  const streams = [...stage.nodes].flatMap((_node, index) => [
    stream(() => workload.play(index % 2 ? ['hungry'] : ['build', 'unit', 'lint', 'broken'], signal)),
    stream(() => workload.playJob(signal)),
    stream(() => workload.playJob(signal)),
  ]);
  const drained = Promise.all(streams);
  const supervised = (async () => {
    for (; !signal.aborted; await sleep(1, signal)) await keepSchedulerUp(past.scheduler);
  })();
  try {
    const struck = Promise.all(LANES.map((lane, index) => strike(lane, seededRandom(seed * LANES.length + index))));
    await Promise.race([struck, drained, supervised]);
    calm.abort();
    log?.('draining');
    await Promise.race([drained, supervised, sleep(DRAIN_SECONDS, signal)]);
    const violations: FaultRunResult['violations'] = {};
    for (const [name, check] of Object.entries(CHECKS)) violations[name] = await check(stage);
    return { faults, violations };
  } finally {
    over.abort();
  }
}
