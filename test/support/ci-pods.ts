// Pods shaped as each CI system makes them: its labels, annotations, names and containers, with per-run ids that vary.
import { createHash } from 'node:crypto';
import type { V1Container, V1ObjectMeta, V1Pod, V1PodSpec } from '@kubernetes/client-node';

export interface Shaped {
  pod: V1Pod;
  /** The object that the system makes before the pod, where the job's name is kept there. */
  owner?: { apiVersion: string; kind: string; metadata: V1ObjectMeta; spec?: object; status?: object };
}

const hex = (seed: string, length: number) => createHash('sha256').update(seed).digest('hex').slice(0, length);
const uuid = (seed: string) => [8, 4, 4, 4, 12].map((length, part) => hex(seed + part, length)).join('-');
/** What `generateName` appends. */
const suffix = (seed: string) => hex(seed, 5).replace(/./g, (digit) => 'bcdfghjklmnp2456'[Number.parseInt(digit, 16)]!);

export function container(name: string, cpu = '100m', memory = '64Mi', more: Partial<V1Container> = {}): V1Container {
  return { name, image: 'busybox', resources: { requests: { cpu, memory } }, ...more };
}

const work = (name: string, more?: Partial<V1Container>) =>
  container(name, '2', '1Gi', { env: [{ name: 'CI_JOB_TOKEN', value: 'hunter2' }], ...more });

function podOf(
  metadata: V1ObjectMeta,
  containers: V1Container[],
  init: string[] = [],
  spec?: Partial<V1PodSpec>,
): V1Pod {
  const initContainers = init.length > 0 ? init.map((name) => container(name)) : undefined;
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata,
    spec: { restartPolicy: 'Never', initContainers, containers, ...spec },
  };
}

function ephemeralRunner(job: string, run: number) {
  return {
    apiVersion: 'actions.github.com/v1alpha1',
    kind: 'EphemeralRunner',
    metadata: { name: `linux-${suffix('set')}-runner-${suffix(job + run)}` },
    status: {
      jobRepositoryName: 'acme/shop',
      jobWorkflowRef: `acme/shop/.github/workflows/ci.yml@refs/pull/${run}/merge`,
      jobDisplayName: job,
      workflowRunId: 9_000_000 + run,
    },
  };
}

function jobPod(name: string): V1Pod {
  const labels = {
    'batch.kubernetes.io/job-name': name,
    'batch.kubernetes.io/controller-uid': uuid(name),
    'job-name': name,
    'controller-uid': uuid(name),
  };
  return podOf({ name: `${name}-${suffix(name)}`, labels }, [work('main')]);
}

