// The one source of the chart's values.yaml, values.schema.json and table of values.
import { z } from 'zod';
import { durationField } from '../../src/api/fields.ts';
import { settingsSchema } from '../../src/api/settings/operator.ts';
import { usageSettingsSchema } from '../../src/api/settings/usage.ts';

const settings = settingsSchema.shape;
const usage = usageSettingsSchema.shape;

const group = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).prefault({} as never);
const flag = (value: boolean, description: string) => z.boolean().default(value).describe(description);
const text = (value: string, description: string) => z.string().default(value).describe(description);
const labels = (description: string) => z.record(z.string(), z.string()).default({}).describe(description);
const object = (value: Record<string, unknown>, description: string) =>
  z.record(z.string(), z.unknown()).default(value).describe(description);
const list = (value: Record<string, unknown>[], description: string) =>
  z.array(z.record(z.string(), z.unknown())).default(value).describe(description);
const replicas = (value: number, description: string) => z.int().min(1).default(value).describe(description);
const pullPolicy = settings.imagePullPolicy.describe('When to pull it.');

function workload(resources: Record<string, unknown>, tolerations: Record<string, unknown>[] = []) {
  return {
    resources: object(resources, 'Requests and limits.'),
    nodeSelector: labels('Labels that its nodes must have.'),
    tolerations: list(tolerations, 'Taints that it tolerates.'),
    affinity: object({}, 'Node and pod affinity.'),
  };
}

export const valuesSchema = z.strictObject({
  image: group({
    repository: text('past-scheduler', "PAST's image. Init gates use it too, so test pods must be able to pull it."),
    tag: text('', "Its tag. Empty means the chart's version."),
    digest: text('', 'A digest to pin it to, as `sha256:...`.'),
    pullPolicy,
  }),
  imagePullSecrets: list([], "Pull secrets for PAST's own pods, as `{name: NAME}`."),

  metricsServer: group({ enabled: flag(true, 'Read usage from metrics-server.') }),
  prometheus: group({
    ...z.object(usage.prometheus.unwrap().shape).partial().shape,
    secretName: z.string().optional().describe('A Secret to mount at `/prometheus`, for the settings that name files.'),
  }),
  agent: group({
    enabled: flag(false, 'Run the agent, which reads cgroups every second. Its namespace must allow host paths.'),
    port: usage.agent.unwrap().shape.port.describe('The port on which it answers the operator.'),
    ...workload({ requests: { cpu: '20m', memory: '64Mi' }, limits: { memory: '128Mi' } }, [{ operator: 'Exists' }]),
  }),

  planner: settings.planner,
  profiles: settings.profiles,
  adoption: settings.adoption,
  capacity: settings.capacity,
  pools: settings.pools.describe('Node pools: `name`, `nodeSelector` and `pricePerNodeHour`.'),
  logLevel: settings.logLevel.describe("The operator's log level."),

  operator: group({
    replicas: replicas(2, 'One plans, and the others stand by.'),
    service: group({
      clusterIP: text('', 'A fixed address for its Service. The scheduler then calls that, and needs no cluster DNS.'),
    }),
    ...workload({ requests: { cpu: '100m', memory: '192Mi' }, limits: { memory: '1Gi' } }),
  }),
  schedulerName: z
    .string()
    .regex(/^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$/)
    .default('')
    .describe("The name on PAST's pods. Empty means `past`, or `default-scheduler` with your own scheduler."),
  scheduler: group({
    enabled: flag(true, 'Run a kube-scheduler for PAST. Turn it off to point your own at the extender.'),
    existingLease: group({
      namespace: text('kube-system', "The namespace of your own scheduler's Lease."),
      name: text('kube-scheduler', "The name of your own scheduler's Lease."),
    }),
    image: group({
      repository: text('registry.k8s.io/kube-scheduler', 'The upstream image, or a mirror of it.'),
      tag: text('', "Its tag. Empty means the cluster's version."),
      pullPolicy,
    }),
    replicas: replicas(2, 'One schedules, and the others stand by.'),
    ...workload({ requests: { cpu: '50m', memory: '96Mi' } }),
  }),
  watchdog: group({
    patience: durationField.default('1m').describe('How long there may be no planner before it releases waiting pods.'),
    replicas: replicas(1, 'They need no leader, since releasing twice does no harm.'),
    ...workload({ requests: { cpu: '10m', memory: '96Mi' }, limits: { memory: '512Mi' } }),
  }),
  webhook: group({
    enabled: flag(true, 'Prepare the pods of namespaces labelled `enforce`. TestRuns do not need it.'),
  }),
  certManager: group({ enabled: flag(false, 'Have cert-manager issue the certificates, in place of the operator.') }),
  crds: group({ install: flag(true, 'Install and upgrade the CRDs. An uninstall keeps them.') }),
  networkPolicy: group({
    enabled: flag(false, "Refuse the connections to PAST's pods that it does not need."),
    metricsFrom: list([], 'The peers that may read the metrics. Empty means all.'),
  }),
  monitoring: group({
    serviceMonitor: flag(false, 'Have the Prometheus Operator scrape the metrics.'),
    alerts: flag(false, 'Install the alert rules, as a PrometheusRule.'),
    dashboard: flag(false, "Install the dashboard, as a ConfigMap for Grafana's sidecar."),
    labels: labels('Labels for those three, such as the `release` that your Prometheus selects.'),
  }),

  priorityClassName: text('', "The priority class of PAST's own pods."),
  podLabels: labels("More labels for PAST's own pods."),
  podAnnotations: labels("More annotations for PAST's own pods."),
  podSecurityContext: object(
    { runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: { type: 'RuntimeDefault' } },
    'On OpenShift, set `runAsUser` and `runAsGroup` to null.',
  ),

  // Helm passes these to a chart that is another's dependency.
  global: z.unknown().optional(),
  enabled: z.unknown().optional(),
});
