import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import * as names from '../../src/api/installation.ts';
import { LABELS } from '../../src/api/names.ts';
import { settingsSchema } from '../../src/api/settings/operator.ts';
import { findManifest, renderChart } from '../support/chart.ts';
import { CHART, parseManifests } from '../support/cluster.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { attempt, run } from '../support/processes.ts';
import { tool } from '../support/tools.ts';

const { COMPONENTS, DEFAULT_NAMESPACE } = names;
const render = async (values?: object, ...flags: string[]) => parseManifests(await renderChart(values, ...flags));
const settingsIn = (manifests: any[]) =>
  settingsSchema.parse(parse(findManifest(manifests, 'ConfigMap', COMPONENTS.operator).data['config.yaml']));
const drainIn = (manifests: any[]) =>
  parseManifests(findManifest(manifests, 'ConfigMap', COMPONENTS.watchdog).data['drain.yaml']);

test('it passes helm lint, and renders the same twice with no secret in it', async () => {
  await run(tool('helm'), ['lint', '--strict', CHART]);
  const [first, second] = await Promise.all([renderChart(), renderChart()]);
  expect(first).toBe(second);
  const secrets = parseManifests(first).filter(({ kind }) => kind === 'Secret');
  expect(secrets.map(({ data, stringData }) => data ?? stringData)).toEqual(Array(4).fill(undefined));
});

test('it uses the names that the code does, and gives the operator its own defaults', async () => {
  const manifests = await render({ agent: { enabled: true } });
  for (const [kind, name] of [
    ['Deployment', COMPONENTS.watchdog],
    ['DaemonSet', COMPONENTS.agent],
    ['Service', names.OPERATOR_SERVICE],
    ['ConfigMap', names.NO_HOOKS_CONFIG_MAP],
    ['PriorityClass', names.PLACEHOLDER_PRIORITY_CLASS],
  ] as const) {
    expect(findManifest(manifests, kind, name), name).toBeDefined();
  }
  expect(findManifest(manifests, 'ConfigMap', names.PAUSE_CONFIG_MAP)).toBeUndefined();
  const settings = settingsIn(manifests);
  const least = { namespace: DEFAULT_NAMESPACE, image: settings.image, usage: { agent: { enabled: true } } };
  expect(settings).toEqual(settingsSchema.parse(least));
});

test("PAST's own pods use the default scheduler, and its extender is ignorable and nodeCacheCapable", async () => {
  const manifests = await render({ agent: { enabled: true } });
  const specs = [...manifests, ...drainIn(manifests)].flatMap(({ spec }) => spec?.template?.spec ?? []);
  expect(specs.map(({ schedulerName }) => schedulerName)).toEqual(Array(6).fill(undefined));
  const { extenders } = parse(findManifest(manifests, 'ConfigMap', COMPONENTS.scheduler).data['config.yaml']);
  expect(extenders).toMatchObject([{ ignorable: true, nodeCacheCapable: true }]);
});

test("the webhook fails open within 2 s, and selects only what opts in, outside PAST's namespace", async () => {
  const { webhooks } = findManifest(await render(), 'MutatingWebhookConfiguration', names.WEBHOOK_CONFIGURATION);
  expect(webhooks).toMatchObject(Array(2).fill({ failurePolicy: 'Ignore', timeoutSeconds: 2, sideEffects: 'None' }));
  for (const { namespaceSelector, objectSelector } of webhooks) {
    const terms = [...namespaceSelector.matchExpressions, ...objectSelector.matchExpressions];
    expect(terms).toContainEqual({ key: LABELS.mode, operator: 'In', values: ['enforce'] });
    expect(terms).toContainEqual(
      expect.objectContaining({ operator: 'NotIn', values: ['kube-system', DEFAULT_NAMESPACE] }),
    );
  }
});

test('values reach the operator, and a change to them restarts it', async () => {
  const prometheus = { url: 'https://prometheus.example', bearerTokenFile: '/prometheus/token' };
  const [plain, changed] = await Promise.all([
    render(),
    render({
      prometheus: { ...prometheus, secretName: 'token' },
      profiles: { maxPerNamespace: 1_000_000 },
      scheduler: { enabled: false },
    }),
  ]);
  expect(settingsIn(changed)).toMatchObject({
    usage: { prometheus },
    profiles: { maxPerNamespace: 1_000_000 },
    schedulerName: 'default-scheduler',
    schedulerLease: { namespace: 'kube-system', name: 'kube-scheduler' },
  });
  const annotations = (manifests: any[]) =>
    findManifest(manifests, 'Deployment', COMPONENTS.operator).spec.template.metadata.annotations;
  expect(annotations(changed)).not.toEqual(annotations(plain));
});

