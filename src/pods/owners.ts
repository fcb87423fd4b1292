import type { V1ObjectMeta } from '@kubernetes/client-node';
import { withoutLongIds } from './run-ids.ts';

/** The kinds of object that know which job a pod runs, where the pod itself does not say. */
export const OWNER_KINDS = {
  Job: { apiVersion: 'batch/v1', plural: 'jobs' },
  Workflow: { apiVersion: 'argoproj.io/v1alpha1', plural: 'workflows' },
  EphemeralRunner: { apiVersion: 'actions.github.com/v1alpha1', plural: 'ephemeralrunners' },
} as const;

export type OwnerKind = keyof typeof OWNER_KINDS;

export interface Owner {
  /** A name for the job that is the same on every run. */
  job?: string;
  /** A limit on the whole run that also counts the time spent Pending. */
  deadlineSeconds?: number;
  /** When a runner that had been idle was given its job. */
  assignedSeconds?: number;
}

export interface OwnerObject {
  metadata?: V1ObjectMeta;
  spec?: { activeDeadlineSeconds?: number; workflowTemplateRef?: { name?: string } };
  status?: { jobRepositoryName?: string; jobWorkflowRef?: string; jobDisplayName?: string };
}

export function readOwner(kind: OwnerKind, { metadata = {}, spec = {}, status = {} }: OwnerObject): Owner {
  if (kind === 'EphemeralRunner') {
    const workflow = status.jobWorkflowRef?.replace(/@.*/, '').split('/').at(-1);
    return { job: status.jobDisplayName && [status.jobRepositoryName, workflow, status.jobDisplayName].join('/') };
  }
  const { labels = {}, ownerReferences = [], generateName } = metadata;
  const job =
    kind === 'Job'
      ? ownerReferences.find((owner) => owner.kind === 'CronJob')?.name
      : (labels['workflows.argoproj.io/cron-workflow'] ??
        spec.workflowTemplateRef?.name ??
        labels['workflows.argoproj.io/workflow-template'] ??
        labels['workflows.argoproj.io/cluster-workflow-template']);
  return { job: job ?? (generateName && withoutLongIds(generateName)), deadlineSeconds: spec.activeDeadlineSeconds };
}
