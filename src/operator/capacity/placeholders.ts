import type { V1Pod } from '@kubernetes/client-node';
import { messageOf } from '../../api/errors.ts';
import type { Placeholder } from '../../engine/capacity/asks.ts';
import { hasCode, ignoring } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { PODS, refOf } from '../../kube/resources.ts';
import { digestOf } from '../../pods/containers.ts';
import { isPlaceholder, placeholderPod } from '../../pods/placeholder.ts';
import { memoize } from '../../profile/series.ts';
import { groupBy } from '../../profile/statistics.ts';
import type { Context } from '../context.ts';
import type { CapacityMetrics } from '../metrics/capacity.ts';

/** A quota or a policy that has refused a placeholder will refuse its like for a while. */
const REFUSED_SECONDS = 300;

const prefixOf = memoize(
  ({ constraints, requests }: Placeholder) =>
    `past-placeholder-${digestOf(JSON.stringify([constraints.key, requests]))}`,
);

/** Keeps the wanted placeholders in the cluster, and no others. Names follow from content, so a stale cache does no harm. */
export class PlaceholderWriter {
  private readonly context: Context;
  private readonly metrics: CapacityMetrics;
  private readonly queue: WorkQueue;
  /** By name. */
  private wanted = new Map<string, Placeholder>();
  /** By prefix. */
  private readonly refusedUntil = new Map<string, number>();

  constructor(context: Context, metrics: CapacityMetrics) {
    this.context = context;
    this.metrics = metrics;
    this.queue = new WorkQueue((name) => this.sync(name), { name: 'placeholders', log: context.log });
  }

  want(placeholders: readonly Placeholder[]): void {
    const before = this.wanted;
    this.wanted = new Map();
    for (const [prefix, alike] of groupBy(placeholders, prefixOf))
      for (const [index, placeholder] of alike.entries()) this.wanted.set(`${prefix}-${index}`, placeholder);
    for (const name of before.keys()) if (!this.wanted.has(name)) this.queue.add(name);
    for (const name of this.wanted.keys()) if (!before.has(name)) this.queue.add(name);
    this.metrics.placeholders.set(placeholders.length);
  }

  /** Call after the first `want`, so that an earlier leader's placeholders are judged by it. */
  run(signal: AbortSignal): Promise<void> {
    const { pods, settings } = this.context;
    pods.subscribe((current, previous) => {
      const pod = (current ?? previous)!;
      if (isPlaceholder(pod, settings.namespace)) this.queue.add(pod.metadata!.name!);
    }, signal);
    return this.queue.run(signal);
  }

  private async sync(name: string): Promise<void> {
    const { client, pods, settings } = this.context;
    const pod: V1Pod | undefined = pods.get({ namespace: settings.namespace, name });
    const wanted = this.wanted.get(name);
    if (!pod) return wanted && this.create(name, wanted);
    if (wanted && !pod.spec?.nodeName) return;
    await client.delete(PODS, { ...refOf(pod), uid: pod.metadata!.uid }, { gracePeriodSeconds: 0 });
  }

  private async create(name: string, placeholder: Placeholder): Promise<void> {
    const { client, settings, log } = this.context;
    const nowSeconds = this.context.nowSeconds();
    for (const [prefix, until] of this.refusedUntil) if (until <= nowSeconds) this.refusedUntil.delete(prefix);
    const prefix = prefixOf(placeholder);
    const refusedUntil = this.refusedUntil.get(prefix);
    if (refusedUntil) return this.queue.add(name, refusedUntil - nowSeconds);
    try {
      await client.create(PODS, placeholderPod(name, placeholder, settings)).catch(ignoring(409));
    } catch (error) {
      if (!hasCode(error, 400, 403, 422)) throw error;
      if (!this.refusedUntil.has(prefix)) log.warn({ name, error: messageOf(error) }, 'placeholder refused');
      this.metrics.refused.inc();
      this.refusedUntil.set(prefix, nowSeconds + REFUSED_SECONDS);
      this.queue.add(name, REFUSED_SECONDS);
    }
  }
}
