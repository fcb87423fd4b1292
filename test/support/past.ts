// PAST on a control plane, as its chart would run it: the chart's own RBAC, settings, webhook and scheduler
// configuration, with local processes in place of its pods.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { COMPONENTS, DEFAULT_NAMESPACE, SETTINGS_CONFIG_MAP, TLS_SECRETS } from '../../src/api/installation.ts';
import { SECRETS } from '../../src/kube/resources.ts';
import { sum } from '../../src/profile/statistics.ts';
import { findManifest, nodeFlagsOf } from './chart.ts';
import { CHART, merged, parseManifests, PAST_CLI, RELEASE } from './cluster.ts';
import { schedulerOf } from './components.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Daemon } from './processes.ts';
import { relay } from './relay.ts';
import { until } from './wait.ts';

const namespace = DEFAULT_NAMESPACE;
const host = '127.0.0.1';
const WORKLOADS = ['Deployment', 'DaemonSet', 'Job', 'PodDisruptionBudget'];

interface Ports {
  extenderPort: number;
  webhookPort: number;
  statusPort: number;
}

export interface Operator extends Ports {
  /** Its pod's name, were it in one. */
  name: string;
  daemon: Daemon;
}

export interface PastOptions {
  /** Merged over the operator's settings, for what no chart value reaches. */
  settings?: object;
  /** Where the operators find the API server, for a test that puts a proxy in between. */
  server?: string;
  /** Called before each operator first starts. It may change `daemon.spec`. */
  beforeStart?: (operator: Operator, index: number) => unknown;
  /** Where the scheduler finds the extender, for a test that puts a proxy in between. */
  extenderPort?: number;
}

export interface Past {
  operators: Operator[];
  /** The chart's scheduler or, with `scheduler.enabled: false`, a default one that is pointed at the extender. */
  scheduler: Daemon;
  /** The folder that holds the scheduler's `tls.crt`, `tls.key` and `ca.crt`. */
  schedulerTls: string;
  /** All that the chart rendered. */
  manifests: any[];
  /** Waits for an operator, of these if given, to be planning. */
  leader(among?: Operator[]): Promise<Operator>;
  /** The sum, over running operators, of a metric's series that have these labels. */
  metric(name: string, labels?: Record<string, string>): Promise<number>;
  /** What the operators logged at `warn` or above, but for the API server's warming up to a new CRD. */
  warnings(): string[];
}

/**
 * Resolves once PAST prepares pods; it ends with the cluster. `values` are the chart's, except that by default
 * there is one operator, and `metricsServer.enabled` is false. Needs an up-to-date dist/.
 */
export async function startPast(cluster: ControlPlane, values: any = {}, options: PastOptions = {}): Promise<Past> {
  const [manifests] = await Promise.all([render(cluster, values), cluster.applyCrds()]);
  const configOf = (name: string) => findManifest(manifests, 'ConfigMap', name);
  const ports: Ports[] = [];
  while (ports.length < (values.operator?.replicas ?? 1)) ports.push(await freePorts(cluster));
  const service = ports.length === 1 ? ports[0]! : await startService(cluster, ports);
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } });
  await cluster.ensureDefaultAccount(namespace);
  await cluster.apply(manifests.flatMap((each) => onLoopback(each, service.webhookPort)));

  const settings = merged(
    parse(configOf(SETTINGS_CONFIG_MAP.name).data[SETTINGS_CONFIG_MAP.key]),
    options.settings ?? {},
  );
  const kubeconfig = await cluster.kubeconfigFor(namespace, COMPONENTS.operator, options.server);
  const operators = ports.map((own, index) => {
    const operator = operatorOf(cluster, `${COMPONENTS.operator}-${index}`, own, settings, kubeconfig);
    operator.daemon.spec.args.unshift(...nodeFlagsOf(findManifest(manifests, 'Deployment', COMPONENTS.operator)));
    return operator;
  });
  for (const [index, operator] of operators.entries()) await options.beforeStart?.(operator, index);
  await Promise.all(operators.map(({ daemon }) => daemon.start()));

  const schedulerTls = await mountSchedulerTls(cluster);
  const extenderPort = options.extenderPort ?? service.extenderPort;
  const scheduler = await wiredScheduler(cluster, configOf(COMPONENTS.scheduler).data, extenderPort, schedulerTls);
  await scheduler.start();
  await cluster.untilHealthy(settings.schedulerLease);
  const leader = (among = operators) => until('a leader', () => Promise.any(among.map(ifLeading)));
  await leader();

  const running = () => operators.filter(({ daemon }) => daemon.pid);
  return {
    operators,
    scheduler,
    schedulerTls,
    manifests,
    leader,
    metric: async (name, labels = {}) => sumOf((await Promise.all(running().map(metricsOf))).join('\n'), name, labels),
    warnings: () =>
      operators
        .flatMap(({ daemon }) => daemon.logs().match(/^.*"level":(?:[456]0|"warn"|"error"|"fatal").*$/gm) ?? [])
        .filter((line) => !line.includes('storage is (re)initializing')),
  };
}

