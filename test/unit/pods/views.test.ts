import type { V1Pod } from '@kubernetes/client-node';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { toTimestamp } from '../../../src/api/duration.ts';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../../../src/api/names.ts';
import { constraintsOf, isEligible } from '../../../src/pods/eligibility.ts';
import { viewNode } from '../../../src/pods/node.ts';
import { viewPod, type Surroundings } from '../../../src/pods/pod.ts';
import { effectiveLimits, effectiveRequests } from '../../../src/pods/requests.ts';
import { trimNode, trimPod } from '../../../src/pods/trim.ts';
import { node } from '../../support/builders.ts';
import { CI_PODS, container } from '../../support/ci-pods.ts';

const T0 = 1_800_000_000;
const at = (seconds: number) => toTimestamp(T0 + seconds);
const around = (mode = 'observe'): Surroundings => ({
  schedulerName: 'past',
  namespace: () => ({ metadata: { labels: { [LABELS.mode]: mode } } }),
});
const running = (name: string, from = 10) => ({
  name,
  containerID: `containerd://${name}1`,
  state: { running: { startedAt: at(from) } },
});
const exited = (name: string, exitCode = 0, reason = 'Error', to = 70) => ({
  name,
  state: { terminated: { startedAt: at(10), finishedAt: at(to), exitCode, reason, message: 'hunter2' } },
});
const deletedAt = (seconds: number, grace = 30) => ({
  deletionTimestamp: at(seconds + grace),
  deletionGracePeriodSeconds: grace,
});

/** The view, which must also be that of the trimmed pod. */
function view(base: V1Pod, { metadata = {}, spec = {}, status = {} }: any = {}, surroundings = around()) {
  const pod = {
    metadata: { creationTimestamp: at(0), ...base.metadata, ...metadata },
    spec: { ...base.spec, ...spec },
    status,
  };
  const whole = viewPod(pod, surroundings);
  expect(viewPod(trimPod(pod), surroundings)).toEqual(whole);
  expect(JSON.stringify(trimPod(pod))).not.toContain('hunter2');
  return whole;
}

const job = CI_PODS.cronJob('unit', 1).pod;
const gitlab = CI_PODS.gitlab('unit', 1).pod;
const bound = { nodeName: 'n' };
const managed = (annotations = {}) => ({
  metadata: { labels: { [LABELS.managed]: 'true' }, annotations: { [ANNOTATIONS.profile]: 'k', ...annotations } },
  spec: { ...bound, schedulerName: 'past' },
});

describe('effective resources', () => {
  const sidecar = container('sidecar', '1', '1Mi', { restartPolicy: 'Always' });
  const containers = [container('a', '1'), container('b', '500m')];

  test.each([
    ['containers add up', {}, 1.5],
    ['a large init container sets a floor', { initContainers: [container('i', '4')] }, 4],
    ['sidecars add to the containers', { initContainers: [sidecar] }, 2.5],
    ['an earlier sidecar adds to an init container', { initContainers: [sidecar, container('i', '4')] }, 5],
    ['a later one does not', { initContainers: [container('i', '4'), sidecar] }, 4],
    ['pod-level requests replace the sum', { resources: { requests: { cpu: '3' } }, overhead: { cpu: '250m' } }, 3.25],
    ['a limit alone is a request', { containers: [{ name: 'a', resources: { limits: { cpu: '2' } } }] }, 2],
  ])('%s', (_, spec, cpuCores) => {
    expect(effectiveRequests({ spec: { containers, ...spec } }).cpuCores).toBe(cpuCores);
  });

  test('a resize counts at its larger size, unless it can never happen', () => {
    const containerStatuses = [{ name: 'main', allocatedResources: { cpu: '3' } }];
    expect(view(job, { status: { containerStatuses } }).requests.cpuCores).toBe(3);
    const conditions = [{ type: 'PodResizePending', status: 'True', reason: 'Infeasible' }];
    const spec = { containers: [container('main', '900')] };
    expect(view(job, { spec, status: { containerStatuses, conditions } }).requests.cpuCores).toBe(3);
  });

  test('one container without a limit leaves the pod without one', () => {
    const limited = (name: string, limits: Record<string, string>) => ({ name, resources: { limits } });
    const spec = { containers: [limited('a', { cpu: '1', memory: '1Ki' }), limited('b', { memory: '1Ki' })] };
    expect(effectiveLimits({ spec })).toEqual({ memoryBytes: 2048 });
  });

  test('a quantity beyond any float is read as huge', () => {
    expect(view(job, { spec: { containers: [container('main', '1e400')] } }).requests.cpuCores).toBeGreaterThan(1e9);
  });
});

