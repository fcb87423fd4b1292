import { existsSync } from 'node:fs';
import { validateHeaderValue } from 'node:http';
import type { Agent, RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { messageOf, UserError } from '../api/errors.ts';
import { KubeConfig } from './client-node.ts';
import type { Connection } from './client.ts';
import { monotonicSeconds } from './time.ts';

const CREDENTIALS_SECONDS = 30;

export interface KubeconfigOptions {
  kubeconfig?: string;
  context?: string;
}

/** Finds the cluster as kubectl does: the given file, $KUBECONFIG, ~/.kube/config, then the pod's service account. */
export function loadConnection(options: KubeconfigOptions): Connection {
  const config = loadKubeconfig(options.kubeconfig);
  if (options.context) config.setCurrentContext(options.context);
  const context = config.getContextObject(config.getCurrentContext());
  const cluster = config.getCurrentCluster();
  if (!context || !cluster) {
    const wanted = config.getCurrentContext()
      ? `no usable context named "${config.getCurrentContext()}"`
      : 'no current context';
    throw new UserError(`the kubeconfig has ${wanted}; choose one with --context`);
  }
  if (!/^https?:\/\//i.test(cluster.server) || !URL.canParse(cluster.server))
    throw new UserError(
      `in the kubeconfig, the server of cluster "${cluster.name}" must be a URL such as https://host:6443`,
    );
  return { server: cluster.server, namespace: context.namespace ?? 'default', credentials: cachedCredentials(config) };
}

function loadKubeconfig(file: string | undefined): KubeConfig {
  const listed = file ? [file] : (process.env.KUBECONFIG || join(homedir(), '.kube', 'config')).split(delimiter);
  const files = listed.filter((path) => existsSync(path));
  const config = new KubeConfig();
  if (files.length === 0) {
    if (file || !process.env.KUBERNETES_SERVICE_HOST) {
      throw new UserError(`no kubeconfig at ${listed.join(' or ')}; name one with --kubeconfig or $KUBECONFIG`);
    }
    config.loadFromCluster();
  }
  for (const path of files) {
    const next = new KubeConfig();
    try {
      next.loadFromFile(path);
    } catch (error) {
      // Only the first line: a YAML error goes on to quote the file, which holds credentials.
      throw new UserError(`${path} is not a kubeconfig: ${messageOf(error).split('\n')[0]}`);
    }
    // Lookups take the first entry of a name, which is kubectl's rule for merging.
    config.clusters.push(...next.clusters);
    config.users.push(...next.users);
    config.contexts.push(...next.contexts);
    config.currentContext ||= next.currentContext;
  }
  return config;
}

/** client-node makes a new agent for each request, and so a new TLS connection. This keeps one until keys change. */
function cachedCredentials(config: KubeConfig): () => Promise<RequestOptions> {
  let agent: { keys: string; value: Agent } | undefined;
  let cached: { untilSeconds: number; options: Promise<RequestOptions> } | undefined;

  async function load(): Promise<RequestOptions> {
    const options: RequestOptions = {};
    try {
      await config.applyToHTTPSOptions(options);
      // Node would otherwise refuse these only as it makes a request, and not say where they came from.
      if (options.cert) createSecureContext({ cert: options.cert, key: options.key });
      for (const [name, value] of Object.entries(options.headers ?? {})) validateHeaderValue(name, String(value));
    } catch (error) {
      cached = undefined;
      throw new UserError(`the kubeconfig's credentials cannot be loaded: ${messageOf(error)}`);
    }
    const keys = JSON.stringify([options.ca, options.cert]);
    if (agent?.keys !== keys) agent = { keys, value: Object.assign(options.agent as Agent, { keepAlive: true }) };
    return { agent: agent.value, headers: options.headers, auth: options.auth };
  }

  return () => {
    if (!cached || monotonicSeconds() > cached.untilSeconds) {
      cached = { untilSeconds: monotonicSeconds() + CREDENTIALS_SECONDS, options: load() };
    }
    return cached.options;
  };
}
