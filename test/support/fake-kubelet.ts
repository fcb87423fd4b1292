// Plays the kubelet's part for every node of a control plane: nothing runs, but pods' statuses say that it does.
import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../../src/api/names.ts';
import { Cache } from '../../src/kube/cache.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { WorkQueue } from '../../src/kube/queue.ts';
import { PODS, type Ref, refOf } from '../../src/kube/resources.ts';

export interface Ending {
  /** Default: 0. */
  exitCode?: number;
  /** The containers' reason, such as `OOMKilled`. */
  reason?: string;
  /** The pod's reason, such as `Evicted`. */
  podReason?: string;
}

export interface Script extends Ending {
  /** How long its containers run. Default: until `finish` or deletion. */
  seconds?: number;
  /** From the open gate, or the binding, to the containers' start. */
  lagSeconds?: number;
  /** When a closed init gate gives up waiting. Default: never. */
  gateTimeoutSeconds?: number;
  /** Its containers never start, and wait with this reason, such as `ImagePullBackOff`. */
  stuck?: { reason: string; message?: string };
  /** How far its node's clock is ahead, in the statuses that are written. */
  clockSeconds?: number;
}

/** Asked once per pod, when it is first seen on a node. */
export type Scripter = (pod: V1Pod) => Script;

/** What really happened to a pod, in Unix seconds with fractions. Kept after the pod is gone. */
export interface Play {
  /** As last seen. */
  pod: V1Pod;
  script: Script;
  boundSeconds: number;
  openedSeconds?: number;
  startedSeconds?: number;
  endedSeconds?: number;
  ending?: Ending;
}

/** `sleep N` runs for N seconds, `true` and `false` end at once, and anything else runs on. */
export const byCommand: Scripter = (pod) => {
  const { command = [], args = [] } = pod.spec!.containers[0]!;
  const [program, argument] = [...command, ...args];
  if (program === 'sleep') return { seconds: Number(argument) };
  return program === 'true' || program === 'false' ? { seconds: 0, exitCode: Number(program === 'false') } : {};
};

const nowSeconds = () => Date.now() / 1000;
const KILLED = { exitCode: 143 };

export class FakeKubelet {
  /** By pod uid, in the order of binding. */
  readonly plays = new Map<string, Play>();
  private readonly client: KubeClient;
  private readonly script: Scripter;
  private readonly pods: Cache<V1Pod>;
  private readonly queue = new WorkQueue((uid) => this.sync(uid), {
    name: 'kubelet',
    concurrency: 16,
    maxBackoffSeconds: 1,
  });
  /** The stage last written to each pod that still exists. */
  private readonly written = new Map<string, string>();
  private readonly stopping = new AbortController();

  constructor(client: KubeClient, script: Scripter = byCommand) {
    this.client = client;
    this.script = script;
    this.pods = new Cache(client, PODS, { fieldSelector: 'spec.nodeName!=' });
  }

  async start(signal: AbortSignal): Promise<this> {
    signal.addEventListener('abort', () => this.stop(), { once: true });
    this.pods.subscribe((current, previous) => (current ? this.seen(current) : this.gone(previous!)));
    void this.pods.run(this.stopping.signal);
    void this.queue.run(this.stopping.signal);
    await this.pods.synced;
    return this;
  }

  stop(): void {
    this.stopping.abort();
  }

  /** The play of the pod that has this name now. */
  play(ref: Ref): Play | undefined {
    return this.plays.get(this.pods.get(ref)?.metadata?.uid ?? '');
  }

  /** Ends a bound pod now. */
  finish(ref: Ref, ending: Ending = {}): void {
    const play = this.play(ref);
    if (!play) throw new Error(`${ref.name} is not on a node`);
    end(play, ending);
    this.queue.add(play.pod.metadata!.uid!);
  }

  private seen(pod: V1Pod): void {
    const uid = pod.metadata!.uid!;
    if (!this.plays.has(uid)) {
      if (pod.status?.phase === 'Succeeded' || pod.status?.phase === 'Failed') return;
      this.plays.set(uid, { pod, script: this.script(pod), boundSeconds: nowSeconds() });
      this.written.set(uid, '');
    }
    this.plays.get(uid)!.pod = pod;
    this.queue.add(uid);
  }

  private gone(pod: V1Pod): void {
    const play = this.plays.get(pod.metadata!.uid!);
    if (play) end(play, KILLED);
    this.written.delete(pod.metadata!.uid!);
  }