describe('phases', () => {
  const ours = { name: SCHEDULING_GATE };
  test.each([
    ['held', { schedulingGates: [ours, { name: 'kueue.x-k8s.io/admission' }] }, {}],
    ['gated', { schedulingGates: [ours] }, {}],
    ['released', {}, {}],
    ['bound', bound, { phase: 'Pending', initContainerStatuses: [running('past-gate')] }],
    ['running', bound, { phase: 'Running', containerStatuses: [running('main')] }],
    ['ended', bound, { phase: 'Succeeded', containerStatuses: [exited('main')] }],
  ])('%s', (phase, spec, status) => {
    expect(view(job, { spec, status }).phase).toBe(phase);
  });

  test("work in an init container starts the run, but a mesh's does not", () => {
    const { pod } = CI_PODS.testkube('unit', 1);
    pod.spec!.initContainers!.unshift(container('istio-proxy', '100m', '64Mi', { restartPolicy: 'Always' }));
    const status = (...initContainerStatuses: object[]) => ({
      spec: bound,
      status: { phase: 'Pending', initContainerStatuses },
    });
    expect(view(pod, status(running('istio-proxy', 3))).phase).toBe('bound');
    expect(view(pod, status(running('istio-proxy', 3), running('1', 8)))).toMatchObject({
      phase: 'running',
      startedSeconds: T0 + 8,
    });
  });
});

test.each([
  ['ReplicaSet', -1, 0],
  ['ReplicaSet', 0, 3],
  ['Job', -1, 3],
])('a pod of a %s with priority %i holds %i cores against tests', (kind, priority, cpuCores) => {
  const metadata = { ownerReferences: [{ kind, apiVersion: 'apps/v1', name: 'warm', uid: 'u' }] };
  expect(
    viewPod({ metadata, spec: { priority, containers: [container('pause', '3', '1Gi')] } }).requests.cpuCores,
  ).toBe(cpuCores);
});

