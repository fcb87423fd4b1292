import type { Resources } from '../api/resources.ts';
import type { OUTCOMES } from '../api/usage.ts';

/**
 * - `complete`: it succeeded, and shows the test's shape.
 * - `failed`: it exited with an error. It shows the shape if it lasted about as long as usual.
 * - `deleted`: it was deleted while running, which is how some CI systems end every job. Judged like `failed`.
 * - `interrupted`: it was evicted, cancelled or timed out. A lower bound.
 * - `oom`: it was killed for its memory, or pressed against its limit. A lower bound.
 */
export type Outcome = (typeof OUTCOMES)[number];

export interface ContainerUsage {
  /** Over the container's own life. */
  meanCpuCores: number;
  /** The highest working set that was sampled. */
  peakMemoryBytes: number;
  kernelPeakBytes?: number;
  /** What it had when it ran out of memory. */
  oomBytes?: number;
}

/** One recorded run, in even steps from its first user container's start. Gaps are already filled in. */
export interface Run {
  /** Tells apart the runs of one test, so that none is learned twice. */
  id?: string;
  stepSeconds: number;
  /** Empty where samples covered too little of the run to show its shape. */
  cpuCores: readonly number[];
  /** As long as `cpuCores`, or empty where memory was not measured. */
  memoryBytes: readonly number[];
  outcome: Outcome;
  /** The highest working set that was sampled. Where absent, it is the highest of `memoryBytes`. */
  sampledPeakBytes?: number;
  /** The highest memory use, where the kernel recorded it. */
  kernelPeakBytes?: number;
  /** What the pod had when it ran out of memory. */
  oomBytes?: number;
  containers?: Record<string, ContainerUsage>;
  declared?: Resources;
  nodeClass?: string;
  /** How many shards the test was split into. */
  shards?: number;
  /** Whether the node had run the test's cache key lately. */
  warm?: boolean;
  /** The share of the run in which its node had no CPU to spare. The curves are already corrected for it. */
  saturatedShare?: number;
  /** From the gates' opening to time zero: image pulls and container start. */
  startLagSeconds?: number;
  endedSeconds?: number;
}

/** What makes tests similar before they have runs. Opaque digests: a command may hold a secret. */
export interface Traits {
  image: string;
  command: string;
}

export interface TestIdentity {
  namespace: string;
  key: string;
  traits?: Traits;
}

/** Immutable: a change makes a new object, so that whatever is derived from one can be cached in a WeakMap. */
export interface Profile extends TestIdentity {
  /** What its latest run declared. */
  declared?: Resources;
  /** Oldest first. */
  readonly runs: readonly Run[];
}

/** What the planner and request sizing may believe about a test, as given by `ProfileLibrary.evidence`. */
export interface Evidence {
  /** `changed`: its own runs no longer describe it well. `borrowed`: the runs are those of similar tests. */
  trust: 'trusted' | 'changed' | 'borrowed';
  /** The runs to forecast from, oldest first, scaled to the shard count asked for. Never empty. */
  runs: readonly Run[];
  /** How much each run counts: recent ones count more. They add up to 1. */
  weights: readonly number[];
  /** The memory to book: the highest peak, lower bounds included, plus a margin. Absent if never measured. */
  memoryBytes?: number;
  startLagSeconds: number;
}

export interface EvidenceQuery extends TestIdentity {
  declared: Resources;
  shards?: number;
  nodeClass?: string;
}
