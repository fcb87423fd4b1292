import type { V1ContainerStatus, V1Pod } from '@kubernetes/client-node';
import { toSeconds } from '../api/duration.ts';
import { SCHEDULING_GATE } from '../api/names.ts';
import type { Outcome } from '../profile/run.ts';
import { isInjected, userContainers } from './containers.ts';
import { amountOf, requestOf } from './requests.ts';
import type { ContainerView, PodPhase, PodView } from './views.ts';

/** What the kubelet and the node controller give as a pod's `status.reason` when the node is the cause. */
const NODE_REASON =
  /^(Evicted|OutOf.*|Node(Lost|Shutdown|Affinity|Name|Ports)|Shutdown|Terminated|Preempting|.*AdmissionError|TopologyAffinityError|TaintToleration)$/;
/** An eviction for passing the pod's own storage limit would happen on any node. */
const OWN_STORAGE_LIMIT = /exceeded its local ephemeral storage limit|exceeds the (total )?limit/;
const STOPPED_BY_KUBELET = 'TerminationByKubelet';
const USED_MORE_THAN_REQUESTED = /low on resource: memory.* was using /;
/** A kubelet may take this long to notice a pod. Any longer is put down to its clock. */
const SLOW_KUBELET_SECONDS = 20;
/** The exit codes after SIGTERM and SIGKILL. */
const STOP_CODES: ReadonlySet<number | undefined> = new Set([143, 137]);

export function secondsOf(timestamp: string | Date | undefined): number | undefined {
  // A container that never started has the epoch as its start.
  return (timestamp && toSeconds(timestamp)) || undefined;
}

