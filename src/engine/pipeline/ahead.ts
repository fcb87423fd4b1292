// The part of the backlog that one run's plan starts from.
import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { Machine, Work } from '../../planner/pipeline/problem.ts';
import { groupBy } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import { type Busy, compareTurns, type Laid, laidOf, turnOf } from './backlog.ts';
import type { Snapshot } from './cluster.ts';
import { deadlineSecondsOf, isReserving, notBeforeSecondsOf, originSecondsOf } from './spec.ts';

/** A plan sees this many of the pods ahead of it on a node. The earlier ones just fill the node. */
const MOST_PER_NODE = 32;

/** Whether a pod's advice puts its run's end by this time, as that of a run with no deadline never is. */
function isDueBy({ advice }: Outlook, seconds: number): boolean {
  return advice?.latestStartSeconds !== undefined && advice.latestStartSeconds + advice.remainingPathSeconds <= seconds;
}

/** The place in `queue` of the last pod that goes before the run's. */
function lastAhead(run: TestRun, queue: readonly Laid[], own: readonly Outlook[]): number {
  const deadlineSeconds = deadlineSecondsOf(run);
  // The place of its own pods tells best, once the engine has heard of their deadline.
  const last = queue.findLastIndex(({ outlook }) => outlook.pod.testRunUid === run.metadata.uid);
  if (last >= 0 && (deadlineSeconds === undefined || isDueBy(queue[last]!.outlook, deadlineSeconds))) return last;
  // Only a pod shows what a priority class stands for, or what the cluster's default is.
  if (own.length === 0 && run.spec.podTemplate?.spec?.priorityClassName) return -1;
  const originSeconds = originSecondsOf(run);
  return queue.findLastIndex(({ outlook }) => {
    const { priority, namespace, createdSeconds } = outlook.pod;
    if (own[0] && priority !== own[0].pod.priority) return priority > own[0].pod.priority;
    if (namespace !== run.metadata.namespace) return false;
    return (
      isDueBy(outlook, deadlineSeconds ?? Infinity) || (deadlineSeconds === undefined && createdSeconds < originSeconds)
    );
  });
}

/** The engine keeps a namespace's room on no more nodes than its quota fills, nor than its share when another waits. */
function heldAgainst(namespace: string | undefined, reserved: readonly Laid[]): Laid[] {
  const taken = new Map<string, Set<string>>();
  return reserved.filter(({ outlook: { pod }, node, choices, mostNodes = Infinity }) => {
    const nodes = taken.get(pod.namespace) ?? new Set();
    taken.set(pod.namespace, nodes);
    if (nodes.size < Math.min(mostNodes, pod.namespace === namespace ? Infinity : choices / 2)) nodes.add(node);
    return nodes.has(node);
  });
}

function aheadOf(run: TestRun, laid: readonly Laid[], snapshot: Snapshot, nowSeconds: number): Laid[] {
  const { uid, namespace } = run.metadata;
  const isOthers = ({ outlook }: Laid): boolean => outlook.pod.testRunUid !== uid;
  const ownTurn = isReserving(run) ? turnOf(run) : undefined;
  const reserved = laid.filter((one) => one.turn && isOthers(one) && (!ownTurn || compareTurns(one.turn, ownTurn) < 0));
  if (nowSeconds < notBeforeSecondsOf(run)) return heldAgainst(namespace, reserved);
  const queue = laid.filter(({ turn }) => !turn);
  const last = lastAhead(run, queue, snapshot.byRun.get(uid) ?? []);
  const isAhead = ({ outlook }: Laid, index: number): boolean =>
    index <= last || (outlook.node !== undefined && outlook.pod.namespace !== namespace);
  return [...heldAgainst(namespace, reserved), ...queue.filter(isAhead).filter(isOthers)];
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