test.each([
  ['1.32', 'v1.32.0'],
  ['v1.33.5-eks-113cf36', 'v1.33.5'],
  ['v1.31.9-gke.1044000', 'v1.31.9'],
  ['v1.30.2+k3s1', 'v1.30.2'],
])('on Kubernetes %s it runs kube-scheduler %s', async (version, tag) => {
  const scheduler = findManifest(await render({}, `--kube-version=${version}`), 'Deployment', COMPONENTS.scheduler);
  expect(scheduler.spec.template.spec.containers[0].image).toBe(`registry.k8s.io/kube-scheduler:${tag}`);
});

test.each([
  [{ agent: { enable: true } }, "'enable' not allowed"],
  [{ operator: { replicas: 0 } }, '/operator/replicas'],
  [{ watchdog: { patience: 'soon' } }, '/watchdog/patience'],
  [{ pools: [{ name: 'spot', nodeSelector: {}, pricePerNodeHour: -1 }] }, '/pools/0/pricePerNodeHour'],
  [{ schedulerName: 'default-scheduler' }, 'two schedulers'],
  [{ prometheus: { labels: { cluster: 'ci' } } }, 'prometheus.url is not'],
  [{ prometheus: { url: 'prometheus:9090' } }, 'prometheus.url must start with'],
  [{ prometheus: { url: 'http://p', caFile: '/prometheus/ca.crt' } }, 'prometheus.secretName'],
  [{ networkPolicy: { metricsFrom: [{ podSelector: {} }] } }, 'networkPolicy.enabled is not'],
])('it refuses %j', async (values, message) => {
  await expect(renderChart(values)).rejects.toThrow(message);
});

test('it keeps the CRDs from Helm, Argo CD and Flux, and has a disruption budget only for several replicas', async () => {
  const manifests = await render({ operator: { replicas: 1 } });
  const crds = manifests.filter(({ kind }) => kind === 'CustomResourceDefinition');
  expect(crds.map(({ spec }) => spec.names.kind).sort()).toEqual(['TestProfile', 'TestRun']);
  for (const { metadata, spec } of crds) {
    expect(spec).toEqual(parse(readFileSync(join(CHART, `../../crds/${spec.names.plural}.yaml`), 'utf8')).spec);
    expect(metadata.annotations).toEqual({
      'helm.sh/resource-policy': 'keep',
      'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
      'kustomize.toolkit.fluxcd.io/prune': 'disabled',
    });
  }
  const budgets = manifests.filter(({ kind }) => kind === 'PodDisruptionBudget');
  expect(budgets.map(({ metadata }) => metadata.name)).toEqual([COMPONENTS.scheduler]);
});

describe('on an API server', () => {
  let cluster: ControlPlane;
  beforeAll(async () => {
    cluster = await startControlPlane();
    await cluster.kubectl(['create', 'namespace', DEFAULT_NAMESPACE]);
    await cluster.kubectl(['label', 'namespace', DEFAULT_NAMESPACE, 'pod-security.kubernetes.io/warn=restricted']);
  });
  afterAll(() => cluster?.stop());

  /** Resolves to the API server's warnings and errors. */
  async function dryRun(values: object): Promise<string> {
    const manifests = await render(values);
    const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [...manifests, ...drainIn(manifests)] });
    const args = ['create', '--dry-run=server', '--validate=strict', '--filename=-'];
    return (await attempt(tool('kubectl'), args, { input, env: cluster.env })).stderr;
  }

  test.each([
    {},
    { scheduler: { enabled: false }, webhook: { enabled: false }, networkPolicy: { enabled: true } },
    {
      image: { tag: '1234567', digest: `sha256:${'0'.repeat(64)}` },
      imagePullSecrets: [{ name: 'registry' }],
      priorityClassName: 'system-cluster-critical',
      podLabels: { team: 'ci' },
      podAnnotations: { note: 'a: b' },
      podSecurityContext: { runAsUser: null, runAsGroup: null },
      operator: { nodeSelector: { pool: 'system' }, tolerations: [{ operator: 'Exists' }] },
      prometheus: { url: 'http://prometheus', secretName: 'token' },
      networkPolicy: { enabled: true, metricsFrom: [{ namespaceSelector: {} }] },
    },
  ])('every object is valid and passes the restricted level with %j', async (values) => {
    expect(await dryRun(values)).toBe('');
  });

  test('the agent breaks that level by its host path alone', async () => {
    const warnings = await dryRun({ agent: { enabled: true }, networkPolicy: { enabled: true } });
    expect(warnings).toMatch(/^Warning: .*"restricted:latest": restricted volume types \([^)]*"hostPath"\)\n$/);
  });
});
