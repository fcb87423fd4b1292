import { parseDuration } from '../../api/duration.ts';
import { fitsWithin } from '../../api/resources.ts';
import type { CapacitySettings } from '../../api/settings/capacity.ts';
import type { NodeView, PodView } from '../../pods/views.ts';
import { groupBy, sum } from '../../profile/statistics.ts';
import type { EngineEvent, Outlook, Scheduler } from '../contract.ts';
import { Arrivals } from './arrivals.ts';
import { type Ask, Backoff, type Placeholder, remember, Startups } from './asks.ts';
import { Fleet } from './fleet.ts';
import { measurePool, needOf, nodesToKeep } from './need.ts';
import { overlap, type Pool, poolsOf, type Tests } from './pools.ts';
import { coresOf, type Host, placeholderRequests } from './sizes.ts';

export type Forecaster = Pick<Scheduler, 'outlook' | 'outlooks' | 'upcoming' | 'prospect'>;

const EAGER_REVIEW_SECONDS = 1;
const CALM_REVIEW_SECONDS = 5;
/** An ask outlasts its need by about an autoscaler's scan, so that a wavering forecast does not churn pods. */
const LINGER_SECONDS = 10;
const DENSITY_SMOOTHING_SECONDS = 30;

/** One pool's part in a review. */
interface Verdict {
  pool: Pool;
  hosts: readonly Host[];
  model?: Host;
  asks: Ask[];
  wanted: number;
  retained: number;
  demandCores: number;
  /** What it will take of its present nodes besides what runs there. Negative where its asks leave room over. */
  claimedCores: number;
}

/** Decides which placeholders should exist and which nodes may drain. It follows the engine's events, and has no I/O. */
export class Capacity {
  /** The nodes that no pool's forecast needs. A new set whenever it changes. */
  surplus: ReadonlySet<string> = new Set();
  /** As of the last review, over all pools. */
  lackingNodes = 0;
  restingPools = 0;
  private readonly settings: CapacitySettings;
  private readonly engine: Forecaster;
  private readonly fleet = new Fleet();
  private readonly arrivals = new Arrivals();
  private readonly startups: Startups;
  private readonly backoff = new Backoff();
  private readonly densities = new Map<string, number>();
  /** Oldest first. */
  private asks: Ask[] = [];
  /** An autoscaler would put a placeholder on each empty node, so these need their own. That also keeps them from it. */
  private holds = new Map<string, Placeholder>();
  /** Constraints that could get no more nodes by an earlier review. */
  private saturated = new Set<string>();
  /** Until a node has come or gone, there may be no autoscaler, and nothing to gain by draining. */
  private elastic = false;
  private announced = false;
  private eager = false;
  private reviewedSeconds = -Infinity;

  constructor(settings: CapacitySettings, engine: Forecaster) {
    this.settings = settings;
    this.engine = engine;
    this.startups = new Startups(parseDuration(settings.nodeStartup));
  }

  placeholders(): Placeholder[] {
    return [...this.holds.values(), ...this.asks];
  }

  startupSeconds(): number {
    return this.startups.seconds(undefined);
  }

  /** Call after the engine has had the event. */
  apply(event: EngineEvent, nowSeconds: number): void {
    if (event.type === 'node') this.onNode(event.node, nowSeconds);
    else if (event.type === 'pod') this.onPod(event.pod, nowSeconds);
    else if (event.type === 'podGone') this.forget(event.uid, nowSeconds);
    else if (event.type === 'upcoming') this.announced = this.eager = true;
    else if (event.type === 'nodeGone') {
      this.fleet.removeNode(event.name);
      this.holds.delete(event.name);
      this.elastic = true;
    }
  }

  /** Infinity when only an event can change anything. */
  nextReviewSeconds(): number {
    if (this.eager) return this.reviewedSeconds + EAGER_REVIEW_SECONDS;
    const active = this.announced || this.arrivals.size + this.asks.length + this.holds.size + this.surplus.size > 0;
    return active ? this.reviewedSeconds + CALM_REVIEW_SECONDS : Infinity;
  }

  review(nowSeconds: number): void {
    const elapsedSeconds = Math.min(CALM_REVIEW_SECONDS, nowSeconds - this.reviewedSeconds);
    this.reviewedSeconds = nowSeconds;
    const tests = this.tests(nowSeconds);
    const byNode = groupBy(tests.placed, ({ node }) => node!);
    const verdicts: Verdict[] = [];
    for (const pool of poolsOf(tests, this.fleet)) {
      const hosts = Array.from(pool.nodes.values(), (view) => ({
        view,
        room: this.fleet.room(view),
        tests: byNode.get(view.name) ?? [],
      }));
      verdicts.push(this.judge(pool, hosts, verdicts, elapsedSeconds, nowSeconds));
    }
    const kept = new Set(verdicts.flatMap(({ hosts, demandCores }) => nodesToKeep(hosts, demandCores, this.surplus)));
    this.ask(verdicts, kept, nowSeconds);
    this.drain(verdicts, kept);
  }

