// PAST never turns a pod that would be admitted into one that is refused. The API server itself is the judge.
import type { V1Container, V1LimitRange, V1Pod } from '@kubernetes/client-node';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { OPTIONS } from '../../src/api/adoption.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../../src/api/names.ts';
import { LIMIT_RANGES, PODS, RESOURCE_QUOTAS } from '../../src/kube/resources.ts';
import { admitTest } from '../../src/pods/admit.ts';
import { ownContainers } from '../../src/pods/containers.ts';
import type { NamespaceLimits } from '../../src/pods/namespace-limits.ts';
import { viewNode } from '../../src/pods/node.ts';
import { viewPod } from '../../src/pods/pod.ts';
import { effectiveLimits, effectiveRequests } from '../../src/pods/requests.ts';
import { ProfileLibrary } from '../../src/profile/library.ts';
import { node } from '../support/builders.ts';
import { container } from '../support/ci-pods.ts';
import { teach, type Use } from '../support/ci-profiles.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
beforeAll(async () => void (cluster = await startControlPlane()));
afterAll(() => cluster?.stop());

const tryOut = (pod: V1Pod) => cluster.client.create(PODS, pod, { query: { dryRun: 'All' } });

function podIn(namespace: string, spec: object, annotations = {}): V1Pod {
  const metadata = { namespace, name: 'p', annotations: { [ANNOTATIONS.profile]: 'k', ...annotations } };
  return { metadata, spec: { restartPolicy: 'Never', containers: [], ...spec } };
}

/** `asAdmitted` is the pod as its earlier runs were. */
function prepared(pod: V1Pod, asAdmitted: V1Pod, use: Use, limits: NamespaceLimits): V1Pod {
  const library = new ProfileLibrary();
  teach(library, asAdmitted, 'k', use);
  const settings = { schedulerName: 'past', image: 'past', imagePullPolicy: 'Never' as const, pools: [] };
  const nodes = () => [viewNode(node('n', { cpu: 64, memory: '256Gi' }), [])];
  return admitTest(pod, { settings, library, limits: () => limits, nodes, healthy: () => true }).pod;
}

const resources = fc.constantFrom(
  undefined,
  { requests: { cpu: '1', memory: '512Mi' } },
  { requests: { cpu: '1050m' }, limits: { cpu: '1100m', memory: '1G' } },
  { requests: { cpu: '900m', memory: '700M' }, limits: { cpu: '2', memory: '1G' } },
  { limits: { cpu: '1', memory: '1Gi' } },
);
const extra = (name: string, more = {}) =>
  fc.option(
    resources.map((each) => ({ name, image: 'i', resources: each, ...more })),
    { freq: 2 },
  );
const specs = fc
  .tuple(resources, extra('b'), extra('side', { restartPolicy: 'Always' }), extra('init'))
  .map(([own, b, ...init]) => ({
    containers: [{ name: 'a', image: 'i', resources: own }, b].filter(Boolean),
    initContainers: init.filter(Boolean),
  }));
const usage = fc.tuple(fc.constantFrom(0.01, 0.7, 5), fc.constantFrom(10, 600, 5000));
const uses = fc.record({ a: usage, b: usage, side: usage, init: usage });

