import { type Command, InvalidArgumentError } from 'commander';
import { UserError } from '../api/errors.ts';
import { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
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

/** An object's name, which must not change the meaning of the address that it becomes a part of. */
export function nameArgument(text: string): string {
  if (/^[a-z0-9][-a-z0-9.]{0,252}$/.test(text)) return text;
  throw new InvalidArgumentError('It must be a name of lower-case letters, digits, dashes and dots.');
}

/** An empty one, as from an unset variable, means the context's, as it does to kubectl. */
function namespaceArgument(text: string): string {
  return text && nameArgument(text);
}

/** kubectl's connection flags; `namespaces` adds -n (`one`), or -n and -A (`any`). */
export function addClusterOptions(command: Command, namespaces: 'none' | 'one' | 'any'): Command {
  command.option('--kubeconfig <file>', 'the kubeconfig file').option('--context <name>', 'the kubeconfig context');
  if (namespaces !== 'none')
    command.option('-n, --namespace <name>', "the namespace (default: the context's)", namespaceArgument);
  if (namespaces === 'any') command.option('-A, --all-namespaces', 'every namespace');
  return command;
}

export async function connect(options: ClusterOptions): Promise<Cluster> {
  // client-node is slow to load, and some commands need a cluster only sometimes.
  const { loadConnection } = await import('../kube/kubeconfig.ts');
  const connection = loadConnection(options);
  const namespace = options.namespace || connection.namespace;
  return { client: new KubeClient(connection), namespace, scope: options.allNamespaces ? undefined : namespace };
}

/** Names a `scope` in a sentence. */
export function placeOf(scope: string | undefined): string {
  return scope === undefined ? 'any namespace' : `namespace ${scope}`;
}

/** For `.catch` on a list or a creation of one of PAST's kinds. */
export function explainAbsence(error: unknown): never {
  if (!hasCode(error, 404) || error.message.startsWith('namespaces ')) throw error;
  throw new UserError('PAST is not installed in this cluster: it has no TestRun and TestProfile CRDs');
}