async function render(cluster: ControlPlane, values: object): Promise<any[]> {
  const { gitVersion } = await cluster.client.call<any>('GET', '/version');
  const args = ['template', RELEASE, CHART, `--namespace=${namespace}`, `--kube-version=${gitVersion}`, '--no-hooks'];
  const all = merged({ metricsServer: { enabled: false } }, values, { crds: { install: false } });
  return parseManifests(await cluster.helm([...args, '--values=-'], JSON.stringify(all)));
}

/** What to apply in place of a manifest, given that no pod runs here. */
function onLoopback(manifest: any, webhookPort: number): object[] {
  const copy = structuredClone(manifest);
  if (WORKLOADS.includes(copy.kind)) return [];
  // The API server follows an ExternalName, and still checks the certificate against the Service's own name.
  if (copy.kind === 'Service') copy.spec = { type: 'ExternalName', externalName: 'localhost' };
  for (const { clientConfig } of copy.webhooks ?? []) clientConfig.service.port = webhookPort;
  return [copy];
}

async function freePorts({ sandbox }: ControlPlane): Promise<Ports> {
  return { extenderPort: await sandbox.port(), webhookPort: await sandbox.port(), statusPort: await sandbox.port() };
}

export async function isReady({ statusPort }: Ports): Promise<boolean> {
  const reply = fetch(`http://${host}:${statusPort}/readyz`, { signal: AbortSignal.timeout(1500) });
  return reply.then(({ ok }) => ok).catch(() => false);
}

/** Stands in for the operator's Service: each connection goes to the first replica to say that it is ready. */
async function startService(cluster: ControlPlane, replicas: Ports[]): Promise<Ports> {
  const service = await freePorts(cluster);
  for (const kind of ['extenderPort', 'webhookPort'] as const) {
    const ask = async (replica: Ports) => ((await isReady(replica)) ? { host, port: replica[kind] } : Promise.reject());
    await relay({ host, port: service[kind], signal: cluster.sandbox.signal }, () => Promise.any(replicas.map(ask)));
  }
  return service;
}

function operatorOf(cluster: ControlPlane, name: string, ports: Ports, settings: object, kubeconfig: string): Operator {
  const config = cluster.sandbox.write(`${name}.json`, { ...settings, listen: { host, ...ports } });
  const daemon = cluster.sandbox.daemon(name, {
    command: process.execPath,
    args: [PAST_CLI, 'operator', '--config', config, '--kubeconfig', kubeconfig],
    env: { POD_NAME: name, POD_IP: host },
    ready: () => isReady(ports),
  });
  return { name, daemon, ...ports };
}

async function mountSchedulerTls(cluster: ControlPlane): Promise<string> {
  const ref = { namespace, name: TLS_SECRETS.scheduler };
  const data = await until("the scheduler's certificate", async () => (await cluster.client.get(SECRETS, ref))?.data);
  const folder = join(cluster.dir, 'scheduler-tls');
  mkdirSync(folder);
  for (const [file, content] of Object.entries(data)) writeFileSync(join(folder, file), Buffer.from(content, 'base64'));
  return folder;
}

async function wiredScheduler(cluster: ControlPlane, files: any, extenderPort: number, tls: string): Promise<Daemon> {
  const own = 'config.yaml' in files;
  const config = own
    ? parse(files['config.yaml'])
    : { leaderElection: { leaderElect: true }, ...parse(files['extenders.yaml']) };
  const [extender] = config.extenders;
  extender.urlPrefix = `https://${host}:${extenderPort}`;
  for (const key of ['caFile', 'certFile', 'keyFile']) {
    extender.tlsConfig[key] = extender.tlsConfig[key].replace(/.*\//, `${tls}/`);
  }
  const kubeconfig = own ? await cluster.kubeconfigFor(namespace, COMPONENTS.scheduler) : cluster.kubeconfig;
  return schedulerOf(cluster.sandbox, kubeconfig, config);
}

async function metricsOf({ statusPort }: Operator): Promise<string> {
  return (await fetch(`http://${host}:${statusPort}/metrics`, { signal: AbortSignal.timeout(30_000) })).text();
}

/** A dead leader's name stays on the Lease, so the replica itself is asked. */
async function ifLeading(operator: Operator): Promise<Operator> {
  if (sumOf(await metricsOf(operator), 'past_leader', {}) === 1) return operator;
  throw new Error(`${operator.name} stands by`);
}

/** How many writes it has sent since it started, but for those of its Lease, which alone use PUT. */
export async function writesOf(operator: Operator): Promise<number> {
  const page = await metricsOf(operator);
  return sum(['POST', 'PATCH', 'DELETE'].map((method) => sumOf(page, 'past_api_requests_total', { method })));
}

function sumOf(page: string, name: string, labels: Record<string, string>): number {
  const wanted = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return page
    .split('\n')
    .filter((line) => line.split(/[{ ]/)[0] === name && wanted.every((pair) => line.includes(pair)))
    .reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
}
