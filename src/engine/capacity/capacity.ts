import { parseDuration } from '../../api/duration.ts';
import type { CapacitySettings } from '../../api/settings/capacity.ts';
import type { NodeView, PodView } from '../../pods/views.ts';
import { groupBy, sum } from '../../profile/statistics.ts';
import type { EngineEvent, Scheduler, Upcoming } from '../contract.ts';
import { allot, hasReleased, type Verdict } from './allot.ts';
import { Arrivals } from './arrivals.ts';
import { type Ask, Backoff, type Placeholder, remember, Startups } from './asks.ts';
import { Fleet } from './fleet.ts';
import { measurePool, needOf, nodesToKeep } from './need.ts';
import { overlap, type Pool, poolsOf, type Tests } from './pools.ts';
import type { Host } from './sizes.ts';
import { isWarmUp, WarmUps } from './warm-up.ts';

export type Forecaster = Pick<Scheduler, 'workload' | 'upcoming' | 'prospect'>;

const EAGER_REVIEW_SECONDS = 1;
const CALM_REVIEW_SECONDS = 5;
const DENSITY_SMOOTHING_SECONDS = 120;

/** Decides which placeholders should exist and which nodes may drain. It follows the engine's events, and has no I/O. */
export class Capacity {
  /** As of the last review, over all pools. */
  lackingNodes = 0;
  restingPools = 0;
  private readonly settings: CapacitySettings;
  private readonly engine: Forecaster;
  private readonly send: (event: EngineEvent) => void;
  private readonly warmUps: WarmUps;
  private readonly fleet = new Fleet();
  private readonly arrivals = new Arrivals();
  private readonly startups: Startups;
  private readonly backoff = new Backoff();
  private readonly densities = new Map<string, number>();
  /** Oldest first. */
  private asks: Ask[] = [];
  /** An autoscaler would put a placeholder on each empty node, so these need their own. That also keeps them from it. */
  private holds = new Map<string, Placeholder>();
  /** The nodes that no pool's forecast needs. */
  private surplus: ReadonlySet<string> = new Set();
  /** Constraints that could get no more nodes by an earlier review. */
  private saturated = new Set<string>();
  /** Constraints whose pools had released pods waiting, at the last review. */
  private released = new Set<string>();
  /** Until a node has come or gone, there may be no autoscaler, and nothing to gain by draining. */
  private elastic = false;
  private announced = false;
  private testsWait = false;
  private eager = false;
  private reviewedSeconds = -Infinity;

  /** `send` tells the engine which nodes are new, and which may drain. */
  constructor(settings: CapacitySettings, engine: Forecaster, send: (event: EngineEvent) => void) {
    this.send = send;
    this.warmUps = new WarmUps(send);
    this.settings = settings;
    this.engine = engine;
    this.startups = new Startups(parseDuration(settings.nodeStartup));
  }

  get count(): number {
    return this.holds.size + this.asks.length;
  }

  get surplusNodes(): number {
    return this.surplus.size;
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
    if (this.eager || this.warmUps.size > 0) return this.reviewedSeconds + EAGER_REVIEW_SECONDS;
    const active = this.announced || this.arrivals.size + this.count + this.surplus.size > 0;
    return active ? this.reviewedSeconds + CALM_REVIEW_SECONDS : Infinity;
  }

  review(nowSeconds: number): void {
    const elapsedSeconds = Math.min(CALM_REVIEW_SECONDS, nowSeconds - this.reviewedSeconds);
    this.reviewedSeconds = nowSeconds;
    this.warmUps.end(nowSeconds);
    const tests = this.tests(nowSeconds);
    this.testsWait = tests.waiting.length > 0;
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
    this.eager = this.elastic = true;
    if (this.testsWait) this.warmUps.begin(node, nowSeconds);
    this.backoff.forgive(node);
    const answered = this.startups.answered(this.asks, node, nowSeconds);
    if (!answered) return;
    this.asks.splice(this.asks.indexOf(answered), 1);
    if (!this.released.has(answered.constraints.key)) this.holds.set(node.name, answered);
  }

