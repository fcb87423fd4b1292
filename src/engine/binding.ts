import { INIT_GATE_TIMEOUT_SECONDS } from '../api/adoption.ts';
import { addResources, fitsWithin, maxResources, NO_RESOURCES, type Resources } from '../api/resources.ts';
import { Booking } from '../planner/booking.ts';
import { type Placement, placeLater, placeNow } from '../planner/placement.ts';
import { graceEndSeconds } from './admission.ts';
import type { Filtered } from './contract.ts';
import type { Entry, Stage } from './entry.ts';
import type { Ledger } from './ledger.ts';
import type { NodeState } from './node-state.ts';
import { explainGate } from './waits.ts';

const PASSED = 'PAST has booked this pod on a node where it fits better';
const NO_ROOM = 'PAST is holding this pod until its forecast fits';
/** How long a released pod is left to reach the extender by itself, before the engine prompts kube-scheduler. */
export const PROMPT_AFTER_SECONDS = 10;
const MAX_PASSED = 3;
/** Other nodes pass only with this many times the pod's memory free: only the best is booked, and races are real. */
const SPARE_MEMORY_FACTOR = 4;
/** The longest wait that filter puts behind an init gate. */
const MAX_GATE_WAIT_SECONDS = 20;
/** The engine opens an init gate just before the gate would open itself. */
const LAST_GO_SECONDS = INIT_GATE_TIMEOUT_SECONDS - 10;
const GATE_RECHECK_SECONDS = 2;
/** A plan that was safe stays in force until it is clearly not, so that it does not flap. */
const GO_STRAIN = 1.3;
/** A refused pod remembers the nodes that it was offered, if they were few: they reflect rules that PAST does not read. */
const MAX_OFFERED_KEPT = 64;

/** Chooses among the nodes that kube-scheduler offers, and books the best. */
export function filter(ledger: Ledger, entry: Entry, offered: readonly string[], nowSeconds: number): Filtered {
  // kube-scheduler only asks again about a pod whose bind has failed.
  if (entry.stage === 'gated' || entry.stage === 'started') {
    if (entry.pod.node !== undefined)
      return { nodes: offered.filter((name) => name === entry.pod.node), reason: PASSED };
    ledger.move(entry, 'provisional');
  }
  const { node, booking } = entry;
  // With one node left, kube-scheduler skips scoring and the call to prioritize.
  if (entry.stage === 'provisional' && node && booking && offered.includes(node.name))
    return pass(ledger, entry, [node], nowSeconds);

  const nodes: NodeState[] = [];
  for (const name of offered) {
    const one = ledger.cluster.nodes.get(name);
    if (one?.view?.schedulable) nodes.push(one);
  }
  const pooled = entry.pools ? nodes.filter(({ view }) => entry.pools!.includes(view!.pool)) : [];
  const eligible = ledger.cluster.eligible(entry.pod.constraints, entry.pools);
  const seeker = ledger.seeker(entry.pod, eligible, entry.waitedSeconds(nowSeconds), nowSeconds);
  ledger.unbook(entry);
  const candidates = pooled.length > 0 ? pooled : nodes;
  const { placements } = placeNow(seeker, candidates, nowSeconds);

  const gated = entry.pod.initGate === 'closed';
  const latestSeconds = Math.min(nowSeconds + MAX_GATE_WAIT_SECONDS, entry.budgetEndSeconds());
  const best =
    placements[0] ??
    (nowSeconds >= entry.budgetEndSeconds() ? placeAsStock(ledger, entry, nodes, nowSeconds) : undefined) ??
    (gated && latestSeconds > nowSeconds
      ? placeLater(seeker, candidates, { state: 'held', fromSeconds: nowSeconds, latestSeconds }, nowSeconds)
      : undefined);
  if (best) {
    ledger.book(entry, best.site, best.booking);
    return pass(
      ledger,
      entry,
      [best.site, ...(gated ? equals(placements.slice(1), best.costSeconds) : [])],
      nowSeconds,
    );
  }
  entry.passed = [];
  ledger.reorder(entry, () => (entry.offered = offered.length <= MAX_OFFERED_KEPT ? offered.toSorted() : undefined));
  // Where kube-scheduler sees the nodes otherwise than the engine, trying again at once would only spin.
  const disagrees = nodes.length === 0 || booking?.state === 'held';
  if (disagrees) ledger.move(entry, 'idle', nowSeconds + PROMPT_AFTER_SECONDS);
  else if (entry.stage !== 'queued') ledger.move(entry, 'queued', nowSeconds);
  return { nodes: [], reason: NO_ROOM };
}

function equals(placements: readonly Placement<NodeState>[], costSeconds: number): NodeState[] {
  return placements
    .filter(({ site: { timeline, draining }, booking, costSeconds: cost }) => {
      const freeBytes = timeline.capacity.allocatable.memoryBytes - timeline.summary().memoryBytes;
      return cost <= costSeconds && !draining && freeBytes >= SPARE_MEMORY_FACTOR * booking.demand.peakMemoryBytes;
    })
    .slice(0, MAX_PASSED - 1)
    .map(({ site }) => site);
}

