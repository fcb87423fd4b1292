import type { Command } from 'commander';
import { UserError } from '../api/errors.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { findInstallation } from '../kube/installation.ts';
import { addClusterOptions, type ClusterOptions, connect } from './cluster.ts';

/** The connection flags, with a -n that names PAST's own namespace. */
export function addInstallationOptions(command: Command): Command {
  return addClusterOptions(command, 'none').option('-n, --namespace <name>', "PAST's namespace (default: found)");
}

/** With a `fallback` namespace, it succeeds even where PAST is not installed. */
export async function connectToInstallation(
  options: ClusterOptions,
  fallback?: string,
): Promise<{ client: KubeClient; namespace: string }> {
  const { client } = await connect(options);
  let installed: string | undefined;
  try {
    installed = await findInstallation(client);
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    if (!options.namespace) throw new UserError("you may not look up PAST's namespace; name it with --namespace");
    return { client, namespace: options.namespace };
  }
  if (installed && options.namespace && installed !== options.namespace) {
    throw new UserError(`PAST is installed in ${installed}, not in ${options.namespace}`);
  }
  const namespace = installed ?? (fallback && (options.namespace ?? fallback));
  if (!namespace) throw new UserError(`PAST is not installed in the cluster at ${client.connection.server}`);
  return { client, namespace };
}
