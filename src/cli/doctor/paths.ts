// Checks that pods really pass through PAST. Each of these paths fails open, so nothing else shows that one is broken.
import type { V1Pod } from '@kubernetes/client-node';
import { POOL_LABEL, SKIPPED_ANNOTATION } from '../../api/adoption.ts';
import { toSeconds } from '../../api/duration.ts';
import { messageOf } from '../../api/errors.ts';
import { LEASES as PAST_LEASES, UNPLANNED_ANNOTATION, WEBHOOK_CONFIGURATION } from '../../api/installation.ts';
import { ANNOTATIONS, LABELS } from '../../api/names.ts';
import { listed } from '../../engine/pipeline/summary.ts';
import { hasCode } from '../../kube/errors.ts';
import { WEBHOOK_CONFIGURATIONS } from '../../kube/installation.ts';
import { keyOf, LEASES, NAMESPACES, pathOf, PODS, refOf } from '../../kube/resources.ts';
import { findPods } from '../../operator/release.ts';
import { isManaged } from '../../pods/pod.ts';
import { modeOf } from '../../pods/policy.ts';
import { humanCount } from '../../report/units.ts';
import { logsOf } from './components.ts';
import { fault, type Finding, ok, type Patient, warning } from './finding.ts';

const RECENT_PODS = 5;

/** Creates a pod as a dry run, which calls the webhook and stores nothing. */
export async function checkWebhook(patient: Patient): Promise<Finding> {
  const { client, settings } = patient;
  const configuration = await client.get(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION });
  const enforced = await client.list(NAMESPACES, { labelSelector: `${LABELS.mode}=enforce` });
  if (!configuration) {
    if (enforced.length === 0) return ok('not installed, and no namespace needs it');
    return fault('it is not installed, so no namespace is enforced', 'Run helm upgrade with webhook.enabled=true.');
  }
  if (configuration.webhooks?.some(({ clientConfig }) => !clientConfig.caBundle)) {
    const remedy = settings.certManager ? "Check cert-manager's CA injector." : `Read ${logsOf(patient, 'operator')}.`;
    return fault('it has no caBundle, so the API server does not trust it', remedy);
  }

  const names = enforced.map((each) => refOf(each).name);
  const namespace = names.find((name) => name !== patient.namespace && name !== 'kube-system') ?? 'default';
  const { metadata } = await client.create(PODS, probePod(namespace, settings.image), { query: { dryRun: 'All' } });
  if (metadata?.labels?.[LABELS.managed] || metadata?.annotations?.[SKIPPED_ANNOTATION]) {
    return ok('the API server reaches it');
  }
  return fault(
    `it did not answer for a trial pod in ${namespace}`,
    `Once the operator is ready, let the control plane reach its pods on port ${settings.listen.webhookPort}. Firewalls of private clusters block that.`,
  );
}

function probePod(namespace: string, image: string): V1Pod {
  const amounts = { cpu: '100m', memory: '128Mi' };
  const container = {
    name: 'doctor',
    image,
    resources: { requests: amounts, limits: amounts },
    securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } },
  };
  return {
    metadata: {
      namespace,
      generateName: 'past-doctor-',
      labels: { [LABELS.mode]: 'enforce' },
      annotations: { [ANNOTATIONS.profile]: 'past-doctor' },
    },
    spec: {
      restartPolicy: 'Never',
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
      containers: [container],
    },
  };
}

/** The extender writes a planned start with each binding, so a pod without one was bound without it. */
export async function checkExtender(patient: Patient): Promise<Finding> {
  const { client, namespace, settings } = patient;
  const lease = await client.get(LEASES, { namespace, name: PAST_LEASES.planner });
  const sinceSeconds = toSeconds(lease?.spec?.acquireTime ?? new Date());
  const createdSeconds = (pod: V1Pod): number => toSeconds(pod.metadata!.creationTimestamp!);
  const selection = { labelSelector: LABELS.managed, fieldSelector: 'spec.nodeName!=' };
  const wasDuePlan = (pod: V1Pod): boolean =>
    createdSeconds(pod) >= Math.floor(sinceSeconds) && !pod.metadata?.annotations?.[UNPLANNED_ANNOTATION];
  const recent = (await findPods(client, selection, wasDuePlan))
    .sort((a, b) => createdSeconds(b) - createdSeconds(a))
    .slice(0, RECENT_PODS);
  if (recent.length === 0) return { status: 'skipped', message: 'no pod has been scheduled under this planner yet' };
  if (recent.some((pod) => pod.metadata?.annotations?.[ANNOTATIONS.plannedStart])) return ok('the scheduler calls it');
  return fault(
    `the last ${humanCount(recent.length, 'pod')} got a node without it`,
    settings.schedulerLease
      ? `Give your scheduler the configuration in the ConfigMap ${namespace}/past-scheduler, and current keys.`
      : `Look for "Skipping extender" in ${logsOf(patient, 'scheduler')}.`,
  );
}

