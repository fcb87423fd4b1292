// What PAST has done with a pod, and why not more.
import type { V1Namespace, V1Pod } from '@kubernetes/client-node';
import { KEPT_ANNOTATION, OPTIONS, SKIPPED_ANNOTATION, type SkipReason } from '../api/adoption.ts';
import { UNPLANNED_ANNOTATION } from '../api/installation.ts';
import { ANNOTATIONS, LABELS } from '../api/names.ts';
import { formatResources } from '../api/quantity.ts';
import { whyNoTest } from '../pods/exclusions.ts';
import { identifyPod } from '../pods/identity.ts';
import type { Surroundings } from '../pods/pod.ts';
import { modeOf } from '../pods/policy.ts';
import { ownRequests } from '../pods/requests.ts';
import type { whyKept } from '../pods/resize.ts';
import type { PodView } from '../pods/views.ts';

export interface Treatment {
  /** `enforce`: PAST schedules it. `observe`: PAST only learns from it. Absent if the reader cannot tell. */
  mode?: 'enforce' | 'observe' | 'off';
  reason: string;
  message: string;
}

const SKIPPED: Record<SkipReason, string> = {
  NodeName: 'it names its own node',
  OtherScheduler: 'it names another scheduler',
  LongRunning: 'it is a service that restarts for ever, not a test',
  Windows: 'it is a Windows pod',
  LoadGenerator: 'it is a load generator, whose measurements packing would spoil',
  Placeholder: 'it only holds room',
  NoIdentity: `it does not say which test it runs (name it with the annotation ${ANNOTATIONS.profile})`,
  JobUnknown: 'it is a runner that is given its job only after it starts',
  Percent: `it fell outside its namespace's ${OPTIONS.percent}`,
  NoPoolNode: `no node of its namespace's ${OPTIONS.nodePool} could run it`,
  Unhealthy: 'PAST was paused or partly down when it was made',
};

const KEPT: Record<NonNullable<ReturnType<typeof whyKept>>, string> = {
  PodLevelResources: 'it has pod-level resources',
  ReadsRequests: 'it reads its own requests',
  Docker: `it runs Docker (${OPTIONS.lowerDocker} allows it)`,
  Guaranteed: `it is Guaranteed (${OPTIONS.lowerGuaranteed} allows it)`,
};

/** The pod's author can write the annotation too. */
function lookUp(phrases: Record<string, string>, word: string | undefined): string | undefined {
  return word !== undefined && Object.hasOwn(phrases, word) ? phrases[word] : undefined;
}

/** The reason, and a clause that follows "because". `namespace` is absent if the reader may not see it. */
function whyLeft(pod: V1Pod, view: PodView, around: Surroundings, namespace?: V1Namespace): [string, string] {
  const { metadata } = pod;
  const skipped = metadata?.annotations?.[SKIPPED_ANNOTATION];
  const excuse = lookUp(SKIPPED, skipped);
  if (excuse) return [skipped!, excuse];
  const own = metadata?.labels?.[LABELS.mode];
  if (own !== undefined && own !== 'enforce') return ['Mode', `it has the label ${LABELS.mode}=${own}`];
  if (view.testRunUid) return ['Refused', "the namespace's admission refused it as PAST had prepared it"];
  if (!namespace) return ['Unknown', `of its namespace's ${LABELS.mode} label, perhaps, which you may not read`];
  if (modeOf(namespace.metadata, metadata) !== 'enforce') {
    const label = namespace.metadata?.labels?.[LABELS.mode];
    return ['Mode', `its namespace has ${label === undefined ? `no ${LABELS.mode} label` : `${LABELS.mode}=${label}`}`];
  }
  const noTest = whyNoTest(pod, identifyPod(pod, around.rules));
  if (noTest) return [noTest, SKIPPED[noTest]];
  return [
    'NotPrepared',
    'it is older than the enforce label, its options are malformed, or the webhook was unreachable',
  ];
}

export function treatmentOf(pod: V1Pod, view: PodView, around: Surroundings): Treatment {
  if (view.role === 'managed') {
    if (!pod.metadata?.annotations?.[UNPLANNED_ANNOTATION])
      return { mode: 'enforce', reason: 'Prepared', message: 'PAST schedules it.' };
    const message = 'PAST prepared it, but a pause, the watchdog or past release let it go without a plan.';
    return { mode: 'enforce', reason: 'Released', message };
  }
  const [reason, clause] = whyLeft(pod, view, around, around.namespace?.(view.namespace));
  if (view.role === 'observed')
    return { mode: 'observe', reason, message: `PAST learns from it but does not schedule it, because ${clause}.` };
  if (around.namespace?.(view.namespace))
    return { mode: 'off', reason, message: `PAST leaves it alone, because ${clause}.` };
  return { reason, message: `PAST does not schedule it, because ${clause}.` };
}

/** What the pod's own containers request, against what their author declared. */
export function describeRequests(pod: V1Pod, { role, declared }: PodView): string {
  const requests = formatResources(ownRequests(pod));
  if (role !== 'managed') return requests;
  const kept = lookUp(KEPT, pod.metadata?.annotations?.[KEPT_ANNOTATION]);
  const origin = requests === formatResources(declared) ? 'as declared' : `declared: ${formatResources(declared)}`;
  return `${requests} (${origin})${kept ? `; not lowered, because ${kept}` : ''}`;
}