  private onNode(node: NodeView, nowSeconds: number): void {
    if (node.removalCandidate) this.elastic = true;
    if (!this.fleet.setNode(node) || this.reviewedSeconds === -Infinity) return;
    this.eager = true;
    this.backoff.forgive(node);
    const answered = this.startups.answered(this.asks, node, nowSeconds);
    if (!answered) return;
    this.elastic = true;
    this.asks.splice(this.asks.indexOf(answered), 1);
    this.holds.set(node.name, answered);
  }

  private onPod(pod: PodView, nowSeconds: number): void {
    const { uid, node, requests } = pod;
    if (pod.phase === 'ended') return this.forget(uid, nowSeconds);
    if (pod.role !== 'managed') return this.fleet.setNeighbour(uid, node === undefined ? undefined : { node, requests });
    if (node !== undefined) this.holds.delete(node);
    if (pod.phase === 'held') return;
    const isNew = this.arrivals.see(pod, () => this.engine.outlook(uid, nowSeconds), this.startupSeconds(), nowSeconds);
    if (isNew && !this.saturated.has(pod.constraints.key)) this.eager = true;
  }

  private forget(uid: string, nowSeconds: number): void {
    this.fleet.setNeighbour(uid, undefined);
    this.arrivals.end(uid, nowSeconds);
  }

  private tests(nowSeconds: number): Tests {
    const tests: Tests = { waiting: [], upcoming: [], placed: [] };
    for (const test of this.engine.outlooks(nowSeconds)) {
      const { pod, node, wait } = test;
      // A test with a node and a wait, but no binding, only has a reservation.
      if (node !== undefined && (pod.node !== undefined || !wait)) tests.placed.push(test);
      else if (pod.phase !== 'held' && !pod.terminating) tests.waiting.push(test);
    }
    const upcoming = this.engine.upcoming();
    this.announced = upcoming.length > 0;
    const untilSeconds = nowSeconds + this.startups.longestSeconds();
    for (const test of upcoming) if (test.startSeconds <= untilSeconds) tests.upcoming.push(this.engine.prospect(test));
    return tests;
  }

  private judge(
    given: Pool,
    hosts: readonly Host[],
    narrower: readonly Verdict[],
    elapsedSeconds: number,
    nowSeconds: number,
  ): Verdict {
    const { pool, model } = measurePool(given, hosts);
    const asks = this.asks.filter(({ constraints }) => pool.constraints.has(constraints.key));
    const startupSeconds = this.startups.seconds(model?.view.pool);
    if (asks.length > 0) this.backoff.unanswered(pool, elapsedSeconds, startupSeconds, nowSeconds);
    if (!model) {
      const wanted = Number(this.settings.maxNodesAhead > 0 && wantsFirstNode(pool, narrower, nowSeconds + startupSeconds));
      return { pool, hosts, asks, wanted, retained: 0, demandCores: 0, claimedCores: 0 };
    }

    const density = this.densities.get(model.view.pool) ?? 1;
    const knowledge = {
      startupSeconds,
      askedSeconds: asks.map(({ askedSeconds }) => askedSeconds),
      density,
      arrivalRate: (aheadSeconds: number) =>
        sum(Array.from(pool.constraints.keys(), (key) => this.arrivals.rate(key, aheadSeconds, nowSeconds))),
      claimedCores: sum(narrower.map((other) => other.claimedCores && other.claimedCores * overlap(other.pool, pool))),
      maxNodesAhead: this.settings.maxNodesAhead,
    };
    const need = needOf(pool, hosts, model, knowledge, nowSeconds);
    if (need.density !== undefined) {
      const gain = Math.min(1, elapsedSeconds / DENSITY_SMOOTHING_SECONDS);
      remember(this.densities, model.view.pool, density + gain * (need.density - density));
    }
    return {
      pool,
      hosts,
      model,
      asks,
      wanted: need.nodes,
      retained: need.retainedNodes,
      demandCores: need.nodes > 0 ? Infinity : need.demandCores,
      claimedCores: need.growthCores - need.nodes * model.room.cpuCores,
    };
  }

