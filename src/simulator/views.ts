import { NO_RESOURCES, type Resources } from '../api/resources.ts';
import { NO_CONSTRAINTS } from '../pods/eligibility.ts';
import type { NodeView, PodView } from '../pods/views.ts';

export const SIMULATED_NAMESPACE = 'default';
/** The kubelet's default. */
const MAX_PODS = 110;

export function virtualNode(name: string, allocatable: Resources, more: Partial<NodeView> = {}): NodeView {
  return {
    name,
    allocatable,
    maxPods: MAX_PODS,
    labels: {},
    taints: [],
    schedulable: true,
    removalCandidate: false,
    nodeClass: 'simulated',
    pool: 'default',
    createdSeconds: 0,
    ...more,
  };
}

/** A managed pod behind its scheduling gate, which declares what it requests. */
export function virtualPod(uid: string, more: Partial<PodView> = {}): PodView {
  const requests = more.requests ?? NO_RESOURCES;
  return {
    uid,
    namespace: SIMULATED_NAMESPACE,
    name: uid,
    role: 'managed',
    phase: 'gated',
    terminating: false,
    requests,
    declared: requests,
    limits: {},
    constraints: NO_CONSTRAINTS,
    priority: 0,
    createdSeconds: 0,
    initGate: 'none',
    ...more,
  };
}
