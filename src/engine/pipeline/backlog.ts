// The work that has no node yet: advance reservations, then the queue. It is laid on the nodes once for all
// plans, in the order in which the engine will serve it.
import { toSeconds } from '../../api/duration.ts';
import { formatResources } from '../../api/quantity.ts';
import { fitsWithin } from '../../api/resources.ts';
import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import { Heap } from '../../planner/heap.ts';
import { Occupancy } from '../../planner/pipeline/occupancy.ts';
import { holds, type Machine, secondsOf, type Shape, type Work } from '../../planner/pipeline/problem.ts';
import { outgrows } from '../../planner/placement.ts';
import { isEligible } from '../../pods/eligibility.ts';
import type { NodeView } from '../../pods/views.ts';
import { memoize } from '../../profile/series.ts';
import type { Outlook, Turn } from '../contract.ts';
import { busyOf, machineOf, type Reserved, type Snapshot } from './cluster.ts';
import { isLargeEnough } from './sample.ts';
import { deadlineSecondsOf, notBeforeSecondsOf } from './spec.ts';

export type Busy = Machine['busy'][number];

type Pending = Partial<Reserved> & { outlook: Outlook };

export interface Laid extends Busy, Pending {
  node: string;
  /** How many nodes it could have used. */
  choices: number;
}

/** A node in one line, with when that line's last pod could start there. */
interface Lane {
  occupancy: Occupancy;
  seconds: number;
}

/** A pod takes the best of this many nodes, of those that came free first. */
const NODES_TRIED = 4;
const STEPS_BETWEEN_PAUSES = 64;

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
  const { takenSeconds } = snapshot;
  const pending: Pending[] = [
    ...snapshot.reserved.toSorted((a, b) => compareTurns(a.turn, b.turn)),
    ...inFairOrder(snapshot.queued, takenSeconds).map((outlook) => ({ outlook })),
  ];
  const occupancies = new Map<NodeView, Occupancy>();
  /** For one kind of pod, the nodes that can take it. */
  function* lineOf({ pod, pools, peak }: Outlook, shape: Shape): Work<Heap<Lane>> {
    const lanes = new Map<NodeView, Lane>();
    for (const [count, node] of snapshot.nodes.entries()) {
      if (count % STEPS_BETWEEN_PAUSES === 0) yield;
      if (!isEligible(node, pod.constraints) || (pools && !pools.includes(node.pool))) continue;
      const occupancy = occupancies.get(node) ?? new Occupancy(machineOf(node, snapshot, settings, '', takenSeconds));
      occupancies.set(node, occupancy);
      if (holds(occupancy.machine.room, shape))
        lanes.set(node, { occupancy, seconds: occupancy.earliest(shape, 0, Infinity) });
    }
    const line = new Heap<Lane>((a, b) => a.seconds - b.seconds);
    const largest = [...lanes.keys()].sort((a, b) => b.allocatable.cpuCores - a.allocatable.cpuCores).slice(0, 1);
    for (const [node, lane] of lanes) if (isLargeEnough(peak.cpuCores, node, largest)) line.push(lane);
    return line;
  }

  const sizes = [
    ...new Map(snapshot.nodes.map(({ allocatable }) => [formatResources(allocatable), allocatable])).values(),
  ];
  const lines = new Map<string, Heap<Lane>>();
  const laid: Laid[] = [];
  for (const [index, one] of pending.entries()) {
    if (index % STEPS_BETWEEN_PAUSES === 0) yield;
    const { outlook, turn } = one;
    const { pod, pools, peak } = outlook;
    const { shape, startSeconds: dueSeconds } = busyOf(outlook, takenSeconds);
    const fits = sizes.map((size) => [
      fitsWithin({ ...pod.requests, memoryBytes: peak.memoryBytes }, size),
      outgrows(peak.cpuCores, size.cpuCores),
    ]);
    const key = JSON.stringify([pod.constraints.key, pools, turn !== undefined, fits]);
    const line = lines.get(key) ?? (yield* lineOf(outlook, shape));
    lines.set(key, line);
    const choices = line.size;
    const tried = Array.from({ length: Math.min(NODES_TRIED, choices) }, () => line.pop()!);
    const fitting = tried.filter(({ occupancy }) => holds(occupancy.machine.room, shape));
    // A node that other pods leave too small for this one goes behind the rest, or it would be tried for every pod.
    for (const lane of tried) if (!fitting.includes(lane)) lane.seconds += secondsOf(shape);
    for (const lane of fitting)
      lane.seconds = lane.occupancy.earliest(shape, turn ? dueSeconds : lane.seconds, Infinity);
    const [best] = fitting.sort((a, b) => a.seconds - b.seconds);
    if (best) {
      best.occupancy.add(shape, best.seconds);
      laid.push({ ...one, shape, choices, node: best.occupancy.machine.name, startSeconds: best.seconds });
      best.seconds = best.occupancy.earliest(shape, best.seconds, Infinity);
    }
    for (const lane of tried) line.push(lane);
  }
  return laid;
}

/** Plans that are made at the same time share the work. */
const layingOf = memoize<Snapshot, { work?: Work<Laid[]>; laid?: Laid[] }>(() => ({}));

export function* laidOf(snapshot: Snapshot, settings: PlannerSettings): Work<Laid[]> {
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
