// The control plane's programs, as both tiers run them.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import type { Daemon, Sandbox } from './processes.ts';
import { tool } from './tools.ts';

export const SERVICE_RANGE = '10.96.0.0/16';

/** Where an API server listens, and how to prove oneself to it. */
export interface Access {
  server: string;
  /** The name in its certificate, if it is reached at another address. */
  serverName?: string;
  caFile: string;
  token: string;
}

export function kubeconfigOf({ server, serverName, caFile, token }: Access): object {
  return {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'test', cluster: { server, 'certificate-authority': caFile, 'tls-server-name': serverName } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
    'current-context': 'test',
  };
}

async function answers(url: string, caFile: string, token?: string): Promise<boolean> {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const options = { ca: readFileSync(caFile), headers, agent: false, signal: AbortSignal.timeout(10_000) };
  const [response] = await once(get(url, options), 'response');
  return response.resume().statusCode === 200;
}

export interface Core {
  etcd: Daemon;
  apiServer: Daemon;
  admin: Access;
  kubeconfig: string;
  serviceAccountKey: string;
}

/** Starts etcd and an API server with RBAC, on `address`. Later flags override earlier ones. */
export async function startCore(sandbox: Sandbox, address: string, flags: string[]): Promise<Core> {
  const clientUrl = `http://127.0.0.1:${await sandbox.port()}`;
  const etcd = sandbox.daemon('etcd', {
    command: tool('etcd'),
    args: [
      `--data-dir=${join(sandbox.dir, 'etcd')}`,
      `--listen-client-urls=${clientUrl}`,
      `--advertise-client-urls=${clientUrl}`,
      `--listen-peer-urls=http://127.0.0.1:${await sandbox.port()}`,
      '--unsafe-no-fsync',
      // A lone member waits for one election timeout before it leads.
      '--heartbeat-interval=50',
      '--election-timeout=250',
    ],
    ready: async () => (await fetch(`${clientUrl}/health`)).ok,
  });

  const port = await sandbox.port();
  const admin = {
    server: `https://${address}:${port}`,
    caFile: join(sandbox.dir, 'apiserver.crt'),
    token: randomUUID(),
  };
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const serviceAccountKey = sandbox.write('accounts.key', String(privateKey.export({ type: 'sec1', format: 'pem' })));
  const apiServer = sandbox.daemon('kube-apiserver', {
    command: tool('kube-apiserver'),
    args: [
      `--etcd-servers=${clientUrl}`,
      `--bind-address=${address}`,
      `--advertise-address=${address}`,
      `--secure-port=${port}`,
      `--cert-dir=${sandbox.dir}`,
      `--token-auth-file=${sandbox.write('tokens.csv', `${admin.token},admin,admin,system:masters\n`)}`,
      '--authorization-mode=Node,RBAC',
      '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
      '--allow-privileged',
      '--service-account-issuer=https://kubernetes.default.svc',
      `--service-account-key-file=${serviceAccountKey}`,
      `--service-account-signing-key-file=${serviceAccountKey}`,
      `--service-cluster-ip-range=${SERVICE_RANGE}`,
      ...flags,
    ],
    ready: () => answers(`${admin.server}/readyz`, admin.caFile, admin.token),
  });

  await etcd.start();
  await apiServer.start();
  const kubeconfig = sandbox.write('admin.kubeconfig', kubeconfigOf(admin));
  return { etcd, apiServer, admin, kubeconfig, serviceAccountKey };
}

export function controllerManagerOf(sandbox: Sandbox, core: Core): Daemon {
  return sandbox.daemon('kube-controller-manager', {
    command: tool('kube-controller-manager'),
    args: [
      `--kubeconfig=${core.kubeconfig}`,
      `--root-ca-file=${core.admin.caFile}`,
      `--service-account-private-key-file=${core.serviceAccountKey}`,
      // Fake nodes send no heartbeats, and a real one on a loaded machine may miss some.
      '--controllers=*,-node-lifecycle-controller',
      '--leader-elect=false',
      '--secure-port=0',
      '--kube-api-qps=500',
      '--kube-api-burst=1000',
    ],
  });
}

/** A real kube-scheduler. `configuration` holds fields of a KubeSchedulerConfiguration. */
export async function schedulerOf(sandbox: Sandbox, kubeconfig: string, configuration: any = {}): Promise<Daemon> {
  const port = await sandbox.port();
  const file = sandbox.write(`scheduler-${port}.json`, {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    leaderElection: { leaderElect: false },
    ...configuration,
    clientConnection: { qps: 1000, burst: 2000, ...configuration.clientConnection, kubeconfig },
  });
  const certificates = join(sandbox.dir, `scheduler-${port}`);
  return sandbox.daemon('kube-scheduler', {
    command: tool('kube-scheduler'),
    args: [`--config=${file}`, '--bind-address=127.0.0.1', `--secure-port=${port}`, `--cert-dir=${certificates}`],
    ready: () => answers(`https://127.0.0.1:${port}/healthz`, join(certificates, 'kube-scheduler.crt')),
  });
}
