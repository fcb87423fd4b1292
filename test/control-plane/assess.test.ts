// `past assess` against a real Prometheus, backfilled with a made-up day. The CPU and memory curves are the bundled
// recordings, played ten times slower.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { identify } from '../../src/pods/identity.ts';
import type { Run } from '../../src/profile/run.ts';
import { durationSeconds, meanCpuCores } from '../../src/profile/series.ts';
import { mean, sum } from '../../src/profile/statistics.ts';
import { fromTestProfile } from '../../src/profile/stored.ts';
import { seededRandom } from '../../src/planner/random.ts';
import { readHistory } from '../../src/usage/files/history.ts';
import { PAST_CLI, parseManifests } from '../support/cluster.ts';
import { cadvisorSeries, kubeStateSeries, type MadeUpPod, nodeSeries } from '../support/past-pods.ts';
import { attempt } from '../support/processes.ts';
import { type Prometheus, startPrometheus } from '../support/prometheus.ts';
import { ROOT } from '../support/tools.ts';

const GIB = 2 ** 30;
const HOUR = 3600;
// At a fixed point of the 30 s between scrapes, which decides whether a short pod is ever seen running.
const NOW = 30 * Math.floor(Date.now() / 30_000) - 20;
const BEGIN = NOW - 14 * HOUR;
const random = seededRandom(1);
const recordings = await readHistory(join(ROOT, 'data/ci-suites.jsonl'));
const JOBS = [...new Set(recordings.map(({ job }) => job))];
const size = (cpuCores: number, gibibytes: number) => ({ cpuCores, memoryBytes: gibibytes * GIB });
const flat = (cores: number, seconds: number): Run => ({
  stepSeconds: seconds,
  cpuCores: [cores],
  memoryBytes: [GIB / 8],
  outcome: 'complete',
});

/** A push an hour, each of which starts `width` pods that wait 20 s for a node. */
function pushes(
  namespace: string,
  width: number,
  podOf: (index: number, push: number) => Partial<MadeUpPod>,
): MadeUpPod[] {
  return Array.from({ length: 12 * width }, (_, count) => {
    const [push, index] = [Math.floor(count / width), count % width];
    const createdSeconds = BEGIN + (push + 1) * HOUR - 300 + index;
    return {
      namespace,
      name: `pod-${count}`,
      createdSeconds,
      startedSeconds: createdSeconds + 22,
      containers: {},
      ...podOf(index, push),
    };
  });
}

function recording(index: number, push: number): Run {
  const runs = recordings.filter(({ job }) => job === JOBS[index % JOBS.length]);
  const { run } = runs[(push + index) % runs.length];
  return { ...run, stepSeconds: run.stepSeconds * 10 };
}

const gitlab = pushes('gitlab', 20, (index, push) => ({
  name: `runner-x1y2z3-project-7-concurrent-${index}-${push}abcdefg`,
  labels: { label_project_runner_gitlab_com_id: '7' },
  annotations: { annotation_job_runner_gitlab_com_name: JOBS[index % JOBS.length] },
  containers: {
    build: { run: recording(index, push), requests: size(3.9, 3) },
    helper: { run: flat(0.01, durationSeconds(recording(index, push))), image: 'helper:17', requests: size(0.1, 0.25) },
  },
}));
const service: MadeUpPod = {
  namespace: 'gitlab',
  name: 'gitlab-runner-6d5f7c9b8-x7k2p',
  createdSeconds: BEGIN,
  startedSeconds: BEGIN,
  owner: { kind: 'ReplicaSet', name: 'gitlab-runner-6d5f7c9b8' },
  containers: { runner: { run: flat(0.05, 20 * HOUR), requests: size(1, 1) } },
};
/** Jobs that use what they ask for. Their pods' names repeat. */
const tight = pushes('tight', 8, (index, push) => ({
  name: `steady-${index}`,
  owner: { kind: 'Job', name: `steady-${29_000_000 + push}` },
  phase: 'Succeeded',
  containers: { test: { run: flat(1.9, 600), requests: size(2, 1) } },
}));
/** Guaranteed pods, Docker in Docker, and pods too short to be scraped twice, a third each. No labels are exported. */
const awkward = pushes('awkward', 6, (index, push) => ({
  name: `${['locked', 'docker', 'blink'][index % 3]}-${push}${index}`,
  phase: 'Succeeded',
  containers: [
    { test: { run: flat(0.5, 600), requests: size(4, 2), limits: size(4, 2) } },
    { test: { run: flat(0.5, 600), requests: size(4, 2), image: 'docker:28-dind' } },
    { test: { run: flat(0.5, 12), requests: size(4, 2) } },
  ][index % 3],
}));
/** Not known to kube-state-metrics. */
const bare = pushes('bare', 4, (index, push) => ({
  name: `${JOBS[index]}-${push}`,
  containers: { test: { run: recording(index, push) } },
}));

