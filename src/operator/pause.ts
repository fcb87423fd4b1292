import type { V1Pod } from '@kubernetes/client-node';
import { WorkQueue } from '../kube/queue.ts';
import { keyOf, refAt, refOf } from '../kube/resources.ts';
import { sleep } from '../kube/time.ts';
import { viewNode } from '../pods/node.ts';
import type { NodeView } from '../pods/views.ts';
import type { Context } from './context.ts';
import { isGated, releasePod } from './release.ts';

const POLL_SECONDS = 0.5;

/** While PAST is paused, releases the pods that wait, and any that were on their way in when the pause began. */
export async function drainWhilePaused(context: Context, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    if (context.paused()) await drain(context, signal);
    await sleep(POLL_SECONDS, signal);
  }
}

async function drain(context: Context, signal: AbortSignal): Promise<void> {
  const { client, log, pods } = context;
  log.info('paused: releasing the waiting pods');
  const nodes: NodeView[] = [...context.nodes.values()].map((node) => viewNode(node, []));
  const queue = new WorkQueue(
    async (key) => {
      const pod = pods.get(refAt(key));
      if (pod && isGated(pod) && context.paused()) await releasePod(client, pod, nodes);
    },
    { name: 'pause', log },
  );
  const enqueue = (pod: V1Pod | undefined): void => {
    if (pod && isGated(pod)) queue.add(keyOf(refOf(pod)));
  };

  const resumed = new AbortController();
  pods.subscribe(enqueue, resumed.signal);
  const running = queue.run(resumed.signal);
  while (context.paused() && !signal.aborted) await sleep(POLL_SECONDS, signal);
  resumed.abort();
  await running;
}
