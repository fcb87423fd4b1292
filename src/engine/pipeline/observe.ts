import type { V1Pod } from '@kubernetes/client-node';
import { toSeconds } from '../../api/duration.ts';
import { INIT_GATE_CONTAINER } from '../../api/names.ts';
import { RESULT_FINALIZER } from '../../api/testrun.ts';
import { statusesOf, wasCutShort } from '../../pods/lifecycle.ts';
import { testOf } from '../../pods/pod.ts';
import type { PodView } from '../../pods/views.ts';
import type { Outlook } from '../contract.ts';

export interface Cause {
  reason: string;
  message: string;
}

/** How an attempt ended. A `disrupted` one says nothing about the test. */
export interface Result extends Partial<Cause> {
  outcome: 'succeeded' | 'failed' | 'disrupted';
  exitCode?: number;
  node?: string;
  plannedStartSeconds?: number;
  startedSeconds?: number;
  endedSeconds?: number;
}

/** All that the state machine knows of a pod. */
export interface TestPod {
  name: string;
  uid: string;
  resourceVersion: string;
  /** `idle`: sure not to have started. `active`: has started, or may at any moment. `over`: never runs again. */
  state: 'idle' | 'active' | 'over';
  terminating: boolean;
  /** Its test has ended, and an injected container runs on. */
  lingers: boolean;
  /** It still carries the result finalizer. */
  pinned: boolean;
  result?: Result;
  wait?: Cause;
  node?: string;
  plannedStartSeconds?: number;
  startedSeconds?: number;
  expectedEndSeconds?: number;
  progress?: number;
  /** When the kubelet took it, from which `activeDeadlineSeconds` counts. */
  acceptedSeconds?: number;
  activeDeadlineSeconds?: number;
}

/** The kubelet's reasons that need a person, as reasons of ours. It alternates between the first two. */
const CONTAINER_FAULTS: Record<string, string> = {
  ErrImagePull: 'ImagePullFailed',
  ImagePullBackOff: 'ImagePullFailed',
  ErrImageNeverPull: 'ImagePullFailed',
  CreateContainerConfigError: 'ContainerRefused',
  CreateContainerError: 'ContainerRefused',
};

export const GATE_FAILED = 'GateFailed';
export const STALLING_REASONS: ReadonlySet<string> = new Set([...Object.values(CONTAINER_FAULTS), 'PodRefused']);

function failureOf(pod: V1Pod): Cause & { exitCode?: number } {
  if (pod.status?.reason === 'DeadlineExceeded') return { reason: 'TimedOut', message: 'It ran past its time limit.' };
  // The test's own container comes last, and sidecars exit with any code when they are stopped.
  const failed = statusesOf(pod).findLast(({ state }) => state?.terminated?.exitCode);
  if (!failed) return { reason: pod.status?.reason ?? 'Error', message: pod.status?.message ?? 'Its pod failed.' };
  // The container's own termination message is left out: it can be a piece of its log.
  const { exitCode, reason = 'Error' } = failed.state!.terminated!;
  const how = reason === 'OOMKilled' ? 'ran out of memory' : `exited with code ${exitCode}`;
  return { reason, exitCode, message: `Container ${failed.name} ${how}.` };
}

function disruptionOf({ status }: V1Pod): Cause {
  const condition = status?.conditions?.find(({ type, status }) => type === 'DisruptionTarget' && status === 'True');
  const reason = status?.reason ?? condition?.reason;
  if (!reason) return { reason: 'PodDeleted', message: 'Its pod was deleted.' };
  return { reason, message: `Its pod was lost (${reason}).` };
}

/** PAST's own image may be out of a namespace's or a node's reach, which is no fault of the test. */
function gateFaultOf(pod: V1Pod): Cause | undefined {
  const { waiting, terminated } = statusesOf(pod).find(({ name }) => name === INIT_GATE_CONTAINER)?.state ?? {};
  const failed = CONTAINER_FAULTS[waiting?.reason ?? ''] ?? (terminated?.exitCode && !pod.status?.reason);
  if (!failed) return undefined;
  const how = waiting?.reason ?? `exit code ${terminated?.exitCode}`;
  return { reason: GATE_FAILED, message: `PAST's init gate failed (${how}), so the test runs without one.` };
}