const history = [
  ...[...gitlab, service, ...tight, ...awkward, ...bare].flatMap((pod) => cadvisorSeries(pod, NOW, random)),
  ...[...gitlab, service, ...tight, ...awkward].flatMap((pod) => kubeStateSeries(pod, NOW)),
  ...nodeSeries(size(8, 32), BEGIN, NOW),
].map((series) => ({ ...series, labels: { ...series.labels, cluster: 'ci "east"' } }));

let prometheus: Prometheus;
let small: Prometheus;
beforeAll(async () => {
  // Six hours of the namespace's CPU series are more than this one loads for a query.
  [prometheus, small] = await Promise.all([
    startPrometheus({ history }),
    startPrometheus({ history, flags: ['--query.max-samples=2500'] }),
  ]);
});
afterAll(() => Promise.all([prometheus?.stop(), small?.stop()]));

const assess = (args: string[], url = prometheus.url) =>
  attempt(process.execPath, [
    PAST_CLI,
    'assess',
    `--prometheus=${url}`,
    '--since=1d',
    `--until=${new Date(NOW * 1000).toISOString()}`,
    ...args,
  ]);

async function assessed(args: string[], url?: string) {
  const { code, stdout, stderr } = await assess([...args, '--output=json'], url);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}

const coreHours = (pods: MadeUpPod[]) =>
  sum(
    pods.flatMap(({ containers }) =>
      Object.values(containers).map(({ run }) => meanCpuCores(run) * durationSeconds(run)),
    ),
  ) / HOUR;

test('finds the nodes that each policy needs, the same whether or not Prometheus takes long ranges', async () => {
  const [result, inPieces] = await Promise.all([
    assessed(['-n', 'gitlab', '--label', 'cluster=ci "east"']),
    assessed(['-n', 'gitlab'], small.url),
  ]);
  expect(result.nodeSize).toEqual(size(8, 32));
  expect(result.replay).toMatchObject({ tests: 160, jobs: JOBS.length, learnedFrom: 80, tooLarge: 0 });
  expect(result.coreHours.used / (coreHours(gitlab) + 0.05 * 14)).toBeCloseTo(1, 1);
  expect(result.coreHours.untouched).toEqual({ NoTest: expect.closeTo(14, 1) });
  expect(result.samples.spacingSeconds).toBeCloseTo(30, -0.5);

  // Twenty pods of four cores at once, and the service; one of them may wait.
  const { declared, flat, past } = result.policies;
  expect(declared.nodes).toBeGreaterThanOrEqual(10);
  expect(declared.nodes).toBeLessThanOrEqual(11);
  expect(past.nodes).toBeLessThanOrEqual(declared.nodes / 2);
  expect(flat.nodes).toBeLessThan(declared.nodes);
  for (const verdict of [declared, flat, past])
    expect(verdict.p95DelaySeconds).toBeLessThanOrEqual(result.delaySeconds + 0.01);
  expect(inPieces).toEqual(result);
});

test('says so when there is little to gain, and tells apart pods that reuse a name', async () => {
  const { stdout } = await assess(['-n', 'tight']);
  expect(stdout).toContain('Replayed 64 pods of 1 job in tight');
  expect(stdout).toMatch(/Declared requests +2 .*\nRight-sized requests +3 .*\nPAST +2 /);
  expect(stdout).toContain('There is little to gain');
  expect(stdout).toContain('Note: Samples are about 30s apart');
});

test('states the core-hours that PAST cannot touch, and what opting in would change', async () => {
  const [result, optedIn] = await Promise.all([
    assessed(['-n', 'awkward']),
    assessed(['-n', 'awkward', '--lower-guaranteed', '--lower-docker']),
  ]);
  expect(result.coreHours.untouched).toEqual({
    Guaranteed: expect.closeTo(16, 0),
    Docker: expect.closeTo(16, 0),
    Unmeasured: expect.closeTo(0.32, 1),
  });
  expect(result.untouchedShare).toBeCloseTo(1);
  expect(result.policies.past.nodes).toBe(result.policies.declared.nodes);
  expect(result.notes.join()).toContain('no label or annotation in Prometheus names the job');
  expect(optedIn.untouchedShare).toBeLessThan(0.05);
  expect(optedIn.policies.past.nodes).toBeLessThan(result.policies.past.nodes);
});

