// The sample TestRun that the demo and the real-node benchmark run, and what they measure of it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { V1Pod } from '@kubernetes/client-node';
import { API_VERSION, LABELS } from '../../src/api/names.ts';
import { formatCpu, parseQuantity } from '../../src/api/quantity.ts';
import { addResources, NO_RESOURCES } from '../../src/api/resources.ts';
import type { TestRun } from '../../src/api/testrun.ts';
import { NODES, PODS } from '../../src/kube/resources.ts';
import { effectiveRequests } from '../../src/pods/requests.ts';
import type { Profile } from '../../src/profile/run.ts';
import { highest, median } from '../../src/profile/statistics.ts';
import { IMAGES, type NodeCluster } from '../../test/support/node/cluster.ts';
import { runToEnd, untilLearned } from '../../test/support/testruns.ts';

/** Seconds of quiet, busy and quiet. */
const TESTS = { compile: [0, 4, 24], integration: [2, 4, 22] };
const SHARDS = 3;
/** The share of its life that a test is busy. */
export const BUSY_SHARE = 4 / 28;
export const POD_COUNT = Object.keys(TESTS).length * SHARDS;
const LOAD_WINDOW_SECONDS = 3;
const PROGRAM = readFileSync(join(import.meta.dirname, 'phases.cjs'), 'utf8');

/** The tests are too short for metrics-server, and a second replica of anything would only take room from them. */
const VALUES = {
  metricsServer: { enabled: false },
  agent: { enabled: true },
  operator: { replicas: 1 },
  scheduler: { replicas: 1 },
};

export const CLUSTER_OPTIONS = { reservedShare: 0.1 };

export interface Arm {
  name: string;
  /** `stock` pods go to the default scheduler as declared. PAST still learns from them. */
  scheduler: 'stock' | 'past';
  /** The CPU request, as a share of the peak. Default: 1. */
  requestShare?: number;
  /** Runs each test once, with the node to itself. */
  alone?: boolean;
  onChange?: (run: TestRun) => void;
}

/** By the test's own clock. */
export interface TestResult {
  test: string;
  pod: V1Pod;
  startedSeconds: number;
  seconds: number;
  node: [unixSeconds: number, busyCpuSeconds: number][];
}

export interface ArmResult {
  run: TestRun;
  /** From the TestRun's creation until it is seen to be finished. */
  seconds: number;
  tests: TestResult[];
  /** Shares of all the node's cores, whoever used them. */
  load: { mean: number; peak: number };
}

export interface Trial {
  cluster: NodeCluster;
  namespace: string;
  nodeCores: number;
  /** Allocatable, less what the cluster's and PAST's own pods request. */
  freeCores: number;
  freeMemoryBytes: number;
  peakCores: number;
}

/** Installs PAST, and sizes the tests to the node so that two peaks fit and three do not. */
export async function setUpTrial(cluster: NodeCluster): Promise<Trial> {
  await cluster.installPast(VALUES);
  const [node] = await cluster.client.list(NODES);
  const others = await cluster.client.list(PODS);
  const { cpu, memory } = node!.status!.allocatable!;
  const taken = others.map((pod) => effectiveRequests(pod)).reduce(addResources, NO_RESOURCES);
  const [freeCores, freeMemoryBytes] = [
    parseQuantity(cpu!) - taken.cpuCores,
    parseQuantity(memory!) - taken.memoryBytes,
  ];
  const nodeCores = parseQuantity(node!.status!.capacity!.cpu!);
  const peakCores = Math.floor(100 * Math.min(0.4 * nodeCores, freeCores / 2)) / 100;
  return { cluster, namespace: await cluster.namespace('sample'), nodeCores, freeCores, freeMemoryBytes, peakCores };
}

function testRunOf({ namespace, peakCores }: Trial, { name, scheduler, requestShare = 1, alone }: Arm): TestRun {
  const names = Object.keys(TESTS);
  const tests = Object.entries(TESTS).map(([test, phases], index) => ({
    name: test,
    image: IMAGES.node,
    command: ['node', '-e', PROGRAM, ...[peakCores, ...phases].map(String)],
    resources: { requests: { cpu: formatCpu(peakCores * requestShare), memory: `${96 * Math.ceil(peakCores)}Mi` } },
    ...(alone ? { needs: names.slice(0, index) } : { shards: SHARDS }),
  }));
  const labels = { [LABELS.mode]: scheduler === 'past' ? 'enforce' : 'observe' };
  const spec = { suite: alone ? 'alone' : 'sample', podTemplate: { metadata: { labels } }, tests };
  return { apiVersion: API_VERSION, kind: 'TestRun', metadata: { namespace, name }, spec };
}

export async function runArm(trial: Trial, arm: Arm): Promise<ArmResult> {
  const { cluster, namespace } = trial;
  const begunMs = performance.now();
  const run = await runToEnd(cluster, testRunOf(trial, arm), { onChange: arm.onChange, timeoutSeconds: 600 });
  const seconds = (performance.now() - begunMs) / 1000;
  if (run.status?.phase !== 'Succeeded') throw new Error(`${arm.name} failed:\n${await cluster.describe(namespace)}`);

  const tests = await Promise.all(
    run.status.tests!.map(async ({ name: test, pod: name }): Promise<TestResult> => {
      const pod = (await cluster.client.get(PODS, { namespace, name: name! }))!;
      // Otherwise a PAST that was unhealthy, or that took the wrong pods, would be measured under the other's name.
      if ((pod.spec!.schedulerName === 'past') !== (arm.scheduler === 'past')) {
        throw new Error(`${name} went to ${pod.spec!.schedulerName}, not to the ${arm.scheduler} scheduler`);
      }
      return {
        test,
        pod,
        ...JSON.parse(await cluster.kubectl(['logs', `--namespace=${namespace}`, name!, '-c', 'test'])),
      };
    }),
  );
  return { run, seconds, tests, load: loadOf(tests, trial.nodeCores) };
}

/** Resolves to the profiles, once they hold every run of one arm. */
export function learnedProfiles({ cluster, namespace }: Trial): Promise<Profile[]> {
  return Promise.all(Object.keys(TESTS).map((test) => untilLearned(cluster, namespace, `sample/${test}`, SHARDS)));
}

function loadOf(tests: TestResult[], cores: number): ArmResult['load'] {
  const samples = tests.flatMap(({ node }) => node).sort(([a], [b]) => a - b);
  const between = (from: number[], to: number[]) => (to[1]! - from[1]!) / (to[0]! - from[0]!) / cores;
  const windows = samples.flatMap((from) => {
    const to = samples.find(([seconds]) => seconds >= from[0] + LOAD_WINDOW_SECONDS);
    return to ? between(from, to) : [];
  });
  return { mean: between(samples[0]!, samples.at(-1)!), peak: Math.min(1, highest(windows)) };
}

/** How much longer each run took than the same test's median in `baseline`: 0.05 is 5% longer. */
export function slowdowns({ tests }: ArmResult, baseline: ArmResult): number[] {
  const usual = (name: string) =>
    median(baseline.tests.filter(({ test }) => test === name).map(({ seconds }) => seconds));
  return tests.map(({ test, seconds }) => seconds / usual(test) - 1);
}