  /** Pools take turns at the allowance of placeholders. */
  private ask(verdicts: readonly Verdict[], kept: ReadonlySet<string>, nowSeconds: number): void {
    const limits = verdicts.map(({ pool }) => this.backoff.limit(pool, nowSeconds));
    const asks: Ask[] = [];
    const holds = new Map<string, Placeholder>();
    const hasAllowance = (): boolean => asks.length + holds.size < this.settings.maxPlaceholders;
    const lines = verdicts.map((verdict, index) => lineOf(verdict, limits[index]!, nowSeconds));
    const isEmpty = ({ view, tests }: Host): boolean =>
      !holds.has(view.name) && tests.every(({ pod }) => pod.node === undefined);
    const empties = verdicts.map(({ hosts }) => hosts.filter(isEmpty));

    for (let active = true; active && hasAllowance(); ) {
      active = false;
      for (const [index, line] of lines.entries()) {
        if (!hasAllowance()) break;
        const next = line.next();
        if (next.done) continue;
        active = true;
        for (const { view, room } of empties[index]!.splice(0)) {
          if (hasAllowance() && fitsWithin(next.value.requests, room))
            holds.set(view.name, this.holds.get(view.name) ?? next.value);
        }
        if (hasAllowance()) asks.push(next.value);
      }
    }
    for (const [index, { hosts }] of verdicts.entries()) {
      for (const { view } of limits[index] === Infinity ? hosts.filter(isEmpty) : []) {
        const hold = this.holds.get(view.name);
        if (hold && kept.has(view.name) && hasAllowance()) holds.set(view.name, hold);
      }
    }
    this.asks = asks.sort((a, b) => a.askedSeconds - b.askedSeconds);
    this.holds = holds;

    const isSaturated = ({ wanted }: Verdict, index: number): boolean =>
      limits[index] === 0 || (wanted > 0 && (limits[index] === 1 || !hasAllowance()));
    this.saturated = new Set(verdicts.filter(isSaturated).flatMap(({ pool }) => [...pool.constraints.keys()]));
    this.eager = verdicts.some((one, index) => one.model && one.pool.waiting.length > 0 && !isSaturated(one, index));
    this.lackingNodes = sum(verdicts.map(({ wanted }) => wanted));
    this.restingPools = limits.filter((limit) => limit < Infinity).length;
  }

  private drain(verdicts: readonly Verdict[], kept: ReadonlySet<string>): void {
    const nodes = this.elastic ? verdicts.flatMap(({ pool }) => [...pool.nodes.keys()]) : [];
    const surplus = new Set(nodes.filter((name) => !kept.has(name)));
    if (surplus.size !== this.surplus.size || [...surplus].some((name) => !this.surplus.has(name)))
      this.surplus = surplus;
  }
}

/** With no node at all, real pods ask for themselves. Tests that have no pod yet get one node for each namespace. */
function wantsFirstNode({ waiting, upcoming }: Pool, others: readonly Verdict[], readySeconds: number): boolean {
  const first = upcoming.find(
    ({ startSeconds, endSeconds = Infinity }) => startSeconds! <= readySeconds && endSeconds > readySeconds,
  );
  const isServed = ({ model, wanted, pool }: Verdict): boolean =>
    !model && wanted > 0 && pool.upcoming.some(({ pod }) => pod.namespace === first?.pod.namespace);
  return first !== undefined && waiting.length === 0 && !others.some(isServed);
}

/** A pool's asks: those that stand, then new ones, shared among its constraints in proportion to their load. */
function* lineOf({ pool, model, asks, wanted, retained }: Verdict, limit: number, nowSeconds: number): Generator<Ask> {
  for (const ask of asks.slice(0, Math.max(wanted, retained))) ask.neededSeconds = nowSeconds;
  const line = asks.filter(({ neededSeconds }) => nowSeconds - neededSeconds < LINGER_SECONDS).slice(0, limit);
  yield* line;
  if (line.length >= Math.min(wanted, limit)) return;

  const tests = [...pool.waiting, ...pool.upcoming, ...pool.placed];
  const shares = Array.from(groupBy(tests, ({ pod }) => pod.constraints.key), ([key, own]) => ({
    constraints: pool.constraints.get(key)!,
    requests: placeholderRequests(own, model),
    cores: sum(own.map(weightOf)),
    asks: line.filter(({ constraints }) => constraints.key === key).length,
  }));
  for (let count = line.length; count < Math.min(wanted, limit); count++) {
    const next = shares.reduce((a, b) => (b.cores / (b.asks + 1) > a.cores / (a.asks + 1) ? b : a));
    next.asks++;
    yield { constraints: next.constraints, requests: next.requests, askedSeconds: nowSeconds, neededSeconds: nowSeconds };
  }
}

/** Tests that have a node decide only where nothing else does. */
function weightOf(test: Outlook): number {
  return coresOf(test) * (test.pod.node === undefined ? 1 : 1e-6);
}
