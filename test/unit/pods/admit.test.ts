import type { V1Pod } from '@kubernetes/client-node';
import { describe, expect, test } from 'vitest';
import { KEPT_ANNOTATION, OPTIONS, POOL_LABEL, SKIPPED_ANNOTATION } from '../../../src/api/adoption.ts';
import { toTimestamp } from '../../../src/api/duration.ts';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../../../src/api/names.ts';
import { MEBIBYTE } from '../../../src/api/resources.ts';
import { accountOf, totalsByMode } from '../../../src/pods/accounts.ts';
import { admit, admitTest, type Admitting } from '../../../src/pods/admit.ts';
import { viewNode } from '../../../src/pods/node.ts';
import { jsonPatch } from '../../../src/pods/patch.ts';
import { viewPod } from '../../../src/pods/pod.ts';
import { effectiveRequests, requestOf } from '../../../src/pods/requests.ts';
import { trimPod } from '../../../src/pods/trim.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import { node } from '../../support/builders.ts';
import { CI_PODS, container, inNamespace } from '../../support/ci-pods.ts';
import { teach, type Use } from '../../support/ci-profiles.ts';

const KEY = 'gitlab/42/unit';
const LIGHT: Use = { build: [0.8, 200], helper: [0.02, 20] };
const HEAVY: Use = { build: [6, 40_000], helper: [0.02, 20] };

function gitlab(spec: object = {}, labels = {}, annotations = {}): V1Pod {
  const pod = inNamespace('ci', CI_PODS.gitlab('unit', 1).pod);
  Object.assign(pod.spec!, spec);
  Object.assign(pod.metadata!.labels!, labels);
  Object.assign(pod.metadata!.annotations!, annotations);
  return pod;
}

function clusterFor(pod?: V1Pod, use = LIGHT, options = {}, more: Partial<Admitting> = {}): Admitting {
  const library = new ProfileLibrary();
  if (pod) teach(library, pod, KEY, use);
  return {
    settings: { schedulerName: 'past', image: 'past:1', imagePullPolicy: 'IfNotPresent', pools: [] },
    library,
    namespace: () => ({ metadata: { labels: { [LABELS.mode]: 'enforce', ...options } } }),
    limits: () => ({ limitRanges: [], quotas: [] }),
    nodes: () => [viewNode(node('n', { cpu: 16, memory: '16Gi' }), [])],
    healthy: () => true,
    ...more,
  };
}

function admitted(pod: V1Pod, use = LIGHT, options = {}, more: Partial<Admitting> = {}): V1Pod {
  const before = structuredClone(pod);
  const after = admit(pod, 'uid', clusterFor(pod, use, options, more)).pod;
  expect(pod).toEqual(before);
  return after;
}

const requests = (pod: V1Pod, name = 'build') => {
  const found = [...(pod.spec!.initContainers ?? []), ...pod.spec!.containers].find((each) => each.name === name)!;
  return { cpu: requestOf(found, 'cpu'), mebibytes: requestOf(found, 'memory') / MEBIBYTE };
};

