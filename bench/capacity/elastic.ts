// A simulated cluster whose nodes come and go, and the scalers that decide when.
import { LABELS } from '../../src/api/names.ts';
import type { Resources } from '../../src/api/resources.ts';
import { capacitySettingsSchema } from '../../src/api/settings/capacity.ts';
import { Capacity } from '../../src/engine/capacity/capacity.ts';
import type { EngineEvent } from '../../src/engine/contract.ts';
import type { Engine } from '../../src/engine/engine.ts';
import { placeholderPod } from '../../src/pods/placeholder.ts';
import type { PodView } from '../../src/pods/views.ts';
import { groupBy, mean, sum } from '../../src/profile/statistics.ts';
import { type Conditions, VirtualCluster } from '../../src/simulator/cluster.ts';
import { virtualNode } from '../../src/simulator/views.ts';
import { type Occupant, occupantOf, packPending } from '../../test/support/autoscaler.ts';

const SCAN_SECONDS = 10;
const UNNEEDED_SECONDS = 60;
const INSTALLATION = { namespace: 'past', image: 'past', imagePullPolicy: 'Never', schedulerName: 'past' } as const;

export class ElasticCluster extends VirtualCluster {
  readonly nodeSize: Resources;
  starting = 0;
  mostNodes = 0;
  capacity: Capacity | undefined;
  private readonly startupSeconds: number;
  /** A node is paid for from the moment that it is ordered. */
  private readonly orders = new Map<string, { fromSeconds: number; toSeconds: number }>();

  constructor(
    engine: Engine | undefined,
    nodeSize: Resources,
    startupSeconds: number,
    conditions: Partial<Conditions>,
  ) {
    super(engine, conditions);
    this.nodeSize = nodeSize;
    this.startupSeconds = startupSeconds;
  }

  override send(event: EngineEvent): void {
    super.send(event);
    this.capacity?.apply(event, this.nowSeconds);
  }

  /** Runs PAST's capacity forecast, as the operator does. Call it before there are nodes. */
  forecast(engine: Engine, settings: object = {}): Capacity {
    const capacity = new Capacity(capacitySettingsSchema.parse(settings), engine, (event) => this.send(event));
    this.every(1, () => capacity.nextReviewSeconds() <= this.nowSeconds && capacity.review(this.nowSeconds));
    return (this.capacity = capacity);
  }

  every(seconds: number, act: () => unknown): void {
    this.at(this.nowSeconds + seconds, () => {
      act();
      this.every(seconds, act);
    });
  }

  order(count: number, startupSeconds = this.startupSeconds): void {
    for (let index = 0; index < count; index++) {
      const name = `n${this.orders.size + 1}`;
      this.orders.set(name, { fromSeconds: this.nowSeconds, toSeconds: Infinity });
      this.starting++;
      this.at(this.nowSeconds + startupSeconds, () => {
        this.starting--;
        this.addNode(virtualNode(name, this.nodeSize, { createdSeconds: this.nowSeconds }));
        this.mostNodes = Math.max(this.mostNodes, this.machines.size);
      });
    }
  }

  retire(name: string): boolean {
    if (!this.removeNode(name)) return false;
    this.orders.get(name)!.toSeconds = this.nowSeconds;
    return true;
  }

  nodeSeconds(untilSeconds: number): number {
    return sum(
      Array.from(this.orders.values(), (order) =>
        Math.max(0, Math.min(order.toSeconds, untilSeconds) - order.fromSeconds),
      ),
    );
  }
}

function occupant({ namespace, role, requests, constraints }: PodView): Occupant {
  return {
    namespace,
    labels: role === 'managed' ? { [LABELS.managed]: 'true' } : {},
    requests,
    constraints,
    repels: [],
  };
}

/** Adds nodes for Unschedulable pods, placeholders among them, and removes those that have been unneeded for a minute. */
export function autoscale(cluster: ElasticCluster, leastNodes = 0): void {
  const template = virtualNode('new', cluster.nodeSize);
  const neededSeconds = new Map<string, number>();
  cluster.every(SCAN_SECONDS, () => {
    const pods = cluster.livePods();
    const byNode = groupBy(pods, ({ node }) => node);
    const present = Array.from(cluster.machines.values(), ({ view }) => ({
      node: view,
      occupants: (byNode.get(view.name) ?? []).map(occupant),
    }));
    const coming = Array.from({ length: cluster.starting }, () => ({ node: template, occupants: [] }));
    const pending = [
      ...pods.filter(({ phase }) => phase === 'released').map(occupant),
      ...(cluster.capacity?.placeholders() ?? []).map((one) => occupantOf(placeholderPod('', one, INSTALLATION))),
    ];
    cluster.order(packPending(pending, [...present, ...coming], template));
    for (const { node, occupants } of present) {
      if (occupants.length > 0 || !neededSeconds.has(node.name)) neededSeconds.set(node.name, cluster.nowSeconds);
      const isUnneeded = cluster.nowSeconds - neededSeconds.get(node.name)! >= UNNEEDED_SECONDS;
      if (isUnneeded && cluster.machines.size > leastNodes) cluster.retire(node.name);
    }
  });
  // An autoscaler that watches pods knows of those that came and went between two scans.
  cluster.onAction = (action) => {
    if (action.type === 'release' && action.node) neededSeconds.set(action.node, cluster.nowSeconds);
  };
}

/** Above 80% or below 20% over the last half minute, resizes the pool so that it would be at `target`. */
export function react(cluster: ElasticCluster, target: number): void {
  const cordoned = new Set<string>();
  const loads: number[] = [];
  cluster.every(SCAN_SECONDS, () => {
    for (const name of cordoned) if (cluster.retire(name)) cordoned.delete(name);
    const open = [...cluster.machines.values()].filter(({ view }) => !cordoned.has(view.name));
    const usedCores = sum(open.flatMap(({ playing }) => playing.map(({ demandCores, rate }) => demandCores * rate)));
    const requestedCores = sum(open.map(({ requests }) => requests.cpuCores));
    // Requests are lowered and peaks need room, so a pool with a queue counts as full whatever those figures say.
    const isFull = cluster.livePods().some(({ node }) => node === undefined);
    loads.push(isFull ? open.length : Math.max(usedCores, requestedCores) / cluster.nodeSize.cpuCores);
    const loadNodes = mean(loads.slice(-3));
    const wanted = Math.max(1, Math.ceil(loadNodes / target));
    if (loadNodes > 0.8 * open.length) cluster.order(wanted - open.length - cluster.starting);
    if (loadNodes >= 0.2 * open.length || loads.length < 3) return;
    for (const { view } of open.sort((a, b) => b.pods - a.pods).slice(wanted)) {
      cordoned.add(view.name);
      cluster.send({ type: 'node', node: { ...view, schedulable: false } });
    }
  });
}
