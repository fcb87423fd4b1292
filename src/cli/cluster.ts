import type { Command } from 'commander';
import { KubeClient } from '../kube/client.ts';
import type { KubeconfigOptions } from '../kube/kubeconfig.ts';

export interface ClusterOptions extends KubeconfigOptions {
  namespace?: string;
  allNamespaces?: boolean;
}

export interface Cluster {
  client: KubeClient;
  /** From --namespace, else from the context. */
  namespace: string;
  /** What to list in: the namespace, or `undefined` under --all-namespaces. */
  scope: string | undefined;
}

/** kubectl's connection flags; `namespaces` adds -n (`one`), or -n and -A (`any`). */
export function addClusterOptions(command: Command, namespaces: 'none' | 'one' | 'any'): Command {
  command.option('--kubeconfig <file>', 'the kubeconfig file').option('--context <name>', 'the kubeconfig context');
  if (namespaces !== 'none') command.option('-n, --namespace <name>', "the namespace (default: the context's)");
  if (namespaces === 'any') command.option('-A, --all-namespaces', 'every namespace');
  return command;
}

export async function connect(options: ClusterOptions): Promise<Cluster> {
  // client-node is slow to load, and some commands need a cluster only sometimes.
  const { loadConnection } = await import('../kube/kubeconfig.ts');
  const connection = loadConnection(options);
  const namespace = options.namespace ?? connection.namespace;
  return { client: new KubeClient(connection), namespace, scope: options.allNamespaces ? undefined : namespace };
}