/** Absent while the attempt goes on. */
export function resultOf(whole: V1Pod, view: PodView): Result | undefined {
  const pod = testOf(whole);
  const { node, plannedStartSeconds, startedSeconds, endedSeconds } = view;
  const facts = { node, plannedStartSeconds, startedSeconds, endedSeconds };
  // A test that is told to stop may exit with any code, so only an end from before the deletion counts.
  const interrupted = wasCutShort(pod, endedSeconds) || (view.terminating && startedSeconds === undefined);
  if (interrupted || view.disrupted) return { outcome: 'disrupted', ...disruptionOf(pod), ...facts };
  if (pod.status?.phase === 'Succeeded') return { outcome: 'succeeded', ...facts };
  const gateFault = gateFaultOf(pod);
  if (gateFault) return { outcome: 'disrupted', ...gateFault, ...facts };
  if (pod.status?.phase === 'Failed') return { outcome: 'failed', ...failureOf(pod), ...facts };
  const badImage = statusesOf(pod).find(({ state }) => state?.waiting?.reason === 'InvalidImageName');
  return badImage && { outcome: 'failed', ...badImage.state!.waiting, ...facts };
}

function waitOf(pod: V1Pod, view: PodView, outlook?: Outlook): Cause | undefined {
  for (const { name, state } of statusesOf(pod)) {
    const reason = CONTAINER_FAULTS[state?.waiting?.reason ?? ''];
    if (reason) return { reason, message: `Container ${name}: ${state!.waiting!.message ?? state!.waiting!.reason}` };
  }
  const crashing = pod.status?.initContainerStatuses?.find(({ restartCount }) => restartCount > 1);
  if (crashing && pod.status?.phase === 'Pending')
    return {
      reason: 'ContainerRefused',
      message: `Container ${crashing.name} keeps stopping, so the test cannot start.`,
    };
  if (view.phase === 'running' || view.phase === 'ended') return undefined;
  if (view.phase === 'held') return { reason: 'Gated', message: "Its pod has another controller's scheduling gate." };
  const scheduling = pod.status?.conditions?.find(({ type }) => type === 'PodScheduled');
  const planned = outlook?.wait;
  // kube-scheduler knows better why no node would do; it knows nothing of why PAST turned nodes down.
  if (view.phase === 'released' && scheduling?.reason === 'Unschedulable' && (!planned || planned.reason === 'NoNode'))
    return { reason: 'Unschedulable', message: scheduling.message ?? 'No node can take it.' };
  if (planned) return { reason: planned.reason, message: planned.message };
  // A volume that cannot be mounted shows only in the pod's Events.
  return { reason: 'Starting', message: 'Its pod is starting. If that takes long, its Events say why.' };
}

function stateOf(view: PodView): TestPod['state'] {
  if (view.phase === 'ended' || (view.terminating && !view.node)) return 'over';
  return !view.node || (view.phase === 'bound' && view.initGate === 'closed') ? 'idle' : 'active';
}

export function observePod(pod: V1Pod, view: PodView, outlook?: Outlook): TestPod {
  return {
    name: view.name,
    uid: view.uid,
    resourceVersion: pod.metadata!.resourceVersion!,
    state: stateOf(view),
    terminating: view.terminating,
    lingers: testOf(pod) !== pod,
    pinned: isPinned(pod),
    result: resultOf(pod, view),
    wait: waitOf(pod, view, outlook),
    node: view.node ?? outlook?.node,
    plannedStartSeconds: view.plannedStartSeconds ?? (view.phase === 'running' ? undefined : outlook?.startSeconds),
    startedSeconds: view.startedSeconds,
    expectedEndSeconds: outlook?.endSeconds,
    progress: outlook?.progress,
    acceptedSeconds: pod.status?.startTime && toSeconds(pod.status.startTime),
    activeDeadlineSeconds: pod.spec?.activeDeadlineSeconds,
  };
}

export function isPinned({ metadata }: V1Pod): boolean {
  return metadata?.finalizers?.includes(RESULT_FINALIZER) ?? false;
}