describe('endings', () => {
  const failed = (more: object, ...containerStatuses: object[]) => ({ phase: 'Failed', containerStatuses, ...more });
  const succeeded = { phase: 'Succeeded', containerStatuses: [exited('main')] };
  const live = { phase: 'Running', containerStatuses: [running('main'), running('build')] };
  const target = { conditions: [{ type: 'DisruptionTarget', status: 'True' }] };
  const evicted = (message: string) => failed({ reason: 'Evicted', message, ...target }, exited('main', 137));
  const lowOnMemory = 'The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. ';

  test.each([
    ['success', job, {}, succeeded, 'complete', false],
    ['success, cleaned up at once', job, deletedAt(70, 0), succeeded, 'complete', false],
    ['a non-zero exit', job, {}, failed({}, exited('main', 1)), 'failed', false],
    ['a deadline', job, {}, failed({ reason: 'DeadlineExceeded' }, exited('main', 143)), 'interrupted', false],
    ['an OOM kill', job, {}, failed({}, exited('main', 137, 'OOMKilled')), 'oom', false],
    ["eviction for a neighbour's memory", job, {}, evicted(lowOnMemory), 'interrupted', true],
    [
      'eviction above its request',
      job,
      {},
      evicted(`${lowOnMemory}Container main was using 47Gi, request is 35G`),
      'oom',
      true,
    ],
    [
      'eviction for its own volume',
      job,
      {},
      evicted('Usage of EmptyDir volume "w" exceeds the limit "1Gi". '),
      'interrupted',
      false,
    ],
    [
      'a clean exit as its node shuts down',
      job,
      {},
      { ...succeeded, conditions: [{ ...target.conditions[0], reason: 'TerminationByKubelet' }] },
      'interrupted',
      true,
    ],
    [
      "success beside a mesh's proxy that runs on",
      job,
      {},
      { phase: 'Running', containerStatuses: [exited('main'), running('istio-proxy')] },
      'complete',
      false,
    ],
    [
      'success, with a sidecar that Tekton stopped by changing its image',
      CI_PODS.tekton('unit', 1).pod,
      {},
      { ...succeeded, containerStatuses: [exited('step-test'), { ...exited('sidecar-db'), restartCount: 1 }] },
      'complete',
      false,
    ],
    ['refusal by the kubelet', job, {}, failed({ reason: 'OutOfcpu' }), 'interrupted', true],
    ['a lost node', job, deletedAt(50), { ...live, ...target }, 'interrupted', true],
    ['a reboot', job, {}, failed({}, exited('main', 137, 'ContainerStatusUnknown')), 'interrupted', true],
    ['cancellation', job, deletedAt(50), live, 'interrupted', false],
    ['cancellation with a clean exit', job, deletedAt(69), succeeded, 'interrupted', false],
    ["GitLab's normal end", gitlab, deletedAt(50), live, 'deleted', false],
    ["GitLab's normal end, once killed", gitlab, deletedAt(50), failed({}, exited('build', 137)), 'deleted', false],
    ['a drained GitLab pod', gitlab, deletedAt(50), { ...live, ...target }, 'interrupted', true],
  ])('%s', (_, pod, metadata, status, outcome, disrupted) => {
    expect(view(pod, { metadata, spec: bound, status })).toMatchObject({ outcome, disrupted });
  });

  test('a run that began again in the same pod is no shape', () => {
    const status = { ...succeeded, containerStatuses: [{ ...exited('main'), restartCount: 1 }] };
    expect(view(job, { spec: { ...bound, restartPolicy: 'OnFailure' }, status }).outcome).toBe('interrupted');
  });

  test.each([-30, 0, 30])("an end is told from a cancellation with the node's clock %i s ahead", (ahead) => {
    const outcomeOf = (endedSeconds: number, exitCode: number) => {
      const status = {
        phase: exitCode ? 'Failed' : 'Succeeded',
        conditions: [{ type: 'PodScheduled', status: 'True', lastTransitionTime: at(5) }],
        startTime: at(6 + ahead),
        containerStatuses: [exited('main', exitCode, 'Error', endedSeconds + ahead)],
      };
      // The kubelet's own deletion has taken the grace away by now.
      return view(job, { metadata: deletedAt(100, 0), spec: bound, status }).outcome;
    };
    expect([outcomeOf(100, 0), outcomeOf(95, 1)]).toEqual(['complete', 'failed']);
    expect([outcomeOf(100, 143), outcomeOf(105, 0)]).toEqual(['interrupted', 'interrupted']);
  });

  test('a pod deleted before it started has no outcome', () => {
    expect(view(gitlab, { metadata: deletedAt(5) }).outcome).toBeUndefined();
  });
});

describe('roles', () => {
  test('the more cautious of two modes holds', () => {
    const labelled = (mode: string) => ({ metadata: { labels: { ...job.metadata!.labels, [LABELS.mode]: mode } } });
    expect(view(job).role).toBe('observed');
    expect(view(job, {}, {}).role).toBe('other');
    expect(view(job, labelled('observe'), {}).role).toBe('observed');
    expect(view(job, labelled('off')).role).toBe('other');
    expect(view(job, labelled('enforce'), around('off')).role).toBe('other');
    expect(view(job, {}, around('Enforced')).role).toBe('other');
  });

  test("the label alone does not make a pod PAST's, and the gate alone does", () => {
    expect(view(job, { metadata: managed().metadata }, around('off')).role).toBe('other');
    expect(view(job, { spec: { schedulingGates: [{ name: SCHEDULING_GATE }] } }, around('off')).role).toBe('managed');
  });

  test("a runner's run starts when it is given a job", () => {
    const { pod } = CI_PODS.arcRunner('unit', 1);
    const state = { spec: bound, status: { phase: 'Running', containerStatuses: [running('runner')] } };
    expect(view(pod, state, { ...around(), owner: () => ({}) }).role).toBe('other');
    const assigned = view(pod, state, { ...around(), owner: () => ({ job: 'j', assignedSeconds: T0 + 900 }) });
    expect(assigned).toMatchObject({ role: 'observed', profileKey: 'arc-runner/j', startedSeconds: T0 + 900 });
    expect(view(pod, state).profileKey).toBe('arc-runner/linux');
  });
});

