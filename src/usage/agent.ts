import { Agent } from 'node:https';
import { createSecureContext, type SecureContext, type SecureContextOptions } from 'node:tls';
import { z } from 'zod';
import { AGENT_PATH, type AgentReading, type AgentReply, type AgentRequest } from '../api/agent.ts';
import { parseInput } from '../api/fields.ts';
import { AGENT_SERVER_NAME } from '../api/installation.ts';
import type { NodeSample, PodSample, Usage } from '../api/usage.ts';
import { groupBy } from '../profile/statistics.ts';
import { post, readBody } from './http.ts';
import { type Read, type Samples, type UsageSource, type Wanted, type WatchedPod } from './source.ts';

/** A full buffer of 250 pods with four containers each is 6 MiB. */
const MAX_MEBIBYTES = 16;
/**
 * In a larger cluster, agents take turns; their buffers cover the wait. Reads still under way count, so that an
 * operator short of CPU starts no more handshakes than it can finish.
 */
const MAX_READS = 250;
/** How often to ask a node that runs no watched pod. */
const IDLE_ROUNDS = 10;

const figure = z.number().nullable();
const readings = z.array(z.tuple([z.number(), z.number(), figure, figure, figure, figure]));
const replySchema = z.object({
  now: z.object({ tick: z.number(), epochMilliseconds: z.number() }),
  node: readings,
  pods: z.record(z.string(), z.object({ total: readings, containers: z.record(z.string(), readings) })),
});

export interface AgentOptions {
  /** The `host:port` of a node's agent, if it has one. */
  addressOf: (node: string) => string | undefined;
  /** The operator's current `ca`, `cert` and `key`. */
  credentials: () => SecureContextOptions;
}

interface Conversation {
  askedRound: number;
  /** The last tick that was read, and the pods that were read up to it. */
  tick: number;
  uids: ReadonlySet<string>;
}

/** The node agents: windows of one second, and what only the kernel knows. */
export class AgentSource implements UsageSource {
  readonly name = 'agent';
  readonly intervalSeconds = 1;
  readonly timeoutSeconds = 10;
  readonly patienceSeconds = 2.5 * IDLE_ROUNDS;
  private readonly options: AgentOptions;
  private readonly connections = new Agent({ keepAlive: true, maxSockets: 1, timeout: 60_000 });
  private conversations = new Map<string, Conversation>();
  private round = 0;
  private reading = 0;
  private tls?: { credentials: SecureContextOptions; context: SecureContext };

  constructor(options: AgentOptions) {
    this.options = options;
  }

  reads(wanted: Wanted): Read[] {
    const round = ++this.round;
    const podsByNode = groupBy(wanted.pods, (pod) => pod.node ?? '');
    const agents = [...new Set([...wanted.nodes, ...podsByNode.keys()])].flatMap((node) => {
      const address = this.options.addressOf(node);
      const conversation = this.conversations.get(node) ?? { askedRound: -IDLE_ROUNDS, tick: 0, uids: new Set() };
      return address ? { node, address, conversation, pods: podsByNode.get(node) ?? [] } : [];
    });
    this.conversations = new Map(agents.map(({ node, conversation }) => [node, conversation]));

    return agents
      .filter(({ pods, conversation }) => pods.length > 0 || round - conversation.askedRound >= IDLE_ROUNDS)
      .sort((a, b) => a.conversation.askedRound - b.conversation.askedRound)
      .filter(({ pods }, turn) => turn < MAX_READS - this.reading || pods.some(({ uid }) => wanted.ending.has(uid)))
      .map(({ node, address, conversation, pods }) => {
        conversation.askedRound = round;
        const run: Read['run'] = (signal) => {
          this.reading++;
          return this.read(node, address, conversation, pods, signal).finally(() => this.reading--);
        };
        return { key: node, run };
      });
  }

  close(): void {
    this.connections.destroy();
  }

  private async read(
    node: string,
    address: string,
    conversation: Conversation,
    pods: readonly WatchedPod[],
    signal: AbortSignal,
  ): Promise<Samples> {
    const request: AgentRequest = {
      node: conversation.tick,
      pods: Object.fromEntries(pods.map(({ uid }) => [uid, conversation.uids.has(uid) ? conversation.tick : 0])),
    };
    const options = { agent: this.connections, secureContext: this.context(), servername: AGENT_SERVER_NAME, signal };
    const response = await post(new URL(`https://${address}${AGENT_PATH}`), options, JSON.stringify(request));
    const body = await readBody(response, MAX_MEBIBYTES);
    if (response.statusCode !== 200) throw new Error(`HTTP ${response.statusCode}: ${body.slice(0, 200).trim()}`);
    const reply = parseInput(replySchema, JSON.parse(body), 'its answer');
    // The agent samples between answers, never during one, so all up to this tick is in hand.
    conversation.tick = reply.now.tick;
    conversation.uids = new Set(Object.keys(request.pods));
    // Only what was asked is read, so one node cannot speak for another's pods.
    return {
      pods: pods.flatMap((pod) => podSamples(pod, reply)),
      nodes: reply.node.map((reading): NodeSample => {
        const { cpuCores, memoryBytes } = usageOf(reading);
        return { node, ...windowOf(reading, reply), cpuCores, memoryBytes };
      }),
    };
  }

  /** Shared by all connections: parsing the keys anew for each would cost more than the handshake. */
  private context(): SecureContext {
    const { ca, cert, key } = this.options.credentials();
    if (!this.tls || this.tls.credentials.cert !== cert || this.tls.credentials.ca !== ca)
      this.tls = { credentials: { ca, cert, key }, context: createSecureContext({ ca, cert, key }) };
    return this.tls.context;
  }
}

function podSamples(pod: WatchedPod, reply: AgentReply): PodSample[] {
  const { total = [], containers = {} } = reply.pods[pod.uid] ?? {};
  const byTick = new Map(total.map(([tick]) => [tick, {} as Record<string, Usage>]));
  for (const { name, id = '' } of pod.containers ?? []) {
    for (const reading of containers[id] ?? []) {
      const byName = byTick.get(reading[0]);
      if (byName) byName[name] = usageOf(reading);
    }
  }
  return total.map((reading) => ({
    uid: pod.uid,
    ...windowOf(reading, reply),
    ...usageOf(reading),
    containers: byTick.get(reading[0]),
  }));
}

function windowOf(
  [tick, windowMilliseconds]: AgentReading,
  { now }: AgentReply,
): Pick<NodeSample, 'source' | 'fromSeconds' | 'toSeconds'> {
  const end = now.epochMilliseconds - (now.tick - tick);
  return { source: 'agent', fromSeconds: (end - windowMilliseconds) / 1000, toSeconds: end / 1000 };
}

function usageOf([, , millicores, workingSetBytes, peakBytes, oomKills]: AgentReading): Usage {
  return {
    cpuCores: millicores === null ? undefined : millicores / 1000,
    memoryBytes: workingSetBytes ?? undefined,
    kernelPeakBytes: peakBytes ?? undefined,
    oomKills: oomKills ?? undefined,
  };
}
