import type { EngineEvent } from '../engine/contract.ts';
import { viewNode } from '../pods/node.ts';
import type { Replica } from './context.ts';

/** The cached nodes and pods as events, for a listener that starts after the engine has heard of them. */
export function* presentEvents(replica: Replica): Generator<EngineEvent> {
  for (const node of replica.nodes.values()) yield { type: 'node', node: viewNode(node, replica.settings.pools) };
  for (const pod of replica.pods.values()) yield { type: 'pod', pod: replica.viewPod(pod) };
}
