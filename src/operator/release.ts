// The way out, shared by `past release`, the watchdog, the uninstall and the pause.
import type { V1Pod } from '@kubernetes/client-node';
import { toSeconds, toTimestamp } from '../api/duration.ts';
import { messageOf, UserError } from '../api/errors.ts';
import { UNPLANNED_ANNOTATION } from '../api/installation.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER, LABELS } from '../api/names.ts';
import { isPinned } from '../engine/pipeline/observe.ts';
import type { KubeClient, Selection } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { forEachOf } from '../kube/parallel.ts';
import { keyOf, NODES, PODS, refOf } from '../kube/resources.ts';
import { hasOurGate } from '../pods/lifecycle.ts';
import { viewNode } from '../pods/node.ts';
import { trimPod } from '../pods/trim.ts';
import type { NodeView } from '../pods/views.ts';
import { changePod } from './gates.ts';
import { restoredRequests } from './release/requests.ts';
import { unpin } from './testruns/steps.ts';

export interface ReleaseOptions {
  /** PAST's namespace, where the placeholders are. */
  namespace: string;
  /** Which of TestRuns' pods lose the finalizer that keeps their result for the operator. */
  finalizers: 'none' | 'deleted' | 'all';
}

/** What PAST holds in a cluster. */
export interface Held {
  gated: V1Pod[];
  placeholders: V1Pod[];
  finalized: V1Pod[];
}

function hasClosedInitGate({ metadata, spec }: V1Pod): boolean {
  const present = spec?.initContainers?.some(({ name }) => name === INIT_GATE_CONTAINER) ?? false;
  return present && !metadata?.annotations?.[ANNOTATIONS.go];
}

/** Whether either of PAST's gates holds the pod. */
export function isGated(pod: V1Pod): boolean {
  if (pod.metadata?.deletionTimestamp || pod.status?.phase !== 'Pending') return false;
  return hasOurGate(pod) || hasClosedInitGate(pod);
}

/** Lifts PAST's gates, and nobody else's. It rejects with a conflict if the pod has changed since it was read. */
export async function releasePod(client: KubeClient, pod: V1Pod, nodes: readonly NodeView[]): Promise<void> {
  const { uid = '', resourceVersion } = pod.metadata ?? {};
  const lift = hasOurGate(pod);
  // Only behind the gate: past it, the scheduler may bind by the old requests, and the kubelet would refuse the pod.
  const spec = lift && restoredRequests(pod, nodes);
  if (spec) {
    await client
      .patch(PODS, refOf(pod), { metadata: { resourceVersion }, spec }, { type: 'strategic', subresource: 'resize' })
      // Kubernetes before 1.33 cannot resize, and a quota or a policy may refuse. The pod goes all the same.
      .catch((error: unknown) => (hasCode(error, 409) ? Promise.reject(error) : undefined));
  }
  const nowSeconds = Date.now() / 1000;
  const goSeconds = hasClosedInitGate(pod) ? nowSeconds : undefined;
  const annotations = { [ANNOTATIONS.waiting]: null, [UNPLANNED_ANNOTATION]: toTimestamp(nowSeconds) };
  await changePod(client, { ...refOf(pod), uid }, { lift, goSeconds, annotations });
}

export async function findPods(
  client: KubeClient,
  selection: Selection,
  wanted: (pod: V1Pod) => boolean,
): Promise<V1Pod[]> {
  const pods: V1Pod[] = [];
  for await (const { items } of client.pages(PODS, selection)) {
    for (const pod of items) if (wanted(pod)) pods.push(trimPod(pod));
  }
  return pods;
}

export async function findHeld(client: KubeClient, { namespace, finalizers }: ReleaseOptions): Promise<Held> {
  const isFinalized = (pod: V1Pod): boolean =>
    isPinned(pod) && (finalizers === 'all' || pod.metadata?.deletionTimestamp !== undefined);
  const [gated, placeholders, finalized] = await Promise.all([
    // By gate and not by label: a pod whose labels were rewritten is held just the same.
    findPods(client, { fieldSelector: 'status.phase=Pending' }, isGated),
    findPods(client, { namespace, labelSelector: LABELS.placeholder }, (pod) => !pod.metadata?.deletionTimestamp),
    finalizers === 'none' ? [] : findPods(client, { labelSelector: LABELS.testRun }, isFinalized),
  ]);
  const createdSeconds = (pod: V1Pod): number => toSeconds(pod.metadata!.creationTimestamp!);
  return { gated: gated.sort((a, b) => createdSeconds(a) - createdSeconds(b)), placeholders, finalized };
}

export function countHeld({ gated, placeholders, finalized }: Held): number {
  return gated.length + placeholders.length + finalized.length;
}

/** Lets go of everything, oldest pod first, and returns what that was. One pod's failure holds up no other. */
export async function release(client: KubeClient, options: ReleaseOptions): Promise<Held> {
  const held = await findHeld(client, options);
  let failures = await letGo(client, held);
  for (let retries = 2; retries > 0 && failures.length > 0; retries--) {
    failures = await letGo(client, await findHeld(client, options));
  }
  if (failures.length > 0)
    throw new UserError(`could not release ${failures.length} pod${failures.length > 1 ? 's' : ''}; ${failures[0]}`);
  return held;
}

async function letGo(client: KubeClient, { gated, placeholders, finalized }: Held): Promise<string[]> {
  const nodes: NodeView[] = [];
  if (gated.length > 0) {
    for await (const { items } of client.pages(NODES)) nodes.push(...items.map((node) => viewNode(node, [])));
  }
  return [
    ...(await tryEach(placeholders, (pod) => client.delete(PODS, refOf(pod), { gracePeriodSeconds: 0 }))),
    ...(await tryEach(gated, (pod) => releasePod(client, pod, nodes))),
    ...(await tryEach(finalized, (pod) => unpin(client, refOf(pod)))),
  ];
}

/** Returns a line for each failure. */
async function tryEach(pods: V1Pod[], change: (pod: V1Pod) => Promise<unknown>): Promise<string[]> {
  const failures: string[] = [];
  await forEachOf(pods, (pod) =>
    change(pod).catch((error: unknown) => failures.push(`${keyOf(refOf(pod))}: ${messageOf(error)}`)),
  );
  return failures;
}
