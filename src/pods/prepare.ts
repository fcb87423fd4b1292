import type { V1Container, V1Pod } from '@kubernetes/client-node';
import { KEPT_ANNOTATION, SKIPPED_ANNOTATION } from '../api/adoption.ts';
import { formatDuration } from '../api/duration.ts';
import { ANNOTATIONS, LABELS, SCHEDULING_GATE } from '../api/names.ts';
import type { Settings } from '../api/settings/operator.ts';
import { ownContainers } from './containers.ts';
import { withInitGate } from './init-gate.ts';
import { hasOurGate } from './lifecycle.ts';
import { withDefaults } from './namespace-limits.ts';
import { resize, whyKept, type Sizing } from './resize.ts';

/** What PAST writes on a pod. Whoever creates one does not get to say these. */
const OWN_ANNOTATIONS: readonly string[] = [
  ANNOTATIONS.declared,
  ANNOTATIONS.waiting,
  ANNOTATIONS.plannedStart,
  ANNOTATIONS.released,
  ANNOTATIONS.go,
  KEPT_ANNOTATION,
  SKIPPED_ANNOTATION,
];

/** Lower requests make a node look empty, and an autoscaler would evict running tests to remove it. */
const NO_CONSOLIDATION = {
  'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false',
  'karpenter.sh/do-not-disrupt': 'true',
};

export interface Preparation extends Sizing {
  settings: Pick<Settings, 'schedulerName' | 'image' | 'imagePullPolicy'>;
  /** For a pod that gives no budget of its own. */
  budgetSeconds?: number;
}

/** The pod with `added` in place of any of PAST's own annotations that it came with. */
export function withAnnotations(pod: V1Pod, added: Record<string, string>): V1Pod {
  const given = Object.entries(pod.metadata?.annotations ?? {}).filter(([name]) => !OWN_ANNOTATIONS.includes(name));
  return { ...pod, metadata: { ...pod.metadata, annotations: { ...Object.fromEntries(given), ...added } } };
}

function annotationsFor(pod: V1Pod, { key, optIns, budgetSeconds }: Preparation): Record<string, string> {
  const declared = ownContainers(pod).map(({ name, resources }) => {
    const { cpu, memory } = resources?.requests ?? {};
    return [name, { cpu, memory }];
  });
  const annotations: Record<string, string> = {
    [ANNOTATIONS.profile]: key,
    [ANNOTATIONS.declared]: JSON.stringify(Object.fromEntries(declared)),
  };
  const kept = whyKept(pod, optIns);
  if (kept) annotations[KEPT_ANNOTATION] = kept;
  const defaults = {
    ...NO_CONSOLIDATION,
    ...(budgetSeconds !== undefined && { [ANNOTATIONS.waitBudget]: formatDuration(budgetSeconds) }),
  };
  for (const [name, value] of Object.entries(defaults)) annotations[name] = pod.metadata?.annotations?.[name] ?? value;
  return annotations;
}

/**
 * Hands a new pod to PAST: names its profile and scheduler, records and sizes its requests, and adds the gates. None
 * of it can be undone, so call it only while PAST is healthy. The result shares whatever it leaves alone with `given`.
 */
export function prepare(given: V1Pod, preparation: Preparation): V1Pod {
  if (hasOurGate(given)) return given;
  const { settings, limits, optIns } = preparation;
  const defaulted = (container: V1Container): V1Container => withDefaults(container, limits);
  const { initContainers, containers, schedulingGates = [] } = given.spec!;
  const spec = { ...given.spec, initContainers: initContainers?.map(defaulted), containers: containers.map(defaulted) };
  const declared = { ...given, spec };
  const pod = withAnnotations(resize(declared, preparation), annotationsFor(declared, preparation));
  return {
    ...pod,
    metadata: { ...pod.metadata, labels: { ...pod.metadata?.labels, [LABELS.managed]: 'true' } },
    spec: {
      ...(optIns.initGate ? withInitGate(pod, settings) : pod.spec!),
      schedulerName: settings.schedulerName,
      schedulingGates: [...schedulingGates, { name: SCHEDULING_GATE }],
    },
  };
}
