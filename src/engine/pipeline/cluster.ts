import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { Machine, Shape } from '../../planner/pipeline/problem.ts';
import type { NodeView, PodView } from '../../pods/views.ts';
import { guessRemainingSeconds } from '../../profile/forecast/tracker.ts';
import { groupBy } from '../../profile/statistics.ts';
import { isWarmUp } from '../capacity/warm-up.ts';
import type { EngineEvent, Outlook, Scheduler, Turn } from '../contract.ts';

export interface Reserved {
  outlook: Outlook;
  turn: Turn;
  mostNodes?: number;
}

/** The cluster at one moment, for plans to be made against. */
export interface Snapshot {
  takenSeconds: number;
  nodes: readonly NodeView[];
  /** By node: the pods that PAST does not schedule. */
  unmanaged: ReadonlyMap<string, readonly PodView[]>;
  /** By node: the pods that have started, or are about to. */
  booked: ReadonlyMap<string, readonly Outlook[]>;
  /** The rest of the queue, in each namespace's own order. A pod that goes ahead may still take their room. */
  queued: readonly Outlook[];
  /** The tests of advance reservations. */
  reserved: readonly Reserved[];
  /** By TestRun uid. */
  byRun: ReadonlyMap<string | undefined, readonly Outlook[]>;
}

/** Follows the engine's events, for what its outlooks leave out. */
export class ClusterWatcher {
  private readonly nodes = new Map<string, NodeView>();
  private readonly unmanaged = new Map<string, PodView>();

  apply(event: EngineEvent): void {
    if (event.type === 'node') this.nodes.set(event.node.name, event.node);
    if (event.type === 'nodeGone') this.nodes.delete(event.name);
    if (event.type === 'podGone') this.unmanaged.delete(event.uid);
    // A new node's warm-up is over before a plan could use it.
    if (event.type !== 'pod' || isWarmUp(event.pod.uid)) return;
    const { pod } = event;
    if (pod.role !== 'managed' && pod.node && pod.phase !== 'ended') this.unmanaged.set(pod.uid, pod);
    else this.unmanaged.delete(pod.uid);
  }

  snapshot(engine: Pick<Scheduler, 'outlooks' | 'upcoming' | 'prospect'>, nowSeconds: number): Snapshot {
    const outlooks = engine.outlooks(nowSeconds);
    const isBooked = (one: Outlook): boolean =>
      isCommitted(one) || (one.node !== undefined && one.startSeconds! <= nowSeconds);
    return {
      takenSeconds: nowSeconds,
      reserved: engine
        .upcoming()
        .flatMap((test) =>
          test.reserved && test.turn
            ? { outlook: engine.prospect(test), turn: test.turn, mostNodes: test.mostNodes }
            : [],
        ),
      nodes: [...this.nodes.values()].filter(({ schedulable }) => schedulable),
      unmanaged: groupBy([...this.unmanaged.values()], ({ node }) => node!),
      booked: groupBy(outlooks.filter(isBooked), ({ node }) => node!),
      // The engine expects no start for a pod that is held, or that kube-scheduler has no node for.
      queued: outlooks.filter((one) => !isBooked(one) && one.startSeconds !== undefined),
      byRun: groupBy(outlooks, ({ pod }) => pod.testRunUid),
    };
  }
}

/** Whether it is too late for a plan to change where and when the pod runs. */
export function isCommitted({ pod, node }: Outlook): boolean {
  return node !== undefined && pod.phase !== 'gated' && pod.phase !== 'held';
}

function flatShape(pod: PodView, seconds: number, cores: number, memoryBytes: number): Shape {
  return {
    edges: [0, Math.max(1, seconds)],
    cores: [cores],
    coreSeconds: cores * seconds,
    requestCores: pod.requests.cpuCores,
    memoryBytes,
  };
}

/** What is left of a managed pod, from its expected start. */
export function busyOf(outlook: Outlook, nowSeconds: number): Machine['busy'][number] {
  const startSeconds = Math.max(0, (outlook.startSeconds ?? nowSeconds) - nowSeconds);
  const ageSeconds = Math.max(0, nowSeconds - (outlook.startSeconds ?? nowSeconds));
  const seconds = outlook.endSeconds
    ? outlook.endSeconds - nowSeconds - startSeconds
    : guessRemainingSeconds(ageSeconds);
  return { shape: flatShape(outlook.pod, seconds, outlook.meanCpuCores, outlook.peak.memoryBytes), startSeconds };
}

/** A node as one run's plan sees it: with everything on it but the run's own pods that can still be moved. */
export function machineOf(
  node: NodeView,
  { unmanaged, booked }: Snapshot,
  { aggregate, thresholdPercent }: PlannerSettings,
  runUid: string,
  nowSeconds: number,
): Machine {
  const { cpuCores, memoryBytes } = node.allocatable;
  const cores = aggregate === 'Forecast' ? cpuCores : (cpuCores * thresholdPercent) / 100;
  const room = { cores, requestCores: cpuCores, memoryBytes, pods: node.maxPods };
  const busy: Machine['busy'][number][] = [];
  for (const pod of unmanaged.get(node.name) ?? []) {
    const { requests, role, startedSeconds = nowSeconds } = pod;
    if (role === 'observed') {
      const seconds = guessRemainingSeconds(Math.max(0, nowSeconds - startedSeconds));
      busy.push({ shape: flatShape(pod, seconds, requests.cpuCores, requests.memoryBytes), startSeconds: 0 });
    } else {
      room.cores = Math.max(0, room.cores - requests.cpuCores);
      room.requestCores -= requests.cpuCores;
      room.memoryBytes -= requests.memoryBytes;
      room.pods--;
    }
  }
  for (const outlook of booked.get(node.name) ?? []) {
    if (outlook.pod.testRunUid === runUid && !isCommitted(outlook)) continue;
    busy.push(busyOf(outlook, nowSeconds));
  }
  return { name: node.name, room, busy };
}
