// The parts that put TestRuns through the whole operator.
import { DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { LABELS } from '../../src/api/names.ts';
import { MEBIBYTE } from '../../src/api/resources.ts';
import { isFinal } from '../../src/api/testrun-status.ts';
import { Cache } from '../../src/kube/cache.ts';
import { pathOf, PODS } from '../../src/kube/resources.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import { sleep } from '../../src/kube/time.ts';
import { type ControlPlane, inParallel } from '../../test/support/control-plane.ts';
import { addAgentPods, serveAgents } from '../../test/support/fake-agents.ts';
import { type Operator, type PastOptions, startPast, writesOf } from '../../test/support/past.ts';
import { until } from '../../test/support/wait.ts';
import type { Figure } from '../main.ts';

const TESTS_PER_RUN = 50;
const TESTS = Array.from({ length: TESTS_PER_RUN }, (_, index) => ({
  name: `test-${index}`,
  image: 'busybox',
  command: ['sleep', '2'],
  resources: { requests: { cpu: 1, memory: '1Gi' } },
}));
const USE = { cpuCores: 0.8, memoryBytes: 800 * MEBIBYTE };
/** Long enough for the last runs to be learned and stored. */
const SETTLE_SECONDS = 8;

interface Mill {
  operator: Operator;
  /** Runs this many tests, with so many submitted at a time, and removes each TestRun once it has succeeded. */
  run(tests: number, atOnce: number): Promise<void>;
}

async function startMill(cluster: ControlPlane, nodes: number, options?: PastOptions): Promise<Mill> {
  const { client, sandbox } = cluster;
  const port = await sandbox.port();
  const past = await startPast(cluster, { agent: { enabled: true, port } }, options);
  const kubelet = await cluster.startKubelet();
  await serveAgents(cluster, {
    port,
    sampledOf: (uid) => kubelet.plays.get(uid) && { ...kubelet.plays.get(uid)!, use: USE },
  });
  await cluster.ensureDefaultAccount(DEFAULT_NAMESPACE);
  await addAgentPods(cluster, await cluster.addNodes(nodes, { cpu: 8 }));
  // There is no controller manager, and pods that PAST did not prepare would never be scheduled.
  await cluster.scheduler.start();
  const namespace = await cluster.namespace('bench');
  const runs = new Cache(client, TEST_RUNS);
  void runs.run(sandbox.signal);

  async function runOne(): Promise<void> {
    const { metadata } = await client.create(TEST_RUNS, {
      metadata: { namespace, generateName: 'run-' },
      spec: { tests: TESTS },
    });
    const ref = { namespace, name: metadata.name! };
    await until(ref.name, () => isFinal(runs.get(ref)?.status?.phase), { timeoutSeconds: 900 });
    if (runs.get(ref)!.status!.phase !== 'Succeeded') throw new Error(JSON.stringify(runs.get(ref)!.status));
    await client.delete(TEST_RUNS, ref);
    const query = { labelSelector: `${LABELS.testRun}=${ref.name}` };
    await client.call('DELETE', pathOf(PODS, { namespace }), {}, { query, timeoutSeconds: 120 });
  }

  return {
    operator: await past.leader(),
    async run(tests, atOnce) {
      await inParallel([...Array(Math.ceil(tests / TESTS_PER_RUN)).keys()], runOne, atOnce / TESTS_PER_RUN);
      await sleep(SETTLE_SECONDS);
    },
  };
}

export async function writes(cluster: ControlPlane): Promise<Figure[]> {
  const mill = await startMill(cluster, 5);
  // The tests are learned first, since an unknown one writes a new profile.
  await mill.run(150, 150);
  const figures: Figure[] = [];
  for (const tests of [200, 2000]) {
    const before = await writesOf(mill.operator);
    await mill.run(tests, tests);
    figures.push({
      name: `API writes per test, ${tests} at once`,
      value: ((await writesOf(mill.operator)) - before) / tests,
    });
  }
  const ratio = figures[1].value / figures[0].value;
  return [
    ...figures,
    { name: 'API writes per test, long queue against short', value: ratio, unit: 'times', atMost: 1.2 },
  ];
}

async function liveMebibytesOf({ daemon }: Operator): Promise<number> {
  const readings = () => [...daemon.logs().matchAll(/^live heap: (\d+)$/gm)];
  const count = readings().length;
  process.kill(daemon.pid!, 'SIGUSR2');
  return Number((await until('the heap to be measured', () => readings()[count]))[1]) / MEBIBYTE;
}

/** By then every profile is full, and the code is compiled. */
const WARM_UP_TESTS = 2500;
const AT_ONCE = 500;
const STEPS = 5;

export async function growth(cluster: ControlPlane, tests: number): Promise<Figure[]> {
  const mill = await startMill(cluster, 40, {
    beforeStart: ({ daemon }) =>
      daemon.spec.args.unshift('--expose-gc', `--import=${new URL('heap.mjs', import.meta.url)}`),
  });
  await mill.run(WARM_UP_TESTS, AT_ONCE);
  const heap = [await liveMebibytesOf(mill.operator)];
  for (let step = 1; step <= STEPS; step++) {
    await mill.run(tests / STEPS, AT_ONCE);
    heap.push(await liveMebibytesOf(mill.operator));
    console.error(`after ${(step * tests) / STEPS} tests: ${heap.map((each) => each.toFixed(1)).join(', ')} MiB`);
  }
  return [
    { name: 'tests run', value: tests, atLeast: 50_000 },
    { name: 'live heap before them', value: heap[0], unit: 'MiB' },
    // Keeping as little as one uid of each test would take more.
    { name: 'live heap gained', value: heap[STEPS] - heap[0], unit: 'MiB', atMost: 3 },
  ];
}
