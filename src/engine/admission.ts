import { fitsWithin } from '../api/resources.ts';
import { type Placement, placeLater, placeNow, type Seeker } from '../planner/placement.ts';
import { T } from '../planner/slowdown.ts';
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
/** A pass gives up after this many fruitless checks for each node that it looks at. */
const CHECKS_PER_NODE = 24;
const MAX_RESERVATIONS = 16;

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

class Pass {
  private readonly ledger: Ledger;
  private readonly nowSeconds: number;
  private readonly formerNodes = new Map<Entry, NodeState>();
  private readonly planned = new Set<NodeState>();
  private released: Entry[] = [];
  private fruitlessChecks = 0;

  constructor(ledger: Ledger, nowSeconds: number) {
    this.ledger = ledger;
    this.nowSeconds = nowSeconds;
  }

  isSpent(): boolean {
    return this.fruitlessChecks >= CHECKS_PER_NODE * this.ledger.cluster.open.size;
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
    const nodes = untried ? eligible.nodes : [...ledger.cluster.open].filter((node) => eligible.nodes.has(node));
    if (Array.isArray(nodes) && nodes.length === 0) return 'skip';

    const seeker = ledger.seeker(entry.pod, eligible, entry.waitedSeconds(nowSeconds), nowSeconds);
    const attempt = placeNow(seeker, nodes, nowSeconds);
    if (attempt.placements[0]) return this.release(entry, attempt.placements[0]);

    this.fruitlessChecks += Math.max(0.1, attempt.checks);
    cohort.obstacle = attempt.obstacle;
    cohort.nearest = attempt.site;
    ledger.queue.untried.delete(cohort);
    if (entry.booking) return 'next';
    return this.reserve(entry, seeker, nodes);
  }

  private reserve(entry: Entry, seeker: Seeker<NodeState>, nodes: Iterable<NodeState>): Verdict {
    const { ledger, nowSeconds } = this;
    if (ledger.reserving.size >= (T.res ?? MAX_RESERVATIONS)) return 'skip';
    const taken = new Set(Array.from(ledger.reserving, ({ node }) => node));
    const free = [...nodes].filter((node) => !taken.has(node));
    if (entry.pod.initGate === 'closed') {
      const latestSeconds = Math.min(nowSeconds + GATE_LEAD_SECONDS, entry.budgetEndSeconds());
      const soon = placeLater(seeker, free, { state: 'held', fromSeconds: nowSeconds, latestSeconds }, nowSeconds);
      if (soon) return this.release(entry, soon);
    }
    const window = { state: 'reserved', fromSeconds: nowSeconds, latestSeconds: Infinity } as const;
    const later = placeLater(seeker, free, window, nowSeconds, this.formerNodes.get(entry));
    if (!later) return 'skip';
    ledger.book(entry, later.site, later.booking);
    return 'next';
  }

  private release(entry: Entry, { site, booking }: Placement<NodeState>): Verdict {
    this.ledger.book(entry, site, booking);
    this.released.push(entry);
    this.planned.add(site);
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
    // What the runs lose from here on is charged by the plan that includes the newcomers.
    for (const { timeline } of this.planned) timeline.plan(nowSeconds);
    this.planned.clear();
  }
}