test('works from cAdvisor alone, once it is told the size of a node', async () => {
  expect((await assess(['-n', 'bare'])).stderr).toContain('give --node-cpu and --node-memory');
  const result = await assessed(['-n', 'bare', '--node-cpu=4', '--node-memory=16Gi']);
  expect(result.replay.jobs).toBe(4);
  expect(Math.abs(result.coreHours.used / coreHours(bare) - 1)).toBeLessThan(0.1);
  expect(result.notes.join()).toContain('no kube-state-metrics series');
});

test('emits TestProfiles under the keys that the operator looks up, which match what was used', async () => {
  const { stdout, stderr } = await assess(['-n', 'gitlab', '--output=yaml']);
  expect(stderr).toBe(`${JOBS.length} TestProfiles from 240 runs.\n`);
  const profiles = parseManifests(stdout).map(fromTestProfile);
  for (const job of JOBS) {
    const { key } = identify({
      labels: { 'project.runner.gitlab.com/id': '7' },
      annotations: { 'job.runner.gitlab.com/name': job },
    })!;
    const profile = profiles.find((each) => each.key === key)!;
    const truth = gitlab
      .filter(({ annotations }) => Object.values(annotations!)[0] === job)
      .map(({ containers }) => containers.build.run);
    expect(profile).toMatchObject({ namespace: 'gitlab', declared: size(4, 3.25) });
    expect(Math.abs(mean(profile.runs.map(meanCpuCores)) - mean(truth.map(meanCpuCores)))).toBeLessThan(0.15);
    expect(Math.abs(mean(profile.runs.map(durationSeconds)) - mean(truth.map(durationSeconds)))).toBeLessThan(45);
    expect(Object.keys(profile.runs[0].containers!)).toEqual(['build', 'helper']);
  }
  const ruled = await assess([
    '-n',
    'gitlab',
    '-o',
    'yaml',
    '--rule',
    '{name: all, labels: [project.runner.gitlab.com/id]}',
  ]);
  expect(parseManifests(ruled.stdout).map(({ spec }) => spec.key)).toEqual(['all/7']);
});

test('writes a page', async () => {
  const { stdout } = await assess(['-n', 'tight', '--output=html']);
  expect(stdout).toMatch(/^<!doctype html>/i);
  expect(stdout).toContain('Assessment of tight');
});

test.each([
  [
    ['-n', 'gitlab"} or up{a="'],
    'has no usage of pods in namespace "gitlab"} or up{a="" in that time. It now has usage from: gitlab',
  ],
  [['-n', 'gitlab', '--label', 'cluster=west'], 'no series of it with the labels given'],
  [
    ['-n', 'gitlab', '--since=30m'],
    'a replay needs at least 10 pods of tests, and that time has 0, beside 1 of services',
  ],
  [['-n', 'awkward', '--output=yaml'], 'no pod has both enough samples and a job that Prometheus names'],
  [['-n', 'gitlab', '--since=1y'], 'is not a duration'],
  [['-n', 'gitlab', '--since=91d'], 'from 10m to 90d'],
  [['-n', 'gitlab', '--header', 's3cret'], 'error: --header must be given as name:value\n'],
  [['-n', 'gitlab', '--rule', '{name: all}'], 'must name at least one label'],
])('names the cause for %j', async (args, cause) => {
  const { code, stdout, stderr } = await assess(args);
  expect({ code, stdout }).toEqual({ code: 1, stdout: '' });
  expect(stderr).toContain(cause);
  expect(stderr).not.toMatch(/\n +at /);
});

test('names the cause when Prometheus is elsewhere, refuses, has nothing or is down', async () => {
  const errorAt = async (url: string) => (await assess(['-n', 'gitlab'], url)).stderr;
  expect(await errorAt(`${prometheus.url}/graph`)).toContain('check the URL');
  const [tiny, empty] = await Promise.all([
    startPrometheus({ history: history.slice(0, 500), flags: ['--query.max-samples=5'] }),
    startPrometheus(),
  ]);
  try {
    expect(await errorAt(tiny.url)).toContain('refused the query: query processing would load too many samples');
    expect(await errorAt(empty.url)).toContain("it must scrape the kubelets' /metrics/cadvisor");
  } finally {
    await Promise.all([tiny.stop(), empty.stop()]);
  }
  expect(await errorAt(empty.url)).toMatch(/^error: no answer from Prometheus at .*ECONNREFUSED/);
});
