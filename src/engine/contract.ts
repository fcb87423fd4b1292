import type { Resources } from '../api/resources.ts';
import type { NodeSample, PodSample } from '../api/usage.ts';
import type { Wait } from '../api/wait.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import type { Run } from '../profile/run.ts';

/** What a pipeline's plan says about one of its pods. It orders a pod within its own namespace's share only. */
export interface Advice {
  /** The longest chain of work from this test's start to the end of its TestRun. */
  remainingPathSeconds: number;
  /** The last start that still meets the deadline. */
  latestStartSeconds?: number;
  /** The pools that the plan pays for. They bind until `poolsUntilSeconds`, and while one of them has a node. */
  pools?: readonly string[];
  poolsUntilSeconds?: number;
}

/** A TestRun's place among those that reserve the same room. */
export interface Turn {
  dueSeconds: number;
  createdSeconds: number;
  uid: string;
}

/** A test whose pod does not exist yet. */
export interface Upcoming {
  /** As the pod will look, under a uid of its own. */
  pod: PodView;
  /** When it could start if there were room, where that is before its planned start. */
  readySeconds?: number;
  startSeconds: number;
  /** Other work flows around a reserved test. The rest only inform the capacity forecast. */
  reserved: boolean;
  /** The most nodes that its namespace's quota could fill, and so the most on which that namespace may keep room. */
  mostNodes?: number;
  /** For other runs' plans. */
  turn?: Turn;
}

/** Events state how things are, so repeating one is harmless. */
export type EngineEvent =
  | { type: 'node'; node: NodeView }
  | { type: 'nodeGone'; name: string }
  | { type: 'pod'; pod: PodView }
  | { type: 'podGone'; uid: string }
  | { type: 'usage'; pods: readonly PodSample[]; nodes: readonly NodeSample[] }
  | { type: 'advice'; uid: string; advice: Advice }
  /** Replaces all that the TestRun announced before. */
  | { type: 'upcoming'; testRunUid: string; tests: readonly Upcoming[] }
  /** All the nodes that are left to drain: they get a test only when no other node has room for it now. */
  | { type: 'surplus'; nodes: ReadonlySet<string> }
  | { type: 'bindFailed'; uid: string };

/** Each action is given once. Whoever drives the engine repeats it until it succeeds or the pod is gone. */
export type Action =
  /** Lift the scheduling gate. `node` is where the pod is booked, if anywhere. */
  | { type: 'release'; pod: PodView; cause: 'planned' | 'noNode' | 'budget'; node?: string }
  /** Open the init gate. */
  | { type: 'go'; pod: PodView }
  | { type: 'explain'; pod: PodView; wait: Wait }
  /** The run is already in the engine's profile library, and only needs storing. */
  | { type: 'learned'; pod: PodView; run: Run };

/** The nodes that pass, best first. `reason` comes from a small fixed set: kube-scheduler retries when it changes. */
export interface Filtered {
  nodes: readonly string[];
  reason: string;
}

export type Bound = { plannedStartSeconds: number; go: boolean } | { refused: string };

/** What the engine expects of a managed pod that has not ended. */
export interface Outlook {
  pod: PodView;
  node?: string;
  startSeconds?: number;
  endSeconds?: number;
  /** From 0 to 1, once it runs. */
  progress?: number;
  wait?: Wait;
  advice?: Advice;
  /** The advised pools, for as long as they bind. */
  pools?: readonly string[];
  /** The most that it is expected to use, and its mean CPU. */
  peak: Resources;
  meanCpuCores: number;
}

export interface Workload {
  placed: Outlook[];
  /** In the queue's order, each as if it started now. */
  waiting: Outlook[];
}

/** The scheduler, with no I/O. The operator drives it from a cluster, and the simulator from recorded runs. */
export interface Scheduler {
  apply(event: EngineEvent, nowSeconds: number): void;
  /** Decides. Call it after events, and at `nextStepSeconds` at the latest. */
  step(nowSeconds: number): Action[];
  /** Infinity when only an event can change anything. */
  nextStepSeconds(): number;
  /** Books the best of the offered nodes provisionally. `pod` may be one that no event has announced yet. */
  filter(pod: PodView, offered: readonly string[], nowSeconds: number): Filtered;
  /** Whole scores from 0 to 10, in the order of `nodes`. */
  prioritize(uid: string, nodes: readonly string[]): number[];
  /** Commits the booking, on a node that `filter` passed. Follow with `bindFailed` if the write fails. */
  bind(uid: string, node: string, nowSeconds: number): Bound;
  outlook(uid: string, nowSeconds: number): Outlook | undefined;
  outlooks(nowSeconds: number): Outlook[];
  /** Cheaper than `outlooks`, since it estimates no starts. */
  workload(nowSeconds: number): Workload;
  upcoming(): Upcoming[];
  /** What is expected of a test that has no pod yet. */
  prospect(test: Upcoming): Outlook;
}