describe("a tenant's own annotations", () => {
  test('declare no more than the limits, and plan no later than the gate can hold', () => {
    const forged = managed({
      [ANNOTATIONS.declared]: '{"main":{"cpu":"900"},"ghost":{"cpu":"900"}}',
      [ANNOTATIONS.plannedStart]: '2999-01-01T00:00:00Z',
    });
    const containers = [{ name: 'main', resources: { requests: { cpu: '1' }, limits: { cpu: '2' } } }];
    expect(view(job, { ...forged, spec: { ...forged.spec, containers } })).toMatchObject({
      declared: { cpuCores: 2 },
      plannedStartSeconds: T0 + 120,
    });
  });

  test('never break a view', () => {
    const amount = fc.oneof(fc.jsonValue(), fc.constantFrom('-1', '1e999', 'NaN', '4 gigs'));
    const text = fc.oneof(
      fc.string(),
      fc.json(),
      amount.map((cpu) => JSON.stringify({ main: { cpu } })),
      fc.constantFrom('9'.repeat(400) + 'h', '0000-00-00', '2027-13-45'),
    );
    fc.assert(
      fc.property(fc.dictionary(fc.constantFrom(...Object.values(ANNOTATIONS)), text), (annotations) => {
        JSON.stringify(view(job, managed(annotations)), (name, value) => {
          if (typeof value === 'number') expect(value >= 0 && value < Infinity, name).toBe(true);
          return value;
        });
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});

describe('nodes', () => {
  const taints = [{ key: 'ci', value: 'yes', effect: 'NoSchedule' }];
  const arm = viewNode(node('arm-1', { labels: { arch: 'arm', cores: '8' }, taints }), []);
  const tolerations = [{ key: 'ci', operator: 'Exists' }];
  const requires = (...nodeSelectorTerms: object[]) => ({
    tolerations,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  });
  const term = (key: string, operator: string, ...values: string[]) => ({
    matchExpressions: [{ key, operator, values }],
  });

  test.each([
    [{}, false],
    [{ tolerations }, true],
    [{ tolerations: [{ operator: 'Exists' }] }, true],
    [{ tolerations: [{ key: 'ci', value: 'no' }] }, false],
    [{ tolerations: [{ key: 'ci', value: 'yes', effect: 'NoExecute' }] }, false],
    [{ tolerations, nodeSelector: { arch: 'x86' } }, false],
    [requires(term('arch', 'In', 'x86'), term('cores', 'Gt', '4')), true],
    [requires(term('cores', 'Lt', '4'), term('arch', 'DoesNotExist'), {}), false],
    [requires(term('gpu', 'NotIn', 'yes')), true],
    [requires({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['other'] }] }), false],
  ])('eligibility %#', (spec, eligible) => {
    expect(isEligible(arm, constraintsOf({ containers: [], ...spec }))).toBe(eligible);
  });

  test('equal constraints share a key, whatever their order and default tolerations', () => {
    const byDefault = [{ key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect: 'NoExecute' }];
    const keyOf = (spec: object) => constraintsOf({ containers: [], ...spec }).key;
    expect(keyOf({ nodeSelector: { a: '1', b: '2' }, tolerations: byDefault })).toBe(
      keyOf({ nodeSelector: { b: '2', a: '1' } }),
    );
    expect(keyOf({ nodeSelector: { a: '1' } })).not.toBe(keyOf({ nodeSelector: { a: '2' } }));
  });

  test('a node marked for removal takes no pods, trimmed or not', () => {
    const leaving = node('n', {
      labels: { tier: 'spot' },
      taints: [{ key: 'karpenter.sh/disrupted', effect: 'NoSchedule' }],
    });
    const pools = [{ name: 'cheap', nodeSelector: { tier: 'spot' } }];
    expect(viewNode(leaving, pools)).toMatchObject({ schedulable: false, pool: 'cheap', maxPods: 110 });
    expect(viewNode(trimNode(leaving), pools)).toEqual(viewNode(leaving, pools));
  });
});
