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
