// The kinds of object that make up an installation, beyond those in resources.ts.
import type {
  V1ClusterRole,
  V1ClusterRoleBinding,
  V1DaemonSet,
  V1Deployment,
  V1MutatingWebhookConfiguration,
} from '@kubernetes/client-node';
import { COMPONENTS } from '../api/installation.ts';
import type { KubeClient } from './client.ts';
import { resource } from './resources.ts';

const RBAC = 'rbac.authorization.k8s.io/v1';

export const DEPLOYMENTS = resource<V1Deployment>('apps/v1', 'Deployment', 'deployments');
export const DAEMON_SETS = resource<V1DaemonSet>('apps/v1', 'DaemonSet', 'daemonsets');
export const CLUSTER_ROLES = resource<V1ClusterRole>(RBAC, 'ClusterRole', 'clusterroles');
const CLUSTER_ROLE_BINDINGS = resource<V1ClusterRoleBinding>(RBAC, 'ClusterRoleBinding', 'clusterrolebindings');
export const WEBHOOK_CONFIGURATIONS = resource<V1MutatingWebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);

/** The namespace that PAST is installed in, from an object that no tenant can forge. */
export async function findInstallation(client: KubeClient): Promise<string | undefined> {
  const binding = await client.get(CLUSTER_ROLE_BINDINGS, { name: COMPONENTS.operator });
  return binding?.subjects?.[0]?.namespace;
}
