// What tests can do with a cluster of either tier.
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { DEFAULT_NAMESPACE, LEASES as PAST_LEASES } from '../../src/api/installation.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { ignoring } from '../../src/kube/errors.ts';
import { loadConnection } from '../../src/kube/kubeconfig.ts';
import { LEASES, NAMESPACES, SERVICE_ACCOUNTS } from '../../src/kube/resources.ts';
import { run } from './processes.ts';
import { ROOT, tool } from './tools.ts';
import { until } from './wait.ts';

export const PAST_CLI = join(ROOT, 'dist/cli/main.js');
export const CHART = join(ROOT, 'charts/past-scheduler');
export const RELEASE = 'past';

export function parseManifests(yaml: string): any[] {
  return parseAllDocuments(yaml).flatMap((document) => document.toJS() ?? []);
}

/** Merges chart values as Helm does: maps key by key, and later values over earlier ones. */
export function merged(...layers: object[]): any {
  const isMap = (value: unknown): value is object => value?.constructor === Object;
  const result: Record<string, unknown> = {};
  for (const [key, value] of layers.flatMap(Object.entries)) {
    result[key] = isMap(value) && isMap(result[key]) ? merged(result[key], value) : value;
  }
  return result;
}

export class Cluster {
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  readonly client: KubeClient;
  /** A folder that goes with the cluster. */
  readonly dir: string;
  /** Those made by `namespace`. */
  readonly namespaces: string[] = [];

  constructor(kubeconfig: string, dir: string) {
    this.kubeconfig = kubeconfig;
    this.dir = dir;
    this.client = new KubeClient(loadConnection({ kubeconfig }));
  }

  /** Points kubectl, helm and past at this cluster, and keeps their caches out of the user's home. */
  get env(): NodeJS.ProcessEnv {
    return { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: join(this.dir, 'kubectl'), HELM_CACHE_HOME: this.dir };
  }

  kubectl(args: string[], input?: string): Promise<string> {
    return run(tool('kubectl'), args, { input, env: this.env, cwd: ROOT });
  }

  helm(args: string[], input?: string): Promise<string> {
    return run(tool('helm'), args, { input, env: this.env, cwd: ROOT });
  }

  /** Runs the built `past` command. */
  past(args: string[], input?: string): Promise<string> {
    return run(process.execPath, [PAST_CLI, ...args], { input, env: this.env, cwd: ROOT });
  }

  /** `kubectl apply` of YAML, an object or a list of objects. */
  async apply(manifests: string | object, namespace?: string): Promise<void> {
    const items = typeof manifests === 'string' ? parseManifests(manifests) : [manifests].flat();
    const args = ['apply', '--server-side', '--filename=-', ...(namespace ? [`--namespace=${namespace}`] : [])];
    await this.kubectl(args, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  }

  /** Makes a namespace that can take pods at once, and resolves to its name: the prefix and a random ending. */
  async namespace(prefix = 'test', labels: Record<string, string> = {}): Promise<string> {
    const { metadata } = await this.client.create(NAMESPACES, { metadata: { generateName: `${prefix}-`, labels } });
    const name = metadata!.name!;
    this.namespaces.push(name);
    await this.ensureDefaultAccount(name);
    return name;
  }

  /** Pods are refused without it, and the controller that makes it may be off or behind. */
  async ensureDefaultAccount(namespace: string): Promise<void> {
    await this.client.create(SERVICE_ACCOUNTS, { metadata: { namespace, name: 'default' } }).catch(ignoring(409));
  }

  /** PAST prepares no pod until both its planner and its scheduler hold their Leases. */
  async untilHealthy(schedulerLease = { namespace: DEFAULT_NAMESPACE, name: PAST_LEASES.scheduler }): Promise<void> {
    for (const ref of [{ namespace: DEFAULT_NAMESPACE, name: PAST_LEASES.planner }, schedulerLease]) {
      await until(`the Lease ${ref.name} to be held`, async () => {
        const { spec } = (await this.client.get(LEASES, ref))!;
        return spec?.holderIdentity && Date.now() - Date.parse(String(spec.renewTime)) < 3000;
      });
    }
  }

  /** A bearer token of a ServiceAccount, good for a day. */
  async tokenFor(namespace: string, account: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`;
    const reply = await this.client.call<any>('POST', path, { spec: { expirationSeconds: 86_400 } });
    return reply.status.token;
  }
}
