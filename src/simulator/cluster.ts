import type { NodeSample, PodSample } from '../api/usage.ts';
import type { Action, EngineEvent, Scheduler } from '../engine/contract.ts';
import { Heap } from '../planner/heap.ts';
import { isEligible } from '../pods/eligibility.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import type { Run } from '../profile/run.ts';
import { Machine, Playback, type Sharing } from './machine.ts';

/** What separates a real cluster from an ideal one. */
export interface Conditions {
  /** The length of a usage sample. Infinity for a cluster that reports none. */
  sampleSeconds: number;
  /** From a sample's end until the engine has it. */
  usageLagSeconds: number;
  /** From a pod's being let go until its run starts. */
  startLatencySeconds: number;
  sharing: Sharing;
}

const IDEAL: Conditions = {
  sampleSeconds: 1,
  usageLagSeconds: 0,
  startLatencySeconds: 0,
  sharing: 'proportional',
};

export interface Hooks {
  onStart?(pod: PodView): void;
  onEnd?(pod: PodView): void;
}

interface VirtualPod {
  view: PodView;
  run: Run | ((node: NodeView) => Run);
  hooks: Hooks;
  sequence: number;
  machine?: Machine;
}

interface Task {
  seconds: number;
  sequence: number;
  act(): void;
}

/**
 * A cluster under a virtual clock. It plays the API server, kube-scheduler, the kubelets and the usage agent, and drives
 * a scheduler as the operator does. Pods that are not `managed` are placed as stock Kubernetes would place them.
 */
export class VirtualCluster {
  nowSeconds = 0;
  readonly machines = new Map<string, Machine>();
  /** Called with each of the scheduler's actions, before it is carried out. */
  onAction: ((action: Action) => void) | undefined;
  onBind: ((node: string) => void) | undefined;
  private readonly scheduler: Scheduler | undefined;
  private readonly conditions: Conditions;
  private readonly pods = new Map<string, VirtualPod>();
  private readonly tasks = new Heap<Task>((a, b) => a.seconds - b.seconds || a.sequence - b.sequence);
  private readonly turns = new Heap<Machine>((a, b) => a.nextSeconds - b.nextSeconds);
  /** Pods that kube-scheduler found no node for, oldest first, by what they ask for. */
  private readonly unschedulable = new Map<string, Set<VirtualPod>>();
  private roomFreed = false;
  private nodeAdded = false;
  private sampling = false;
  private sequence = 0;

  constructor(scheduler: Scheduler | undefined, conditions: Partial<Conditions> = {}) {
    this.scheduler = scheduler;
    this.conditions = { ...IDEAL, ...conditions };
  }

  send(event: EngineEvent): void {
    this.scheduler?.apply(event, this.nowSeconds);
  }

  at(seconds: number, act: () => void): void {
    this.tasks.push({ seconds: Math.max(seconds, this.nowSeconds), sequence: this.sequence++, act });
  }

  addNode(node: NodeView): void {
    this.machines.set(node.name, new Machine(node, this.conditions.sharing, this.nowSeconds));
    this.roomFreed = this.nodeAdded = true;
    this.send({ type: 'node', node });
  }

  /** False, and nothing happens, while the node has pods. */
  removeNode(name: string): boolean {
    if (this.machines.get(name)?.pods !== 0) return false;
    this.machines.delete(name);
    this.send({ type: 'nodeGone', name });
    return true;
  }

  /** Creates a pod now, `gated` or `released`. `run` is what it does once started, which may depend on its node. */
  submit(view: PodView, run: VirtualPod['run'], hooks: Hooks = {}): void {
    const pod = { view, run, hooks, sequence: this.sequence++ };
    this.pods.set(view.uid, pod);
    this.update(pod, {});
    if (view.phase === 'released') this.enqueue(pod);
  }

  /** The pods that exist: a pod is deleted as it ends. */
  livePods(): PodView[] {
    return Array.from(this.pods.values(), ({ view }) => view);
  }