  private async sync(uid: string): Promise<void> {
    if (!this.written.has(uid)) return;
    const play = this.plays.get(uid)!;
    const dueSeconds = advance(play);
    const ref = refOf(play.pod);
    const deleting = Boolean(play.pod.metadata!.deletionGracePeriodSeconds);
    const stage = [play.openedSeconds, play.startedSeconds, play.endedSeconds].join();
    if (this.written.get(uid) !== stage) {
      const patch = { metadata: { uid }, status: statusOf(play) };
      await this.client.patch(PODS, ref, patch, { type: 'strategic', subresource: 'status' }).catch(ignoring(404));
      if (this.written.has(uid)) this.written.set(uid, stage);
    }
    if (deleting) await this.client.delete(PODS, { ...ref, uid }, { gracePeriodSeconds: 0 });
    this.queue.add(uid, Math.max(0.001, dueSeconds - nowSeconds()));
  }
}

function end(play: Play, ending: Ending): void {
  play.endedSeconds ??= nowSeconds();
  play.ending ??= ending;
}

/** Takes every step that is due, and returns when the next one is. */
function advance(play: Play): number {
  const { pod, script } = play;
  const now = nowSeconds();
  const deadline = play.boundSeconds + (pod.spec!.activeDeadlineSeconds ?? Infinity);
  if (pod.metadata!.deletionTimestamp) end(play, KILLED);
  if (now >= deadline) end(play, { ...KILLED, podReason: 'DeadlineExceeded' });
  if (play.ending) return Infinity;

  const gated = pod.spec!.initContainers?.some(isGate) && !pod.metadata!.annotations?.[ANNOTATIONS.go];
  const opens = gated ? play.boundSeconds + (script.gateTimeoutSeconds ?? Infinity) : now;
  if (now < opens) return Math.min(opens, deadline);
  play.openedSeconds ??= now;

  const starts = script.stuck ? Infinity : play.openedSeconds + (script.lagSeconds ?? 0);
  if (now < starts) return Math.min(starts, deadline);
  // A pod that ends at once is still seen Running first.
  const justStarted = play.startedSeconds === undefined;
  play.startedSeconds ??= now;

  const ends = play.startedSeconds + (script.seconds ?? Infinity);
  if (now < ends || justStarted) return Math.min(ends, deadline);
  end(play, script);
  return Infinity;
}

const isGate = ({ name }: V1Container) => name === INIT_GATE_CONTAINER;
/** Whole seconds, as Kubernetes keeps them. */
const timestamp = (seconds: number) => new Date(Math.floor(seconds) * 1000).toISOString().replace('.000', '');

function statusOf(play: Play): object {
  const { pod, script, boundSeconds, openedSeconds, startedSeconds, endedSeconds, ending } = play;
  const stamp = (seconds: number) => timestamp(seconds + (script.clockSeconds ?? 0));
  const waiting = (openedSeconds && script.stuck) || { reason: 'PodInitializing' };
  const statusBetween = ({ name, image }: V1Container, from?: number, to?: number, how: Ending = {}) => {
    const common = { name, image, imageID: '', restartCount: 0, ready: from !== undefined && to === undefined };
    if (from === undefined) return { ...common, state: { waiting } };
    const containerID = `containerd://${pod.metadata!.uid}-${name}`;
    if (to === undefined) return { ...common, containerID, state: { running: { startedAt: stamp(from) } } };
    const { exitCode = 0, reason = exitCode ? 'Error' : 'Completed' } = how;
    const terminated = { exitCode, reason, containerID, startedAt: stamp(from), finishedAt: stamp(to) };
    return { ...common, containerID, state: { terminated } };
  };
  const initStatus = (container: V1Container) => {
    if (isGate(container)) return statusBetween(container, boundSeconds, openedSeconds ?? endedSeconds);
    const sidecar = container.restartPolicy === 'Always';
    return statusBetween(container, startedSeconds, sidecar ? endedSeconds : startedSeconds);
  };
  const live = startedSeconds === undefined ? 'Pending' : 'Running';
  return {
    phase: ending ? (ending.exitCode || ending.podReason ? 'Failed' : 'Succeeded') : live,
    reason: ending?.podReason,
    startTime: stamp(boundSeconds),
    conditions: [{ type: 'Ready', status: live === 'Running' && !ending ? 'True' : 'False' }],
    initContainerStatuses: pod.spec!.initContainers?.map(initStatus),
    containerStatuses: pod.spec!.containers.map((each) => statusBetween(each, startedSeconds, endedSeconds, ending)),
  };
}
