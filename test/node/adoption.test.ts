// A CronJob and a GitLab-shaped job, neither of which knows of PAST, go from `observe` to `enforce` on a real node.
import type { V1Pod } from '@kubernetes/client-node';
import { expect, onTestFailed, test } from 'vitest';
import { LABELS } from '../../src/api/names.ts';
import { formatCpu } from '../../src/api/quantity.ts';
import { NODES, PODS, refOf } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { viewNode } from '../../src/pods/node.ts';
import { viewPod } from '../../src/pods/pod.ts';
import { effectiveRequests } from '../../src/pods/requests.ts';
import { CI_PODS, container, inNamespace } from '../support/ci-pods.ts';
import { IMAGES } from '../support/node/cluster.ts';
import { sharedCluster } from '../support/node/shared.ts';
import { until } from '../support/wait.ts';

const cluster = sharedCluster();

/** Eight seconds at about a tenth of a core. */
const WORK = `let left = 80;
const timer = setInterval(() => {
  for (const end = Date.now() + 10; Date.now() < end; );
  if (--left === 0) clearInterval(timer);
}, 100);`;
const IDLE = { image: IMAGES.node, command: ['sh', '-c', 'trap "exit 0" TERM; sleep 600 & wait'] };

test('unmodified jobs are observed, then enforced and packed', { timeout: 300_000 }, async () => {
  await cluster.installPast({ agent: { enabled: true } });
  const namespace = await cluster.namespace('adopted', { [LABELS.mode]: 'observe' });
  onTestFailed(async () => console.log(await cluster.describe(namespace)));
  const kubectl = (...args: string[]) => cluster.kubectl([`--namespace=${namespace}`, ...args]);
  const read = async (pod: V1Pod) => (await cluster.client.get(PODS, refOf(pod)))!;
  // As declared, no two of these pods fit on the node together.
  const { allocatable } = viewNode((await cluster.client.get(NODES, { name: cluster.info.nodeName }))!, []);
  const cpu = formatCpu(0.55 * allocatable.cpuCores);

  const containers = [container('main', cpu, '128Mi', { image: IMAGES.node, command: ['node', '-e', WORK] })];
  const jobTemplate = { spec: { template: { spec: { restartPolicy: 'Never', containers } } } };
  const cronJob = { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'nightly' } };
  await cluster.apply(
    { ...cronJob, spec: { schedule: '* * * * *', successfulJobsHistoryLimit: 10, jobTemplate } },
    namespace,
  );

  const succeeded = (job: RegExp) =>
    until(`a pod of ${job} to succeed`, async () => {
      const pods = await cluster.client.list(PODS, { namespace, fieldSelector: 'status.phase=Succeeded' });
      return pods.find(({ metadata }) => job.test(metadata!.labels!['job-name'] ?? ''));
    });
  async function runCronJob(name: string): Promise<V1Pod> {
    await kubectl('create', 'job', name, '--from=cronjob/nightly');
    return succeeded(new RegExp(`^${name}$`));
  }
  function gitlabPod(run: number): V1Pod {
    const { metadata } = inNamespace(namespace, CI_PODS.gitlab('unit', run).pod);
    const containers = [container('build', cpu, '128Mi', IDLE), container('helper', '50m', '32Mi', IDLE)];
    return { metadata, spec: { restartPolicy: 'Never', containers } };
  }
  /** As the runner does it: wait for the pod, run the job in it, and delete it while it is Running. */
  async function runGitlab(run: number): Promise<{ pod: V1Pod; endedSeconds: number }> {
    const created = await cluster.client.create(PODS, gitlabPod(run));
    await until('the job pod to run', async () => (await read(created)).status?.phase === 'Running');
    await kubectl('exec', created.metadata!.name!, '--container=build', '--', 'node', '-e', WORK);
    const pod = await read(created);
    await cluster.client.delete(PODS, refOf(pod));
    return { pod, endedSeconds: Date.now() / 1000 };
  }
  const runsOf = async (key: string) =>
    (await cluster.client.list(TEST_PROFILES, { namespace })).find(({ spec }) => spec.key === key)?.spec.runs ?? [];

  const [observedJob, observedGitlab] = await Promise.all([runCronJob('first'), runGitlab(1)]);
  for (const { spec } of [observedJob, observedGitlab.pod]) {
    expect(spec!.schedulerName).toBe('default-scheduler');
    expect(spec!.containers[0]!.resources!.requests!.cpu).toBe(cpu);
  }
  const learned = (key: string) => until(`a run of ${key}`, async () => (await runsOf(key)).find((run) => run.cpu));
  expect((await learned('job/nightly')).outcome).toBe('complete');
  expect((await learned('gitlab/42/unit')).outcome).toBe('deleted');

  await cluster.kubectl(['label', 'namespace', namespace, `${LABELS.mode}=enforce`, '--overwrite']);
  await until('sized pods', async () => {
    const pod = await cluster.client.create(PODS, gitlabPod(0), { query: { dryRun: 'All' } });
    return effectiveRequests(pod).cpuCores < 0.25 * allocatable.cpuCores;
  });
  const [jobs, gitlabs] = await Promise.all([
    Promise.all(['second', 'third'].map(runCronJob)),
    Promise.all([2, 3].map(runGitlab)),
  ]);
  const views = [
    ...jobs.map((pod) => viewPod(pod)),
    ...gitlabs.map(({ pod, endedSeconds }) => ({ ...viewPod(pod), endedSeconds })),
  ];
  for (const view of views) {
    expect(view.role).toBe('managed');
    expect(view.requests.cpuCores).toBeLessThan(view.declared.cpuCores / 2);
    expect(view.requests.memoryBytes).toBeGreaterThanOrEqual(view.declared.memoryBytes);
    const beside = views.filter(
      (other) => other.startedSeconds! < view.endedSeconds! && view.startedSeconds! < other.endedSeconds!,
    );
    expect(beside.length).toBeGreaterThan(1);
  }

  const scheduled = await succeeded(/^nightly-\d+$/);
  await until("the schedule's own run in the same profile", async () =>
    (await runsOf('job/nightly')).some(({ id }) => id === scheduled.metadata!.uid),
  );
});
