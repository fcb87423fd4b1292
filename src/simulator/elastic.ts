import type { Resources } from '../api/resources.ts';
import { capacitySettingsSchema } from '../api/settings/capacity.ts';
import { Capacity } from '../engine/capacity/capacity.ts';
import type { EngineEvent } from '../engine/contract.ts';
import type { Engine } from '../engine/engine.ts';
import { sum } from '../profile/statistics.ts';
import { type Conditions, VirtualCluster } from './cluster.ts';
import type { Machine } from './machine.ts';
import { virtualNode } from './views.ts';

/** A cluster of equal nodes that can be ordered and retired. */
export class ElasticCluster extends VirtualCluster {
  readonly nodeSize: Resources;
  readonly retired: Machine[] = [];
  starting = 0;
  mostNodes = 0;
  capacity: Capacity | undefined;
  /** A node is paid for from the moment that it is ordered. */
  private readonly orders = new Map<string, { fromSeconds: number; toSeconds: number }>();
  private sleepers: (() => void)[] = [];

  constructor(engine: Engine | undefined, nodeSize: Resources, conditions: Partial<Conditions>) {
    super(engine, conditions);
    this.nodeSize = nodeSize;
  }

  override send(event: EngineEvent): void {
    super.send(event);
    this.capacity?.apply(event, this.nowSeconds);
    if (this.sleepers.length > 0) for (const wake of this.sleepers.splice(0)) wake();
  }

  /** Runs PAST's capacity forecast, as the operator does. Call it before there are nodes. */
  forecast(engine: Engine, settings: object = {}): Capacity {
    const capacity = new Capacity(capacitySettingsSchema.parse(settings), engine, (event) => this.send(event));
    this.every(1, () => {
      if (capacity.nextReviewSeconds() <= this.nowSeconds) capacity.review(this.nowSeconds);
      return capacity.nextReviewSeconds() < Infinity;
    });
    return (this.capacity = capacity);
  }

  /** Repeats while `act` returns true, and again from the next event. So a quiet night takes no time, and the play ends. */
  every(seconds: number, act: () => boolean): void {
    const again = (): void => this.every(seconds, act);
    this.at((Math.floor(this.nowSeconds / seconds) + 1) * seconds, () => (act() ? again() : this.sleepers.push(again)));
  }

  order(count: number, startupSeconds: number): void {
    for (let index = 0; index < count; index++) {
      const name = `n${this.orders.size + 1}`;
      this.orders.set(name, { fromSeconds: this.nowSeconds, toSeconds: Infinity });
      this.starting++;
      const arrive = (): void => {
        this.starting--;
        this.addNode(virtualNode(name, this.nodeSize, { createdSeconds: this.nowSeconds }));
        this.mostNodes = Math.max(this.mostNodes, this.machines.size);
      };
      if (startupSeconds > 0) this.at(this.nowSeconds + startupSeconds, arrive);
      else arrive();
    }
  }

  /** False, and nothing happens, while the node has pods. */
  retire(name: string): boolean {
    const machine = this.machines.get(name)!;
    if (!this.removeNode(name)) return false;
    this.retired.push(machine);
    this.orders.get(name)!.toSeconds = this.nowSeconds;
    return true;
  }

  paidNodeSeconds(fromSeconds: number, toSeconds: number): number {
    return sum(
      Array.from(this.orders.values(), (order) =>
        Math.max(0, Math.min(order.toSeconds, toSeconds) - Math.max(order.fromSeconds, fromSeconds)),
      ),
    );
  }
}
