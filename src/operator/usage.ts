import { messageOf } from '../api/errors.ts';
import { componentSelector } from '../api/installation.ts';
import type { UsageSourceName } from '../api/usage.ts';
import type { EngineEvent } from '../engine/contract.ts';
import { CATCH_UP_SECONDS } from '../engine/learning.ts';
import { Cache } from '../kube/cache.ts';
import { PODS } from '../kube/resources.ts';
import { monotonicSeconds, sleep } from '../kube/time.ts';
import { trimPod } from '../pods/trim.ts';
import { AgentSource } from '../usage/agent.ts';
import { Collector } from '../usage/collector.ts';
import { hostAndPort } from '../usage/http.ts';
import { MetricsServerSource } from '../usage/metrics-server.ts';
import { PrometheusClient } from '../usage/prometheus/client.ts';
import { PrometheusSource } from '../usage/prometheus/source.ts';
import type { UsageSource } from '../usage/source.ts';
import type { Context } from './context.ts';
import { usageMetrics } from './metrics/usage.ts';
import { presentEvents } from './present.ts';

/** With a thousand agents down, one line per source in this time says enough; the metrics have the count. */
const WARNING_SECONDS = 60;
const AGENT_LIST_SECONDS = 5;

/** Polls the usage sources while PAST has pods, and tells the engine what they measured. */
export async function runUsage(context: Context, signal: AbortSignal): Promise<void> {
  const metrics = usageMetrics(context.registry);
  const warnedSeconds = new Map<UsageSourceName, number>();
  const collector = new Collector({
    sources: await sourcesOf(context, signal),
    nowSeconds: () => context.nowSeconds(),
    deliver({ pods, nodes }, source) {
      metrics.samples.inc({ source }, pods.length + nodes.length);
      context.send({ type: 'usage', pods, nodes });
    },
    onRead(source, request, error) {
      metrics.requests.inc({ source, outcome: error ? 'error' : 'ok' });
      if (!error || monotonicSeconds() - (warnedSeconds.get(source) ?? -Infinity) < WARNING_SECONDS) return;
      warnedSeconds.set(source, monotonicSeconds());
      context.log.warn({ source, request, error: messageOf(error) }, 'could not read usage');
    },
    onDropped: (source, reason) => metrics.dropped.inc({ source, reason }),
  });
  Object.assign(metrics.nodes, {
    collect: () => collector.coverage().forEach((count, source) => metrics.nodes.set({ source }, count)),
  });

  for (const event of presentEvents(context)) {
    const view = event.type === 'pod' && event.pod;
    // It may have ended while nobody led, and the agent or Prometheus still has its run.
    if (view && view.role !== 'other' && context.nowSeconds() - (view.endedSeconds ?? 0) < CATCH_UP_SECONDS)
      collector.podWaits(view.uid);
    follow(collector, event);
  }
  context.onEvent((event) => follow(collector, event));

  while (!signal.aborted) {
    void collector.round();
    await sleep(1, signal);
  }
  collector.close();
}

function follow(collector: Collector, event: EngineEvent): void {
  if (event.type === 'node') {
    const { name, allocatable, capacityCpuCores = allocatable.cpuCores } = event.node;
    collector.setNode(name, { ...allocatable, cpuCores: capacityCpuCores });
  }
  if (event.type === 'nodeGone') collector.removeNode(event.name);
  if (event.type === 'podGone') collector.podEnds(event.uid);
  if (event.type !== 'pod') return;
  if (event.pod.role === 'other' || event.pod.phase === 'ended') collector.podEnds(event.pod.uid, event.pod);
  else if (event.pod.phase === 'running') collector.podRuns(event.pod);
  else collector.podWaits(event.pod.uid);
}

/** The finest first. */
async function sourcesOf(context: Context, signal: AbortSignal): Promise<UsageSource[]> {
  const { agent, prometheus, metricsServer } = context.settings.usage;
  const sources: UsageSource[] = [];
  if (agent.enabled)
    sources.push(new AgentSource({ addressOf: await watchAgents(context, signal), credentials: () => context.tls() }));
  if (prometheus) sources.push(new PrometheusSource(new PrometheusClient(prometheus), () => context.nowSeconds()));
  if (metricsServer.enabled) sources.push(new MetricsServerSource(context.client));
  return sources;
}

/** Gives the address of a node's agent. Only pods in PAST's own namespace can be agents. */
async function watchAgents(
  { client, settings, log }: Context,
  signal: AbortSignal,
): Promise<(node: string) => string | undefined> {
  const selection = { namespace: settings.namespace, labelSelector: componentSelector('agent') };
  const agents = new Cache(client, PODS, { ...selection, trim: trimPod, log });
  const agentsOn = agents.index(({ spec, status }) => (status?.phase === 'Running' ? spec?.nodeName : undefined));
  void agents.run(signal);
  // Pods that have just ended are asked about in the first few rounds only.
  await Promise.race([agents.synced, sleep(AGENT_LIST_SECONDS, signal)]);
  return (node) => {
    // During a rolling update, the last to come is the one that stays.
    const ip = agentsOn(node).at(-1)?.status?.podIP;
    return ip && hostAndPort(ip, settings.usage.agent.port);
  };
}
