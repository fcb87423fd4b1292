// Checks of PAST's own parts.
import type { V1Pod } from '@kubernetes/client-node';
import { type Component, COMPONENTS, componentSelector, LEASES, PAUSE_CONFIG_MAP } from '../../api/installation.ts';
import { KINDS } from '../../api/kinds.ts';
import { API_VERSION } from '../../api/names.ts';
import { ignoring } from '../../kube/errors.ts';
import { CLUSTER_ROLES, DAEMON_SETS, DEPLOYMENTS } from '../../kube/installation.ts';
import { LeaseObserver } from '../../kube/lease.ts';
import { CONFIG_MAPS, LEASES as LEASE_OBJECTS, PODS, type Ref } from '../../kube/resources.ts';
import { sleep } from '../../kube/time.ts';
import { fault, type Finding, ok, type Patient, warning } from './finding.ts';

const REAPPLY = 'Run helm upgrade, or apply the manifests again.';
/** Leases are renewed every 2 s. */
const RENEWAL_SECONDS = 4;

export async function checkCrds({ client }: Patient): Promise<Finding> {
  const served = await client
    .call<{ resources: { kind: string }[] }>('GET', `/apis/${API_VERSION}`)
    .catch(ignoring(404));
  const absent = KINDS.filter(({ kind }) => !served?.resources.some((each) => each.kind === kind));
  if (absent.length === 0) return ok(`${API_VERSION} is served`);
  return fault(
    `no CRD for ${absent.map(({ kind }) => kind).join(' or ')}`,
    'Run helm upgrade with crds.install=true, or kubectl apply -f crds/.',
  );
}

export async function checkOperator(patient: Patient): Promise<Finding> {
  const { namespace } = patient;
  const replicas = await checkDeployment(patient, 'operator');
  if (replicas.status === 'fault' || (await isRenewed(patient, { namespace, name: LEASES.planner }))) return replicas;
  return fault('no replica holds the planner Lease', `Read ${logsOf(patient, 'operator')}.`);
}

export async function checkScheduler(patient: Patient): Promise<Finding> {
  const { client, namespace, settings } = patient;
  const lease = settings.schedulerLease;
  if (lease) {
    if (await isRenewed(patient, lease)) return ok("the cluster's own scheduler is running");
    return fault(
      `nothing renews the Lease ${lease.namespace}/${lease.name}, so PAST prepares no pods`,
      "Set scheduler.existingLease to your scheduler's Lease.",
    );
  }

  const deployment = await client.get(DEPLOYMENTS, { namespace, name: COMPONENTS.scheduler });
  const image = /:v1\.(\d+)/.exec(deployment?.spec?.template.spec?.containers[0]?.image ?? '')?.[1];
  const { gitVersion } = await client.call<{ gitVersion: string }>('GET', '/version');
  const minorsBehind = Number(gitVersion.split('.')[1]) - Number(image);
  const skew = [
    `kube-scheduler is 1.${image}, but the cluster is ${gitVersion}`,
    'Run helm upgrade. With helm template, pass --kube-version; or set scheduler.image.tag.',
  ] as const;
  // Kubernetes supports a scheduler of the API server's minor version, or of the one before.
  if (minorsBehind < 0 || minorsBehind > 1) return fault(...skew);

  const replicas = await checkDeployment(patient, 'scheduler');
  if (replicas.status === 'fault') return replicas;
  if (!(await isRenewed(patient, { namespace, name: LEASES.scheduler }))) {
    return fault('no replica holds the scheduler Lease', `Read ${logsOf(patient, 'scheduler')}.`);
  }
  return minorsBehind === 1 ? warning(...skew) : replicas;
}

export async function checkWatchdog(patient: Patient): Promise<Finding> {
  const replicas = await checkDeployment(patient, 'watchdog');
  if (replicas.status === 'fault' || (await patient.client.get(CLUSTER_ROLES, { name: COMPONENTS.drain }))) {
    return replicas;
  }
  return fault(
    'it has not prepared the drain, so an uninstall could strand pods',
    `Read ${logsOf(patient, 'watchdog')}. A policy may be refusing the objects named ${COMPONENTS.drain}.`,
  );
}

