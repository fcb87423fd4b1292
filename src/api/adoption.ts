import { GROUP } from './names.ts';

/** How long the init gate holds a pod when nobody opens it. */
export const INIT_GATE_TIMEOUT_SECONDS = 120;

/** Options of a namespace, each given as a label or an annotation. A pod may give its own opt-ins. */
export const OPTIONS = {
  /** The share of pods that `enforce` applies to, from 0 to 100. The rest are observed. */
  percent: `${GROUP}/enforce-percent`,
  /** The pool that enforced pods are steered to. */
  nodePool: `${GROUP}/node-pool`,
  lowerMemory: `${GROUP}/lower-memory`,
  lowerGuaranteed: `${GROUP}/lower-guaranteed`,
  lowerDocker: `${GROUP}/lower-docker`,
  initGate: `${GROUP}/init-gate`,
} as const;

/** The node label, and optional taint, that names a pool. */
export const POOL_LABEL = `${GROUP}/pool`;

/** Why the webhook left a pod to stock Kubernetes: a `SkipReason`. */
export const SKIPPED_ANNOTATION = `${GROUP}/skipped`;
/** Why a prepared pod's requests were not lowered. */
export const KEPT_ANNOTATION = `${GROUP}/requests-kept`;

export type SkipReason =
  | 'NodeName'
  | 'OtherScheduler'
  | 'LongRunning'
  | 'Windows'
  | 'LoadGenerator'
  | 'Placeholder'
  | 'NoIdentity'
  | 'JobUnknown'
  | 'Percent'
  | 'NoPoolNode'
  | 'Unhealthy';
