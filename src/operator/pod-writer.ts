import { toTimestamp } from '../api/duration.ts';
import { ANNOTATIONS } from '../api/names.ts';
import type { Wait } from '../api/wait.ts';
import type { Action } from '../engine/contract.ts';
import { ignoring } from '../kube/errors.ts';
import { WorkQueue } from '../kube/queue.ts';
import { PODS } from '../kube/resources.ts';
import type { PodView } from '../pods/views.ts';
import type { Context } from './context.ts';
import { changePod, type PodChange } from './gates.ts';
import type { SchedulingMetrics } from './metrics/scheduling.ts';

/** A wait that ends sooner than this is not worth two writes. */
const EXPLAIN_AFTER_SECONDS = 1;

/** Carries out the engine's actions on pods. Gates have their own queue, so that explanations never delay a start. */
export class PodWriter {
  private readonly context: Context;
  private readonly metrics: SchedulingMetrics;
  private readonly changes = new Map<string, { pod: PodView; change: PodChange; decidedSeconds: number }>();
  private readonly waits = new Map<string, { pod: PodView; wait: Wait }>();
  private readonly gateQueue: WorkQueue;
  private readonly waitQueue: WorkQueue;

  constructor(context: Context, metrics: SchedulingMetrics) {
    const { log } = context;
    this.context = context;
    this.metrics = metrics;
    this.gateQueue = new WorkQueue((uid) => this.writeGate(uid), {
      name: 'gates',
      concurrency: 16,
      maxBackoffSeconds: 3,
      log,
    });
    this.waitQueue = new WorkQueue((uid) => this.writeWait(uid), { name: 'waits', concurrency: 2, log });
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all([this.gateQueue.run(signal), this.waitQueue.run(signal)]);
  }

  carryOut(action: Action): void {
    const { pod } = action;
    if (action.type === 'explain') {
      this.waits.set(pod.uid, action);
      this.waitQueue.add(pod.uid, EXPLAIN_AFTER_SECONDS);
    } else if (action.type === 'go') {
      this.change(pod, { goSeconds: this.context.nowSeconds() }, true);
    } else if (action.type === 'release') {
      const annotations = { [ANNOTATIONS.released]: toTimestamp(this.context.nowSeconds()) };
      this.change(pod, { lift: true, annotations }, action.cause === 'planned');
      if (pod.phase === 'gated') this.metrics.releases.inc({ cause: action.cause });
      if (pod.phase === 'gated' && action.cause === 'budget') {
        const message = 'The wait budget has ended. The pod starts wherever its forecast or its declared requests fit.';
        this.context.events.record(PODS, pod, 'Warning', 'WaitBudgetEnded', message);
      }
    }
  }

  private change(pod: PodView, change: PodChange, endsWait: boolean): void {
    const earlier = this.changes.get(pod.uid);
    if (endsWait) this.waits.delete(pod.uid);
    const annotations = {
      ...earlier?.change.annotations,
      ...change.annotations,
      ...(endsWait && { [ANNOTATIONS.waiting]: null }),
    };
    const decidedSeconds = earlier?.decidedSeconds ?? this.context.nowSeconds();
    this.changes.set(pod.uid, { pod, change: { ...earlier?.change, ...change, annotations }, decidedSeconds });
    this.gateQueue.add(pod.uid);
  }

  private async writeGate(uid: string): Promise<void> {
    const pending = this.changes.get(uid);
    if (!pending) return;
    await changePod(this.context.client, pending.pod, pending.change);
    this.metrics.writeSeconds.observe(this.context.nowSeconds() - pending.decidedSeconds);
    if (this.changes.get(uid) === pending) this.changes.delete(uid);
  }

  private async writeWait(uid: string): Promise<void> {
    const pending = this.waits.get(uid);
    if (!pending) return;
    if (this.changes.has(uid)) return this.waitQueue.add(uid, EXPLAIN_AFTER_SECONDS);
    const { client, events, pods } = this.context;
    const pod = pods.get(pending.pod);
    const view = pod?.metadata?.uid === uid ? this.context.viewPod(pod) : undefined;
    if (view && isWaiting(view)) {
      // The version keeps this write from landing after the one that ends the wait.
      const metadata = {
        resourceVersion: pod?.metadata?.resourceVersion,
        annotations: { [ANNOTATIONS.waiting]: JSON.stringify(pending.wait) },
      };
      await client.patch(PODS, view, { metadata }).catch(ignoring(404));
      if (!view.wait) events.record(PODS, view, 'Normal', 'Waiting', pending.wait.message);
    }
    if (this.waits.get(uid) === pending) this.waits.delete(uid);
  }
}

function isWaiting({ phase, initGate, terminating }: PodView): boolean {
  return !terminating && (phase === 'gated' || phase === 'released' || (phase === 'bound' && initGate === 'closed'));
}
