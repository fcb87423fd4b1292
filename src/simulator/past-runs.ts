// Reads a pod of the past as the operator would have read it.
import type { V1Pod } from '@kubernetes/client-node';
import { LABELS } from '../api/names.ts';
import type { IdentityRule } from '../api/settings/adoption.ts';
import type { PastPod } from '../api/usage.ts';
import { Lesson } from '../engine/lesson.ts';
import { traitsOf } from '../pods/containers.ts';
import { EXCLUDING_LABELS, whyNoTest } from '../pods/exclusions.ts';
import { type Identity, identifyPod, identityFields } from '../pods/identity.ts';
import { viewPod } from '../pods/pod.ts';
import type { OptIns } from '../pods/policy.ts';
import { DEFAULT_BUDGET_SECONDS } from '../pods/presets.ts';
import { whyKept } from '../pods/resize.ts';
import { stableName } from '../pods/run-ids.ts';
import type { PodView } from '../pods/views.ts';
import type { Outcome, Run } from '../profile/run.ts';

/** Why PAST would not lower a pod's requests. */
export type Obstacle = 'NoTest' | 'JobUnknown' | 'Docker' | 'Guaranteed' | 'Unmeasured' | 'RanOnce';

export interface PastRun {
  name: string;
  /** The profile key. */
  job: string;
  /** No preset or rule names its job, so pods that look alike stand in for one. */
  guessed: boolean;
  obstacle?: Obstacle;
  /** Its samples show its shape, from start to end. */
  whole: boolean;
  /** Never without a curve: one that was not measured is taken to use what it declared. */
  run: Run;
  node?: string;
  createdSeconds: number;
  startedSeconds: number;
  endedSeconds: number;
  /** From its creation until it had a node. */
  waitedSeconds?: number;
  budgetSeconds: number;
  spacingSeconds?: number;
}

export interface Adoption {
  rules: readonly IdentityRule[];
  optIns: OptIns;
}

/** Where nothing says what made a pod, one that lives this long is a service. */
const SERVICE_SECONDS = 24 * 3600;
const OUTCOMES: Record<PastPod['ending'], Outcome> = {
  succeeded: 'complete',
  failed: 'failed',
  oom: 'oom',
  vanished: 'deleted',
  cut: 'interrupted',
};

/** The labels and annotations that decide what PAST makes of a pod. */
export function metadataKeys(rules: readonly IdentityRule[]): { labels: string[]; annotations: string[] } {
  const { labels, annotations } = identityFields(rules);
  return { labels: [...labels, LABELS.mode, ...EXCLUDING_LABELS], annotations };
}

export function toPastRun(past: PastPod, adoption: Adoption): PastRun {
  const { pod, startedSeconds, endedSeconds, scheduledSeconds, createdSeconds = startedSeconds } = past;
  const known = identifyPod(pod, adoption.rules);
  const view = viewPod(pod, {
    rules: adoption.rules,
    namespace: () => ({ metadata: { labels: { [LABELS.mode]: 'observe' } } }),
  });
  const job = known?.key ?? guessJob(pod, view);
  const identity = { budgetSeconds: DEFAULT_BUDGET_SECONDS, endsByDeletion: false, ...known, key: job };

  const lesson = new Lesson(
    { ...view, startedSeconds, endedSeconds, outcome: OUTCOMES[past.ending] },
    undefined,
    undefined,
    startedSeconds,
  );
  for (const sample of past.samples) lesson.add(sample, sample.toSeconds);
  lesson.end(endedSeconds);
  const learned = lesson.toRun([]);
  const shaped = learned !== undefined && learned.cpuCores.length > 0;
  const flat = {
    stepSeconds: endedSeconds - startedSeconds,
    cpuCores: [view.declared.cpuCores],
    memoryBytes: [Math.max(view.declared.memoryBytes, learned?.sampledPeakBytes ?? 0)],
    outcome: 'interrupted' as const,
  };
  return {
    name: view.name,
    job,
    guessed: known?.key === undefined,
    obstacle: obstacleOf(past, identity, adoption.optIns) ?? (shaped ? undefined : 'Unmeasured'),
    whole: shaped && past.ending !== 'cut',
    run: { ...(shaped ? learned : flat), declared: past.described ? view.declared : undefined },
    node: past.node,
    createdSeconds: Math.min(createdSeconds, startedSeconds),
    startedSeconds,
    endedSeconds,
    waitedSeconds: scheduledSeconds && past.createdSeconds && Math.max(0, scheduledSeconds - past.createdSeconds),
    budgetSeconds: identity.budgetSeconds,
    spacingSeconds: past.spacingSeconds,
  };
}

function guessJob(pod: V1Pod, { name, declared }: PodView): string {
  // GitLab Runner ends a name with a slot and eight random characters; other makers with one or two random parts.
  const stem = stableName(stableName(name.replace(/-concurrent-\d+.*$/, '')));
  return `${stem}/${traitsOf(pod).image}/${declared.cpuCores}/${declared.memoryBytes}`;
}

function obstacleOf(
  { pod, startedSeconds, endedSeconds }: PastPod,
  identity: Identity,
  optIns: OptIns,
): Obstacle | undefined {
  const optedOut = pod.metadata?.labels?.[LABELS.mode] === 'off';
  if (optedOut || whyNoTest(pod, identity) || endedSeconds - startedSeconds > SERVICE_SECONDS) return 'NoTest';
  if (identity.observeOnly) return 'JobUnknown';
  const kept = whyKept(pod, optIns);
  return kept === 'Docker' || kept === 'Guaranteed' ? kept : undefined;
}
