// What a pod is doing and why, from what PAST, kube-scheduler and the kubelet have written on it.
import type { V1Pod } from '@kubernetes/client-node';
import { toTimestamp } from '../api/duration.ts';
import { SCHEDULING_GATE } from '../api/names.ts';
import type { Wait } from '../api/wait.ts';
import { resultOf } from '../engine/pipeline/observe.ts';
import { statusesOf } from '../pods/lifecycle.ts';
import type { PodView } from '../pods/views.ts';

export interface Explanation extends Omit<Wait, 'reason'> {
  state: 'Waiting' | 'Starting' | 'Running' | 'Terminating' | 'Succeeded' | 'Failed';
  /** What holds it, while it waits. */
  waitsAt?: string;
  reason: string;
  /** What kube-scheduler last said, where PAST's reason comes first. */
  schedulerMessage?: string;
  /** What to do, where it will not mend itself. */
  advice?: string;
}

/** PAST and kube-scheduler each have a word on a new pod long before this. */
const SILENCE_SECONDS = 30;
/** What the kubelet says of a container that is on its way. */
const ORDINARY_WAITS = new Set(['PodInitializing', 'ContainerCreating']);
const ASK_DOCTOR = 'Run past doctor to see whether PAST and its scheduler are running.';

function ended(pod: V1Pod, view: PodView): Explanation {
  const { outcome, reason, message } = resultOf(pod, view)!;
  if (outcome === 'succeeded') return { state: 'Succeeded', reason: 'Succeeded', message: 'It has finished.' };
  const state = pod.status?.phase === 'Succeeded' ? 'Succeeded' : 'Failed';
  return { state, reason: reason!, message: pod.status?.message ?? message! };
}

function terminating({ metadata }: V1Pod): Explanation {
  const held = metadata?.finalizers?.length
    ? ` It stays until these finalizers go: ${metadata.finalizers.join(', ')}.`
    : '';
  return { state: 'Terminating', reason: 'Deleted', message: `It is being deleted.${held}` };
}

function atOthersGate({ spec }: V1Pod, { role }: PodView): Explanation {
  const gates = spec!.schedulingGates!.map(({ name }) => name).filter((name) => name !== SCHEDULING_GATE);
  const then = role === 'managed' ? ' PAST plans it after that.' : '';
  return {
    state: 'Waiting',
    waitsAt: "another controller's gate",
    reason: 'Gated',
    message: `It waits for another controller to lift ${gates.join(' and ')}.${then}`,
  };
}

function atOurGate({ wait, createdSeconds }: PodView, nowSeconds: number): Explanation {
  const place = { state: 'Waiting', waitsAt: "PAST's scheduling gate" } as const;
  if (wait) return { ...place, ...wait };
  const advice = nowSeconds - createdSeconds > SILENCE_SECONDS ? ASK_DOCTOR : undefined;
  return { ...place, reason: 'Unplanned', message: 'PAST has not given a reason yet.', advice };
}

function atScheduler({ spec, status }: V1Pod, view: PodView, nowSeconds: number): Explanation {
  const place = { state: 'Waiting', waitsAt: 'kube-scheduler' } as const;
  const { wait } = view;
  const { reason, message } = status?.conditions?.find(({ type }) => type === 'PodScheduled') ?? {};
  const hasTried = reason !== undefined && reason !== 'SchedulingGated';
  // kube-scheduler knows better why no node would do; it knows nothing of why PAST turned nodes down.
  if (wait && !(hasTried && wait.reason === 'NoNode'))
    return { ...place, ...wait, schedulerMessage: hasTried ? message : undefined };
  if (hasTried) return { ...place, reason, message: message ?? reason, node: status?.nominatedNodeName };
  const check = view.role === 'managed' ? ASK_DOCTOR : 'Check that a scheduler of that name is running.';
  return {
    ...place,
    reason: 'Unscheduled',
    message: `The scheduler "${spec?.schedulerName}" has not tried to place it yet.`,
    advice: nowSeconds - view.createdSeconds > SILENCE_SECONDS ? check : undefined,
  };
}

function onNode(pod: V1Pod, view: PodView): Explanation {
  const state = view.phase === 'running' ? 'Running' : 'Starting';
  for (const { name, state: own } of statusesOf(pod)) {
    const { reason, message = reason } = own?.waiting ?? {};
    if (reason && !ORDINARY_WAITS.has(reason))
      return { state, waitsAt: 'the kubelet', reason, message: `Container ${name}: ${message}` };
  }
  if (state === 'Running') return { state, reason: 'Running', message: 'It waits for nothing.' };
  if (view.initGate === 'closed') {
    const until = view.plannedStartSeconds === undefined ? view.wait?.until : toTimestamp(view.plannedStartSeconds);
    const planned = { reason: 'Planned', message: 'It is held until its planned start.' };
    return { state: 'Waiting', waitsAt: "PAST's init gate", ...(view.wait ?? planned), node: view.node, until };
  }
  const cause = pod.status?.startTime
    ? { reason: 'Starting', message: 'The kubelet is mounting its volumes, pulling its images or starting it.' }
    : { reason: 'Unacknowledged', message: "Its node's kubelet has not taken it up yet." };
  return { state, waitsAt: 'the kubelet', ...cause };
}

function causeOf(pod: V1Pod, view: PodView, nowSeconds: number): Explanation {
  if (view.phase === 'ended') return ended(pod, view);
  if (view.terminating) return terminating(pod);
  if (view.phase === 'held') return atOthersGate(pod, view);
  if (view.phase === 'gated') return atOurGate(view, nowSeconds);
  return view.phase === 'released' ? atScheduler(pod, view, nowSeconds) : onNode(pod, view);
}

/** For any pod, PAST's or not. */
export function explainPod(pod: V1Pod, view: PodView, nowSeconds: number): Explanation {
  const explanation = causeOf(pod, view, nowSeconds);
  return { ...explanation, node: view.node ?? explanation.node };
}
