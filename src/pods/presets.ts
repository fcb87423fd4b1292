import type { SkipReason } from '../api/adoption.ts';
import type { Owner, OwnerKind } from './owners.ts';
import { stableName, withoutLongIds } from './run-ids.ts';

type Strings = Readonly<Record<string, string>>;

/** What identity is read from. Metrics give no more than labels and annotations, so the rest is optional. */
export interface Subject {
  name?: string;
  labels: Strings;
  annotations: Strings;
  /** A digest of the pod's images, without their tags. */
  images?: () => string;
  /** Another object in the pod's namespace. */
  owner?: (kind: OwnerKind, name: string) => Owner | undefined;
}

/** The parts of a key, of which empty ones are dropped. None may hold a per-run id. */
type Parts = (string | undefined)[];

export interface Preset {
  system: string;
  /** Any of these labels marks a pod as the system's. */
  marks: readonly string[];
  /** The other labels and the annotations that `key` reads. */
  labels?: readonly string[];
  annotations?: readonly string[];
  /** Undefined where the pod does not say which job it is. */
  key(subject: Subject): Parts | undefined;
  /** Half of the system's shortest timeout on a Pending pod; the rest is for image pulls and start-up. */
  budgetSeconds: number;
  /** Its containers idle until the system deletes the pod. */
  endsByDeletion?: true;
  /** Its pods may be made before there is a job for them. */
  idlesUntilAssigned?: true;
  /** Why its pods are only observed, unless they are labelled themselves. */
  observeOnly?: SkipReason;
  /** The object that knows more about the pod. */
  owner?(subject: Subject): [OwnerKind, string | undefined];
}

/** For systems that wait for ever. */
export const DEFAULT_BUDGET_SECONDS = 600;

/** The search for loop items is quadratic at worst. */
const MAX_NODE_NAME_LENGTH = 2048;

/** `job/shop/job/PR-12/34/` gives `shop`. Only a multibranch project's last segment can be a branch. */
function jenkinsJob(runUrl: string): string {
  const names = [...runUrl.matchAll(/(?:^|\/)job\/([^/]+)/g)].map(([, name]) => name!);
  if (names.length > 1 && /^([PM]R-\d+.*|main|master|develop|trunk|.*%2(52)?F.*)$/.test(names.at(-1)!)) names.pop();
  return names.join('/');
}

