import type { NodeSample, PodSample, UsageSourceName } from '../api/usage.ts';

/** What sources need to know of a pod. Times are on its node's clock. */
export interface WatchedPod {
  uid: string;
  namespace: string;
  name: string;
  node?: string;
  startedSeconds?: number;
  endedSeconds?: number;
  containers?: readonly { name: string; id?: string; startedSeconds?: number; finishedSeconds?: number }[];
}

export interface Wanted {
  pods: readonly WatchedPod[];
  nodes: readonly string[];
  /** The uids of pods that have ended, and will not be asked about for much longer. */
  ending: ReadonlySet<string>;
}

/** Oldest first. They may repeat earlier ones, or be stale or absurd: `Collector` weeds those out. */
export interface Samples {
  pods: PodSample[];
  nodes: NodeSample[];
}

/** One request. Reads of different keys run side by side, so that a dead node or namespace holds up no other. */
export interface Read {
  key: string;
  run(signal: AbortSignal): Promise<Samples>;
}

export interface UsageSource {
  readonly name: UsageSourceName;
  readonly intervalSeconds: number;
  readonly timeoutSeconds: number;
  /** How long it may have nothing new for a node before a coarser source is asked. */
  readonly patienceSeconds: number;
  /** The requests to make now. */
  reads(wanted: Wanted): Read[];
  /** Closes its connections. */
  close?(): void;
}

/** Undefined if any figure is: a part that is missing must not count as zero. */
export function sumOfAll(figures: readonly (number | undefined)[]): number | undefined {
  const sum = figures.reduce<number>((total, figure) => total + (figure ?? NaN), 0);
  return figures.length === 0 || Number.isNaN(sum) ? undefined : sum;
}
