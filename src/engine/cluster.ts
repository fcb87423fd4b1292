import { maxResources, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { PlannerSettings } from '../api/settings/planner.ts';
import { isEligible } from '../pods/eligibility.ts';
import type { Constraints, NodeView, PodView } from '../pods/views.ts';
import { type Neighbour, NodeState } from './node-state.ts';

/** The schedulable nodes that some pods may use. */
export interface Eligible {
  nodes: ReadonlySet<NodeState>;
  largest: Resources;
  totalCores: number;
}

const ELIGIBLE_SETS_KEPT = 512;
const STALE_SWEEP_SECONDS = 5;
const DEPARTED_SECONDS = 60;
/** However large the cluster, time alone reopens this many nodes a second. Freed room reopens a node at once. */
const RECHECKS_PER_SECOND = 32;
const IDLE_RECHECK_SECONDS = 10;

/** The nodes, and which of them are worth another try by the pods that wait. */
export class Cluster {
  readonly nodes = new Map<string, NodeState>();
  /** Nodes that may have room which they lacked at the last pass over the queue. */
  readonly open = new Set<NodeState>();
  nextRecheckSeconds = 0;
  private readonly settings: PlannerSettings;
  private readonly neighbours = new Map<string, Neighbour>();
  private readonly departures = new Map<string, { node: NodeState; seconds: number }>();
  private readonly eligibleSets = new Map<string, Eligible>();
  private sweptSeconds = -Infinity;

  constructor(settings: PlannerSettings) {
    this.settings = settings;
  }

  /** A pod may name a node before any event does. */
  node(name: string): NodeState {
    let node = this.nodes.get(name);
    if (!node) this.nodes.set(name, (node = new NodeState(name, this.settings)));
    return node;
  }

  /** True if it changes where pods may go. */
  setNode(name: string, view: NodeView | undefined): boolean {
    const node = this.node(name);
    if (JSON.stringify(node.view) === JSON.stringify(view) && view) return false;
    node.show(view);
    this.eligibleSets.clear();
    this.freed(node);
    return true;
  }

  /** Call when something has left a node. */
  freed(node: NodeState): void {
    if (node.view?.schedulable) return void this.open.add(node);
    this.open.delete(node);
    if (!node.view && node.neighbours.size + node.timeline.bookings.size === 0) this.nodes.delete(node.name);
  }

  /** The node of a neighbour, or of a pod that has lately left. */
  nodeOf(uid: string): NodeState | undefined {
    return (this.neighbours.get(uid) ?? this.departures.get(uid))?.node;
  }

  /** Samples come late, so those of a pod that has left must still be told from the rest of its node's usage. */
  departed(uid: string, node: NodeState, nowSeconds: number): void {
    this.departures.set(uid, { node, seconds: nowSeconds });
    node.podLeft(uid);
    for (const [oldest, { seconds }] of this.departures) {
      if (seconds > nowSeconds - DEPARTED_SECONDS) break;
      this.departures.delete(oldest);
    }
  }

  setNeighbour({ uid, node: name, phase, requests }: PodView, nowSeconds: number): void {
    if (name === undefined || phase === 'ended') return this.removeNeighbour(uid, nowSeconds);
    const before = this.neighbours.get(uid)?.requests;
    if (before?.cpuCores === requests.cpuCores && before.memoryBytes === requests.memoryBytes) return;
    const neighbour = { node: this.node(name), requests };
    this.neighbours.set(uid, neighbour);
    neighbour.node.neighbours.set(uid, neighbour);
    neighbour.node.recount();
    if (before) this.freed(neighbour.node);
  }

  removeNeighbour(uid: string, nowSeconds: number): void {
    const node = this.neighbours.get(uid)?.node;
    if (!node) return;
    this.neighbours.delete(uid);
    node.neighbours.delete(uid);
    this.departed(uid, node, nowSeconds);
    node.recount();
    this.freed(node);
  }

  /** `pools` narrow the choice only while one of them has an eligible node. */
  eligible(constraints: Constraints, pools?: readonly string[]): Eligible {
    const key = pools ? JSON.stringify([constraints.key, pools]) : constraints.key;
    let eligible = this.eligibleSets.get(key);
    if (eligible) return eligible;
    const allowed = [...this.nodes.values()].filter(({ view }) => view?.schedulable && isEligible(view, constraints));
    const pooled = pools ? allowed.filter(({ view }) => pools.includes(view!.pool)) : [];
    eligible = eligibleOf(pooled.length > 0 ? pooled : allowed);
    if (this.eligibleSets.size >= ELIGIBLE_SETS_KEPT) this.eligibleSets.clear();
    this.eligibleSets.set(key, eligible);
    return eligible;
  }

  /** Forecasts move on as time passes, so each node is worth another try after a step of its finest one. */
  openDue(nowSeconds: number): void {
    if (nowSeconds < this.nextRecheckSeconds) return;
    const due: NodeState[] = [];
    this.nextRecheckSeconds = Infinity;
    for (const node of this.nodes.values()) {
      if (!node.view?.schedulable) continue;
      if (node.recheckSeconds <= nowSeconds) due.push(node);
      else this.nextRecheckSeconds = Math.min(this.nextRecheckSeconds, node.recheckSeconds);
    }
    if (due.length > RECHECKS_PER_SECOND) {
      due.sort((a, b) => a.recheckSeconds - b.recheckSeconds).length = RECHECKS_PER_SECOND;
      this.nextRecheckSeconds = nowSeconds + 1;
    }
    if (this.nodes.size > RECHECKS_PER_SECOND) this.nextRecheckSeconds = nowSeconds + 1;
    for (const node of due) this.open.add(node);
  }

  /** Ends a pass over the queue. */
  close(nowSeconds: number): void {
    for (const node of this.open) {
      const { stepSeconds } = node.timeline.summary();
      node.recheckSeconds = nowSeconds + (Number.isFinite(stepSeconds) ? stepSeconds : IDLE_RECHECK_SECONDS);
      this.nextRecheckSeconds = Math.min(this.nextRecheckSeconds, node.recheckSeconds);
    }
    this.open.clear();
  }

  forgetStaleUsage(nowSeconds: number): void {
    if (nowSeconds - this.sweptSeconds < STALE_SWEEP_SECONDS) return;
    this.sweptSeconds = nowSeconds;
    for (const node of this.nodes.values()) if (node.forgetStale(nowSeconds)) node.recount();
  }
}

export function eligibleOf(nodes: Iterable<NodeState>): Eligible {
  const eligible = { nodes: new Set(nodes), largest: NO_RESOURCES as Resources, totalCores: 0 };
  for (const { timeline } of eligible.nodes) {
    eligible.largest = maxResources(eligible.largest, timeline.capacity.allocatable);
    eligible.totalCores += timeline.capacity.allocatable.cpuCores;
  }
  return eligible;
}
