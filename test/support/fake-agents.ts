// The node agents of a control plane, where nothing runs: one server answers for every node, from the kubelet's plays.
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import type { V1Pod } from '@kubernetes/client-node';
import { AGENT_BUFFER_SECONDS, type AgentReading, type AgentReply, type AgentRequest } from '../../src/api/agent.ts';
import { componentSelector, DEFAULT_NAMESPACE, TLS_SECRETS } from '../../src/api/installation.ts';
import type { Resources } from '../../src/api/resources.ts';
import { PODS, refOf } from '../../src/kube/resources.ts';
import { keysOf, readSecret } from '../../src/operator/certificates/secrets.ts';
import { pod } from './builders.ts';
import { type ControlPlane, inParallel } from './control-plane.ts';
import type { Play } from './fake-kubelet.ts';

export type Sampled = Pick<Play, 'script' | 'startedSeconds' | 'endedSeconds'> & { use: Resources };

export interface FakeAgentOptions {
  /** As given to the chart in `agent.port`. */
  port: number;
  /** What a pod steadily uses, and when. */
  sampledOf(uid: string): Sampled | undefined;
  /** Sends the reply, or does something worse. */
  send?(reply: AgentReply, response: ServerResponse): void;
}

/** Call it once PAST has issued its certificates. Nodes' own usage is not reported. */
export async function serveAgents(cluster: ControlPlane, options: FakeAgentOptions): Promise<void> {
  const { port, sampledOf, send = (reply, response) => response.end(JSON.stringify(reply)) } = options;
  const keys = keysOf(await readSecret(cluster.client, DEFAULT_NAMESPACE, TLS_SECRETS.agent));
  const server = createServer({ ...keys, requestCert: true }, (request, response) => {
    json(request).then(
      (asked) => send(replyTo(asked as AgentRequest, sampledOf), response),
      () => response.destroy(),
    );
  });
  server.keepAliveTimeout = 60_000;
  const { signal } = cluster.sandbox;
  await once(server.listen({ host: '127.0.0.1', port, signal }), 'listening');
  signal.addEventListener('abort', () => server.closeAllConnections());
}

/** Tells the operator that these nodes have an agent. */
export async function addAgentPods({ client }: ControlPlane, nodes: string[]): Promise<void> {
  const labels = Object.fromEntries(
    componentSelector('agent')
      .split(',')
      .map((pair) => pair.split('=')),
  );
  await inParallel(nodes, async (nodeName) => {
    const options = { cpu: 0, memory: '0', seconds: 86_400, labels, spec: { nodeName } };
    const agent: V1Pod = await client.create(PODS, pod(DEFAULT_NAMESPACE, `agent-${nodeName}`, options));
    await client.patch(
      PODS,
      refOf(agent),
      { status: { phase: 'Running', podIP: '127.0.0.1' } },
      { subresource: 'status' },
    );
  });
}

function replyTo(asked: AgentRequest, sampledOf: FakeAgentOptions['sampledOf']): AgentReply {
  // Ticks are the true time, in whole seconds as the sampler's are.
  const tick = 1000 * Math.floor(Date.now() / 1000);
  const reply: AgentReply = { now: { tick, epochMilliseconds: tick }, node: [], pods: {} };
  for (const [uid, seenTick] of Object.entries(asked.pods)) {
    const sampled = sampledOf(uid);
    if (!sampled) continue;
    const total = readingsOf(sampled, Math.max(seenTick, tick - 1000 * AGENT_BUFFER_SECONDS), tick);
    reply.pods[uid] = { total, containers: { [`${uid}-test`]: total } };
    reply.now.epochMilliseconds = tick + 1000 * (sampled.script.clockSeconds ?? 0);
  }
  return reply;
}

function readingsOf(sampled: Sampled, afterTick: number, lastTick: number): AgentReading[] {
  const { use, startedSeconds = Infinity, endedSeconds = Infinity } = sampled;
  const readings: AgentReading[] = [];
  for (let tick = afterTick + 1000; tick <= lastTick; tick += 1000) {
    const ranMilliseconds = Math.min(tick, 1000 * endedSeconds) - Math.max(tick - 1000, 1000 * startedSeconds);
    const millicores = Math.round(use.cpuCores * ranMilliseconds);
    if (ranMilliseconds > 0) readings.push([tick, 1000, millicores, use.memoryBytes, use.memoryBytes, 0]);
  }
  return readings;
}
