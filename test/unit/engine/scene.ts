// An engine on a virtual cluster, with a few words for setting scenes.
import { plannerSettingsSchema } from '../../../src/api/settings/planner.ts';
import type { Action } from '../../../src/engine/contract.ts';
import { Engine } from '../../../src/engine/engine.ts';
import type { EngineOptions } from '../../../src/engine/ledger.ts';
import type { NodeView, PodView } from '../../../src/pods/views.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import type { Run } from '../../../src/profile/run.ts';
import { type Conditions, VirtualCluster } from '../../../src/simulator/cluster.ts';
import { virtualNode, virtualPod } from '../../../src/simulator/views.ts';
import { DECLARED, flat, GIB, run } from '../profile/runs.ts';

export const size = (cpuCores: number, gib = 0) => ({ cpuCores, memoryBytes: gib * GIB });

/** A run from phases of [seconds, cores]. */
export function phases(...steps: [number, number][]): Run {
  const cpuCores = steps.flatMap(([seconds, cores]) => flat(seconds, cores));
  return run(cpuCores.length, 0, { cpuCores });
}

interface Options {
  nodes?: number;
  planner?: object;
  conditions?: Partial<Conditions>;
  preference?: EngineOptions['preference'];
}

/** Nodes are n1, n2 and so on, with 4 cores and 16 GiB each. */
export class Scene {
  readonly profiles = new ProfileLibrary();
  readonly engine: Engine;
  readonly cluster: VirtualCluster;
  readonly actions: (Action & { seconds: number })[] = [];
  /** By uid, as each last was when it started or ended. */
  readonly pods: Record<string, PodView> = {};
  private readonly runs = new Map<string, Run>();

  constructor({ nodes = 1, planner = {}, conditions, preference }: Options = {}) {
    this.engine = new Engine({ planner: plannerSettingsSchema.parse(planner), profiles: this.profiles, preference });
    this.cluster = new VirtualCluster(this.engine, conditions);
    this.cluster.onAction = (action) => this.actions.push({ ...action, seconds: this.cluster.nowSeconds });
    for (let node = 1; node <= nodes; node++) this.node(`n${node}`);
  }

  node(name: string, more: Partial<NodeView> = {}) {
    this.cluster.addNode(virtualNode(name, size(4, 16), more));
  }

  /** Gives a test a trusted profile, in the namespaces `default` and `other`. */
  learn(key: string, recorded: Run) {
    this.runs.set(key, recorded);
    for (const namespace of ['default', 'other'])
      for (let count = 0; count < 6; count++) this.profiles.add({ namespace, key }, { ...recorded });
    return this;
  }

  /** A pod of the test that its uid names, up to a dash. Its requests are small, so that forecasts decide. */
  pod(uid: string, more: Partial<PodView> = {}): PodView {
    const createdSeconds = this.cluster.nowSeconds;
    return virtualPod(uid, {
      profileKey: uid.split('-')[0],
      requests: size(0.1, 1),
      declared: DECLARED,
      createdSeconds,
      ...more,
    });
  }

  submit(uid: string, more: Partial<PodView> = {}, played?: Run) {
    const pod = this.pod(uid, more);
    const note = (view: PodView) => (this.pods[uid] = view);
    this.cluster.submit(pod, played ?? this.runs.get(pod.profileKey!)!, { onStart: note, onEnd: note });
    return this;
  }

  play(untilSeconds?: number) {
    this.cluster.play(untilSeconds);
    return this;
  }

  start = (uid: string) => this.pods[uid]?.startedSeconds;
  end = (uid: string) => this.pods[uid]?.endedSeconds;
  took = (uid: string) => this.end(uid)! - this.start(uid)!;

  /** The uids in the order of their starts. */
  order = () => Object.keys(this.pods);

  of<Type extends Action['type']>(type: Type, uid?: string) {
    return this.actions.filter(
      (action): action is Extract<Action, { type: Type }> & { seconds: number } =>
        action.type === type && (uid === undefined || action.pod.uid === uid),
    );
  }
}