export const CI_PODS = {
  gitlab(job, run) {
    const slot = `runner-t3rc8fzq-project-42-concurrent-${run % 4}`;
    const metadata = {
      name: `${slot}-${hex(job + run, 8)}`,
      labels: { pod: slot, 'job.runner.gitlab.com/pod': slot, 'project.runner.gitlab.com/id': '42' },
      annotations: {
        'job.runner.gitlab.com/id': String(7000 + run),
        'job.runner.gitlab.com/url': `https://gitlab.example/acme/shop/-/jobs/${7000 + run}`,
        'job.runner.gitlab.com/sha': hex(String(run), 40),
        'job.runner.gitlab.com/ref': `topic-${run}`,
        'job.runner.gitlab.com/name': job,
        'project.runner.gitlab.com/id': '42',
      },
    };
    return { pod: podOf(metadata, [work('build'), container('helper')], ['init-permissions']) };
  },
  arcRunner(job, run) {
    const owner = ephemeralRunner(job, run);
    const labels = {
      'actions-ephemeral-runner': 'True',
      'actions.github.com/scale-set-name': 'linux',
      'app.kubernetes.io/component': 'runner',
      'pod-template-hash': hex(job + run, 10),
    };
    return { owner, pod: podOf({ name: owner.metadata.name, labels }, [work('runner')]) };
  },
  arcWorkflow(job, run) {
    const owner = ephemeralRunner(job, run + 100);
    const metadata = { name: `${owner.metadata.name}-workflow`, labels: { 'runner-pod': owner.metadata.name } };
    return { owner, pod: podOf(metadata, [work('job', { command: ['tail', '-f', '/dev/null'] })], ['fs-init']) };
  },
  jenkins(job, run) {
    const label = `${job}_PR-${run}_${run}-${suffix(job + run)}`;
    const runUrl = `job/${job}/job/PR-${run}/${run}/`;
    const metadata = {
      name: `${label.toLowerCase().replaceAll('_', '-')}-${suffix(label)}`,
      labels: { jenkins: 'slave', 'jenkins/label': label, 'jenkins/label-digest': hex(label, 40) },
      annotations: { runUrl, buildUrl: `https://jenkins.example/${runUrl}` },
    };
    return {
      pod: podOf(metadata, [
        work('maven', { image: `maven:3.${run}`, command: ['sleep'], args: ['99d'] }),
        container('jnlp'),
      ]),
    };
  },
  tekton(job, run) {
    // A pipeline that is written inline has no name of its own.
    const pipelineRun = `ci-${suffix(String(run))}`;
    const labels = {
      'app.kubernetes.io/managed-by': 'tekton-pipelines',
      'tekton.dev/pipeline': pipelineRun,
      'tekton.dev/pipelineRun': pipelineRun,
      'tekton.dev/pipelineRunUID': uuid(pipelineRun),
      'tekton.dev/pipelineTask': job,
      'tekton.dev/task': 'npm',
      'tekton.dev/taskRun': `${pipelineRun}-${job}`,
    };
    const steps = [work('step-run'), container('step-upload')];
    return { pod: podOf({ name: `${pipelineRun}-${job}-pod`, labels }, steps, ['prepare', 'place-scripts']) };
  },
  argo(job, run) {
    // The name is the submitter's own, so only the Workflow says what it runs.
    const name = `${job}-by-user${run}`;
    const spec = { workflowTemplateRef: { name: job } };
    const metadata = {
      name: `${name}-test-${1_000_000 + run}`,
      labels: { 'workflows.argoproj.io/workflow': name, 'workflows.argoproj.io/completed': 'false' },
      annotations: { 'workflows.argoproj.io/node-name': `${name}[1].test(${run}:${hex(name, 7)})(0)` },
    };
    return {
      owner: { apiVersion: 'argoproj.io/v1alpha1', kind: 'Workflow', metadata: { name }, spec },
      pod: podOf(metadata, [container('wait'), work('main')], ['init']),
    };
  },
  prow(job, run) {
    // Job names that differ only past the 63 characters of a label.
    const name = `pull-acme-shop-${'integration-'.repeat(5)}${job}`;
    const labels = {
      'created-by-prow': 'true',
      'prow.k8s.io/job': name.slice(0, 62),
      'prow.k8s.io/id': uuid(job + run),
      'prow.k8s.io/build-id': `18000000000000000${run}`,
      'prow.k8s.io/refs.org': 'acme',
      'prow.k8s.io/refs.repo': 'shop',
      'prow.k8s.io/refs.base_ref': 'main',
      'prow.k8s.io/refs.pull': String(run),
    };
    const metadata = { name: uuid(job + run), labels, annotations: { 'prow.k8s.io/job': name } };
    return {
      pod: podOf(metadata, [work('test'), container('sidecar')], ['clonerefs', 'initupload', 'place-entrypoint']),
    };
  },
  buildkite(job, run) {
    const { metadata } = jobPod(`buildkite-${uuid(job + run)}`);
    metadata!.labels!['buildkite.com/job-uuid'] = uuid(job + run);
    metadata!.annotations = {
      'buildkite.com/pipeline-slug': 'shop',
      'buildkite.com/step-key': job,
      'buildkite.com/build-url': `https://buildkite.example/acme/shop/builds/${run}`,
    };
    return { pod: podOf(metadata!, [work('container-0'), container('agent'), container('checkout')], ['copy-agent']) };
  },
  testkube(job, run) {
    const id = hex(job + run, 24);
    const { metadata } = jobPod(id);
    Object.assign(metadata!.labels!, {
      'testkube.io/resource': id,
      'testkube.io/root': id,
      'testkube.io/workflow-name': job,
    });
    return { pod: podOf(metadata!, [container('3')], [], { initContainers: [container('1'), work('2')] }) };
  },
  cronJob: (job, run) => ({ pod: jobPod(`${job}-${29_981_520 + run}`) }),
  job: (job, run) => ({ pod: jobPod(`once-${job}-${suffix(String(run))}`) }),
  explicit: (job, run) => ({
    pod: podOf({ name: `own-${job}-${run}`, annotations: { 'past-scheduler.io/profile': `own/${job}` } }, [
      work('main'),
    ]),
  }),
  rule: (job, run) => ({
    pod: podOf(
      { name: `ruled-${job}-${run}`, labels: { 'ci.example/repo': 'shop' }, annotations: { 'ci.example/step': job } },
      [work('main')],
    ),
  }),
} satisfies Record<string, (job: string, run: number) => Shaped>;

/** The rule that the `rule` pods need. */
export const RULES = [
  { name: 'acme', labels: ['ci.example/repo'], annotations: ['ci.example/step'], waitBudget: '45s' },
];

/** The key of each system's job `unit`, and its wait budget in seconds. */
export const EXPECTED: Record<keyof typeof CI_PODS, [RegExp, number]> = {
  gitlab: [/^gitlab\/42\/unit$/, 90],
  arcRunner: [/^arc-runner\/acme\/shop\/ci.yml\/unit$/, 600],
  arcWorkflow: [/^arc-workflow\/acme\/shop\/ci.yml\/unit$/, 300],
  jenkins: [/^jenkins\/unit\/[0-9a-f]{12}$/, 500],
  tekton: [/^tekton\/ci\/unit$/, 300],
  argo: [/^argo\/unit\/test$/, 600],
  prow: [/^prow\/acme\/shop\/main\/pull-.*-unit$/, 150],
  buildkite: [/^buildkite\/shop\/unit$/, 450],
  testkube: [/^testkube\/unit$/, 600],
  cronJob: [/^job\/unit$/, 600],
  job: [/^job\/once-unit$/, 600],
  explicit: [/^own\/unit$/, 600],
  rule: [/^acme\/shop\/unit$/, 45],
};

export function inNamespace<T extends { metadata?: V1ObjectMeta }>(namespace: string, object: T): T {
  return { ...object, metadata: { ...object.metadata, namespace } };
}
