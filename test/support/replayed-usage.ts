// `metrics.k8s.io` for a control plane, where nothing runs: each pod "uses" what a recorded run did at its age.
import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import type { V1Pod } from '@kubernetes/client-node';
import type { Resources } from '../../src/api/resources.ts';
import type { Run } from '../../src/profile/run.ts';
import { groupBy, sum } from '../../src/profile/statistics.ts';
import { totalOver } from '../../src/report/curves.ts';
import { issueKeys } from './agent.ts';
import type { ControlPlane } from './control-plane.ts';
import type { FakeKubelet } from './fake-kubelet.ts';

const GROUP = 'metrics.k8s.io';
const WINDOW_SECONDS = 10;

/** Serves it through a real APIService until the cluster stops. */
export async function replayUsage(cluster: ControlPlane, kubelet: FakeKubelet, runOf: (pod: V1Pod) => Run | undefined) {
  function list(path: string): object {
    const [, namespace, plural] = /(?:\/namespaces\/([^/]+))?\/(pods|nodes)(?:\?|$)/.exec(path) ?? [];
    if (!plural) return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: `${GROUP}/v1beta1`, resources: [] };
    const nowSeconds = Math.floor(Date.now() / 1000);
    const window = { timestamp: new Date(nowSeconds * 1000).toISOString(), window: `${WINDOW_SECONDS}s` };
    const readings = [...kubelet.plays.values()].flatMap(({ pod, startedSeconds, endedSeconds }) => {
      const run = runOf(pod);
      if (!run || !startedSeconds) return [];
      const curves = [{ ...run, startSeconds: startedSeconds }];
      const over = (resource: keyof Resources) =>
        totalOver([nowSeconds - WINDOW_SECONDS, nowSeconds], curves, resource)[0]!;
      return { pod, endedSeconds, cpuCores: over('cpuCores'), memoryBytes: over('memoryBytes') };
    });
    const usageOf = (parts: Resources[]) => ({
      cpu: `${Math.round(1e9 * sum(parts.map((part) => part.cpuCores)))}n`,
      memory: `${Math.round(sum(parts.map((part) => part.memoryBytes)))}`,
    });
    const nodes = [...groupBy(readings, ({ pod }) => pod.spec!.nodeName)].map(([name, own]) => ({
      metadata: { name },
      ...window,
      usage: usageOf(own),
    }));
    const pods = readings
      .filter(
        ({ pod, endedSeconds }) => !endedSeconds && pod.metadata!.namespace === (namespace ?? pod.metadata!.namespace),
      )
      .map((reading) => ({
        metadata: { name: reading.pod.metadata!.name, namespace: reading.pod.metadata!.namespace },
        ...window,
        containers: [{ name: 'test', usage: usageOf([reading]) }],
      }));
    return { items: plural === 'nodes' ? nodes : pods };
  }

  const { signal } = cluster.sandbox;
  const server = createServer((await issueKeys()).agent, (request, response) =>
    response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(list(request.url!))),
  );
  await once(server.listen({ port: 0, host: '127.0.0.1', signal }), 'listening');
  signal.addEventListener('abort', () => server.closeAllConnections());

  const service = { namespace: 'default', name: 'metrics-server' };
  await cluster.apply([
    { apiVersion: 'v1', kind: 'Service', metadata: service, spec: { type: 'ExternalName', externalName: 'localhost' } },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1beta1.${GROUP}` },
      spec: {
        service: { ...service, port: (server.address() as AddressInfo).port },
        group: GROUP,
        version: 'v1beta1',
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    },
  ]);
  await cluster.kubectl(['wait', '--for=condition=Available', '--timeout=90s', `apiservice/v1beta1.${GROUP}`]);
}
