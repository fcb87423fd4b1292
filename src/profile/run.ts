import type { Resources } from '../api/resources.ts';

/** Only a `complete` run shows a test's shape; the others are lower bounds. */
export type Outcome = 'complete' | 'interrupted' | 'oom';

/** One recorded run, in even steps from its first user container's start. Gaps are already filled in. */
export interface Run {
  stepSeconds: number;
  cpuCores: readonly number[];
  /** As long as `cpuCores`, or empty where memory was not measured. */
  memoryBytes: readonly number[];
  outcome: Outcome;
  /** The highest memory use, where the kernel recorded it. */
  kernelPeakBytes?: number;
  containers?: Record<string, { meanCpuCores: number; peakMemoryBytes: number }>;
  declared?: Resources;
  nodeClass?: string;
  /** How many shards the test was split into. */
  shards?: number;
  /** Whether the node had run the test's cache key lately. */
  warm?: boolean;
  /** From the gates' opening to time zero: image pulls and container start. */
  startLagSeconds?: number;
  endedSeconds?: number;
}

/** What makes tests similar before they have runs. Opaque digests: a command may hold a secret. */
export interface Traits {
  image: string;
  command: string;
}

/** Immutable: a change makes a new object, so that whatever is derived from one can be cached in a WeakMap. */
export interface Profile {
  namespace: string;
  key: string;
  traits?: Traits;
  /** Oldest first. */
  runs: readonly Run[];
}

/** What the planner and request sizing may believe about a test, as given by `ProfileLibrary.evidence`. */
export interface Evidence {
  /** `changed`: its own runs no longer describe it well. `borrowed`: the runs are those of similar tests. */
  trust: 'trusted' | 'changed' | 'borrowed';
  /** The complete runs to forecast from, oldest first, scaled to the shard count asked for. Never empty. */
  runs: readonly Run[];
  /** The memory to book: the highest peak, lower bounds included, plus a margin. Absent if never measured. */
  memoryBytes?: number;
  startLagSeconds: number;
}

export interface EvidenceQuery {
  namespace: string;
  key: string;
  declared: Resources;
  traits?: Traits;
  shards?: number;
  nodeClass?: string;
}
