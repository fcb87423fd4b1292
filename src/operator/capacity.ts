import { Capacity } from '../engine/capacity/capacity.ts';
import { monotonicSeconds, sleep } from '../kube/time.ts';
import { PlaceholderWriter } from './capacity/placeholders.ts';
import type { Context } from './context.ts';
import { capacityMetrics } from './metrics/capacity.ts';
import { presentEvents } from './present.ts';

const POLL_SECONDS = 0.25;
/** However large the cluster, reviews take at most this share of the operator's time. */
const MAX_DUTY = 0.05;

/** Asks the cluster's autoscaler for the nodes that the forecast calls for, and lets the others drain. */
export async function runCapacity(context: Context, signal: AbortSignal): Promise<void> {
  const { settings, engine } = context;
  const metrics = capacityMetrics(context.registry);
  const writer = new PlaceholderWriter(context, metrics);
  // Any that are left from before are still removed.
  if (!settings.capacity.enabled) return writer.run(signal);

  const capacity = new Capacity(settings.capacity, engine, (event) => context.send(event));
  const publish = (): void => writer.want(context.paused() ? [] : capacity.placeholders());
  for (const event of presentEvents(context)) capacity.apply(event, context.nowSeconds());
  context.onEvent((event) => {
    const before = capacity.count;
    capacity.apply(event, context.nowSeconds());
    // A placeholder whose node has just got a test would ask for another.
    if (capacity.count !== before) publish();
  });

  let restUntilSeconds = 0;
  function review(): void {
    const begunSeconds = monotonicSeconds();
    capacity.review(context.nowSeconds());
    restUntilSeconds = begunSeconds + (monotonicSeconds() - begunSeconds) / MAX_DUTY;
    metrics.lackingNodes.set(capacity.lackingNodes);
    metrics.surplusNodes.set(capacity.surplusNodes);
    metrics.restingPools.set(capacity.restingPools);
    metrics.startupSeconds.set(capacity.startupSeconds());
  }

  // The engine's first step comes first, or every test that it is about to release would count as waiting.
  await sleep(POLL_SECONDS, signal);
  review();
  publish();
  const writing = writer.run(signal);
  while (!signal.aborted) {
    await sleep(POLL_SECONDS, signal);
    const isDue = context.nowSeconds() >= capacity.nextReviewSeconds() && monotonicSeconds() >= restUntilSeconds;
    if (isDue) review();
    publish();
  }
  await writing;
}
