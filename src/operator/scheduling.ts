import { LABELS } from '../api/names.ts';
import { viewNode } from '../pods/node.ts';
import type { PodView } from '../pods/views.ts';
import type { Context } from './context.ts';
import { type SchedulingMetrics, schedulingMetrics } from './metrics/scheduling.ts';
import { PodWriter } from './pod-writer.ts';

const LIVE_PHASES = ['held', 'gated', 'released', 'bound', 'running'] as const;

/** Feeds the engine with nodes and pods, and carries out its actions. The engine knows all of them when this yields. */
export async function runScheduling(context: Context, signal: AbortSignal): Promise<void> {
  const metrics = schedulingMetrics(context.registry);
  const writer = new PodWriter(context, metrics);
  context.onAction((action) => writer.carryOut(action));

  context.nodes.subscribe((node, previous) => {
    if (node) context.send({ type: 'node', node: viewNode(node, context.settings.pools) });
    else context.send({ type: 'nodeGone', name: previous!.metadata!.name! });
  }, signal);

  const live = new Map<string, PodView>();
  context.pods.subscribe((pod, previous) => {
    const uid = (pod ?? previous)!.metadata!.uid!;
    const view = pod && context.viewPod(pod);
    context.send(view ? { type: 'pod', pod: view } : { type: 'podGone', uid });
    const before = live.get(uid);
    if (view && before) measureChange(metrics, before, view);
    if (view?.role === 'managed' && view.phase !== 'ended') live.set(uid, view);
    else live.delete(uid);
  }, signal);

  // A namespace's mode decides whether its pods are observed.
  context.namespaces.subscribe((namespace, previous) => {
    if (!previous || namespace?.metadata?.labels?.[LABELS.mode] === previous.metadata?.labels?.[LABELS.mode]) return;
    for (const pod of context.pods.values()) {
      if (pod.metadata?.namespace === previous.metadata?.name) context.send({ type: 'pod', pod: context.viewPod(pod) });
    }
  }, signal);

  Object.assign(metrics.pods, { collect: () => measureLive(metrics, [...live.values()], context.nowSeconds()) });
  await writer.run(signal);
}

function measureChange(metrics: SchedulingMetrics, before: PodView, after: PodView): void {
  if (after.disrupted && !before.disrupted) metrics.disruptions.inc();
  if (after.startedSeconds === undefined || before.startedSeconds !== undefined) return;
  metrics.waitSeconds.observe(Math.max(0, after.startedSeconds - after.createdSeconds));
  if (after.plannedStartSeconds !== undefined) {
    metrics.latenessSeconds.observe(Math.max(0, after.startedSeconds - after.plannedStartSeconds));
  }
}

function measureLive(metrics: SchedulingMetrics, pods: readonly PodView[], nowSeconds: number): void {
  for (const phase of LIVE_PHASES) metrics.pods.set({ phase }, pods.filter((pod) => pod.phase === phase).length);
  const gated = pods.filter((pod) => pod.phase === 'gated');
  metrics.oldestWaitSeconds.set(gated.reduce((oldest, pod) => Math.max(oldest, nowSeconds - pod.createdSeconds), 0));
}