describe('preparing', () => {
  test('a pod whose pool has no node keeps its requests, which are all that an autoscaler sees', () => {
    const elsewhere = gitlab({ nodeSelector: { pool: 'empty' } });
    expect(requests(admitted(gitlab())).cpu).toBeLessThan(requests(gitlab()).cpu);
    expect(requests(admitted(elsewhere))).toEqual(requests(elsewhere));
  });

  test('a pod with no profile is gated with its declared requests', () => {
    const { pod, result } = admit(gitlab(), 'uid', clusterFor());
    expect(result).toBe('Prepared');
    expect(pod.spec).toEqual({ ...gitlab().spec, schedulerName: 'past', schedulingGates: [{ name: SCHEDULING_GATE }] });
    expect(viewPod(pod)).toMatchObject({
      role: 'managed',
      phase: 'gated',
      profileKey: KEY,
      budgetSeconds: 90,
      initGate: 'none',
    });
  });

  test('each container is sized from its own usage, and the declared requests are kept on record', () => {
    const pod = admitted(gitlab());
    expect(requests(pod)).toEqual({ cpu: 0.4, mebibytes: 1024 });
    expect(requests(pod, 'helper').cpu).toBeLessThanOrEqual(0.02);
    expect(viewPod(pod).declared).toEqual(effectiveRequests(gitlab()));
  });

  test('lower memory and the init gate are opt-ins, on which a pod has the last word', () => {
    const options = { [OPTIONS.lowerMemory]: 'true', [OPTIONS.initGate]: 'true' };
    const pod = admitted(gitlab(), LIGHT, options);
    expect(requests(pod).mebibytes).toSatisfy((size: number) => size > 200 && size < 512);
    expect(pod.spec!.initContainers!.map(({ name }) => name)).toEqual(['past-gate', 'init-permissions']);
    expect(requests(admitted(gitlab({}, {}, { [OPTIONS.lowerMemory]: 'false' }), LIGHT, options)).mebibytes).toBe(1024);
  });

  test('requests are raised too, but leave room on the largest eligible node', () => {
    const pod = admitted(gitlab(), HEAVY);
    expect(requests(pod).cpu).toBe(3);
    expect(effectiveRequests(pod).memoryBytes / MEBIBYTE).toSatisfy(
      (size: number) => size > 12_000 && size <= 0.8 * 16_384,
    );
    expect(requests(admitted(gitlab({ nodeSelector: { absent: 'yes' } }), HEAVY))).toEqual({ cpu: 2, mebibytes: 1024 });
  });

  test('a quota on object counts alone stops no raise', () => {
    const under = (hard: Record<string, string>) =>
      requests(admitted(gitlab(), HEAVY, {}, { limits: () => ({ limitRanges: [], quotas: [{ spec: { hard } }] }) }));
    expect(under({ 'requests.cpu': '100' })).toEqual({ cpu: 2, mebibytes: 1024 });
    expect(under({ pods: '100' }).cpu).toBe(3);
  });

  test('a mesh sidecar is left alone, and injecting it before or after gives the same pod', () => {
    const proxy = container('istio-proxy', '500m');
    const inject = (pod: V1Pod) => ({ ...pod, spec: { ...pod.spec, containers: [...pod.spec!.containers, proxy] } });
    const use: Use = { ...LIGHT, 'istio-proxy': [0.01, 30] };
    const first = admitted(inject(gitlab()), use);
    expect(requests(first, 'istio-proxy').cpu).toBe(0.5);
    expect(requests(first).cpu).toBeLessThan(1);
    expect(inject(admitted(gitlab(), use))).toEqual(first);
    expect(viewPod(first).declared).toEqual(viewPod(inject(gitlab()), clusterFor()).declared);
  });

  test('native sidecars and working init containers are sized', () => {
    const initContainers = [container('db', '2', '1Gi', { restartPolicy: 'Always' }), container('compile', '8')];
    const pod = admitted(gitlab({ initContainers }), { ...LIGHT, db: [0.1, 50], compile: [0.5, 50] });
    expect(requests(pod, 'db').cpu).toBeLessThan(0.2);
    expect(effectiveRequests(pod).cpuCores).toBeLessThan(1.5);
  });

  const limited = { name: 'build', resources: { limits: { cpu: '2', memory: '1Gi' } } };
  test.each([
    ['Guaranteed', OPTIONS.lowerGuaranteed, { initContainers: undefined, containers: [limited] }],
    [
      'Docker',
      OPTIONS.lowerDocker,
      { containers: [container('build', '2', '1Gi'), container('svc-0', '1', '1Gi', { image: 'docker:27-dind' })] },
    ],
    ['Docker', OPTIONS.lowerDocker, { volumes: [{ name: 'd', hostPath: { path: '/var/run/docker.sock' } }] }],
  ])('a %s pod keeps its requests unless asked', (reason, option, spec) => {
    const kept = admitted(gitlab(spec), LIGHT, { [OPTIONS.lowerMemory]: 'true' });
    expect(effectiveRequests(kept)).toEqual(effectiveRequests(gitlab(spec)));
    expect(kept.metadata!.annotations![KEPT_ANNOTATION]).toBe(reason);
    expect(requests(admitted(gitlab(spec), LIGHT, { [option]: 'true' })).cpu).toBeLessThan(1);
  });

  test('pod-level resources are not resized', () => {
    const pod = gitlab({ resources: { requests: { cpu: '4' } } });
    expect(admitted(pod, HEAVY).spec!.containers).toEqual(pod.spec!.containers);
  });

  test('a pod that sizes its threads by its request keeps it', () => {
    const env = [{ name: 'GOMAXPROCS', valueFrom: { resourceFieldRef: { resource: 'requests.cpu' } } }];
    const given = gitlab({ containers: [container('build', '4', '1Gi', { env })] });
    for (const use of [LIGHT, HEAVY]) expect(requests(admitted(given, use)).cpu).toBe(4);
    expect(admitted(trimPod(given)).metadata!.annotations![KEPT_ANNOTATION]).toBe('ReadsRequests');
  });

  test('a pod too small to run the gate goes without', () => {
    const tiny = { name: 'build', resources: { limits: { memory: '16Mi' } } };
    const pod = admitted(gitlab({ initContainers: undefined, containers: [tiny] }), {}, { [OPTIONS.initGate]: 'true' });
    expect(viewPod(pod)).toMatchObject({ phase: 'gated', initGate: 'none' });
  });

  test('and so does one whose deadline the gate could use up', () => {
    const pod = admitted(gitlab({ activeDeadlineSeconds: 90 }), {}, { [OPTIONS.initGate]: 'true' });
    expect(viewPod(pod)).toMatchObject({ phase: 'gated', initGate: 'none' });
  });

  test("forged plans go, while a pod's own budget and eviction wish stay", () => {
    const own = { [ANNOTATIONS.waitBudget]: '20s', 'karpenter.sh/do-not-disrupt': 'false' };
    const { annotations } = admitted(
      gitlab({}, {}, { ...own, [ANNOTATIONS.go]: 'now', [ANNOTATIONS.declared]: '{}' }),
    ).metadata!;
    expect(annotations).toMatchObject({ ...own, 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' });
    expect(annotations![ANNOTATIONS.go]).toBeUndefined();
    expect(annotations![ANNOTATIONS.declared]).toContain('build');
  });

  test('preparing twice changes nothing', () => {
    const cluster = clusterFor(gitlab());
    const once = admit(gitlab(), 'a', cluster).pod;
    expect(jsonPatch(once, admit(once, 'b', cluster).pod)).toEqual([]);
  });

  test('the patch names only what changes, so unknown fields and the environment stay out of it', () => {
    const pod = gitlab({ futureField: 'kept', volumes: [{ name: 'v', futureSource: {} }] });
    const patch = JSON.stringify(jsonPatch(pod, admitted(pod, LIGHT, { [OPTIONS.initGate]: 'true' })));
    expect(patch).toContain('"/spec/containers/0/resources/requests/cpu"');
    expect(patch).not.toMatch(/future|hunter2|remove/);
  });

  test("a TestRun's pod gets the gate and lower memory unasked, or nothing while PAST is unhealthy", () => {
    const pod = gitlab({}, {}, { [ANNOTATIONS.profile]: KEY });
    const prepared = admitTest(pod, clusterFor(pod)).pod;
    expect(viewPod(prepared).initGate).toBe('closed');
    expect(viewPod(prepared).budgetSeconds).toBeUndefined();
    expect(requests(prepared).mebibytes).toBeLessThan(512);
    expect(admitTest(pod, clusterFor(pod, LIGHT, {}, { healthy: () => false })).pod.spec).toBe(pod.spec);
  });
});

describe('leaving alone', () => {
  const owned = (kind: string) => {
    const pod = gitlab();
    pod.metadata!.ownerReferences = [{ apiVersion: 'apps/v1', kind, name: 'o', uid: 'u' }];
    return pod;
  };
  const service = CI_PODS.explicit('unit', 1).pod;
  service.spec!.restartPolicy = 'Always';

  test.each([
    ['NodeName', gitlab({ nodeName: 'n' }), 'observed'],
    ['OtherScheduler', gitlab({ schedulerName: 'volcano' }), 'observed'],
    ['JobUnknown', CI_PODS.arcRunner('unit', 1).pod, 'observed'],
    ['LongRunning', owned('DaemonSet'), 'other'],
    ['LongRunning', owned('ReplicaSet'), 'other'],
    ['LongRunning', service, 'other'],
    ['Windows', gitlab({ os: { name: 'windows' } }), 'other'],
    ['Windows', gitlab({ nodeSelector: { 'kubernetes.io/os': 'windows' } }), 'other'],
    ['LoadGenerator', gitlab({}, { app: 'k6', k6_cr: 'soak', runner: 'true' }), 'other'],
    ['Placeholder', gitlab({}, { 'runner.gitlab.com/pause-pod': 'true' }), 'other'],
    ['NoIdentity', { metadata: {}, spec: gitlab().spec }, 'other'],
  ])('%s', (reason, given, role) => {
    const { pod, result } = admit(given, 'uid', clusterFor(gitlab()));
    expect([result, pod.metadata!.annotations![SKIPPED_ANNOTATION]]).toEqual([reason, reason]);
    expect(pod.spec).toBe(given.spec);
    expect(viewPod(trimPod(pod), clusterFor()).role).toBe(role);
  });

  test('a runner that is labelled itself is prepared, by its scale set', () => {
    const { pod } = CI_PODS.arcRunner('unit', 1);
    pod.metadata!.labels![LABELS.mode] = 'enforce';
    expect(viewPod(admit(pod, 'uid', clusterFor()).pod)).toMatchObject({
      role: 'managed',
      profileKey: 'arc-runner/linux',
    });
  });

  test('an observed namespace has no pod changed, even one that asks', () => {
    const pod = gitlab({}, { [LABELS.mode]: 'enforce' });
    expect(admit(pod, 'uid', clusterFor(pod, LIGHT, { [LABELS.mode]: 'observe' })).pod).toBe(pod);
  });

  test.each([0, 25, 100])('%d percent are enforced', (percent) => {
    const cluster = clusterFor(undefined, LIGHT, { [OPTIONS.percent]: String(percent) });
    const results = Array.from({ length: 1000 }, (_, index) => admit(gitlab(), `uid-${index}`, cluster).result);
    expect(Math.abs(results.filter((result) => result === 'Prepared').length - percent * 10)).toBeLessThanOrEqual(
      percent % 100 && 40,
    );
  });

  test('faulty options are named', () => {
    expect(() => admitted(gitlab(), LIGHT, { [OPTIONS.percent]: 'half' })).toThrow(OPTIONS.percent);
    expect(() => admitted(gitlab({}, {}, { [ANNOTATIONS.waitBudget]: '90' }))).toThrow(ANNOTATIONS.waitBudget);
  });
});

describe('steering', () => {
  const taints = [{ key: POOL_LABEL, value: 'ci', effect: 'NoSchedule' }];
  const inPool = viewNode(node('p', { labels: { [POOL_LABEL]: 'ci' }, taints }), []);
  const steered = (pod: V1Pod, more: Partial<Admitting>) =>
    admit(pod, 'uid', clusterFor(pod, LIGHT, { [OPTIONS.nodePool]: 'ci' }, more));

  test("a pod is sent to the pool, and tolerates the pool's taint", () => {
    const { spec } = steered(gitlab(), { nodes: () => [inPool] }).pod;
    expect(spec).toMatchObject({ nodeSelector: { [POOL_LABEL]: 'ci' }, tolerations: taints });
  });

  test('a pod that could never run there is left to stock Kubernetes', () => {
    expect(steered(gitlab(), {}).result).toBe('NoPoolNode');
    expect(steered(gitlab({ nodeSelector: { gpu: 'yes' } }), { nodes: () => [inPool] }).result).toBe('NoPoolNode');
    expect(steered(gitlab({ containers: [container('build', '64')] }), { nodes: () => [inPool] }).result).toBe(
      'NoPoolNode',
    );
  });

  test('a configured pool may grow from zero', () => {
    const settings = { ...clusterFor().settings, pools: [{ name: 'ci', nodeSelector: { tier: 'ci' } }] };
    expect(steered(gitlab(), { settings }).pod.spec!.nodeSelector).toEqual({ tier: 'ci' });
  });
});

test('accounts compare the modes: an observed pod would save what an enforced one does', () => {
  const cluster = clusterFor(gitlab());
  const account = (pod: V1Pod, phase: string) => {
    const [startedAt, finishedAt] = [toTimestamp(1000), toTimestamp(4600)];
    const ended = trimPod({
      metadata: { ...pod.metadata, creationTimestamp: toTimestamp(940) },
      spec: { ...pod.spec, nodeName: 'n' },
      status: {
        phase,
        conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: startedAt }],
        containerStatuses: [{ name: 'build', state: { terminated: { startedAt, finishedAt } } }],
      },
    } as any);
    return accountOf(ended, viewPod(ended, cluster), cluster, 9000);
  };
  const prepared = admit(gitlab(), 'uid', cluster).pod;
  const same = {
    pods: 1,
    meanSeconds: 3660,
    declaredCoreHours: expect.closeTo(2.1),
    savedCoreHours: expect.closeTo(2.1 - 0.82),
  };
  expect(totalsByMode([account(gitlab(), 'Failed'), account(prepared, 'Succeeded')])).toEqual([
    { ...same, mode: 'observe', failures: 1, reservedCoreHours: 2.1 },
    { ...same, mode: 'enforce', failures: 0, reservedCoreHours: effectiveRequests(prepared).cpuCores },
  ]);
});
