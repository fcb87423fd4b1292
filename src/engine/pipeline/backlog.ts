// The work that has no node yet: advance reservations, then the queue. It is laid on the nodes once, in the order in which the
// engine will serve it, and each run's plan starts from the part that is ahead of that run.
import { toSeconds } from '../../api/duration.ts';
import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import { Heap } from '../../planner/heap.ts';
import { Occupancy } from '../../planner/pipeline/occupancy.ts';
import { holds, type Machine, secondsOf, type Work } from '../../planner/pipeline/problem.ts';
import { isEligible } from '../../pods/eligibility.ts';
import { memoize } from '../../profile/series.ts';
import { groupBy } from '../../profile/statistics.ts';
import type { Outlook, Turn } from '../contract.ts';
import { busyOf, machineOf, type Snapshot } from './cluster.ts';
import { deadlineSecondsOf, notBeforeSecondsOf, originSecondsOf } from './spec.ts';

type Busy = Machine['busy'][number];

interface Laid extends Busy {
  outlook: Outlook;
  node: string;
  /** Set for an advance reservation. */
  turn?: Turn;
}

/** A node in one line, with when that line's last pod could start there. */
interface Lane {
  occupancy: Occupancy;
  seconds: number;
}

/** A pod takes the best of this many nodes, of those that came free first. */
const NODES_TRIED = 4;
/** A plan sees this many of the pods ahead of it on a node. The earlier ones just fill the node. */
const MOST_PER_NODE = 32;
const PODS_BETWEEN_PAUSES = 64;

/** Reservations for the same room go by when they must be done, and then by age. */
export function turnOf(run: TestRun): Turn {
  return {
    dueSeconds: deadlineSecondsOf(run) ?? notBeforeSecondsOf(run),
    createdSeconds: toSeconds(run.metadata.creationTimestamp!),
    uid: run.metadata.uid!,
  };
}

export function compareTurns(a: Turn, b: Turn): number {
  return (
    a.dueSeconds - b.dueSeconds || a.createdSeconds - b.createdSeconds || Number(a.uid > b.uid) - Number(a.uid < b.uid)
  );
}

/** By priority, and then with namespaces taking equal shares of the work. */
function inFairOrder(queued: readonly Outlook[], nowSeconds: number): Outlook[] {
  const taken = new Map<string, number>();
  const ranked = queued.map((outlook) => {
    const { namespace, priority } = outlook.pod;
    const before = taken.get(`${namespace}/${priority}`) ?? 0;
    taken.set(`${namespace}/${priority}`, before + busyOf(outlook, nowSeconds).shape.coreSeconds);
    return { outlook, priority, before };
  });
  return ranked.sort((a, b) => b.priority - a.priority || a.before - b.before).map(({ outlook }) => outlook);
}

function* lay(snapshot: Snapshot, settings: PlannerSettings): Work<Laid[]> {
  const { nodes, takenSeconds } = snapshot;
  const waiting = (snapshot.booked.get(undefined) ?? []).filter(({ pod }) => pod.phase !== 'held' && !pod.terminating);
  const pending: { outlook: Outlook; turn?: Turn }[] = [
    ...snapshot.reserved.toSorted((a, b) => compareTurns(a.turn, b.turn)),
    ...inFairOrder(waiting, takenSeconds).map((outlook) => ({ outlook })),
  ];
  const occupancies = new Map<string, Occupancy>();
  const lines = new Map<string, Heap<Lane>>();
  const laid: Laid[] = [];
  for (const [index, { outlook, turn }] of pending.entries()) {
    if (index % PODS_BETWEEN_PAUSES === 0) yield;
    const { pod, pools } = outlook;
    const { shape, startSeconds: dueSeconds } = busyOf(outlook, takenSeconds);
    const key = JSON.stringify([pod.constraints.key, pools, turn !== undefined]);
    if (!lines.has(key)) {
      lines.set(key, new Heap((a, b) => a.seconds - b.seconds));
      for (const [count, node] of nodes.entries()) {
        if (count % PODS_BETWEEN_PAUSES === 0) yield;
        if (!isEligible(node, pod.constraints) || (pools && !pools.includes(node.pool))) continue;
        const occupancy =
          occupancies.get(node.name) ?? new Occupancy(machineOf(node, snapshot, settings, '', takenSeconds));
        occupancies.set(node.name, occupancy);
        const seconds = occupancy.earliest(shape, 0, Infinity);
        lines.get(key)!.push({ occupancy, seconds: seconds < Infinity ? seconds : 0 });
      }
    }
    const line = lines.get(key)!;
    const tried = Array.from({ length: Math.min(NODES_TRIED, line.size) }, () => line.pop()!);
    const fitting = tried.filter(({ occupancy }) => holds(occupancy.machine.room, shape));
    // A node that is too small for this pod goes behind the others, or it would be tried for every pod.
    for (const lane of tried) if (!fitting.includes(lane)) lane.seconds += secondsOf(shape);
    for (const lane of fitting)
      lane.seconds = lane.occupancy.earliest(shape, turn ? dueSeconds : lane.seconds, Infinity);
    const [best] = fitting.sort((a, b) => a.seconds - b.seconds);
    if (best) {
      best.occupancy.add(shape, best.seconds);
      laid.push({ outlook, turn, shape, node: best.occupancy.machine.name, startSeconds: best.seconds });
      best.seconds = best.occupancy.earliest(shape, best.seconds, Infinity);
    }
    for (const lane of tried) line.push(lane);
  }
  return laid;
}