function pass(ledger: Ledger, entry: Entry, nodes: readonly NodeState[], nowSeconds: number): Filtered {
  ledger.move(entry, 'provisional', graceEndSeconds(ledger, nowSeconds));
  entry.passed = nodes.map(({ name }) => name);
  return { nodes: entry.passed, reason: PASSED };
}

/** Where the pod's declared requests would have fitted beside everyone else's, and its memory really does. */
function placeAsStock(
  ledger: Ledger,
  { pod }: Entry,
  nodes: readonly NodeState[],
  nowSeconds: number,
): Placement<NodeState> | undefined {
  const probe = new Booking(pod.uid, ledger.demand(pod), 'held', nowSeconds);
  probe.memoryBytes = probe.demand.peakMemoryBytes;
  let best: NodeState | undefined;
  let mostCores = -Infinity;
  for (const node of nodes) {
    const { timeline } = node;
    const spareCores = timeline.capacity.allocatable.cpuCores - timeline.summary().meanCores;
    if (spareCores <= mostCores || timeline.shortage(probe)) continue;
    let declared: Resources = timeline.background.requests;
    for (const { id, state, demand } of [...timeline.bookings, probe]) {
      const stated = ledger.entries.get(id)?.pod.declared ?? NO_RESOURCES;
      if (state !== 'reserved') declared = addResources(declared, maxResources(stated, demand.requests));
    }
    if (fitsWithin(declared, timeline.capacity.allocatable)) [best, mostCores] = [node, spareCores];
  }
  return best && { site: best, booking: probe, costSeconds: 0 };
}

/** Books a pod on the node that it is bound to, whatever was planned for it before. True if it may start at once. */
export function settle(ledger: Ledger, entry: Entry, node: NodeState, nowSeconds: number): boolean {
  const { pod } = entry;
  const closed = pod.initGate === 'closed';
  if (entry.node !== node || entry.booking?.state !== 'held') {
    // An earlier leader's plan stands if it is near. A far one only says that there was no room then.
    const { plannedStartSeconds = Infinity } = pod;
    const planned = closed && plannedStartSeconds <= nowSeconds + MAX_GATE_WAIT_SECONDS;
    entry.unplanned = closed && !planned;
    const startSeconds = planned ? Math.max(nowSeconds, plannedStartSeconds) : nowSeconds;
    ledger.book(entry, node, new Booking(pod.uid, ledger.demand(pod, node), 'held', startSeconds));
  }
  if (!closed) {
    ledger.move(entry, 'started');
    return true;
  }
  const boundSeconds = Math.min(nowSeconds, pod.boundSeconds ?? Infinity);
  entry.lastGoSeconds = Math.min(boundSeconds + LAST_GO_SECONDS, entry.budgetEndSeconds());
  ledger.move(entry, 'gated', Math.min(entry.booking!.startSeconds, entry.lastGoSeconds));
  return false;
}

/**
 * Lets a pod at its init gate go if that is safe or overdue, and else plans a later start. True if it goes. A bound pod
 * for which there is no plan keeps newcomers off, but not the other pods at their gates, or none of them could go.
 */
export function tryGate(ledger: Ledger, entry: Entry, nowSeconds: number): boolean {
  const [node, booking] = [entry.node!, entry.booking!];
  const { timeline } = node;
  const stageOf = ({ id }: Booking): Stage | undefined => ledger.entries.get(id)?.stage;
  const maxStrain = !entry.unplanned && booking.startSeconds <= nowSeconds ? GO_STRAIN : 1;
  ledger.lift(entry);
  const unplanned = [...timeline.bookings].filter(
    (other) => stageOf(other) === 'gated' && ledger.entries.get(other.id)!.unplanned,
  );
  for (const other of unplanned) timeline.remove(other);
  booking.startSeconds = nowSeconds;
  let fit = timeline.check(booking, nowSeconds, maxStrain);
  if (typeof fit !== 'number' && ledger.cancelReservations(node)) fit = timeline.check(booking, nowSeconds, maxStrain);
  const alone = ![...timeline.bookings].some((other) => stageOf(other) === 'started') && !timeline.shortage(booking);
  const obstacle = typeof fit === 'number' || alone || nowSeconds >= entry.lastGoSeconds ? undefined : fit;
  const planned = !obstacle || timeline.postpone(booking, nowSeconds, entry.lastGoSeconds);
  entry.unplanned = !planned;
  if (!planned) booking.startSeconds = entry.lastGoSeconds;
  for (const other of unplanned) timeline.add(other);
  ledger.book(entry, node, booking);
  if (!obstacle) {
    ledger.move(entry, 'started');
    entry.earliestStartSeconds = nowSeconds;
    return true;
  }
  // A near start is kept to. A distant one rests on vague forecasts, so room may well come sooner.
  const firm = planned && booking.startSeconds <= nowSeconds + MAX_GATE_WAIT_SECONDS;
  ledger.move(entry, 'gated', Math.min(booking.startSeconds, firm ? Infinity : nowSeconds + GATE_RECHECK_SECONDS));
  explainGate(ledger, entry, obstacle);
  return false;
}
