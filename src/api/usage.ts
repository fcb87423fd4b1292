import type { V1Pod } from '@kubernetes/client-node';

/** The ways in which a run can end. */
export const OUTCOMES = ['complete', 'failed', 'deleted', 'interrupted', 'oom'] as const;

export type UsageSourceName = 'agent' | 'prometheus' | 'metrics-server';

/** What was measured over a window. A figure that was not measured is absent, never zero. */
export interface Usage {
  /** The mean over the window. */
  cpuCores?: number;
  /** The working set at the window's end. */
  memoryBytes?: number;
  /** The highest memory use so far, where the kernel recorded it. */
  kernelPeakBytes?: number;
  /** OOM kills so far, those of child processes included. */
  oomKills?: number;
}

interface Window {
  source: UsageSourceName;
  fromSeconds: number;
  toSeconds: number;
}

export interface PodSample extends Usage, Window {
  uid: string;
  /** By container name, where the source tells them apart. */
  containers?: Record<string, Usage>;
}

export interface NodeSample extends Usage, Window {
  node: string;
}

/** A pod of the past, as far as monitoring recorded it. Times without a record are estimated from the samples. */
export interface PastPod {
  /** Its metadata and spec. */
  pod: V1Pod;
  /** Whether the spec is known; if not, it has only the containers' names. */
  described: boolean;
  node?: string;
  createdSeconds?: number;
  scheduledSeconds?: number;
  startedSeconds: number;
  endedSeconds: number;
  /** `cut`: the records miss its start or its end. `vanished`: no last phase was recorded. */
  ending: 'succeeded' | 'failed' | 'oom' | 'vanished' | 'cut';
  samples: PodSample[];
  /** The usual time between two readings of one container, if there were two. */
  spacingSeconds?: number;
}