/** Plans that are made at the same time share the work. */
const layingOf = memoize<Snapshot, { work?: Work<Laid[]>; laid?: Laid[] }>(() => ({}));

function* laidOf(snapshot: Snapshot, settings: PlannerSettings): Work<Laid[]> {
  const laying = layingOf(snapshot);
  laying.work ??= lay(snapshot, settings);
  while (!laying.laid) {
    const step = laying.work.next();
    // Work that has thrown ends with nothing.
    if (step.done) laying.laid = step.value ?? [];
    else yield;
  }
  return laying.laid;
}

/** Whether a waiting pod would go before the run's pods that do not exist yet. */
function outranking(run: TestRun, own: readonly Outlook[]): (other: Outlook) => boolean {
  // Only the API server knows what a priority class stands for.
  const priority = own[0]?.pod.priority ?? (run.spec.podTemplate?.spec?.priorityClassName ? Infinity : 0);
  const deadlineSeconds = deadlineSecondsOf(run);
  const originSeconds = originSecondsOf(run);
  return ({ pod, advice }) => {
    if (pod.priority !== priority) return pod.priority > priority;
    if (pod.namespace !== run.metadata.namespace) return false;
    if (advice?.latestStartSeconds === undefined)
      return deadlineSeconds === undefined && pod.createdSeconds < originSeconds;
    return advice.latestStartSeconds + advice.remainingPathSeconds <= (deadlineSeconds ?? Infinity);
  };
}

function aheadOf(run: TestRun, laid: readonly Laid[], snapshot: Snapshot, nowSeconds: number): Laid[] {
  const isOwn = ({ outlook }: Laid): boolean => outlook.pod.testRunUid === run.metadata.uid;
  if (nowSeconds < notBeforeSecondsOf(run)) {
    const own = turnOf(run);
    return laid.filter((one) => one.turn && !isOwn(one) && compareTurns(one.turn, own) < 0);
  }
  const own = snapshot.byRun.get(run.metadata.uid) ?? [];
  const outranks = outranking(run, own);
  // Where the run has pods waiting, their place in the queue tells better.
  const isWaiting = own.some(({ pod }) => pod.node === undefined);
  const last = laid.findLastIndex((one) => !one.turn && (isWaiting ? isOwn(one) : outranks(one.outlook)));
  return laid.filter((one, index) => !isOwn(one) && (one.turn !== undefined || index <= last));
}

/** Adds to a machine the work that has no node yet, and is expected there ahead of this run's. */
export function* backlogFor(
  run: TestRun,
  snapshot: Snapshot,
  settings: PlannerSettings,
  nowSeconds: number,
): Work<(machine: Machine) => Machine> {
  const ahead = aheadOf(run, yield* laidOf(snapshot, settings), snapshot, nowSeconds);
  const byNode = groupBy(ahead, ({ node }) => node);
  const ageSeconds = nowSeconds - snapshot.takenSeconds;
  return (machine) => {
    const all = byNode.get(machine.name) ?? [];
    const queued = all.filter(({ turn }) => !turn);
    const busy = [...all.filter(({ turn }) => turn), ...queued.slice(-MOST_PER_NODE)].map(
      ({ shape, startSeconds }): Busy => ({ shape, startSeconds: Math.max(0, startSeconds - ageSeconds) }),
    );
    if (queued.length > MOST_PER_NODE) {
      const seconds = Math.max(1, queued.at(-MOST_PER_NODE)!.startSeconds - ageSeconds);
      busy.push({
        shape: { ...machine.room, edges: [0, seconds], cores: [machine.room.cores], coreSeconds: 0 },
        startSeconds: 0,
      });
    }
    return { ...machine, busy: [...machine.busy, ...busy] };
  };
}