/** `ci-x7k2p[1].test(3:a,b)(0)` gives `test`: positions, loop items and retries go. */
function argoNode(nodeName: string, workflow: string): string {
  const path = nodeName.startsWith(workflow) ? nodeName.slice(workflow.length) : nodeName;
  return path
    .slice(0, MAX_NODE_NAME_LENGTH)
    .replace(/\[\d+\]|\(\d+\)|\(\d+:.*?\)(?=$|[.[(])/g, '')
    .replace(/^\./, '');
}

export function ownerOf(preset: Preset, subject: Subject): Owner | undefined {
  const [kind, name] = preset.owner?.(subject) ?? [];
  return kind && name ? subject.owner?.(kind, name) : undefined;
}

/** Tried in order: several systems run their pods through Jobs, so `job` comes last. */
export const PRESETS: readonly Preset[] = [
  {
    system: 'gitlab',
    marks: ['job.runner.gitlab.com/pod', 'project.runner.gitlab.com/id'],
    annotations: ['project.runner.gitlab.com/id', 'job.runner.gitlab.com/name'],
    key({ labels, annotations }) {
      const job = annotations['job.runner.gitlab.com/name'];
      const project = annotations['project.runner.gitlab.com/id'] ?? labels['project.runner.gitlab.com/id'];
      return job && project ? [project, job] : undefined;
    },
    budgetSeconds: 90,
    endsByDeletion: true,
  },
  {
    system: 'arc-runner',
    marks: ['actions-ephemeral-runner'],
    labels: ['actions.github.com/scale-set-name'],
    owner: ({ name }) => ['EphemeralRunner', name],
    key(subject) {
      return [ownerOf(this, subject)?.job ?? subject.labels['actions.github.com/scale-set-name']];
    },
    budgetSeconds: DEFAULT_BUDGET_SECONDS,
    idlesUntilAssigned: true,
    observeOnly: 'JobUnknown',
  },
  {
    system: 'arc-workflow',
    marks: ['runner-pod'],
    owner: ({ labels }) => ['EphemeralRunner', labels['runner-pod']],
    key(subject) {
      const job = ownerOf(this, subject)?.job;
      // A container step gets a pod of its own, beside the job's.
      const isStep = subject.name !== undefined && !subject.name.endsWith('-workflow');
      return job ? [job, isStep ? subject.images?.() : undefined] : undefined;
    },
    budgetSeconds: 300,
    endsByDeletion: true,
  },
  {
    system: 'jenkins',
    marks: ['jenkins/label', 'jenkins/label-digest', 'kubernetes.jenkins.io/controller'],
    annotations: ['runUrl'],
    key({ labels, annotations, images }) {
      if (annotations.runUrl) return [jenkinsJob(annotations.runUrl), images?.()];
      // A generated label is the job's name, the build number and a random suffix.
      const label = labels['jenkins/label']?.replace(/_\d+-[a-z0-9]{5}$/, '');
      return label ? [withoutLongIds(label), images?.()] : undefined;
    },
    budgetSeconds: 500,
    idlesUntilAssigned: true,
    endsByDeletion: true,
  },
  {
    system: 'tekton',
    marks: ['tekton.dev/taskRun'],
    labels: [
      'tekton.dev/pipeline',
      'tekton.dev/pipelineRun',
      'tekton.dev/pipelineTask',
      'tekton.dev/task',
      'pipelinesascode.tekton.dev/repository',
    ],
    key({ labels }) {
      // A pipeline or task that is written inline is labelled with its run's name.
      const named = (kind: string): string | undefined => {
        const [name, run] = [labels[`tekton.dev/${kind}`], labels[`tekton.dev/${kind}Run`]];
        return name && name !== run ? name : run && stableName(run);
      };
      const step = labels['tekton.dev/pipelineTask'];
      return [labels['pipelinesascode.tekton.dev/repository'], ...(step ? [named('pipeline'), step] : [named('task')])];
    },
    // The 60 minutes of a TaskRun also have to hold the run itself.
    budgetSeconds: 300,
  },
  {
    system: 'argo',
    marks: ['workflows.argoproj.io/workflow'],
    annotations: ['workflows.argoproj.io/node-name'],
    owner: ({ labels }) => ['Workflow', labels['workflows.argoproj.io/workflow']],
    key(subject) {
      const workflow = subject.labels['workflows.argoproj.io/workflow'] ?? '';
      const node = subject.annotations['workflows.argoproj.io/node-name'];
      return node ? [ownerOf(this, subject)?.job ?? stableName(workflow), argoNode(node, workflow)] : undefined;
    },
    budgetSeconds: DEFAULT_BUDGET_SECONDS,
  },
  {
    system: 'prow',
    marks: ['prow.k8s.io/job'],
    labels: ['prow.k8s.io/refs.org', 'prow.k8s.io/refs.repo', 'prow.k8s.io/refs.base_ref'],
    annotations: ['prow.k8s.io/job'],
    key: ({ labels, annotations }) => [
      labels['prow.k8s.io/refs.org'],
      labels['prow.k8s.io/refs.repo'],
      labels['prow.k8s.io/refs.base_ref'],
      annotations['prow.k8s.io/job'] ?? labels['prow.k8s.io/job'],
    ],
    budgetSeconds: 150,
  },
  {
    system: 'buildkite',
    marks: ['buildkite.com/job-uuid'],
    annotations: ['buildkite.com/pipeline-slug', 'buildkite.com/step-key'],
    key({ annotations, images }) {
      const pipeline = annotations['buildkite.com/pipeline-slug'];
      return pipeline ? [pipeline, annotations['buildkite.com/step-key'] || images?.()] : undefined;
    },
    budgetSeconds: 450,
    // Once the agent has ended, the controller stops any sidecars through the Job's deadline.
    endsByDeletion: true,
  },
  {
    system: 'testkube',
    marks: ['testkube.io/resource', 'testkube.io/workflow-name'],
    labels: ['testkube.io/root'],
    key({ labels, images }) {
      const workflow = labels['testkube.io/workflow-name'];
      // Services and parallel workers are resources of their own under the execution's root.
      const isChild = labels['testkube.io/resource'] !== labels['testkube.io/root'];
      return workflow ? [workflow, isChild ? images?.() : undefined] : undefined;
    },
    budgetSeconds: DEFAULT_BUDGET_SECONDS,
  },
  {
    system: 'job',
    marks: ['batch.kubernetes.io/job-name', 'job-name'],
    owner: ({ labels }) => ['Job', labels['batch.kubernetes.io/job-name'] ?? labels['job-name']],
    key(subject) {
      const [, name = ''] = this.owner!(subject);
      return [ownerOf(this, subject)?.job ?? stableName(name)];
    },
    budgetSeconds: DEFAULT_BUDGET_SECONDS,
  },
];
