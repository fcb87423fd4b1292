import { AGENT_BUFFER_SECONDS, type AgentReply, type AgentRequest } from '../api/agent.ts';
import { type Cgroup, containerId, podParents, podUid, rootCgroup } from './cgroups.ts';
import { Track } from './track.ts';

interface Seen {
  track: Track;
  seenTick: number;
}

interface Pod extends Seen {
  containers: Map<string, Seen>;
  /** Those of containers that are no longer kept. */
  earlierOomKills: number;
}

export function currentTick(): number {
  return Number(process.hrtime.bigint() / 1_000_000n);
}

/** Follows the node, and every pod and container on it: a test's first second comes before anyone can ask for it. */
export class Sampler {
  private readonly node: Track;
  private readonly parents: Cgroup[];
  private readonly pods = new Map<string, Pod>();
  private lastTick = NaN;

  constructor(cgroupRoot: string) {
    const root = rootCgroup(cgroupRoot);
    this.node = new Track(root, NaN);
    this.parents = podParents(root);
  }

  sample(tick: number): void {
    this.node.read(tick);
    for (const parent of this.parents) {
      for (const name of parent.childNames()) {
        const uid = podUid(name);
        if (uid === undefined) continue;
        const pod = this.pods.get(uid) ?? this.addPod(uid, parent.child(name));
        pod.seenTick = tick;
        pod.track.read(tick, (changed) => this.sampleContainers(pod, tick, changed));
      }
    }
    for (const [uid, pod] of this.pods) {
      for (const [id, container] of pod.containers) {
        if (!expired(container, tick)) continue;
        pod.earlierOomKills += container.track.oomKills || 0;
        pod.containers.delete(id);
      }
      if (expired(pod, tick)) this.pods.delete(uid);
    }
    this.lastTick = tick;
  }

  reply(request: AgentRequest, now: AgentReply['now']): AgentReply {
    // A tick from the future was seen before the node's last boot.
    const known = (tick: number): number => (tick > now.tick ? 0 : tick);
    const pods: AgentReply['pods'] = {};
    for (const [uid, tick] of Object.entries(request.pods)) {
      const pod = this.pods.get(uid);
      if (!pod) continue;
      const containers = [...pod.containers].map(([id, { track }]) => [id, track.readingsAfter(known(tick))] as const);
      pods[uid] = { total: pod.track.readingsAfter(known(tick)), containers: Object.fromEntries(containers) };
    }
    return { now, node: this.node.readingsAfter(known(request.node)), pods };
  }

  private addPod(uid: string, cgroup: Cgroup): Pod {
    const pod = { track: new Track(cgroup, this.lastTick), seenTick: 0, containers: new Map(), earlierOomKills: 0 };
    this.pods.set(uid, pod);
    return pod;
  }

  private sampleContainers(pod: Pod, tick: number, changed: boolean): void {
    for (const name of changed ? pod.track.cgroup.childNames() : []) {
      const id = containerId(name);
      if (id === undefined) continue;
      const track = pod.containers.get(id)?.track ?? new Track(pod.track.cgroup.child(name), this.lastTick);
      pod.containers.set(id, { track, seenTick: tick });
    }
    let oomKills = pod.earlierOomKills;
    for (const container of pod.containers.values()) {
      if (!changed && container.seenTick === this.lastTick) container.seenTick = tick;
      if (container.seenTick === tick) container.track.read(tick);
      // Cgroup v1 counts OOM kills and hits of a limit in the container alone. NaN fails both comparisons.
      oomKills += container.track.oomKills || 0;
      if (container.track.peakBytes > pod.track.peakBytes) pod.track.peakBytes = container.track.peakBytes;
    }
    if (oomKills > pod.track.oomKills) pod.track.oomKills = oomKills;
  }
}

/** Lets go of the files of a cgroup that is gone, and says whether its readings are too old to keep. */
function expired({ track, seenTick }: Seen, tick: number): boolean {
  if (seenTick !== tick) track.cgroup.close();
  return tick - seenTick > AGENT_BUFFER_SECONDS * 1000;
}
