// `metrics.k8s.io` for a real node where metrics-server cannot be installed: the kubelet's real figures, served through
// a real APIService in metrics-server's format, and with its gaps.
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { resource } from '../../src/kube/resources.ts';
import { sleep } from '../../src/kube/time.ts';
import { groupBy } from '../../src/profile/statistics.ts';
import { issueKeys } from './agent.ts';
import type { NodeCluster } from './node/cluster.ts';

const API_SERVICES = resource('apiregistration.k8s.io/v1', 'APIService', 'apiservices');
const NAME = 'v1beta1.metrics.k8s.io';
const API_VERSION = 'metrics.k8s.io/v1beta1';
/** metrics-server's finest. */
const RESOLUTION_SECONDS = 10;

/** Of a container, or with no labels, of the node. */
interface Reading {
  labels: { namespace?: string; pod?: string; container?: string };
  milliseconds: number;
  cpuSeconds: number;
  memoryBytes: number;
}

/** Makes sure that the cluster serves `metrics.k8s.io`, and resolves to what undoes that. A real one is left alone. */
export async function ensureMetricsApi(cluster: NodeCluster): Promise<() => Promise<void>> {
  if (await cluster.client.get(API_SERVICES, { name: NAME })) return async () => {};

  const stopping = new AbortController();
  const readings = new Map<string, { last: Reading; previous?: Reading }>();
  const server = createServer((await issueKeys()).agent, (request, response) => {
    const body = answer(request.url!.split('?')[0]!, [...readings.values()], cluster.info.nodeName);
    response.writeHead(body ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', signal: stopping.signal }), 'listening');
  const exposed = await cluster.expose((server.address() as AddressInfo).port);
  const scraping = (async () => {
    for (; !stopping.signal.aborted; await sleep(RESOLUTION_SECONDS, stopping.signal)) {
      const scraped = await scrape(cluster);
      for (const key of readings.keys()) if (!scraped.has(key)) readings.delete(key);
      for (const [key, last] of scraped) {
        const previous = readings.get(key)?.last;
        if (last.milliseconds !== previous?.milliseconds) readings.set(key, { last, previous });
      }
    }
  })();

  await register(cluster, exposed);
  return async () => {
    // An APIService that does not answer would stop namespaces from being deleted.
    await cluster.client.delete(API_SERVICES, { name: NAME });
    stopping.abort();
    exposed.close();
    server.closeAllConnections();
    await scraping;
  };
}

async function register(cluster: NodeCluster, { host, port }: { host: string; port: number }): Promise<void> {
  const service = { namespace: await cluster.namespace('metrics'), name: 'metrics-server' };
  await cluster.apply([
    { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { ports: [{ port: 443 }] } },
    {
      apiVersion: 'v1',
      kind: 'Endpoints',
      metadata: service,
      subsets: [{ addresses: [{ ip: host }], ports: [{ port }] }],
    },
    {
      apiVersion: API_SERVICES.apiVersion,
      kind: API_SERVICES.kind,
      metadata: { name: NAME },
      spec: {
        service,
        group: 'metrics.k8s.io',
        version: 'v1beta1',
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    },
  ]);
  await cluster.kubectl(['wait', '--for=condition=Available', '--timeout=90s', `apiservice/${NAME}`]);
}

async function scrape(cluster: NodeCluster): Promise<Map<string, Reading>> {
  const page = await text(
    await cluster.client.open('GET', `/api/v1/nodes/${cluster.info.nodeName}/proxy/metrics/resource`),
  );
  const line = /^(?:container|node)_(cpu_usage_seconds_total|memory_working_set_bytes)(\{.*\})? (\S+) (\d+)$/gm;
  const readings = new Map<string, Reading>();
  for (const [, metric, key = '', value, milliseconds] of page.matchAll(line)) {
    const labels = Object.fromEntries([...key.matchAll(/(\w+)="(.*?)"/g)].map((match) => match.slice(1)));
    const reading = readings.get(key) ?? { labels, milliseconds: Number(milliseconds), cpuSeconds: 0, memoryBytes: 0 };
    readings.set(key, { ...reading, [metric!.startsWith('cpu') ? 'cpuSeconds' : 'memoryBytes']: Number(value) });
  }
  return readings;
}

function answer(path: string, readings: { last: Reading; previous?: Reading }[], nodeName: string): object | undefined {
  const [matched, namespace, plural] =
    /^\/apis\/metrics\.k8s\.io\/v1beta1(?:\/namespaces\/([^/]+))?(?:\/(pods|nodes))?$/.exec(path) ?? [];
  if (!matched) return undefined;
  if (!plural) {
    const resources = [
      { name: 'nodes', singularName: '', namespaced: false, kind: 'NodeMetrics', verbs: ['list'] },
      { name: 'pods', singularName: '', namespaced: true, kind: 'PodMetrics', verbs: ['list'] },
    ];
    return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: API_VERSION, resources };
  }

  const asked = readings.filter(({ last: { labels } }) =>
    plural === 'nodes' ? !labels.pod : labels.pod && labels.namespace === (namespace ?? labels.namespace),
  );
  const items = [...groupBy(asked, ({ last }) => `${last.labels.namespace}/${last.labels.pod}`).values()]
    // One container without two readings hides its whole pod.
    .filter((group) => group.every(({ last, previous }) => previous && last.cpuSeconds > 0 && last.memoryBytes > 0))
    .map((group) => {
      const containers = group.map(({ last, previous }) => ({
        name: last.labels.container,
        usage: usageOf(last, previous!),
      }));
      const { last, previous } = group.reduce((a, b) => (a.last.milliseconds <= b.last.milliseconds ? a : b));
      return {
        metadata: {
          name: last.labels.pod ?? nodeName,
          namespace: last.labels.namespace,
          creationTimestamp: timestampOf(Date.now()),
        },
        timestamp: timestampOf(last.milliseconds),
        window: `${(last.milliseconds - previous!.milliseconds) / 1000}s`,
        ...(plural === 'nodes' ? { usage: containers[0]!.usage } : { containers }),
      };
    });
  return {
    kind: plural === 'nodes' ? 'NodeMetricsList' : 'PodMetricsList',
    apiVersion: API_VERSION,
    metadata: {},
    items,
  };
}

function usageOf(last: Reading, previous: Reading): { cpu: string; memory: string } {
  const nanocores = Math.round(
    (1e12 * (last.cpuSeconds - previous.cpuSeconds)) / (last.milliseconds - previous.milliseconds),
  );
  return {
    cpu: shortest(nanocores, 1000, ['n', 'u', 'm', '']),
    memory: shortest(last.memoryBytes, 1024, ['', 'Ki', 'Mi', 'Gi']),
  };
}

/** As Kubernetes prints a quantity: in the largest unit that leaves a whole number. */
function shortest(amount: number, base: number, units: string[]): string {
  const power = units.findLastIndex((_, index) => amount % base ** index === 0);
  return amount === 0 ? '0' : `${amount / base ** power}${units[power]}`;
}

function timestampOf(milliseconds: number): string {
  return new Date(milliseconds).toISOString().replace(/\.\d+/, '');
}
