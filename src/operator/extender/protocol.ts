// kube-scheduler's extender protocol. Its keys are capitalised because the Go types have no JSON tags.
import type { V1Pod } from '@kubernetes/client-node';
import { z } from 'zod';
import { MEBIBYTE } from '../../api/resources.ts';

/** Room for the largest pod that etcd stores, and for 5,000 nodes with the longest names. */
export const MAX_BODY_BYTES = 4 * MEBIBYTE;

const name = z.string().min(1).max(253);

const podShape = z.object({
  metadata: z.object({ name, namespace: name, uid: name }),
  spec: z.object({ containers: z.array(z.object({ name })) }),
});

export const nodesArgsSchema = z.object({
  // Checked and not parsed, so that it keeps every field.
  Pod: z.custom<V1Pod>(
    (pod) => podShape.safeParse(pod).success,
    'must be a pod with a name, namespace, uid and containers',
  ),
  NodeNames: z.custom<string[]>(
    (names) => Array.isArray(names) && names.every((node) => typeof node === 'string'),
    'must be a list of node names; set nodeCacheCapable: true on the extender',
  ),
});

export const bindArgsSchema = z.object({ PodName: name, PodNamespace: name, PodUID: name, Node: name });

export type NodesArgs = z.infer<typeof nodesArgsSchema>;
export type BindArgs = z.infer<typeof bindArgsSchema>;

export interface FilterReply {
  NodeNames: readonly string[];
  FailedAndUnresolvableNodes?: Record<string, string>;
}

export type PrioritizeReply = { Host: string; Score: number }[];

/** The extender is ignorable: after an error, kube-scheduler binds the pod itself. */
export interface BindReply {
  Error: string;
}

export interface Verbs {
  filter(args: NodesArgs): FilterReply | Promise<FilterReply>;
  prioritize(args: NodesArgs): PrioritizeReply | Promise<PrioritizeReply>;
  bind(args: BindArgs): Promise<BindReply>;
}

/** Passes no node. Unresolvable, because preempting a pod would not help. */
export function refusal(nodes: readonly string[], reason: string): FilterReply {
  return { NodeNames: [], FailedAndUnresolvableNodes: Object.fromEntries(nodes.map((node) => [node, reason])) };
}
