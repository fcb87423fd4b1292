import type {
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1PodSpec,
  V1Taint,
  V1Toleration,
} from '@kubernetes/client-node';
import type { Constraints, NodeView } from './views.ts';

export const NO_CONSTRAINTS: Constraints = Object.freeze({ key: '' });

/** Admission adds these two to every pod. They matter only on nodes that take no new pods. */
function isDefault({ key, effect }: V1Toleration): boolean {
  return effect === 'NoExecute' && (key === 'node.kubernetes.io/not-ready' || key === 'node.kubernetes.io/unreachable');
}

export function constraintsOf(spec: V1PodSpec | undefined): Constraints {
  const selector = Object.entries(spec?.nodeSelector ?? {});
  const requiredAffinity = spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  const tolerations = spec?.tolerations?.filter((toleration) => !isDefault(toleration)) ?? [];
  if (selector.length === 0 && !requiredAffinity && tolerations.length === 0) return NO_CONSTRAINTS;
  const tolerated = tolerations.map(({ key, operator, value, effect }) => [key, operator, value, effect].join(' '));
  return {
    key: JSON.stringify([selector.map((pair) => pair.join('=')).sort(), requiredAffinity, tolerated.sort()]),
    nodeSelector: selector.length > 0 ? spec?.nodeSelector : undefined,
    requiredAffinity,
    tolerations: tolerations.length > 0 ? tolerations : undefined,
  };
}

export function hasLabels(
  labels: Readonly<Record<string, string>>,
  selector: Readonly<Record<string, string>> = {},
): boolean {
  for (const key in selector) if (labels[key] !== selector[key]) return false;
  return true;
}

function meets(value: string | undefined, { operator, values = [] }: V1NodeSelectorRequirement): boolean {
  switch (operator) {
    case 'In':
      return value !== undefined && values.includes(value);
    case 'NotIn':
      return value === undefined || !values.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    case 'Gt':
      return Number(value || NaN) > Number(values[0]);
    case 'Lt':
      return Number(value || NaN) < Number(values[0]);
    default:
      return false;
  }
}

function matchesTerm(node: NodeView, { matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => meets(node.labels[requirement.key], requirement)) &&
    matchFields.every((requirement) => meets(node.name, requirement))
  );
}

function tolerates({ key, operator, value = '', effect }: V1Toleration, taint: V1Taint): boolean {
  return (
    (!effect || effect === taint.effect) &&
    (!key || key === taint.key) &&
    (operator === 'Exists' || value === (taint.value ?? ''))
  );
}

/** Whether selectors, node affinity and taints allow the node. Its size and `schedulable` are the caller's to check. */
export function isEligible(node: NodeView, { nodeSelector, requiredAffinity, tolerations }: Constraints): boolean {
  return (
    hasLabels(node.labels, nodeSelector) &&
    (!requiredAffinity || (requiredAffinity.nodeSelectorTerms ?? []).some((term) => matchesTerm(node, term))) &&
    node.taints.every(
      (taint) => taint.effect === 'PreferNoSchedule' || tolerations?.some((toleration) => tolerates(toleration, taint)),
    )
  );
}