  /** Plays until nothing more can happen, or until a moment. */
  play(untilSeconds = Infinity): void {
    for (;;) {
      this.decide();
      const nextSeconds = Math.min(
        this.turns.peek()?.nextSeconds ?? Infinity,
        this.tasks.peek()?.seconds ?? Infinity,
        this.scheduler?.nextStepSeconds() ?? Infinity,
      );
      if (nextSeconds === Infinity || nextSeconds > untilSeconds) break;
      this.nowSeconds = Math.max(this.nowSeconds, nextSeconds);
      while ((this.turns.peek()?.nextSeconds ?? Infinity) <= this.nowSeconds) this.turn(this.turns.pop()!);
      while ((this.tasks.peek()?.seconds ?? Infinity) <= this.nowSeconds) this.tasks.pop()!.act();
    }
    if (untilSeconds < Infinity) this.nowSeconds = Math.max(this.nowSeconds, untilSeconds);
  }

  private decide(): void {
    if (this.roomFreed) this.retryUnschedulable();
    if (!this.scheduler || this.scheduler.nextStepSeconds() > this.nowSeconds) return;
    for (const action of this.scheduler.step(this.nowSeconds)) {
      this.onAction?.(action);
      const pod = this.pods.get(action.pod.uid);
      if (!pod) continue;
      if (action.type === 'go') this.open(pod);
      if (action.type === 'release' && !pod.machine) {
        if (pod.view.phase === 'gated') this.update(pod, { phase: 'released' });
        this.dequeue(pod);
        if (!this.schedule(pod)) this.park(pod);
      }
    }
  }

  private update(pod: VirtualPod, change: Partial<PodView>): void {
    pod.view = { ...pod.view, ...change };
    this.send({ type: 'pod', pod: pod.view });
  }

  private enqueue(pod: VirtualPod): void {
    this.park(pod);
    this.roomFreed = true;
  }

  private park(pod: VirtualPod): void {
    const shape = shapeOf(pod.view);
    this.unschedulable.set(shape, (this.unschedulable.get(shape) ?? new Set()).add(pod));
  }

  private dequeue(pod: VirtualPod): void {
    if (this.unschedulable.size === 0) return;
    const shape = shapeOf(pod.view);
    const alike = this.unschedulable.get(shape);
    if (alike?.delete(pod) && alike.size === 0) this.unschedulable.delete(shape);
  }

  /** In order of age. Where one pod finds no node, neither will those that ask for the same. */
  private retryUnschedulable(): void {
    this.roomFreed = false;
    const heads = new Heap<{ pod: VirtualPod; rest: Iterator<VirtualPod> }>((a, b) => a.pod.sequence - b.pod.sequence);
    const offer = (rest: Iterator<VirtualPod>): void => {
      const next = rest.next();
      if (!next.done) heads.push({ pod: next.value, rest });
    };
    for (const alike of this.unschedulable.values()) offer(alike.values());
    for (let head = heads.pop(); head; head = heads.pop()) {
      const bound = this.schedule(head.pod);
      if (bound) this.dequeue(head.pod);
      // A new node brings every pod to the extender, which takes those that it refuses back into its queue.
      if (bound || (this.nodeAdded && head.pod.view.role === 'managed')) offer(head.rest);
    }
    this.nodeAdded = false;
  }

  /** One scheduling cycle of kube-scheduler. True if the pod is bound. */
  private schedule(pod: VirtualPod): boolean {
    const { view } = pod;
    const feasible: Machine[] = [];
    for (const machine of this.machines.values())
      if (machine.view.schedulable && machine.hasRoomFor(view) && isEligible(machine.view, view.constraints))
        feasible.push(machine);
    if (feasible.length === 0) return false;
    if (view.role !== 'managed' || !this.scheduler) {
      this.bind(
        pod,
        feasible.reduce((best, machine) => (allocatedShare(machine) < allocatedShare(best) ? machine : best)),
        true,
      );
      return true;
    }
    const [name] = this.scheduler.filter(
      view,
      feasible.map((machine) => machine.view.name),
      this.nowSeconds,
    ).nodes;
    if (name === undefined) return false;
    const bound = this.scheduler.bind(view.uid, name, this.nowSeconds);
    if ('refused' in bound) throw new Error(`The scheduler refused a node that it had passed: ${bound.refused}`);
    this.bind(pod, this.machines.get(name)!, bound.go, bound.plannedStartSeconds);
    return true;
  }

