import type { V1Pod } from '@kubernetes/client-node';
import { aborted } from '../../kube/time.ts';
import { accountOf } from '../../pods/accounts.ts';
import { whyNoTest } from '../../pods/exclusions.ts';
import { identifyPod } from '../../pods/identity.ts';
import { hasEnded } from '../../pods/lifecycle.ts';
import { modeOf } from '../../pods/policy.ts';
import type { Adoption } from '../adoption.ts';
import type { Context } from '../context.ts';
import { adoptionMetrics } from '../metrics/adoption.ts';

/** Later namespaces share one label value, so that short-lived ones cannot grow the metrics for ever. */
const MAX_NAMESPACES = 100;
const OTHER_NAMESPACES = '_other';

/** Counts each adopted pod as it finishes, and tells the engine of runners that have been given a job. */
export async function runAdoption(context: Context & { adoption: Adoption }, signal: AbortSignal): Promise<void> {
  const { adoption, pods } = context;
  const metrics = adoptionMetrics(context.registry);
  const namespaces = new Set<string>();

  function countFinished(pod: V1Pod, gone: boolean): void {
    const view = context.viewPod(pod);
    if (view.role === 'other' || view.testRunUid) return;
    if (namespaces.size < MAX_NAMESPACES) namespaces.add(view.namespace);
    const account = accountOf(pod, view, adoption, context.nowSeconds(), gone);
    const labels = {
      namespace: namespaces.has(view.namespace) ? view.namespace : OTHER_NAMESPACES,
      mode: account.mode,
    };
    metrics.seconds.observe(labels, account.seconds);
    metrics.failures.inc(labels, Number(account.failed));
    const coreHours = {
      declared: account.declaredCoreHours,
      reserved: account.reservedCoreHours,
      needed: account.declaredCoreHours - account.savedCoreHours,
    };
    for (const [basis, hours] of Object.entries(coreHours))
      metrics.coreSeconds.inc({ ...labels, basis }, Math.max(0, hours * 3600));
  }

  function countNew(pod: V1Pod): void {
    if (modeOf(adoption.namespace?.(pod.metadata!.namespace!)?.metadata, pod.metadata) === 'off') return;
    const reason = whyNoTest(pod, identifyPod(pod, adoption.rules, adoption.owner));
    if (reason) metrics.ignored.inc({ reason });
  }

  // The pods that a new leader finds were counted by the one before.
  let caughtUp = false;
  pods.subscribe((current, previous) => {
    if (current && !previous && caughtUp) countNew(current);
    if (previous && !hasEnded(previous) && (!current || hasEnded(current)))
      countFinished(current ?? previous, !current);
  }, signal);
  caughtUp = true;

  adoption.onAssigned((namespace, runner) => {
    for (const name of [runner, `${runner}-workflow`]) {
      const pod = pods.get({ namespace, name });
      if (pod) context.send({ type: 'pod', pod: context.viewPod(pod) });
    }
  }, signal);
  await aborted(signal);
}