  private onPod(pod: PodView, nowSeconds: number): void {
    const { uid, node, requests } = pod;
    if (isWarmUp(uid)) return;
    if (pod.phase === 'ended') return this.forget(uid, nowSeconds);
    if (pod.role !== 'managed')
      return this.fleet.setNeighbour(uid, node === undefined ? undefined : { node, requests });
    if (node !== undefined) this.holds.delete(node);
    if (pod.phase === 'held') return;
    const isNew = this.arrivals.see(
      pod,
      () => this.engine.prospect({ pod, startSeconds: nowSeconds, reserved: false }),
      this.startupSeconds(),
      nowSeconds,
    );
    if (isNew && !this.saturated.has(pod.constraints.key)) this.eager = true;
  }

  private forget(uid: string, nowSeconds: number): void {
    this.fleet.setNeighbour(uid, undefined);
    this.arrivals.end(uid, nowSeconds);
  }

  private tests(nowSeconds: number): Tests {
    const upcoming = this.engine.upcoming();
    this.announced = upcoming.length > 0;
    const untilSeconds = nowSeconds + this.startups.longestSeconds();
    const due = upcoming
      .map((test) => ({ ...test, startSeconds: startWithNewNodes(test, this.startupSeconds(), nowSeconds) }))
      .filter(({ startSeconds }) => startSeconds <= untilSeconds);
    return { ...this.engine.workload(nowSeconds), upcoming: due.map((test) => this.engine.prospect(test)) };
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
    const limit = this.backoff.limit(pool, nowSeconds);
    if (!model) {
      const wanted = Number(
        this.settings.maxNodesAhead > 0 && wantsFirstNode(pool, narrower, nowSeconds + startupSeconds),
      );
      return { pool, hosts, asks, limit, wanted, retained: 0, demandCores: 0, claimedCores: 0 };
    }

    const density = this.densities.get(model.view.pool) ?? 1;
    const knowledge = {
      startupSeconds,
      askedSeconds: asks.map(({ askedSeconds }) => askedSeconds),
      density,
      arriving: this.arrivals.flow(pool.constraints.keys(), nowSeconds),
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
      limit,
      wanted: need.nodes,
      retained: need.retainedNodes,
      demandCores: need.nodes > 0 ? Infinity : need.demandCores,
      claimedCores: need.growthCores - need.nodes * model.room.cpuCores,
    };
  }

  private ask(verdicts: readonly Verdict[], kept: ReadonlySet<string>, nowSeconds: number): void {
    const { maxPlaceholders } = this.settings;
    ({ asks: this.asks, holds: this.holds } = allot(
      verdicts,
      { holds: this.holds, kept, maxPlaceholders },
      nowSeconds,
    ));
    const isSaturated = ({ wanted, limit }: Verdict): boolean =>
      limit === 0 || (wanted > 0 && (limit === 1 || this.count >= maxPlaceholders));
    this.saturated = keysOf(verdicts.filter(isSaturated));
    this.released = keysOf(verdicts.filter(({ pool }) => hasReleased(pool)));
    this.eager = verdicts.some((one) => one.model && one.pool.waiting.length > 0 && !isSaturated(one));
    this.lackingNodes = sum(verdicts.map(({ wanted }) => wanted));
    this.restingPools = verdicts.filter(({ limit }) => limit < Infinity).length;
  }

  private drain(verdicts: readonly Verdict[], kept: ReadonlySet<string>): void {
    const nodes = this.elastic ? verdicts.flatMap(({ pool }) => [...pool.nodes.keys()]) : [];
    const surplus = new Set(nodes.filter((name) => !kept.has(name)));
    if (surplus.size === this.surplus.size && [...surplus].every((name) => this.surplus.has(name))) return;
    this.surplus = surplus;
    this.send({ type: 'surplus', nodes: surplus });
  }
}

/** A plan knows only the present nodes. A test that it leaves waiting longer than a new one takes would start on that. */
function startWithNewNodes(
  { startSeconds, readySeconds = startSeconds }: Upcoming,
  startupSeconds: number,
  nowSeconds: number,
): number {
  if (startSeconds - readySeconds <= startupSeconds) return startSeconds;
  return Math.min(startSeconds, Math.max(readySeconds, nowSeconds + startupSeconds - 1));
}

function keysOf(verdicts: readonly Verdict[]): Set<string> {
  return new Set(verdicts.flatMap(({ pool }) => [...pool.constraints.keys()]));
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
