import { fitsWithin } from '../api/resources.ts';
import type { Demand } from '../planner/demand.ts';
import { type Placement, placeLater, placeNow, type Seeker } from '../planner/placement.ts';
import { type Eligible, eligibleOf } from './cluster.ts';
import type { Entry } from './entry.ts';
import type { Ledger } from './ledger.ts';
import type { NodeState } from './node-state.ts';
import type { Verdict } from './queue.ts';
import { explainUnplaceable } from './waits.ts';

/** A pod with an init gate is released this long before its start, so that the start itself can be exact. */
const GATE_LEAD_SECONDS = 8;
/** How long a released pod keeps its booking, and how much longer for each pod ahead of it in kube-scheduler. */
const RELEASE_GRACE_SECONDS = 10;
const GRACE_PER_POD_SECONDS = 0.05;
/** A pass gives up on a node after this many fruitless checks of its timeline. A glance at its totals counts less. */
const CHECKS_PER_NODE = 24;
const GLANCE_EFFORT = 0.1;
const MAX_RESERVATIONS = 16;
/** A test that peaks above this share of a node is large. Any other yields for its own length, up to the seconds below. */
const LARGE_SHARE = 0.5;
const MAX_YIELD_SECONDS = 300;

/** Decides which waiting pods go now, and which hold a reservation that the others must keep clear of. */
export function admit(ledger: Ledger, nowSeconds: number): void {
  const { cluster, queue } = ledger;
  if (queue.size === 0) return;
  cluster.openDue(nowSeconds);
  const pass = new Pass(ledger, nowSeconds);
  if (cluster.open.size > 0) {
    // They are made anew in the queue's present order, and by the latest forecasts.
    for (const entry of ledger.reserving)
      if (entry.stage === 'queued' && cluster.open.has(entry.node!)) pass.lift(entry);
    queue.walk('all', (entry) => (pass.isSpent() ? 'stop' : pass.visit(entry)));
    pass.carryOut();
  }
  if (queue.untried.size > 0) {
    queue.walk('untried', (entry) => pass.visit(entry));
    pass.carryOut();
  }
  cluster.close(nowSeconds);
}

export function graceEndSeconds(ledger: Ledger, nowSeconds: number): number {
  return nowSeconds + RELEASE_GRACE_SECONDS + GRACE_PER_POD_SECONDS * ledger.provisionalCount;
}

export function eligibleFor({ cluster }: Ledger, { pod, pools, offered }: Entry): Eligible {
  const known = offered?.flatMap((name) => cluster.nodes.get(name) ?? []).filter(({ view }) => view?.schedulable);
  if (known?.length) return eligibleOf(known);
  const pooled = cluster.eligible(pod.constraints, pools);
  return pools && !canHold(pooled, pod.requests) ? cluster.eligible(pod.constraints) : pooled;
}

/** Whether any node is large enough, however long the pod waits. */
export function canHold({ nodes }: Eligible, requests: Entry['pod']['requests']): boolean {
  for (const { timeline } of nodes) if (fitsWithin(requests, timeline.capacity.allocatable)) return true;
  return false;
}

/** Whether neither has a claim to go before the other, beyond having come first. */
function areEquals({ pod: a }: Entry, { pod: b }: Entry): boolean {
  return a.priority === b.priority && a.namespace === b.namespace;
}

/** Smaller tests would otherwise take every gap: from a large test at once, and from any test in the end. */
function mayReserve(
  entry: Entry,
  { forecast, peakMemoryBytes }: Demand,
  { largest }: Eligible,
  nowSeconds: number,
): boolean {
  return (
    entry.urgent ||
    entry.advice !== undefined ||
    forecast.peakCores > LARGE_SHARE * largest.cpuCores ||
    peakMemoryBytes > LARGE_SHARE * largest.memoryBytes ||
    nowSeconds - entry.refusedSeconds >= Math.min(MAX_YIELD_SECONDS, forecast.durationSeconds)
  );
}

/** A pod that found no room, and the nodes that it tried. */
interface Refusal {
  entry: Entry;
  seeker: Seeker<NodeState>;
  nodes: Iterable<NodeState>;
}

/** One walk down the queue. */
class Pass {
  private readonly ledger: Ledger;
  private readonly nowSeconds: number;
  private readonly formerNodes = new Map<Entry, NodeState>();
  private readonly planned = new Set<NodeState>();
  private released: Entry[] = [];
  /** Pods that let their equals go first for now, which packs nodes better than keeping room for them would. */
  private yielding: Refusal[] = [];
  /** The open nodes, each with the effort that may still be spent in vain on it. */
  private readonly effort: Map<NodeState, number>;

  constructor(ledger: Ledger, nowSeconds: number) {
    this.ledger = ledger;
    this.nowSeconds = nowSeconds;
    this.effort = new Map(Array.from(ledger.cluster.open, (node) => [node, CHECKS_PER_NODE]));
  }

  isSpent(): boolean {
    return this.effort.size === 0;
  }

  private spend(nodes: Iterable<NodeState>, effort: number): void {
    for (const node of nodes) {
      const left = (this.effort.get(node) ?? 0) - effort;
      if (left > 0) this.effort.set(node, left);
      else this.effort.delete(node);
    }
  }

  lift(entry: Entry): void {
    this.formerNodes.set(entry, entry.node!);
    this.ledger.lift(entry);
  }