  private bind(pod: VirtualPod, machine: Machine, go: boolean, plannedStartSeconds?: number): void {
    pod.machine = machine;
    this.onBind?.(machine.view.name);
    machine.hold(pod.view, 1, this.nowSeconds);
    pod.view = {
      ...pod.view,
      phase: 'bound',
      node: machine.view.name,
      boundSeconds: this.nowSeconds,
      plannedStartSeconds,
    };
    if (go) this.open(pod);
    else this.update(pod, {});
  }

  private open(pod: VirtualPod): void {
    this.update(pod, pod.view.initGate === 'none' ? {} : { initGate: 'open', openedSeconds: this.nowSeconds });
    const { startLatencySeconds } = this.conditions;
    if (startLatencySeconds > 0) this.at(this.nowSeconds + startLatencySeconds, () => this.start(pod));
    else this.start(pod);
  }

  private start(pod: VirtualPod): void {
    const machine = pod.machine!;
    this.update(pod, { phase: 'running', startedSeconds: this.nowSeconds });
    const run = typeof pod.run === 'function' ? pod.run(machine.view) : pod.run;
    this.turns.remove(machine);
    machine.start(new Playback(pod.view, run, this.nowSeconds), this.nowSeconds);
    this.turns.push(machine);
    this.keepSampling();
    pod.hooks.onStart?.(pod.view);
  }

  private turn(machine: Machine): void {
    const ended = machine.turn();
    if (machine.playing.length > 0) this.turns.push(machine);
    for (const playback of ended) {
      const pod = this.pods.get(playback.pod.uid)!;
      const last = playback.sample(this.nowSeconds);
      if (last) this.report([last], []);
      machine.hold(pod.view, -1, this.nowSeconds);
      this.roomFreed = true;
      this.update(pod, { phase: 'ended', endedSeconds: this.nowSeconds, outcome: playback.run.outcome });
      this.pods.delete(pod.view.uid);
      this.send({ type: 'podGone', uid: pod.view.uid });
      pod.hooks.onEnd?.(pod.view);
    }
  }

  private reportsUsage(): boolean {
    return this.scheduler !== undefined && this.conditions.sampleSeconds < Infinity;
  }

  private keepSampling(): void {
    if (this.sampling || !this.reportsUsage()) return;
    this.sampling = true;
    const { sampleSeconds } = this.conditions;
    this.at((Math.floor(this.nowSeconds / sampleSeconds + 1e-6) + 1) * sampleSeconds, () => {
      this.sampling = false;
      const [pods, nodes]: [PodSample[], NodeSample[]] = [[], []];
      for (const machine of this.machines.values()) machine.sample(this.nowSeconds, sampleSeconds, pods, nodes);
      if (nodes.length === 0) return;
      this.report(pods, nodes);
      this.keepSampling();
    });
  }

  private report(pods: PodSample[], nodes: NodeSample[]): void {
    if (!this.reportsUsage()) return;
    const deliver = (): void => this.send({ type: 'usage', pods, nodes });
    if (this.conditions.usageLagSeconds > 0) this.at(this.nowSeconds + this.conditions.usageLagSeconds, deliver);
    else deliver();
  }
}

function shapeOf({ role, profileKey, requests, constraints }: PodView): string {
  return `${requests.cpuCores} ${requests.memoryBytes} ${constraints.key} ${role === 'managed' ? profileKey : ''}`;
}

/** kube-scheduler's default score prefers the node where this is lowest. */
function allocatedShare({ requests, view: { allocatable } }: Machine): number {
  return requests.cpuCores / allocatable.cpuCores + requests.memoryBytes / allocatable.memoryBytes;
}
