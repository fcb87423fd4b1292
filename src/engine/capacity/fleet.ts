import { addResources, NO_RESOURCES, type Resources } from '../../api/resources.ts';
import { isEligible } from '../../pods/eligibility.ts';
import type { Constraints, NodeView } from '../../pods/views.ts';

/** The schedulable nodes that some constraints allow. Equal sets have equal signatures. */
export interface Reach {
  signature: string;
  nodes: ReadonlyMap<string, NodeView>;
}

const REACHES_KEPT = 256;

/** The nodes, and the room that pods other than PAST's leave on them. */
export class Fleet {
  private readonly nodes = new Map<string, { view: NodeView; serial: number }>();
  private readonly neighbours = new Map<string, { node: string; requests: Resources }>();
  private readonly taken = new Map<string, Resources>();
  private readonly reaches = new Map<string, Reach>();
  private serial = 0;

  /** True if the node has just become able to take pods. */
  setNode(view: NodeView): boolean {
    const known = this.nodes.get(view.name);
    if (JSON.stringify(known?.view) === JSON.stringify(view)) return false;
    this.nodes.set(view.name, { view, serial: known?.serial ?? this.serial++ });
    this.reaches.clear();
    return view.schedulable && !known?.view.schedulable;
  }

  removeNode(name: string): void {
    this.nodes.delete(name);
    this.taken.delete(name);
    this.reaches.clear();
  }

  setNeighbour(uid: string, now: { node: string; requests: Resources } | undefined): void {
    const before = this.neighbours.get(uid);
    if (before && this.taken.has(before.node))
      this.taken.set(before.node, without(this.taken.get(before.node)!, before.requests));
    if (!now) return void this.neighbours.delete(uid);
    this.neighbours.set(uid, now);
    if (this.nodes.has(now.node))
      this.taken.set(now.node, addResources(this.taken.get(now.node) ?? NO_RESOURCES, now.requests));
  }

  room({ name, allocatable }: NodeView): Resources {
    return without(allocatable, this.taken.get(name) ?? NO_RESOURCES);
  }

  reach(constraints: Constraints): Reach {
    let reach = this.reaches.get(constraints.key);
    if (reach) return reach;
    const allowed = [...this.nodes.values()].filter(({ view }) => view.schedulable && isEligible(view, constraints));
    reach = {
      // Constraints that allow no node have nothing to show that they mean the same nodes.
      signature: allowed.map(({ serial }) => serial).join() || `none ${constraints.key}`,
      nodes: new Map(allowed.map(({ view }) => [view.name, view])),
    };
    if (this.reaches.size >= REACHES_KEPT) this.reaches.clear();
    this.reaches.set(constraints.key, reach);
    return reach;
  }
}

function without(whole: Resources, part: Resources): Resources {
  return {
    cpuCores: Math.max(0, whole.cpuCores - part.cpuCores),
    memoryBytes: Math.max(0, whole.memoryBytes - part.memoryBytes),
  };
}
