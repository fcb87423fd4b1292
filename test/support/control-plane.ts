// The control-plane tier: a real etcd, API server, controller manager and kube-scheduler on loopback, with no kubelet.
import { join } from 'node:path';
import { NODES } from '../../src/kube/resources.ts';
import { node, type NodeOptions } from './builders.ts';
import { Cluster } from './cluster.ts';
import { controllerManagerOf, type Core, kubeconfigOf, schedulerOf, startCore } from './components.ts';
import { FakeKubelet, type Scripter } from './fake-kubelet.ts';
import { type Daemon, Sandbox } from './processes.ts';
import { ROOT } from './tools.ts';

export interface ControlPlaneOptions {
  /** Applies PAST's CRDs. */
  crds?: boolean;
  /** Needed for garbage collection, Jobs, quotas, aggregated roles and deleting namespaces. */
  controllerManager?: boolean;
  /** The default scheduler. */
  scheduler?: boolean;
  apiServerFlags?: string[];
}

/** Call `stop` when done. Any number can run at once. */
export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const sandbox = new Sandbox();
  return sandbox.setUp(async () => {
    const core = await startCore(sandbox, '127.0.0.1', [
      // A loopback address may not be published as the `kubernetes` Service's endpoint.
      '--endpoint-reconciler-type=none',
      // Nothing here would take the not-ready taint off a new node.
      '--disable-admission-plugins=TaintNodesByCondition',
      ...(options.apiServerFlags ?? []),
    ]);
    const cluster = new ControlPlane(sandbox, core, await schedulerOf(sandbox, core.kubeconfig));
    await cluster.ensureDefaultAccount('default');
    if (options.crds) await cluster.applyCrds();
    if (options.controllerManager) await cluster.controllerManager.start();
    if (options.scheduler) await cluster.scheduler.start();
    return cluster;
  });
}

export class ControlPlane extends Cluster {
  readonly sandbox: Sandbox;
  readonly apiServer: Daemon;
  readonly controllerManager: Daemon;
  /** The default scheduler. */
  readonly scheduler: Daemon;
  readonly admin: Core['admin'];
  private nodes = 0;

  constructor(sandbox: Sandbox, core: Core, scheduler: Daemon) {
    super(core.kubeconfig, sandbox.dir);
    this.sandbox = sandbox;
    this.apiServer = core.apiServer;
    this.admin = core.admin;
    this.controllerManager = controllerManagerOf(sandbox, core);
    this.scheduler = scheduler;
  }

  async applyCrds(): Promise<void> {
    const files = `--filename=${join(ROOT, 'crds')}`;
    await this.kubectl(['apply', '--server-side', files]);
    await this.kubectl(['wait', '--for=condition=Established', files]);
    // Left alone, the garbage collector takes up to 30 s to notice a new kind.
    if (this.controllerManager.pid) await this.controllerManager.restart();
  }

  /** Adds Ready nodes that are only objects, and resolves to their names: `node-1` and so on. */
  async addNodes(count: number, options?: NodeOptions): Promise<string[]> {
    const names = Array.from({ length: count }, () => `node-${++this.nodes}`);
    await inParallel(names, (name) => this.client.create(NODES, node(name, options)));
    return names;
  }

  /** Plays every bound pod until the cluster or the kubelet is stopped. */
  startKubelet(script?: Scripter): Promise<FakeKubelet> {
    return new FakeKubelet(this.client, script).start(this.sandbox.signal);
  }

  /** The path of a kubeconfig with a ServiceAccount's rights. */
  async kubeconfigFor(namespace: string, account: string, server = this.admin.server): Promise<string> {
    const access = { ...this.admin, server, token: await this.tokenFor(namespace, account) };
    return this.sandbox.write(`${namespace}.${account}.${new URL(server).port}.kubeconfig`, kubeconfigOf(access));
  }

  stop(): Promise<void> {
    return this.sandbox.close();
  }
}

/** Like `Promise.all` over a map, but with few enough calls in flight for an API server. */
export async function inParallel<T, R>(items: readonly T[], each: (item: T) => Promise<R>, width = 16): Promise<R[]> {
  const results: R[] = [];
  const entries = items.entries();
  const worker = async () => {
    for (const [index, item] of entries) results[index] = await each(item);
  };
  await Promise.all(Array.from({ length: width }, worker));
  return results;
}