export async function checkUsage({ client, namespace, settings }: Patient): Promise<Finding> {
  const { metricsServer, agent, prometheus } = settings.usage;
  const others = [...(agent.enabled ? ['the agent'] : []), ...(prometheus ? ['Prometheus'] : [])];
  const configured = others.length > 0 ? [`set to read ${others.join(' and ')}`] : [];
  if (!metricsServer.enabled) {
    if (others.length > 0) return ok(configured.join());
    return warning(
      'no source is on, so PAST learns nothing',
      'Set agent.enabled, prometheus.url or metricsServer.enabled.',
    );
  }
  try {
    const path = pathOf({ ...PODS, apiVersion: 'metrics.k8s.io/v1beta1' }, { namespace });
    await client.call('GET', path, undefined, { retries: 0 });
    return ok(['metrics-server answers', ...configured].join('; '));
  } catch (error) {
    if (hasCode(error, 403)) throw error;
    const cause = hasCode(error, 404)
      ? 'metrics-server is not installed'
      : `metrics-server fails (${messageOf(error)})`;
    return others.length > 0
      ? warning(`${cause}; ${configured.join()}`, 'Set metricsServer.enabled=false.')
      : fault(`${cause}, so PAST learns nothing`, 'Install it, or set agent.enabled=true or prometheus.url.');
  }
}

/** A pod keeps the scheduler that it was made with, so a change of `schedulerName` leaves those that wait behind. */
export async function checkOrphans({ client, settings }: Patient): Promise<Finding> {
  const fieldSelector = `spec.nodeName=,status.phase=Pending,spec.schedulerName!=${settings.schedulerName}`;
  const orphans = await findPods(client, { labelSelector: LABELS.managed, fieldSelector }, () => true);
  if (orphans.length === 0) return ok('every waiting pod has a scheduler');
  return fault(
    `made for an earlier scheduler name: ${listed(orphans.map((pod) => keyOf(refOf(pod))))}`,
    'Go back to the earlier values until they have started, or delete them.',
  );
}

export async function checkNamespaces({ client }: Patient): Promise<Finding> {
  const namespaces = await client.list(NAMESPACES, { labelSelector: LABELS.mode });
  const misspelt = namespaces.filter(({ metadata }) => modeOf(metadata) !== metadata?.labels?.[LABELS.mode]);
  if (misspelt.length > 0) {
    const names = listed(misspelt.map((each) => refOf(each).name));
    return warning(`an unknown mode counts as off in ${names}`, `Set ${LABELS.mode} to observe, enforce or off.`);
  }
  const count = (mode: string): number => namespaces.filter(({ metadata }) => modeOf(metadata) === mode).length;
  return ok(`${count('observe')} observed, ${count('enforce')} enforced`);
}

export async function checkSharedNodes({ client, namespace, settings }: Patient): Promise<Finding> {
  const ours = new Set<string>();
  const theirs = new Set<string>();
  const fieldSelector = 'spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed';
  for await (const { items } of client.pages(PODS, { fieldSelector })) {
    for (const pod of items) {
      const onEveryNode = pod.metadata?.ownerReferences?.some(({ kind }) => kind === 'DaemonSet' || kind === 'Node');
      if (isManaged(pod, settings.schedulerName)) ours.add(pod.spec!.nodeName!);
      else if (!onEveryNode && ![namespace, 'kube-system'].includes(pod.metadata!.namespace!)) {
        theirs.add(pod.spec!.nodeName!);
      }
    }
  }
  const shared = [...ours].filter((node) => theirs.has(node)).sort();
  if (shared.length === 0) return ok("no node runs both PAST's pods and others");
  return warning(
    `PAST's pods share ${listed(shared)} with pods that it does not schedule, which can fill the room that lowered requests seem to leave`,
    `Give tests nodes of their own: label and taint them with ${POOL_LABEL}=NAME, as docs/operations.md shows.`,
  );
}
