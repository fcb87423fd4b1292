// The cluster of a fault run. The API server, both schedulers and the operators are real; kubelets and usage are played.
import { once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { V1Pod } from '@kubernetes/client-node';
import { COMPONENTS, DEFAULT_NAMESPACE } from '../../../src/api/installation.ts';
import { refOf } from '../../../src/kube/resources.ts';
import { effectiveRequests } from '../../../src/pods/requests.ts';
import { sum } from '../../../src/profile/statistics.ts';
import { type ControlPlane, startControlPlane } from '../control-plane.ts';
import { addAgentPods, serveAgents } from '../fake-agents.ts';
import { byCommand, type FakeKubelet, type Script } from '../fake-kubelet.ts';
import { Link } from '../link.ts';
import { type Past, startPast } from '../past.ts';
import { Switchboard } from './switchboard.ts';
import { SOURCE_STATES, type SourceState } from './usage.ts';
import { kindOf, NODE, NODE_MEMORY_BYTES, Workload } from './workload.ts';

/** How far a machine's clock may be from the API server's. */
export const CLOCKS_SECONDS = [30, 0, -30];

export class Stage {
  readonly cluster: ControlPlane;
  readonly workload: Workload;
  readonly switchboard = new Switchboard();
  /** Each operator's way to the API server. */
  readonly links: Link[];
  /** The nodes that have not been deleted. */
  readonly nodes = new Set<string>();
  /** The uids of pods that were deleted before the API server had their result. */
  readonly interrupted = new Set<string>();
  sources: SourceState = 'up';
  kubelet!: FakeKubelet;
  past!: Past;

  private constructor(cluster: ControlPlane) {
    this.cluster = cluster;
    this.workload = new Workload(cluster);
    this.links = [new Link(cluster.admin.server), new Link(cluster.admin.server)];
  }

  /** It ends with `cluster.stop()`. */
  static async start(nodes: number): Promise<Stage> {
    // The default scheduler takes the pods that are made while PAST is unhealthy.
    const stage = new Stage(await startControlPlane({ scheduler: true }));
    await stage.cluster.sandbox.setUp(() => stage.setUp(nodes));
    return stage;
  }

  private async setUp(nodes: number): Promise<void> {
    const { cluster } = this;
    const { sandbox } = cluster;
    setMaxListeners(0, sandbox.signal);
    const [extenderPort, agentPort] = [await sandbox.port(), await sandbox.port()];
    const servers = await Promise.all(this.links.map((link) => link.open(sandbox.signal)));
    const values = {
      operator: { replicas: this.links.length },
      // Behind the agents are a Prometheus that is never well, and a metrics-server that is not there.
      agent: { enabled: true, port: agentPort },
      prometheus: { url: await this.servePrometheus() },
      metricsServer: { enabled: true },
    };
    this.past = await startPast(cluster, values, {
      extenderPort,
      beforeStart: async ({ daemon: { spec } }, index) => {
        spec.args.unshift(`--import=${new URL('clock.mjs', import.meta.url)}`);
        spec.args.push(
          '--kubeconfig',
          await cluster.kubeconfigFor(DEFAULT_NAMESPACE, COMPONENTS.operator, servers[index]),
        );
        spec.env!.CLOCK_SECONDS = String(CLOCKS_SECONDS[index]);
      },
    });
    await this.switchboard.listen(cluster, this.past, extenderPort);
    this.kubelet = await cluster.startKubelet((pod) => this.scriptOf(pod));
    await serveAgents(cluster, {
      port: agentPort,
      sampledOf: (uid) => {
        const play = this.kubelet.plays.get(uid);
        const use = play && kindOf(play.pod)?.use;
        return use && { ...play, use };
      },
      send: (reply, response) => SOURCE_STATES[this.sources](reply, response),
    });
    await cluster.ensureDefaultAccount(DEFAULT_NAMESPACE);
    await this.workload.setUp();
    await this.addNodes(nodes);
  }

  async addNodes(count: number): Promise<void> {
    const names = await this.cluster.addNodes(count, NODE);
    for (const name of names) this.nodes.add(name);
    await addAgentPods(this.cluster, names);
  }

  private async servePrometheus(): Promise<string> {
    const { sandbox } = this.cluster;
    const nothing = { now: { tick: 0, epochMilliseconds: 0 }, node: [], pods: {} };
    const server = createServer((_request, response) => SOURCE_STATES[this.sources](nothing, response));
    const port = await sandbox.port();
    await once(server.listen({ host: '127.0.0.1', port, signal: sandbox.signal }), 'listening');
    return `http://127.0.0.1:${port}`;
  }

  private scriptOf(pod: V1Pod): Script {
    const node = pod.spec!.nodeName!;
    const script = { ...byCommand(pod), exitCode: kindOf(pod)?.exitCode, clockSeconds: clockOf(node) };
    const others = [...this.kubelet.plays.values()].filter((play) => !play.ending && play.pod.spec!.nodeName === node);
    const requestedBytes = sum(
      [pod, ...others.map((play) => play.pod)].map((one) => effectiveRequests(one).memoryBytes),
    );
    if (requestedBytes <= NODE_MEMORY_BYTES) return script;
    // Two schedulers can give away the same room, and a kubelet then refuses the later pod.
    queueMicrotask(() => this.kubelet.finish(refOf(pod), { podReason: 'OutOfmemory' }));
    return { ...script, stuck: { reason: 'ContainerCreating' } };
  }
}

function clockOf(node: string): number {
  return CLOCKS_SECONDS[Number(node.split('-')[1]) % CLOCKS_SECONDS.length];
}
