// The real-node tier's backend where Docker works: a one-node kind cluster.
import { spawnSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { isIPv4 } from 'node:net';
import { join } from 'node:path';
import { run, Sandbox } from '../processes.ts';
import { KUBERNETES_MINOR, Missing, ROOT, tool } from '../tools.ts';
import type { Backend } from './backend.ts';
import { IMAGES, NodeCluster } from './cluster.ts';

const NODE_IMAGE = 'node:24-slim';
const SOURCE_PATH = '/past-source';
const METRICS_SERVER = 'https://github.com/kubernetes-sigs/metrics-server/releases/download/v0.8.0/components.yaml';

export const kind: Backend = {
  prepare() {
    if (spawnSync('docker', ['info'], { timeout: 20_000 }).status !== 0) throw new Missing('a running Docker engine');
    for (const name of ['kind', 'kubectl', 'helm'] as const) tool(name);
  },

  async start({ metricsServer }) {
    const name = `past-${randomUUID().slice(0, 8)}`;
    const sandbox = new Sandbox(`'${tool('kind')}' delete cluster --name=${name} --kubeconfig="$1/kubeconfig"`);
    const kubeconfig = join(sandbox.dir, 'kubeconfig');
    const config = sandbox.write('kind.json', {
      apiVersion: 'kind.x-k8s.io/v1alpha4',
      kind: 'Cluster',
      nodes: [
        {
          role: 'control-plane',
          image: `kindest/node:v${KUBERNETES_MINOR}.0`,
          extraMounts: [{ hostPath: ROOT, containerPath: SOURCE_PATH, readOnly: true }],
        },
      ],
    });
    return sandbox.setUp(async () => {
      const create = ['create', 'cluster', `--name=${name}`, `--config=${config}`, `--kubeconfig=${kubeconfig}`];
      await Promise.all([
        run(tool('kind'), [...create, '--wait=2m']),
        run('docker', ['build', `--tag=${IMAGES.past}`, ROOT]),
        // Built rather than tagged: kind cannot load a pulled image whose other platforms are absent.
        run('docker', ['build', `--tag=${IMAGES.node}`, '-'], { input: `FROM ${NODE_IMAGE}\nWORKDIR /tmp\n` }),
      ]);
      await run(tool('kind'), ['load', 'docker-image', `--name=${name}`, IMAGES.past, IMAGES.node]);

      const gateways = await run('docker', [
        'network',
        'inspect',
        'kind',
        '-f',
        '{{range .IPAM.Config}}{{.Gateway}} {{end}}',
      ]);
      const cluster = new NodeCluster({
        backend: 'kind',
        kubeconfig,
        dir: sandbox.dir,
        nodeName: `${name}-control-plane`,
        sourcePath: SOURCE_PATH,
        exposeHost: gateways.split(' ').find(isIPv4) ?? '',
        values: {},
      });
      if (metricsServer) await installMetricsServer(cluster);
      return { cluster, stop: () => sandbox.close() };
    });
  },
};

async function installMetricsServer(cluster: NodeCluster): Promise<void> {
  await cluster.kubectl(['apply', `--filename=${METRICS_SERVER}`]);
  // kind's kubelet has a self-signed certificate.
  const patch = [{ op: 'add', path: '/spec/template/spec/containers/0/args/-', value: '--kubelet-insecure-tls' }];
  const deployment = ['--namespace=kube-system', 'deployment/metrics-server'];
  await cluster.kubectl(['patch', ...deployment, '--type=json', `--patch=${JSON.stringify(patch)}`]);
  await cluster.kubectl(['wait', '--for=condition=Available', '--timeout=2m', 'apiservice/v1beta1.metrics.k8s.io']);
}