  visit(entry: Entry): Verdict {
    const { ledger, nowSeconds } = this;
    const cohort = entry.cohort!;
    const eligible = eligibleFor(ledger, entry);
    const untried = ledger.queue.untried.has(cohort);
    if (untried && !canHold(eligible, entry.pod.requests)) {
      ledger.unbook(entry);
      this.released.push(entry);
      return 'next';
    }
    const nodes = untried ? eligible.nodes : [...this.effort.keys()].filter((node) => eligible.nodes.has(node));
    if (Array.isArray(nodes) && nodes.length === 0) return 'skip';
    if (this.yielding[0] && !areEquals(this.yielding[0].entry, entry)) {
      for (const refusal of this.yielding.splice(0)) this.reserve(refusal);
    }

    if (untried && entry.booking) this.lift(entry);
    const seeker = ledger.seeker(entry.pod, eligible, entry.waitedSeconds(nowSeconds), nowSeconds);
    const attempt = placeNow(seeker, nodes, nowSeconds);
    if (attempt.placements[0]) {
      const placement = this.preferred(entry, seeker, eligible, attempt.placements[0]);
      if (placement.booking.state === 'reserved') ledger.queue.untried.delete(cohort);
      return this.take(entry, placement);
    }

    if (!untried) this.spend(nodes, GLANCE_EFFORT);
    this.spend(attempt.checked, 1);
    cohort.obstacle = attempt.obstacle;
    cohort.nearest = attempt.site;
    ledger.queue.untried.delete(cohort);
    if (entry.booking) return 'next';
    entry.refusedSeconds = Math.min(entry.refusedSeconds, nowSeconds);
    if (mayReserve(entry, seeker.demand(), eligible, nowSeconds)) return this.reserve({ entry, seeker, nodes });
    this.yielding.push({ entry, seeker, nodes });
    return 'skip';
  }

  /** A pod holds out for a node that it prefers, for no longer in all than that node saves it. */
  private preferred(
    entry: Entry,
    seeker: Seeker<NodeState>,
    { nodes }: Eligible,
    now: Placement<NodeState>,
  ): Placement<NodeState> {
    if (!seeker.costSeconds) return now;
    const { ledger, nowSeconds } = this;
    const worthSeconds = seeker.costSeconds(now.site) - Math.max(0, nowSeconds - entry.refusedSeconds);
    const better = [...nodes].filter((node) => seeker.costSeconds!(node) < worthSeconds);
    if (better.length === 0 || entry.urgent) return now;
    const former = entry.node ?? this.formerNodes.get(entry);
    ledger.lift(entry);
    const latestSeconds = nowSeconds + worthSeconds - Math.min(...better.map((node) => seeker.costSeconds!(node)));
    const later = placeLater(
      seeker,
      better,
      { state: 'reserved', fromSeconds: nowSeconds, latestSeconds },
      nowSeconds,
      former,
    );
    if (!later || later.booking.startSeconds - nowSeconds + later.costSeconds >= worthSeconds) return now;
    entry.refusedSeconds = Math.min(entry.refusedSeconds, nowSeconds);
    if (later.booking.startSeconds <= nowSeconds) later.booking.state = 'held';
    return later;
  }

  private reserve({ entry, seeker, nodes }: Refusal): Verdict {
    const { ledger, nowSeconds } = this;
    if (ledger.reserving.size >= MAX_RESERVATIONS) return 'skip';
    const taken = new Set(Array.from(ledger.reserving, ({ node }) => node));
    const free = [...nodes].filter((node) => !taken.has(node));
    if (free.length === 0) return 'skip';
    const window = { state: 'reserved', fromSeconds: nowSeconds, latestSeconds: Infinity } as const;
    const later = placeLater(seeker, free, window, nowSeconds, this.formerNodes.get(entry));
    if (!later) return 'skip';
    const { site, booking } = later;
    const soon = booking.startSeconds <= Math.min(nowSeconds + GATE_LEAD_SECONDS, entry.budgetEndSeconds());
    if (soon && entry.pod.initGate === 'closed') {
      booking.state = 'held';
      if (typeof site.timeline.check(booking, nowSeconds) !== 'number') booking.state = 'reserved';
    }
    return this.take(entry, later);
  }

  private take(entry: Entry, { site, booking }: Placement<NodeState>): Verdict {
    this.ledger.book(entry, site, booking);
    if (booking.state === 'held') {
      this.released.push(entry);
      this.planned.add(site);
    }
    return 'next';
  }

  /** Pods leave the queue only once the walk over it has ended. */
  carryOut(): void {
    const { ledger, nowSeconds } = this;
    for (const entry of this.released) {
      const { pod, node } = entry;
      if (node) {
        ledger.move(entry, 'provisional', graceEndSeconds(ledger, nowSeconds));
        ledger.actions.push({ type: 'release', pod, cause: 'planned', node: node.name });
      } else {
        ledger.move(entry, 'idle');
        explainUnplaceable(ledger, entry, eligibleFor(ledger, entry).nodes.size);
        ledger.actions.push({ type: 'release', pod, cause: 'noNode' });
      }
    }
    this.released = [];
    this.yielding = [];
    // What the runs lose from here on is charged by the plan that includes the newcomers.
    for (const { timeline } of this.planned) timeline.plan(nowSeconds);
    this.planned.clear();
  }
}
