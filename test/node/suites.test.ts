// The main job, end to end: the chart and the built image, real test suites, and the profiles that come of them.
import { beforeAll, describe, expect, test } from 'vitest';
import { API_VERSION, INIT_GATE_CONTAINER } from '../../src/api/names.ts';
import type { TestRun } from '../../src/api/testrun.ts';
import { PODS } from '../../src/kube/resources.ts';
import { durationSeconds, meanCpuCores } from '../../src/profile/series.ts';
import { highest } from '../../src/profile/statistics.ts';
import { IMAGES } from '../support/node/cluster.ts';
import { sharedCluster } from '../support/node/shared.ts';
import { runToEnd, untilLearned } from '../support/testruns.ts';

const cluster = sharedCluster();
/** Each takes seconds of CPU. The pod also pays for starting its containers, and its start is a whole second. */
const SUITES = ['profile', 'simulator'];

// Runs a folder of this project's unit tests, then prints what the kernel says that the process used. Test files run
// in threads, so that one process is all there is to account for. The pause lets the last second be sampled.
const PROGRAM = `
  import { readFileSync } from 'node:fs';
  import { startVitest } from 'vitest/node';
  const options = { config: false, run: true, cache: false, pool: 'threads', maxWorkers: 1, testTimeout: 120_000 };
  await startVitest('test', [], { ...options, dir: 'test/unit/' + process.argv[1] }, { cacheDir: '/tmp' });
  await new Promise((resolve) => setTimeout(resolve, 2000));
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  const mappedBytes = /RssFile:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1] * 1024;
  const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
  console.log(JSON.stringify({ seconds: process.uptime(), cpuSeconds, peakBytes: maxRSS * 1024, mappedBytes }));`;

let namespace: string;
let first: TestRun;

function testRun(name: string, suites: string[]): TestRun {
  const container = {
    name: 'test',
    image: IMAGES.node,
    workingDir: '/source',
    volumeMounts: [{ name: 'source', mountPath: '/source', readOnly: true }],
  };
  const spec = { containers: [container], volumes: [{ name: 'source', hostPath: { path: cluster.info.sourcePath } }] };
  const tests = suites.map((suite) => ({
    name: suite,
    command: ['node', '--input-type=module', '-e', PROGRAM, suite],
    resources: { requests: { cpu: 1, memory: '512Mi' } },
  }));
  const metadata = { namespace, name };
  return { apiVersion: API_VERSION, kind: 'TestRun', metadata, spec: { suite: 'own', podTemplate: { spec }, tests } };
}

async function expectSuccess(run: TestRun): Promise<void> {
  if (run.status?.phase !== 'Succeeded') expect.fail(await cluster.describe(namespace));
}

beforeAll(async () => {
  await cluster.installPast({ agent: { enabled: true } });
  namespace = await cluster.namespace('suites');
  first = await runToEnd(cluster, testRun('first', SUITES));
}, 450_000);

test("a TestRun of this project's own suites finishes", async () => {
  await expectSuccess(first);
  await cluster.kubectl(['wait', '--for=condition=Finished', '--timeout=0', `--namespace=${namespace}`, 'ptr/first']);
  for (const status of first.status!.tests!) {
    expect(status).toMatchObject({ phase: 'Succeeded', node: cluster.info.nodeName, startedAt: expect.any(String) });
  }
});

describe.each(SUITES)('the profile of %s', (suite) => {
  test('matches what its container used', async () => {
    const { pod } = first.status!.tests!.find(({ name }) => name === suite)!;
    const log = await cluster.kubectl(['logs', `--namespace=${namespace}`, pod!, '--container=test', '--tail=1']);
    const used = JSON.parse(log);
    const [run] = (await untilLearned(cluster, namespace, `own/${suite}`)).runs;

    expect(run!.outcome).toBe('complete');
    // A run on a saturated node is stored as it would have gone alone: the same work, in less time.
    if (!run!.saturatedShare) expect(Math.abs(durationSeconds(run!) - used.seconds)).toBeLessThan(2);
    const cpuSeconds = meanCpuCores(run!) * durationSeconds(run!);
    expect(Math.abs(cpuSeconds / used.cpuSeconds - 1)).toBeLessThan(0.15);
    // Mapped files, such as node itself, count for the container only if it was the first to read them.
    const peakBytes = Math.max(run!.kernelPeakBytes ?? 0, highest(run!.memoryBytes));
    expect(peakBytes).toBeGreaterThan(0.9 * (used.peakBytes - used.mappedBytes));
    expect(peakBytes).toBeLessThan(1.1 * used.peakBytes);
  });
});

test('the next run is sized from the profile, and goes through both gates', async () => {
  await untilLearned(cluster, namespace, 'own/profile');
  const second = await runToEnd(cluster, testRun('second', ['profile']));
  await expectSuccess(second);
  const { spec, status } = (await cluster.client.get(PODS, { namespace, name: second.status!.tests![0]!.pod! }))!;
  expect(spec!.schedulerName).toBe('past');
  expect(spec!.containers[0]!.resources!.requests!.cpu).toMatch(/^\d{3}m$/);
  expect(status!.initContainerStatuses).toMatchObject([
    { name: INIT_GATE_CONTAINER, state: { terminated: { exitCode: 0 } } },
  ]);
});

test('the kubelet ends a test at its timeout, and its log is kept', async () => {
  const tests = [{ name: 'slow', image: IMAGES.node, command: ['sh', '-c', 'echo begun; sleep 600'], timeout: '3s' }];
  const spec = { podTemplate: { spec: { terminationGracePeriodSeconds: 1 } }, tests };
  const { status } = await runToEnd(cluster, { metadata: { namespace, name: 'timeout' }, spec });
  const [slow] = status!.tests!;
  expect(slow).toMatchObject({ phase: 'Failed', reason: 'TimedOut', message: 'It ran past its time limit.' });
  expect(await cluster.kubectl(['logs', `--namespace=${namespace}`, slow!.pod!, '--container=test'])).toBe('begun\n');
});
