import { createHash } from 'node:crypto';
import type { V1Container, V1Pod, V1ResourceRequirements } from '@kubernetes/client-node';
import { OPTIONS } from '../../api/adoption.ts';
import { ANNOTATIONS, API_VERSION, LABELS } from '../../api/names.ts';
import type { TestStatus } from '../../api/testrun-status.ts';
import { RESULT_FINALIZER, TEST_CONTAINER, type Test, type TestRun } from '../../api/testrun.ts';
import { GATE_FAILED } from './observe.ts';
import { profileKeyOf } from './spec.ts';

/** Which pod of a TestRun, and why the one before it ended. */
export type Attempt = Pick<TestStatus, 'name' | 'shard' | 'shards' | 'attempt' | 'reason'>;

/** A name is a lock: the API server lets one attempt have one pod, whoever asks and however often. */
export function podNameOf({ metadata }: TestRun, { name, shard, attempt = 0 }: Attempt): string {
  const digest = createHash('sha256').update(`${metadata.uid}/${name}/${shard}`).digest('hex').slice(0, 8);
  const suffix = [shard, digest, attempt || undefined].filter((part) => part !== undefined).join('-');
  const stem = `${metadata.name!.slice(0, 28)}-${name}`.replaceAll('.', '-').slice(0, 62 - suffix.length);
  return `${stem.replace(/-+$/, '')}-${suffix}`;
}

/** These say what a pod is to PAST, so a template does not get to set them. */
const RESERVED_KEYS: readonly string[] = [LABELS.managed, LABELS.placeholder, ANNOTATIONS.shards, ANNOTATIONS.cacheKey];

function withoutOurs(values: Record<string, string> = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(values).filter(([key]) => !RESERVED_KEYS.includes(key)));
}

function resourcesOf(test: Test, base?: V1ResourceRequirements): V1ResourceRequirements {
  const merged = (kind: 'requests' | 'limits'): Record<string, string> =>
    Object.fromEntries(
      Object.entries({ ...base?.[kind], ...test.resources?.[kind] }).map(([name, amount]) => [name, String(amount)]),
    );
  const limits = merged('limits');
  // As the API server will default them; the pod is sized and planned before it gets there.
  return { ...base, requests: { ...limits, ...merged('requests') }, limits };
}

function containerOf(test: Test, { shard = 0, shards = 1 }: Attempt, base?: V1Container): V1Container {
  const env = [
    { name: 'PAST_SHARD_INDEX', value: String(shard) },
    { name: 'PAST_SHARD_COUNT', value: String(shards) },
    ...(base?.env ?? []),
    ...(test.env ?? []),
  ];
  return {
    ...base,
    name: TEST_CONTAINER,
    image: test.image ?? base?.image,
    command: test.command ?? base?.command,
    args: test.args ?? base?.args,
    workingDir: test.workingDir ?? base?.workingDir,
    env: [...new Map(env.map((variable) => [variable.name, variable])).values()],
    resources: resourcesOf(test, base?.resources),
  };
}

/** The pod as its author declared it. Like a Job's, it is in the TestRun's namespace and passes admission there. */
export function buildPod(run: TestRun, test: Test, attempt: Attempt): V1Pod {
  const { metadata, spec } = run.spec.podTemplate ?? {};
  const base = spec?.containers?.find(({ name }) => name === TEST_CONTAINER);
  // As native sidecars they start first and are stopped when the test ends, so they cannot keep the pod alive.
  const sidecars = (spec?.containers ?? [])
    .filter((container) => container !== base)
    .map((container) => ({ ...container, restartPolicy: 'Always' }));
  return {
    metadata: {
      name: podNameOf(run, attempt),
      namespace: run.metadata.namespace,
      labels: {
        ...withoutOurs(metadata?.labels),
        [LABELS.testRun]: run.metadata.name!,
        [LABELS.test]: test.name,
        ...(attempt.reason === GATE_FAILED && { [OPTIONS.initGate]: 'false' }),
      },
      annotations: {
        ...withoutOurs(metadata?.annotations),
        [ANNOTATIONS.profile]: profileKeyOf(run, test),
        ...(attempt.shards && { [ANNOTATIONS.shards]: String(attempt.shards) }),
        ...(test.cacheKey && { [ANNOTATIONS.cacheKey]: test.cacheKey }),
      },
      finalizers: [RESULT_FINALIZER],
      ownerReferences: [
        {
          apiVersion: API_VERSION,
          kind: 'TestRun',
          name: run.metadata.name!,
          uid: run.metadata.uid!,
          controller: true,
          blockOwnerDeletion: true,
        },
      ],
    },
    spec: {
      ...spec,
      restartPolicy: 'Never',
      ...(test.nodeSelector && { nodeSelector: { ...spec?.nodeSelector, ...test.nodeSelector } }),
      initContainers: [...(spec?.initContainers ?? []), ...sidecars],
      containers: [containerOf(test, attempt, base)],
    },
  };
}
