import { toTimestamp } from '../api/duration.ts';
import { formatResources } from '../api/quantity.ts';
import type { Wait } from '../api/wait.ts';
import { Booking } from '../planner/booking.ts';
import type { Eligible } from './cluster.ts';
import type { Entry } from './entry.ts';
import type { Ledger } from './ledger.ts';
import type { NodeState } from './node-state.ts';

/** A pod's wait is written at most this often, however long it lasts. */
const MAX_EXPLANATIONS = 4;
const MAX_NAMED = 3;
/** An expected end must be this long past before it is worth a write. */
const MIN_REWRITE_SECONDS = 30;
/** How full the nodes are taken to be while they work off a backlog. */
const BACKLOG_UTILISATION = 0.8;

const MESSAGES: Record<Exclude<Wait['reason'], 'NoNode'>, string> = {
  Cpu: 'Waiting for CPU: starting now would slow this test or those already running',
  Memory: 'Waiting for memory: no node has enough that is not booked',
  PodLimit: 'Waiting for a node that is below its pod limit',
  Reservation: 'Waiting so as not to delay a test that has reserved the room',
  Queue: 'Waiting behind other tests in the queue',
};

function explain(ledger: Ledger, entry: Entry, wait: Wait): void {
  entry.wait = wait;
  const written = entry.pod.wait;
  // After a restart, what is on the pod stays for as long as it is true.
  if (entry.explanations++ === 0 && written?.reason === wait.reason) {
    if (wait.until === undefined || (written.until ?? '') >= wait.until) return void (entry.wait = written);
  }
  ledger.actions.push({ type: 'explain', pod: entry.pod, wait });
}

function namesOn(ledger: Ledger, node: NodeState, { pod }: Entry): string[] | undefined {
  const names = Array.from(node.timeline.bookings, ({ id }) => ledger.entries.get(id)?.pod)
    .filter((other) => other?.namespace === pod.namespace && other.uid !== pod.uid)
    .slice(0, MAX_NAMED)
    .map((other) => other!.name);
  return names.length > 0 ? names : undefined;
}

export function explainUnplaceable(ledger: Ledger, entry: Entry, eligibleNodes: number): void {
  const message =
    eligibleNodes === 0
      ? 'No schedulable node matches its selectors and tolerations'
      : `Its requests (${formatResources(entry.pod.requests)}) are too large for every eligible node`;
  explain(ledger, entry, { reason: 'NoNode', message });
}

export function explainGate(ledger: Ledger, entry: Entry, reason: keyof typeof MESSAGES): void {
  if (entry.wait) return;
  const node = entry.node!;
  const until = toTimestamp(entry.booking!.startSeconds);
  explain(ledger, entry, {
    reason,
    message: MESSAGES[reason],
    node: node.name,
    behind: namesOn(ledger, node, entry),
    until,
  });
}

/** Whether the node has room for the pod at its very peak, so that only others' reservations keep it off. */
function isReservedAway(ledger: Ledger, entry: Entry, { timeline }: NodeState, nowSeconds: number): boolean {
  if (![...timeline.bookings].some((other) => other.state === 'reserved' && other !== entry.booking)) return false;
  const booking = new Booking(entry.pod.uid, ledger.demand(entry.pod), 'held', nowSeconds);
  const { cpuCores } = timeline.capacity.allocatable;
  const spareCores = cpuCores - timeline.summary().meanCores;
  return !timeline.shortage(booking) && Math.min(cpuCores, booking.demand.forecast.peakCores) <= spareCores;
}

/** When a pod with `aheadCoreSeconds` of work before it in the queue may start. Rough. */
export function expectedStartSeconds(
  entry: Entry,
  aheadCoreSeconds: number,
  { totalCores }: Eligible,
  nowSeconds: number,
): number {
  const nearest = entry.cohort?.nearest?.timeline;
  const soonestSeconds = nearest
    ? Math.min(...Array.from(nearest.bookings, (booking) => booking.endSeconds(nowSeconds)))
    : nowSeconds;
  const queuedSeconds = aheadCoreSeconds / (BACKLOG_UTILISATION * Math.max(1, totalCores));
  const fromSeconds = Number.isFinite(soonestSeconds) ? soonestSeconds : nowSeconds + MIN_REWRITE_SECONDS;
  return Math.max(nowSeconds, entry.booking?.startSeconds ?? fromSeconds + queuedSeconds);
}

/** Explains a queued pod's wait. Returns when to look at it again. */
export function explainQueued(ledger: Ledger, entry: Entry, eligible: Eligible, nowSeconds: number): number {
  if (entry.explanations >= MAX_EXPLANATIONS) return Infinity;
  const { obstacle, nearest } = entry.cohort!;
  const node = entry.node ?? nearest;
  const reason = node && isReservedAway(ledger, entry, node, nowSeconds) ? 'Reservation' : (obstacle ?? 'Queue');
  // Only the first estimate knows what is ahead. One that has passed is extended by a share of the wait so far.
  const waitedSeconds = entry.waitedSeconds(nowSeconds);
  const aheadCoreSeconds = entry.wait ? 0 : entry.aheadCoreSeconds;
  const expectedSeconds = expectedStartSeconds(entry, aheadCoreSeconds, eligible, nowSeconds);
  const untilSeconds = Math.max(expectedSeconds, entry.wait && !entry.booking ? nowSeconds + waitedSeconds / 2 : 0);
  explain(ledger, entry, {
    reason,
    message: MESSAGES[reason],
    node: node?.name,
    behind: node && namesOn(ledger, node, entry),
    until: toTimestamp(Math.ceil(untilSeconds)),
  });
  return untilSeconds + Math.max(MIN_REWRITE_SECONDS, waitedSeconds);
}