export function statusesOf({ status }: V1Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

export function viewContainers(pod: V1Pod): ContainerView[] {
  const statuses = statusesOf(pod);
  return userContainers(pod).map((container) => {
    const { name, resources } = container;
    const { containerID, state, lastState } = statuses.find((status) => status.name === name) ?? {};
    return {
      name,
      id: containerID?.replace(/^.*:\/\//, ''),
      startedSeconds: secondsOf((lastState?.terminated ?? state?.running ?? state?.terminated)?.startedAt),
      finishedSeconds: secondsOf(state?.terminated?.finishedAt),
      oomKilled: state?.terminated?.reason === 'OOMKilled' || lastState?.terminated?.reason === 'OOMKilled',
      memoryRequestBytes: requestOf(container, 'memory'),
      memoryLimitBytes: amountOf(resources?.limits, 'memory') || undefined,
    };
  });
}

/** Time zero: the start of the first container that the pod's author wrote. */
export function startOf({ status }: V1Pod, containers: readonly ContainerView[]): number | undefined {
  const first = Math.min(
    ...containers.map(({ name, startedSeconds }) => (!isInjected(name) && startedSeconds) || Infinity),
  );
  if (first < Infinity) return first;
  return status?.phase === 'Running' ? secondsOf(status.startTime) : undefined;
}

export function hasEnded({ status }: V1Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

/**
 * A sidecar that was injected as an ordinary container keeps a pod Running for ever. This gives such a pod the phase
 * that it would have without it, once its own containers have ended.
 */
export function withoutLingering(pod: V1Pod, isOwn: (container: string) => boolean): V1Pod {
  const { spec, status } = pod;
  if (status?.phase !== 'Running' || spec?.restartPolicy === 'Always') return pod;
  const all = status.containerStatuses ?? [];
  const own = all.filter(({ name }) => isOwn(name));
  if (own.length === 0 || own.length === all.length || own.some(({ state }) => !state?.terminated)) return pod;
  const failed = own.some(({ state }) => state!.terminated!.exitCode !== 0);
  if (failed && spec?.restartPolicy === 'OnFailure') return pod;
  return { ...pod, status: { ...status, phase: failed ? 'Failed' : 'Succeeded', containerStatuses: own } };
}

export function endOf(pod: V1Pod, containers: readonly ContainerView[]): number | undefined {
  if (!hasEnded(pod)) return undefined;
  const unready = pod.status?.conditions?.find(({ type }) => type === 'Ready');
  return (
    Math.max(0, ...containers.map(({ finishedSeconds = 0 }) => finishedSeconds)) ||
    secondsOf(unready?.lastTransitionTime ?? pod.status?.startTime ?? pod.metadata?.creationTimestamp)
  );
}

export function hasOurGate({ spec }: V1Pod): boolean {
  return spec?.schedulingGates?.some(({ name }) => name === SCHEDULING_GATE) ?? false;
}

export function phaseOf(pod: V1Pod, started: boolean): PodPhase {
  if (hasEnded(pod)) return 'ended';
  if (pod.spec?.nodeName) return started || pod.status?.phase === 'Running' ? 'running' : 'bound';
  const gates = pod.spec?.schedulingGates?.length ?? 0;
  if (gates === 0) return 'released';
  return gates === 1 && hasOurGate(pod) ? 'gated' : 'held';
}

export function boundSecondsOf({ status }: V1Pod): number | undefined {
  const scheduled = status?.conditions?.find(({ type, status }) => type === 'PodScheduled' && status === 'True');
  return secondsOf(scheduled?.lastTransitionTime);
}

/** How far its node's clock is ahead of the API server's, given that a kubelet takes a pod as soon as it is bound. */
function nodeAheadSeconds(pod: V1Pod): number {
  const gapSeconds = (secondsOf(pod.status?.startTime) ?? NaN) - (boundSecondsOf(pod) ?? NaN);
  // One more, since both times are rounded down.
  return gapSeconds < -1 || gapSeconds > SLOW_KUBELET_SECONDS ? gapSeconds + 1 : 0;
}

function wasStopped({ status }: V1Pod): boolean {
  const ends = status?.containerStatuses?.map(({ state }) => state?.terminated) ?? [];
  return !status?.reason && ends.some((end) => end?.reason !== 'OOMKilled' && STOP_CODES.has(end?.exitCode));
}

/** Whether its deletion was asked for before its containers had ended. */
export function wasCutShort(pod: V1Pod, endedSeconds: number | undefined): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds: graceSeconds = 0 } = pod.metadata ?? {};
  if (!deletionTimestamp) return false;
  if (endedSeconds === undefined) return true;
  const lateSeconds = endedSeconds - nodeAheadSeconds(pod) - (toSeconds(deletionTimestamp) - graceSeconds);
  // That is too rough to judge a test which a signal ended at about that time.
  if (wasStopped(pod) && lateSeconds > -SLOW_KUBELET_SECONDS) return true;
  // Timestamps are whole seconds. A pod that has already ended is given no grace, which settles a tie.
  return graceSeconds > 0 ? lateSeconds >= 0 : lateSeconds > 0;
}

function wasDisrupted(pod: V1Pod): boolean {
  const { reason = '', message = '', conditions = [] } = pod.status ?? {};
  if (OWN_STORAGE_LIMIT.test(message)) return false;
  return (
    NODE_REASON.test(reason) ||
    conditions.some(({ type, status }) => type === 'DisruptionTarget' && status === 'True') ||
    // The kubelet gives this after a reboot, but also to what a deletion or deadline kept from starting.
    (!reason &&
      !pod.metadata?.deletionTimestamp &&
      statusesOf(pod).some(({ state }) => state?.terminated?.reason === 'ContainerStatusUnknown'))
  );
}

function outcomeOf(pod: V1Pod, cutShort: boolean, endsByDeletion: boolean): Outcome {
  const { phase, reason, containerStatuses = [] } = pod.status ?? {};
  // Under `Never` only a change of image restarts a container, which is how Tekton stops its sidecars.
  const beganAgain =
    pod.spec?.restartPolicy !== 'Never' &&
    containerStatuses.some(({ name, restartCount }) => restartCount > 0 && !isInjected(name));
  if (reason || beganAgain) return 'interrupted';
  if (!cutShort) return phase === 'Succeeded' ? 'complete' : 'failed';
  const gotToWork =
    phase === 'Running' || containerStatuses.some(({ state }) => secondsOf(state?.terminated?.startedAt));
  return endsByDeletion && gotToWork ? 'deleted' : 'interrupted';
}

/** How a pod ended, or is ending. Undefined while it lives on. */
export function endingOf(
  pod: V1Pod,
  { startedSeconds, endedSeconds }: Pick<PodView, 'startedSeconds' | 'endedSeconds'>,
  containers: readonly ContainerView[],
  endsByDeletion: boolean,
): Pick<PodView, 'outcome' | 'disrupted'> | undefined {
  const cutShort = wasCutShort(pod, endedSeconds);
  if (!hasEnded(pod) && !cutShort) return undefined;
  const { phase, reason, message = '', conditions } = pod.status ?? {};
  // A pod that exits with 0 when its kubelet evicts it or shuts down is Succeeded, and only the condition tells.
  const wasStopped = cutShort || reason !== undefined || conditions?.some((one) => one.reason === STOPPED_BY_KUBELET);
  const disrupted = wasDisrupted(pod) && (phase !== 'Succeeded' || Boolean(wasStopped));
  if (!hasEnded(pod) && startedSeconds === undefined) return { disrupted };
  if (containers.some(({ oomKilled }) => oomKilled) || USED_MORE_THAN_REQUESTED.test(message))
    return { outcome: 'oom', disrupted };
  return { outcome: disrupted ? 'interrupted' : outcomeOf(pod, cutShort, endsByDeletion), disrupted };
}
