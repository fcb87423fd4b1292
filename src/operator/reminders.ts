import { toTimestamp } from '../api/duration.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../api/names.ts';
import { WorkQueue } from '../kube/queue.ts';
import { refOf } from '../kube/resources.ts';
import type { Context } from './context.ts';
import { changePod, type PodRef } from './gates.ts';

/** Sooner than a kubelet reports that a gate has exited: a needless write costs less than a start that is late. */
const REMIND_AFTER_SECONDS = 0.75;

/**
 * A kubelet sometimes misses one change of annotations, and then shows it to the pod only at its periodic sync, a
 * minute or more later. So a pod whose open init gate goes on running is changed again, ever less often.
 */
export async function remindKubelets(
  context: Pick<Context, 'client' | 'pods' | 'log' | 'nowSeconds'>,
  signal: AbortSignal,
): Promise<void> {
  const overdue = new Map<string, { pod: PodRef; reminders: number }>();
  const queue: WorkQueue = new WorkQueue(
    async (uid) => {
      const entry = overdue.get(uid);
      if (!entry) return;
      const annotations = { [ANNOTATIONS.released]: toTimestamp(context.nowSeconds()) };
      await changePod(context.client, entry.pod, { annotations });
      queue.add(uid, REMIND_AFTER_SECONDS * 3 ** ++entry.reminders);
    },
    { name: 'reminders', log: context.log },
  );
  context.pods.subscribe((pod, previous) => {
    const uid = (pod ?? previous)!.metadata!.uid!;
    const gate = pod?.status?.initContainerStatuses?.find(({ name }) => name === INIT_GATE_CONTAINER);
    if (!pod?.metadata?.annotations?.[ANNOTATIONS.go] || !gate?.state?.running) return void overdue.delete(uid);
    if (overdue.has(uid)) return;
    overdue.set(uid, { pod: { ...refOf(pod), uid }, reminders: 0 });
    queue.add(uid, REMIND_AFTER_SECONDS);
  }, signal);
  await queue.run(signal);
}
