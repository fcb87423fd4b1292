import type { V1Pod } from '@kubernetes/client-node';
import { LABELS } from '../../api/names.ts';
import { RESULT_FINALIZER, type TestRun } from '../../api/testrun.ts';
import type { Step } from '../../engine/pipeline/facts.ts';
import { buildPod } from '../../engine/pipeline/pod.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring, isRefusal, KubeError } from '../../kube/errors.ts';
import { forEachOf } from '../../kube/parallel.ts';
import { pathOf, PODS, refOf, type Ref } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { admitTest } from '../../pods/admit.ts';
import type { Context } from '../context.ts';

export async function unpin(client: KubeClient, pod: Ref): Promise<void> {
  const patch = { metadata: { '$deleteFromPrimitiveList/finalizers': [RESULT_FINALIZER] } };
  await client.patch(PODS, pod, patch, { type: 'strategic' }).catch(ignoring(404));
}

/** Lets go of pods whose TestRun is not in the cache, once the API server agrees that it is gone. */
export async function releaseOrphans(client: KubeClient, pods: readonly V1Pod[]): Promise<void> {
  const lookups = new Map<string, Promise<TestRun | undefined>>();
  await forEachOf(pods, async (pod) => {
    const { namespace, ownerReferences } = pod.metadata!;
    const owner = ownerReferences?.find(({ kind }) => kind === TEST_RUNS.kind);
    if (owner && !lookups.has(owner.name))
      lookups.set(owner.name, client.get(TEST_RUNS, { namespace, name: owner.name }));
    const run = owner && (await lookups.get(owner.name));
    if (!run || run.metadata.uid !== owner?.uid || run.metadata.deletionTimestamp) await unpin(client, refOf(pod));
  });
}

export function isOverQuota({ message }: KubeError): boolean {
  return /exceeded quota|status unknown for quota/.test(message);
}

async function createPod({ client, adoption, log }: Context, declared: V1Pod): Promise<void> {
  // A misspelt field of the template is refused, as kubectl would have it, and not silently dropped.
  const create = (pod: V1Pod): Promise<unknown> =>
    client.create(PODS, pod, { query: { fieldValidation: 'Strict' } }).catch((error: unknown) => {
      if (!(error instanceof KubeError) || error.reason !== 'AlreadyExists') throw error;
    });
  try {
    const mode = declared.metadata?.labels?.[LABELS.mode] ?? 'enforce';
    await create(mode === 'enforce' ? admitTest(declared, adoption).pod : declared);
  } catch (error) {
    if (error instanceof KubeError && (!isRefusal(error) || isOverQuota(error))) throw error;
    // What PAST added may be the cause, such as an image from a registry that a policy bars. If not, this fails too,
    // and says so in terms of the pod that its author wrote.
    await create(declared);
    log.warn({ pod: refOf(declared) }, 'the prepared pod was refused, so it runs as declared');
  }
}

export async function takeStep(context: Context, run: TestRun, step: Step): Promise<void> {
  const { client } = context;
  if (step.type === 'create') return createPod(context, buildPod(run, step.test, step.entry));
  if (step.type === 'expire') return client.delete(TEST_RUNS, { ...refOf(run), uid: run.metadata.uid });
  const { name, uid, resourceVersion } = step.pod;
  const ref = { namespace: run.metadata.namespace, name };
  switch (step.type) {
    case 'unpin':
      return unpin(client, ref);
    case 'delete':
      return client.delete(PODS, { ...ref, uid });
    case 'withdraw':
      await client.call('DELETE', pathOf(PODS, ref), { preconditions: { resourceVersion } }).catch(ignoring(404, 409));
      return;
    case 'limit': {
      const patch = { metadata: { uid }, spec: { activeDeadlineSeconds: step.activeDeadlineSeconds } };
      await client.patch(PODS, ref, patch).catch(ignoring(404));
    }
  }
}
