import type { V1Pod } from '@kubernetes/client-node';
import type { SkipReason } from '../api/adoption.ts';
import { parseDuration } from '../api/duration.ts';
import { ANNOTATIONS } from '../api/names.ts';
import type { IdentityRule } from '../api/settings/adoption.ts';
import { digestOf, traitsOf } from './containers.ts';
import type { Owner, OwnerKind } from './owners.ts';
import { DEFAULT_BUDGET_SECONDS, ownerOf, PRESETS, type Preset, type Subject } from './presets.ts';

export const MAX_KEY_LENGTH = 253;
/** The share of an owner's deadline that its pod may spend waiting. */
const DEADLINE_SHARE = 0.1;

export interface Identity {
  /** Absent where the system is known but the job is not. */
  key?: string;
  budgetSeconds: number;
  endsByDeletion: boolean;
  idlesUntilAssigned?: boolean;
  observeOnly?: SkipReason;
  owner?: Owner;
}

export type OwnerLookup = (kind: OwnerKind, namespace: string, name: string) => Owner | undefined;

function boundedKey(key: string): string {
  return key.length <= MAX_KEY_LENGTH ? key : `${key.slice(0, MAX_KEY_LENGTH - 13)}-${digestOf(key)}`;
}

function joinKey(system: string, parts: (string | undefined)[] = []): string | undefined {
  const known = parts.filter(Boolean);
  return known.length > 0 ? boundedKey(`${system}/${known.join('/')}`) : undefined;
}

function valuesOf(rule: IdentityRule, { labels, annotations }: Subject): (string | undefined)[] {
  return [...rule.labels.map((name) => labels[name]), ...rule.annotations.map((name) => annotations[name])];
}

function presetOf(labels: Subject['labels']): Preset | undefined {
  return PRESETS.find(({ marks }) => marks.some((mark) => labels[mark] !== undefined));
}

/**
 * Which job a pod runs: by its own annotation, else the first rule that applies, else its system's preset.
 * Whatever names the job, the preset still says how long the system waits and how its pods end.
 */
export function identify(subject: Subject, rules: readonly IdentityRule[] = []): Identity | undefined {
  const explicit = subject.annotations[ANNOTATIONS.profile];
  const rule = rules.find((candidate) => valuesOf(candidate, subject).every((value) => typeof value === 'string'));
  const preset = presetOf(subject.labels);
  if (!explicit && !rule && !preset) return undefined;

  const owner = preset && ownerOf(preset, subject);
  const key = (): string | undefined => {
    if (explicit) return boundedKey(explicit);
    return rule ? joinKey(rule.name, valuesOf(rule, subject)) : preset && joinKey(preset.system, preset.key(subject));
  };
  return {
    key: key(),
    budgetSeconds: Math.min(
      rule?.waitBudget ? parseDuration(rule.waitBudget) : (preset?.budgetSeconds ?? DEFAULT_BUDGET_SECONDS),
      (owner?.deadlineSeconds ?? Infinity) * DEADLINE_SHARE,
    ),
    endsByDeletion: rule?.endsByDeletion ?? preset?.endsByDeletion ?? false,
    idlesUntilAssigned: preset?.idlesUntilAssigned,
    observeOnly: preset?.observeOnly,
    owner,
  };
}

export function identifyPod(
  pod: V1Pod,
  rules: readonly IdentityRule[] = [],
  owners?: OwnerLookup,
): Identity | undefined {
  const { name, namespace = '', labels = {}, annotations = {} } = pod.metadata ?? {};
  return identify(
    {
      name,
      labels,
      annotations,
      images: () => traitsOf(pod).image,
      owner: (kind, ownerName) => owners?.(kind, namespace, ownerName),
    },
    rules,
  );
}

/** Every label and annotation that identity may read. */
export function identityFields(rules: readonly IdentityRule[] = []): { labels: string[]; annotations: string[] } {
  const sources = [...PRESETS, ...rules];
  return {
    labels: [...PRESETS.flatMap(({ marks }) => marks), ...sources.flatMap(({ labels = [] }) => labels)],
    annotations: [ANNOTATIONS.profile, ...sources.flatMap(({ annotations = [] }) => annotations)],
  };
}
