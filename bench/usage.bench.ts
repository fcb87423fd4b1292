// What polling each usage source costs the operator, with 1,000 nodes and 10,000 running pods.
//
// Method: the operator's collector and one source at a time run in a process of their own for 40 s, after 15 s of
// warm-up. The sources are simulated: this process answers in their formats, over 1,000 mTLS connections for the
// agents. Figures are that process's CPU time, and how much its resident memory grew. The engine is not included.
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { createAgentServer } from '../src/agent/server.ts';
import type { AgentReading } from '../src/api/agent.ts';
import { MEBIBYTE } from '../src/api/resources.ts';
import { prometheusSettingsSchema } from '../src/api/settings/usage.ts';
import type { UsageSourceName } from '../src/api/usage.ts';
import { KubeClient } from '../src/kube/client.ts';
import { sleep } from '../src/kube/time.ts';
import type { TlsKeys } from '../src/operator/context.ts';
import { AgentSource } from '../src/usage/agent.ts';
import { Collector } from '../src/usage/collector.ts';
import { MetricsServerSource } from '../src/usage/metrics-server.ts';
import { PrometheusClient } from '../src/usage/prometheus/client.ts';
import { PrometheusSource } from '../src/usage/prometheus/source.ts';
import { issueKeys } from '../test/support/agent.ts';
import { run } from '../test/support/processes.ts';
import type { Figure } from './main.ts';

const NODES = Array.from({ length: 1000 }, (_, index) => `node-${index}`);
const CONTAINER = { name: 'test', id: 'ab'.repeat(32) };
const PODS = Array.from({ length: 10_000 }, (_, index) => ({
  uid: `00000000-0000-4000-8000-${String(index).padStart(12, '0')}`,
  namespace: 'ci',
  name: `pod-${index}`,
  node: NODES[index % NODES.length]!,
  containers: [CONTAINER],
}));
const [WARM_UP_SECONDS, MEASURED_SECONDS] = [15, 40];
const nowSeconds = () => Date.now() / 1000;

interface Addresses {
  url: string;
  agents: Record<string, string>;
  keys: TlsKeys;
}

/** The multiples of `step` after `from`, up to `to`. */
function steps(from: number, to: number, step: number): number[] {
  const first = Math.floor(from / step) + 1;
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => (first + index) * step);
}

function agent(keys: TlsKeys): Server {
  const server = createAgentServer((request) => {
    const tick = Date.now();
    const after = (last: number) =>
      steps(last || tick - 1000, tick, 1000).map((at): AgentReading => [at, 1000, 1234, 2 ** 30, 2 ** 31, 0]);
    const pods = Object.entries(request.pods).map(([uid, last]) => [
      uid,
      { total: after(last), containers: { [CONTAINER.id]: after(last) } },
    ]);
    return { now: { tick, epochMilliseconds: tick }, node: after(request.node), pods: Object.fromEntries(pods) };
  });
  server.setSecureContext(keys);
  return server;
}

function prometheusAnswer(query: string): object {
  const values = steps(nowSeconds() - 150, nowSeconds(), 30).map((seconds) => [seconds, String(seconds)]);
  const common = { __name__: /^\w+/.exec(query)![0], job: 'kubelet', metrics_path: '/metrics/cadvisor' };
  const pods = [...query.matchAll(/pod-(\d+)/g)].map(([, index]) => PODS[Number(index)]!);
  const metrics = pods.map(({ uid, namespace, name, node }) => {
    const id = `/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${uid}.slice/${CONTAINER.id}.scope`;
    return {
      namespace,
      pod: name,
      node,
      id,
      container: CONTAINER.name,
      name: CONTAINER.id,
      image: 'docker.io/library/node:24',
    };
  });
  const result = (pods.length > 0 ? metrics : NODES.map((node) => ({ node }))).map((metric) => ({
    metric: { ...common, ...metric },
    values,
  }));
  return { status: 'success', data: { resultType: 'matrix', result } };
}

function metricsAnswer(path: string): object {
  const window = { timestamp: new Date(Math.floor(nowSeconds() / 15) * 15_000).toISOString(), window: '15s' };
  const usage = { cpu: '1234567890n', memory: '1048576Ki' };
  if (path.endsWith('nodes')) return { items: NODES.map((name) => ({ metadata: { name }, ...window, usage })) };
  return {
    items: PODS.map(({ namespace, name }) => ({
      metadata: { namespace, name },
      ...window,
      containers: [{ name: CONTAINER.name, usage }],
    })),
  };
}

async function poll(name: UsageSourceName, { url, agents, keys }: Addresses): Promise<Figure[]> {
  const startBytes = process.memoryUsage.rss();
  const source = {
    agent: () => new AgentSource({ addressOf: (node) => agents[node], credentials: () => keys }),
    prometheus: () => new PrometheusSource(new PrometheusClient(prometheusSettingsSchema.parse({ url })), nowSeconds),
    'metrics-server': () =>
      new MetricsServerSource(new KubeClient({ server: url, namespace: '', credentials: async () => ({}) })),
  }[name]();
  const heard = new Set<string>();
  const deliver = ({ pods }: { pods: { uid: string }[] }) => pods.forEach(({ uid }) => heard.add(uid));
  const collector = new Collector({ sources: [source], nowSeconds, deliver, onRead() {}, onDropped() {} });
  for (const node of NODES) collector.setNode(node, { cpuCores: 16, memoryBytes: 2 ** 36 });
  for (const pod of PODS) collector.podRuns(pod);
  const pass = async (seconds: number) => {
    for (let round = 0; round < seconds; round++, await sleep(1)) void collector.round();
  };
  await pass(WARM_UP_SECONDS);
  heard.clear();
  const before = { cpu: process.cpuUsage(), seconds: nowSeconds() };
  await pass(MEASURED_SECONDS);
  const { user, system } = process.cpuUsage(before.cpu);
  collector.close();
  return [
    { name: `${name}: CPU`, value: (user + system) / 1e4 / (nowSeconds() - before.seconds), unit: '% of a core' },
    { name: `${name}: added memory`, value: (process.memoryUsage.rss() - startBytes) / MEBIBYTE, unit: 'MiB' },
    { name: `${name}: pods with new samples`, value: heard.size, atLeast: PODS.length },
  ];
}

export default async function usageFigures(only: string[] = []): Promise<Figure[]> {
  const keys = await issueKeys();
  const listen = async (server: Server) => {
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return `127.0.0.1:${(server.address() as AddressInfo).port}`;
  };
  const api = createServer(async (request, response) => {
    const query = new URLSearchParams(await text(request)).get('query');
    response.end(JSON.stringify(query ? prometheusAnswer(query) : metricsAnswer(request.url!)));
  });
  const agents = Object.fromEntries(
    await Promise.all(NODES.map(async (node) => [node, await listen(agent(keys.agent))])),
  );
  const input = JSON.stringify({ url: `http://${await listen(api)}`, agents, keys: keys.operator });
  const figures: Figure[] = [];
  for (const name of only.length > 0 ? only : ['agent', 'prometheus', 'metrics-server'])
    figures.push(
      ...JSON.parse(await run(process.execPath, [...process.execArgv, import.meta.filename, name], { input })),
    );
  return figures;
}

if (process.argv[1] === import.meta.filename)
  console.log(JSON.stringify(await poll(process.argv[2] as UsageSourceName, JSON.parse(await text(process.stdin)))));
