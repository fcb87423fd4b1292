import { toTimestamp } from '../../api/duration.ts';
import { messageOf } from '../../api/errors.ts';
import { ANNOTATIONS } from '../../api/names.ts';
import { hasCode } from '../../kube/errors.ts';
import { pathOf, PODS } from '../../kube/resources.ts';
import type { Context } from '../context.ts';
import { type BindArgs, refusal, type Verbs } from './protocol.ts';

/** Under kube-scheduler's own timeout, so that it hears of a failure. */
const BIND_TIMEOUT_SECONDS = 4;

/** The leader's answers. `wake` has the engine decide again, since filter and bind change its bookings. */
export function leaderVerbs(context: Context, wake: () => void): Verbs {
  const { engine } = context;
  return {
    filter({ Pod, NodeNames }) {
      const { nodes, reason } = engine.filter(context.viewPod(Pod), NodeNames, context.nowSeconds());
      wake();
      // Reasons are shown only when no node passes.
      return nodes.length > 0 ? { NodeNames: nodes } : refusal(NodeNames, reason);
    },

    prioritize({ Pod, NodeNames }) {
      const scores = engine.prioritize(Pod.metadata!.uid!, NodeNames);
      // A node that is left out scores 0.
      return NodeNames.flatMap((Host, index) => (scores[index] ? { Host, Score: scores[index] } : []));
    },

    async bind(args) {
      const bound = engine.bind(args.PodUID, args.Node, context.nowSeconds());
      wake();
      if ('refused' in bound) return { Error: bound.refused };
      const hadWait = context.pods.get({ namespace: args.PodNamespace, name: args.PodName })?.metadata?.annotations?.[
        ANNOTATIONS.waiting
      ];
      try {
        await writeBinding(context, args, {
          [ANNOTATIONS.plannedStart]: toTimestamp(bound.plannedStartSeconds),
          ...(bound.go && { [ANNOTATIONS.go]: toTimestamp(context.nowSeconds()) }),
          // A Binding can set an annotation, but not remove one.
          ...(bound.go && hadWait && { [ANNOTATIONS.waiting]: '' }),
        });
        return { Error: '' };
      } catch (error) {
        context.send({ type: 'bindFailed', uid: args.PodUID });
        return { Error: messageOf(error) };
      }
    },
  };
}

async function writeBinding({ client }: Context, args: BindArgs, annotations: Record<string, string>): Promise<void> {
  const ref = { namespace: args.PodNamespace, name: args.PodName };
  const options = { timeoutSeconds: BIND_TIMEOUT_SECONDS, retries: 1 };
  const binding = {
    apiVersion: 'v1',
    kind: 'Binding',
    metadata: { ...ref, uid: args.PodUID, annotations },
    target: { kind: 'Node', name: args.Node },
  };
  try {
    await client.call('POST', pathOf(PODS, ref, 'binding'), binding, options);
  } catch (error) {
    // An earlier try may have gone through. Reporting success for any other pod would strand it.
    const pod = hasCode(error, 0, 409) ? await client.get(PODS, ref, options) : undefined;
    if (pod?.metadata?.uid !== args.PodUID || pod.spec?.nodeName !== args.Node) throw error;
  }
}
