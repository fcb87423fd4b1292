import type { V1Namespace, V1Pod } from '@kubernetes/client-node';
import { INIT_GATE_TIMEOUT_SECONDS } from '../api/adoption.ts';
import { DURATION_PATTERN, parseDuration } from '../api/duration.ts';
import { ANNOTATIONS, GROUP, INIT_GATE_CONTAINER, LABELS } from '../api/names.ts';
import { NO_RESOURCES } from '../api/resources.ts';
import type { IdentityRule } from '../api/settings/adoption.ts';
import { TEST_CONTAINER } from '../api/testrun.ts';
import { waitSchema, type Wait } from '../api/wait.ts';
import { isInjected, traitsOf } from './containers.ts';
import { constraintsOf } from './eligibility.ts';
import { isBallast, whyNoTest } from './exclusions.ts';
import { identifyPod, MAX_KEY_LENGTH, type Identity, type OwnerLookup } from './identity.ts';
import {
  boundSecondsOf,
  endingOf,
  endOf,
  hasOurGate,
  phaseOf,
  secondsOf,
  startOf,
  statusesOf,
  viewContainers,
  withoutLingering,
} from './lifecycle.ts';
import { modeOf } from './policy.ts';
import { declaredRequests, effectiveLimits, effectiveRequests, ownRequests } from './requests.ts';
import type { PodView } from './views.ts';

const MAX_BUDGET_SECONDS = 365 * 86_400;
const MAX_WAIT_LENGTH = 4096;

/** What a pod's view depends on besides the pod. With none of it, only prepared pods are recognised. */
export interface Surroundings {
  /** Without it, a pod's `managed` label is taken at its word. */
  schedulerName?: string;
  rules?: readonly IdentityRule[];
  namespace?: (name: string) => V1Namespace | undefined;
  owner?: OwnerLookup;
}

export function isManaged(pod: V1Pod, schedulerName?: string): boolean {
  // Nobody else lifts PAST's gate, whatever has become of the pod's label.
  if (hasOurGate(pod)) return true;
  const isOurs = schedulerName === undefined || pod.spec?.schedulerName === schedulerName;
  return isOurs && pod.metadata?.labels?.[LABELS.managed] === 'true';
}

function testRunUidOf({ metadata }: V1Pod): string | undefined {
  return metadata?.ownerReferences?.find(
    ({ kind, apiVersion }) => kind === 'TestRun' && apiVersion.startsWith(`${GROUP}/`),
  )?.uid;
}

/** The pod as its test sees it: over once the test's own containers are, whatever was injected beside them. */
export function testOf(pod: V1Pod): V1Pod {
  return withoutLingering(pod, testRunUidOf(pod) ? (name) => name === TEST_CONTAINER : (name) => !isInjected(name));
}

function roleOf(pod: V1Pod, around: Surroundings): { role: PodView['role']; identity?: Identity } {
  const identify = (): Identity | undefined => identifyPod(pod, around.rules, around.owner);
  if (isManaged(pod, around.schedulerName)) return { role: 'managed', identity: identify() };
  const mode = modeOf(around.namespace?.(pod.metadata?.namespace ?? '')?.metadata, pod.metadata);
  if (mode === 'off' && !testRunUidOf(pod)) return { role: 'other' };
  const identity = identify();
  const isIdleRunner = identity?.observeOnly && identity.owner && !identity.owner.job;
  return isIdleRunner || whyNoTest(pod, identity) ? { role: 'other' } : { role: 'observed', identity };
}