export async function checkAgent(patient: Patient): Promise<Finding> {
  const { client, namespace, settings } = patient;
  if (!settings.usage.agent.enabled) return ok('not enabled');
  const agents = await client.get(DAEMON_SETS, { namespace, name: COMPONENTS.agent });
  if (!agents) return fault(`the DaemonSet ${COMPONENTS.agent} is missing`, REAPPLY);
  const { numberReady = 0, desiredNumberScheduled = 0, currentNumberScheduled } = agents.status ?? {};
  if (desiredNumberScheduled > 0 && !currentNumberScheduled) {
    return fault(
      'none of its pods could be created',
      `It mounts a host path: kubectl label --overwrite namespace ${namespace} pod-security.kubernetes.io/enforce=privileged`,
    );
  }
  return judgeReplicas(patient, 'agent', numberReady, desiredNumberScheduled);
}

export async function checkPause({ client, namespace }: Patient): Promise<Finding> {
  const pause = await client.get(CONFIG_MAPS, { namespace, name: PAUSE_CONFIG_MAP });
  if (!pause) return ok('not paused');
  const reason = pause.data?.reason ? `: ${pause.data.reason}` : '';
  return warning(`paused since ${String(pause.metadata?.creationTimestamp)}${reason}`, 'Run past resume.');
}

async function checkDeployment(patient: Patient, component: Component): Promise<Finding> {
  const deployment = await patient.client.get(DEPLOYMENTS, {
    namespace: patient.namespace,
    name: COMPONENTS[component],
  });
  if (!deployment) return fault(`the Deployment ${COMPONENTS[component]} is missing`, REAPPLY);
  if (deployment.spec?.replicas === 0) return fault('it is scaled to zero', REAPPLY);
  const refusal = deployment.status?.conditions?.find(({ type }) => type === 'ReplicaFailure');
  if (refusal) return fault(`its pods are refused: ${refusal.message}`, 'Change the quota, the policy or the values.');
  return judgeReplicas(patient, component, deployment.status?.readyReplicas ?? 0, deployment.spec?.replicas ?? 1);
}

async function judgeReplicas(patient: Patient, component: Component, ready: number, wanted: number): Promise<Finding> {
  const count = `${ready} of ${wanted} ready`;
  if (ready >= wanted && ready > 0) return ok(count);
  const selection = { namespace: patient.namespace, labelSelector: componentSelector(component) };
  const cause = (await patient.client.list(PODS, selection)).map(whyNotReady).find(Boolean);
  const remedy = /ImagePull|ImageNeverPull|InvalidImageName/.test(cause ?? '')
    ? `Set ${component === 'scheduler' ? 'scheduler.' : ''}image.repository and its tag to an image that the nodes can pull.`
    : `Read kubectl -n ${patient.namespace} describe pods -l ${selection.labelSelector}.`;
  return (ready === 0 ? fault : warning)(cause ? `${count} (${cause})` : count, remedy);
}

function whyNotReady({ status }: V1Pod): string | undefined {
  const unscheduled = status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'False');
  return unscheduled?.message ?? status?.containerStatuses?.find(({ state }) => state?.waiting)?.state?.waiting?.reason;
}

/** This machine's clock may be wrong, so a Lease that looks old is watched for a renewal. */
async function isRenewed({ client }: Patient, ref: Ref): Promise<boolean> {
  if (!(await client.get(LEASE_OBJECTS, ref))) return false;
  const observer = new LeaseObserver(client, ref);
  const renewed = new AbortController();
  observer.cache.subscribe(() => observer.fresh && renewed.abort());
  await Promise.race([observer.cache.run(renewed.signal), sleep(RENEWAL_SECONDS, renewed.signal)]);
  renewed.abort();
  return observer.fresh;
}

export function logsOf({ namespace }: Patient, component: Component): string {
  return `kubectl -n ${namespace} logs -l app.kubernetes.io/component=${component}`;
}
