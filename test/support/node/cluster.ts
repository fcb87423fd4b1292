// The real-node tier: a cluster whose one node really runs pods. kind backs it where Docker works, else local processes.
import { DEFAULT_NAMESPACE } from '../../../src/api/installation.ts';
import { CHART, Cluster, merged, RELEASE } from '../cluster.ts';
import { relay } from '../relay.ts';
import { EXPOSED_PORTS, filesIn } from './layout.ts';

export const IMAGES = {
  /** Built from the project's Dockerfile. */
  past: 'localhost/past-scheduler:test',
  /** Has `node`, `sh` and the usual small commands. */
  node: 'localhost/past-test-node:test',
  /** On the local backend only; kind pulls the upstream image. */
  scheduler: 'localhost/kube-scheduler:test',
};

/** Plain data, from which any process can reach a running cluster. */
export interface NodeClusterInfo {
  backend: 'kind' | 'local';
  kubeconfig: string;
  dir: string;
  nodeName: string;
  /** Where the node sees this checkout, for a hostPath volume. */
  sourcePath: string;
  /** The address at which pods reach what `expose` offers. */
  exposeHost: string;
  /** Chart values that this backend needs. */
  values: object;
}

export function imageValues(image: string): object {
  const [repository, tag] = image.split(':');
  return { repository, tag };
}

export class NodeCluster extends Cluster {
  readonly info: NodeClusterInfo;

  constructor(info: NodeClusterInfo) {
    super(info.kubeconfig, info.dir);
    this.info = info;
  }

  /** Installs the chart, or upgrades it to exactly these values, and waits until PAST prepares pods. */
  async installPast(values: object = {}): Promise<void> {
    const all = merged({ image: imageValues(IMAGES.past) }, this.info.values, values);
    const args = ['upgrade', '--install', RELEASE, CHART, `--namespace=${DEFAULT_NAMESPACE}`, '--create-namespace'];
    // An earlier test may have applied the CRDs, which outlast an uninstall, with kubectl.
    args.push('--force-conflicts');
    try {
      await this.helm([...args, '--reset-values', '--values=-', '--wait', '--timeout=200s'], JSON.stringify(all));
      await this.untilHealthy();
    } catch (cause) {
      throw new Error(`PAST did not come up.\n${await this.describe(DEFAULT_NAMESPACE)}`, { cause });
    }
  }

  async uninstallPast(): Promise<void> {
    const args = ['uninstall', RELEASE, `--namespace=${DEFAULT_NAMESPACE}`];
    await this.helm([...args, '--ignore-not-found', '--wait', '--timeout=200s']);
  }

  /** A namespace's pods, warnings and latest log lines, for a failure's message. */
  async describe(namespace: string): Promise<string> {
    const ask = (...args: string[]) => this.kubectl([`--namespace=${namespace}`, ...args]).catch(String);
    const pods = (await ask('get', 'pods', '--output=name')).split('\n').filter(Boolean).slice(0, 10);
    const parts = await Promise.all([
      ask('get', 'pods'),
      ask('get', 'events', '--field-selector=type=Warning'),
      ...pods.map((pod) => ask('logs', pod, '--all-containers', '--prefix', '--tail=20')),
    ]);
    return parts.join('\n');
  }

  /** Lets pods and the API server reach a loopback port of this process, at the returned address, until `close`. */
  async expose(port: number): Promise<{ host: string; port: number; close(): void }> {
    const { backend, exposeHost: host } = this.info;
    const target = { host: '127.0.0.1', port };
    for (const outer of EXPOSED_PORTS) {
      const from = backend === 'kind' ? { host, port: outer } : { path: filesIn(this.dir).exposedSocket(outer) };
      const server = await relay(from, target).catch(() => undefined);
      if (server) return { host, port: outer, close: () => void server.close() };
    }
    throw new Error(`Could not listen on any of ${EXPOSED_PORTS.length} ports of ${host}`);
  }
}