function readWait(text: string | undefined): Wait | undefined {
  if (text === undefined || text.length > MAX_WAIT_LENGTH) return undefined;
  try {
    return waitSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function shardsOf(text = ''): number | undefined {
  return /^[1-9]\d{0,3}$/.test(text) ? Number(text) : undefined;
}

function initGateOf(pod: V1Pod, started: boolean): PodView['initGate'] {
  if (!pod.spec?.initContainers?.some(({ name }) => name === INIT_GATE_CONTAINER)) return 'none';
  const exited = statusesOf(pod).some(({ name, state }) => name === INIT_GATE_CONTAINER && state?.terminated);
  return started || exited || pod.metadata?.annotations?.[ANNOTATIONS.go] ? 'open' : 'closed';
}

/** Reads what PAST wrote on the pod. Its owner can write the same annotations, so each is checked and bounded. */
function addPlan(view: PodView, pod: V1Pod): void {
  const { annotations = {} } = pod.metadata ?? {};
  const budget = annotations[ANNOTATIONS.waitBudget];
  if (budget !== undefined && DURATION_PATTERN.test(budget))
    view.budgetSeconds = Math.min(parseDuration(budget), MAX_BUDGET_SECONDS);
  view.initGate = initGateOf(pod, view.startedSeconds !== undefined);
  view.wait = readWait(annotations[ANNOTATIONS.waiting]);
  if (view.boundSeconds === undefined) return;

  const latestSeconds = view.boundSeconds + INIT_GATE_TIMEOUT_SECONDS;
  const timeOf = (name: string): number | undefined => {
    const seconds = /^\d{4}-/.test(annotations[name] ?? '') ? secondsOf(annotations[name]) : undefined;
    return seconds && Math.min(Math.max(seconds, view.createdSeconds), latestSeconds);
  };
  view.plannedStartSeconds = timeOf(ANNOTATIONS.plannedStart);
  view.openedSeconds = timeOf(ANNOTATIONS.go);
}

function addTest(view: PodView, pod: V1Pod, identity: Identity | undefined): void {
  const { annotations = {} } = pod.metadata ?? {};
  view.profileKey = identity?.key;
  view.traits = traitsOf(pod);
  view.testRunUid = testRunUidOf(pod);
  view.cacheKey = annotations[ANNOTATIONS.cacheKey]?.slice(0, MAX_KEY_LENGTH) || undefined;
  view.shards = shardsOf(annotations[ANNOTATIONS.shards]);
  view.declared = view.role === 'managed' ? declaredRequests(pod) : ownRequests(pod);
  view.idlesUntilAssigned = identity?.idlesUntilAssigned;
  // A runner's idle time is no part of the job that it is then given.
  const assignedSeconds =
    view.role === 'observed' && identity?.observeOnly ? identity.owner?.assignedSeconds : undefined;
  if (assignedSeconds && view.startedSeconds) view.startedSeconds = Math.max(view.startedSeconds, assignedSeconds);
}

/** Takes a whole or a trimmed pod, and does not throw on anything that the API server accepts. */
export function viewPod(pod: V1Pod, around: Surroundings = {}): PodView {
  const { metadata = {}, spec } = pod;
  const { role, identity } = roleOf(pod, around);
  const containers = viewContainers(pod);
  const requests = role === 'other' && isBallast(pod) ? NO_RESOURCES : effectiveRequests(pod);
  const createdSeconds = secondsOf(metadata.creationTimestamp) ?? 0;
  const startedSeconds = startOf(pod, containers);
  const test = role === 'other' ? pod : testOf(pod);
  const view: PodView = {
    uid: metadata.uid ?? '',
    namespace: metadata.namespace ?? '',
    name: metadata.name ?? '',
    role,
    phase: phaseOf(pod, startedSeconds !== undefined),
    terminating: Boolean(metadata.deletionTimestamp),
    requests,
    declared: requests,
    limits: effectiveLimits(pod),
    constraints: constraintsOf(spec),
    priority: spec?.priority ?? 0,
    createdSeconds,
    initGate: 'none',
    node: spec?.nodeName || undefined,
    startedSeconds,
    endedSeconds: endOf(test, containers),
  };
  if (view.node) view.boundSeconds = boundSecondsOf(pod) ?? createdSeconds;
  Object.assign(view, endingOf(test, view, containers, identity?.endsByDeletion ?? false));
  if (role === 'other') return view;
  view.containers = containers;
  addTest(view, pod, identity);
  if (role === 'managed') addPlan(view, pod);
  return view;
}
