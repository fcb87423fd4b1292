import type { Registry } from 'prom-client';
import { UserError } from '../api/errors.ts';
import { AUTHORITY_SECRET, TLS_SECRETS, WEBHOOK_CONFIGURATION } from '../api/installation.ts';
import type { Settings } from '../api/settings/operator.ts';
import { Cache } from '../kube/cache.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Log } from '../kube/errors.ts';
import { WEBHOOK_CONFIGURATIONS } from '../kube/installation.ts';
import { WorkQueue } from '../kube/queue.ts';
import { type KubeObject, type Ref, type Resource, SECRETS } from '../kube/resources.ts';
import { aborted } from '../kube/time.ts';
import { expiryOf } from './certificates/policy.ts';
import { configureWebhook } from './certificates/webhook.ts';
import { keysOf, readSecret, renewSecrets } from './certificates/secrets.ts';
import type { TlsKeys } from './context.ts';
import { certificateMetrics } from './metrics/certificates.ts';

export interface Certificates {
  current(): TlsKeys;
  onChange(listener: (keys: TlsKeys) => void): void;
  /** The path by which the API server proves itself to the webhook. Absent if no webhook is configured. */
  webhookPath(): string | undefined;
}

interface Dependencies {
  client: KubeClient;
  settings: Pick<Settings, 'namespace' | 'certManager'>;
  log: Log;
  registry: Registry;
}

const KEY = 'certificates';
const CHECK_SECONDS = 3600;

/**
 * Keeps the installation's certificates current until the signal is aborted; with cert-manager, it only reads them.
 * Every replica runs it. It resolves once the operator has its keys, and rejects only if it is stopped before that.
 */
export async function startCertificates(dependencies: Dependencies, signal: AbortSignal): Promise<Certificates> {
  const { client, settings, log } = dependencies;
  const { namespace, certManager } = settings;
  const metrics = certificateMetrics(dependencies.registry);
  const listeners: ((keys: TlsKeys) => void)[] = [];
  const first = new Promise<void>((resolve) => listeners.push(() => resolve()));
  let current: TlsKeys | undefined;
  let webhookPath: string | undefined;

  async function reconcile(): Promise<void> {
    queue.add(KEY, CHECK_SECONDS);
    const keys = certManager
      ? await readIssuedKeys(client, namespace)
      : await renewSecrets(client, namespace, Date.now() / 1000);
    webhookPath = await configureWebhook(client, certManager ? undefined : keys.ca);
    if (keys.cert === current?.cert && keys.ca === current.ca) return;
    current = keys;
    metrics.expirySeconds.set(expiryOf(keys));
    for (const listener of listeners) listener(keys);
  }
  const queue = new WorkQueue(reconcile, { name: KEY, maxBackoffSeconds: 5, log });

  function follow(kind: Resource<KubeObject>, { namespace, name }: Ref): void {
    const cache = new Cache(client, kind, { namespace, fieldSelector: `metadata.name=${name}`, log });
    cache.subscribe(() => queue.add(KEY));
    void cache.run(signal);
  }
  const secrets = certManager ? [TLS_SECRETS.operator] : [AUTHORITY_SECRET, ...Object.values(TLS_SECRETS)];
  for (const name of secrets) follow(SECRETS, { namespace, name });
  follow(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION });

  queue.add(KEY);
  void queue.run(signal);
  await Promise.race([first, aborted(signal)]);
  if (!current) throw new UserError('stopped before the certificates were ready');
  return {
    current: () => current!,
    onChange: (listener) => void listeners.push(listener),
    webhookPath: () => webhookPath,
  };
}

async function readIssuedKeys(client: KubeClient, namespace: string): Promise<TlsKeys> {
  const keys = keysOf(await readSecret(client, namespace, TLS_SECRETS.operator));
  if (keys.ca && keys.cert && keys.key) return keys;
  throw new UserError(`cert-manager has not put ca.crt, tls.crt and tls.key in ${namespace}/${TLS_SECRETS.operator}`);
}
