// What happens to waiting pods when PAST is removed.
//
// A pod's schedulerName cannot change, and a pod may not fit for hours, so a scheduler has to outlive the uninstall.
// That is the drain: a Deployment with its own account, in no manifest, and so out of reach of whatever deletes one.
// It releases the pods, schedules them as they come to fit, and then removes itself.
import type { V1ObjectMeta, V1Pod } from '@kubernetes/client-node';
import { toSeconds } from '../../api/duration.ts';
import { COMPONENTS, componentSelector } from '../../api/installation.ts';
import { KubeClient } from '../../kube/client.ts';
import { CLUSTER_ROLES, DEPLOYMENTS } from '../../kube/installation.ts';
import { NAMESPACES, pathOf, refOf, resource, SERVICE_ACCOUNTS } from '../../kube/resources.ts';
import { countHeld, findHeld, findPods } from '../release.ts';

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: V1ObjectMeta;
}

export interface Installation {
  namespace: string;
  /** Absent when the scheduler is the cluster's own, which stays. */
  schedulerName?: string;
}

export const TOKEN_SECONDS = 3600;

/** Owns the drain's other objects. */
const OWNER = { name: COMPONENTS.drain };

/** The drain's rights, granted ahead of need: by then the watchdog's own may be gone. */
export class StandbyDrain {
  /** Acts as the drain's account. */
  readonly client: KubeClient;
  private readonly deployment: Manifest;
  private readonly owner: Manifest;

  private constructor(client: KubeClient, deployment: Manifest, owner: Manifest) {
    this.client = client;
    this.deployment = deployment;
    this.owner = owner;
  }

  /** Applies all the manifests but the Deployment. */
  static async prepare(client: KubeClient, namespace: string, manifests: Manifest[]): Promise<StandbyDrain> {
    const ofKind = (...kinds: string[]): Manifest[] =>
      kinds.flatMap((kind) => manifests.filter((m) => m.kind === kind));
    // So that deleting the namespace leaves no rights behind.
    const home = await client.call<Manifest>('GET', pathOf(NAMESPACES, { name: namespace }));
    const owner = await apply(client, ofKind('ClusterRole')[0]!, home);
    for (const manifest of ofKind('ServiceAccount', 'Role', 'RoleBinding', 'ClusterRoleBinding')) {
      await apply(client, manifest, owner);
    }
    const { status } = await client.call<{ status: { token: string } }>(
      'POST',
      pathOf(SERVICE_ACCOUNTS, { namespace, name: COMPONENTS.drain }, 'token'),
      { spec: { expirationSeconds: TOKEN_SECONDS } },
    );
    const { connection } = client;
    const headers = { authorization: `Bearer ${status.token}` };
    const asDrain = new KubeClient({
      ...connection,
      credentials: async () => ({ ...(await connection.credentials()), headers }),
    });
    return new StandbyDrain(asDrain, ofKind('Deployment')[0]!, owner);
  }

  async isIntact(): Promise<boolean> {
    const owner = await this.client.get(CLUSTER_ROLES, OWNER).catch(() => undefined);
    return owner?.metadata?.uid === this.owner.metadata.uid;
  }

  async start(): Promise<void> {
    await apply(this.client, this.deployment, this.owner);
  }
}

function apply(client: KubeClient, manifest: Manifest, owner: Manifest): Promise<Manifest> {
  const { apiVersion, kind, metadata } = owner;
  const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
  return client.patch(
    resource<Manifest>(manifest.apiVersion, manifest.kind, `${manifest.kind.toLowerCase()}s`),
    refOf(manifest),
    { ...manifest, metadata: { ...manifest.metadata, ownerReferences } },
    { type: 'apply', query: { fieldManager: COMPONENTS.watchdog, force: true } },
  );
}

/** Removes the drain and its rights. */
export function removeDrain(client: KubeClient): Promise<void> {
  return client.delete(CLUSTER_ROLES, OWNER);
}

export async function isDeployed(client: KubeClient, namespace: string, name: string): Promise<boolean> {
  const deployment = await client.get(DEPLOYMENTS, { namespace, name });
  return deployment !== undefined && !deployment.metadata?.deletionTimestamp;
}

/** Whether no operator is left to prepare another pod. */
export async function isOperatorGone(client: KubeClient, namespace: string): Promise<boolean> {
  if (await isDeployed(client, namespace, COMPONENTS.operator)) return false;
  // A pod on a lost node stays listed long after its time to stop.
  const runs = ({ metadata, status }: V1Pod): boolean =>
    status?.phase === 'Running' &&
    (!metadata?.deletionTimestamp || toSeconds(metadata.deletionTimestamp) > Date.now() / 1000);
  return (await findPods(client, { namespace, labelSelector: componentSelector('operator') }, runs)).length === 0;
}

/** Whether no pod needs anything of PAST's any more, nor can come to. */
export async function isDrained(client: KubeClient, { namespace, schedulerName }: Installation): Promise<boolean> {
  if (!(await isOperatorGone(client, namespace))) return false;
  if (countHeld(await findHeld(client, { namespace, finalizers: 'all' })) > 0) return false;
  if (!schedulerName) return true;
  const fieldSelector = `spec.schedulerName=${schedulerName},spec.nodeName=,status.phase=Pending`;
  return (await findPods(client, { fieldSelector }, (pod) => !pod.metadata?.deletionTimestamp)).length === 0;
}