test.each<[string, object[]]>([
  ['no LimitRange', []],
  ['minimums', [{ type: 'Container', min: { cpu: '800m', memory: '300M' } }]],
  ['defaults', [{ type: 'Container', default: { cpu: '2', memory: '1G' }, defaultRequest: { cpu: '1' } }]],
  ['ratios', [{ type: 'Container', maxLimitRequestRatio: { cpu: '1.1', memory: '3' } }]],
  ['a pod range', [{ type: 'Pod', min: { cpu: '900m' }, max: { cpu: '3' }, maxLimitRequestRatio: { memory: '2' } }]],
])('sizing passes %s', async (_, items) => {
  const namespace = await cluster.namespace();
  const range = { metadata: { namespace, name: 'range' }, spec: { limits: items } } as V1LimitRange;
  const limits = {
    limitRanges: items.length > 0 ? [await cluster.client.create(LIMIT_RANGES, range)] : [],
    quotas: [],
  };
  let resized = 0;
  const property = fc.asyncProperty(specs, uses, fc.boolean(), async (spec, use, lowerGuaranteed) => {
    const pod = podIn(namespace, spec, { [OPTIONS.lowerGuaranteed]: String(lowerGuaranteed) });
    const stock = await tryOut(pod).catch(() => undefined);
    fc.pre(stock !== undefined);
    const after = await tryOut(prepared(pod, stock, use, limits));
    const limitsOf = (each: V1Pod) => ownContainers(each).map(({ resources }) => resources?.limits);
    expect(limitsOf(after)).toEqual(limitsOf(stock));
    expect(effectiveLimits(after)).toEqual(effectiveLimits(stock));
    expect(viewPod(after)).toMatchObject({ initGate: 'closed', declared: effectiveRequests(stock) });
    if (stock.status!.qosClass === 'Guaranteed' && !lowerGuaranteed) expect(after.status!.qosClass).toBe('Guaranteed');
    if (effectiveRequests(after).cpuCores !== effectiveRequests(stock).cpuCores) resized++;
  });
  await fc.assert(property, { seed: 4, numRuns: 60 });
  expect(resized).toBeGreaterThan(5);
});

test('a pod that just fits its quota is admitted with its gate, and is not raised', async () => {
  const namespace = await cluster.namespace();
  const hard = { 'requests.cpu': '1', 'requests.memory': '512Mi', 'limits.cpu': '2', 'limits.memory': '1Gi' };
  const quota = await cluster.client.create(RESOURCE_QUOTAS, {
    metadata: { namespace, name: 'quota' },
    spec: { hard },
  });
  const used = Object.fromEntries(Object.keys(hard).map((name) => [name, '0']));
  await cluster.client.patch(
    RESOURCE_QUOTAS,
    { namespace, name: 'quota' },
    { status: { hard, used } },
    { subresource: 'status' },
  );
  const own = { requests: { cpu: '1', memory: '512Mi' }, limits: { cpu: '2', memory: '1Gi' } };
  const pod = podIn(namespace, { containers: [{ name: 'a', image: 'i', resources: own }] });
  const sized = (quotas: NamespaceLimits['quotas']) =>
    tryOut(prepared(pod, pod, { a: [2, 900] }, { limitRanges: [], quotas }));

  await until('the quota to refuse a raised pod', () =>
    sized([]).then(
      () => false,
      ({ message }) => /exceeded quota/.test(message),
    ),
  );
  expect(viewPod(await sized([quota]))).toMatchObject({ initGate: 'closed', requests: effectiveRequests(pod) });
});

test.each<[string, Partial<V1Container>]>([
  ['BestEffort', { resources: undefined }],
  ['Burstable', {}],
  ['Guaranteed', { resources: { limits: { cpu: '1', memory: '1Gi' } } }],
])('the init gate of a %s pod passes `restricted`, keeps the class and holds no token', async (qosClass, more) => {
  const namespace = await cluster.namespace('restricted', { 'pod-security.kubernetes.io/enforce': 'restricted' });
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const pod = podIn(namespace, { containers: [container('a', '1', '1Gi', { securityContext, ...more })] });
  const { spec, status } = await tryOut(prepared(pod, pod, {}, { limitRanges: [], quotas: [] }));
  const mountsOf = ({ volumeMounts = [] }: V1Container) => [...new Set(volumeMounts.map(({ name }) => name))];
  expect(status!.qosClass).toBe(qosClass);
  expect(mountsOf(spec!.initContainers![0]!)).toEqual([INIT_GATE_CONTAINER]);
  expect(mountsOf(spec!.containers[0]!)).toEqual([expect.stringMatching(/^kube-api-access/)]);
});
