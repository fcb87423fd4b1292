import { type Totals, totalsByMode } from '../../pods/accounts.ts';
import { mean } from '../../profile/statistics.ts';
import type { Comparison, Figure, Section } from '../model.ts';
import { humanCount, humanDuration, humanNumber, humanPercent } from '../units.ts';
import type { Scene } from './picture.ts';

const MODES = { enforce: 'Scheduled by PAST', observe: 'Only observed' };

const METHOD = [
  'Stock Kubernetes holds the CPU that a pod declares, from its binding to its end. Under PAST a pod needs the larger ' +
    "of its sized request and its test's mean use. The saving is the difference, times the time that the pod held its node.",
  'That is the most that packing can gain: it becomes money once idle nodes are removed, and memory may run out first. ' +
    'A test with no profile saves nothing, and one that declares less than it uses counts against the total.',
  'The figures cover the test pods that exist, and those deleted in the last hour while past ui ran. ' +
    "The operator's metrics keep longer accounts.",
];

function figuresOf({ mode, pods, savedCoreHours, declaredCoreHours }: Totals, nodeCores: number): Figure[] {
  const label = mode === 'enforce' ? 'Saved' : 'Enforcing would save';
  const share = humanPercent(savedCoreHours / (declaredCoreHours || 1));
  const detail = `${share} of the ${humanNumber(declaredCoreHours)} that ${humanCount(pods, 'pod')} declared`;
  const inNodes = {
    label: 'In nodes',
    value: `${humanNumber(savedCoreHours / nodeCores)} node-hours`,
    detail: `at ${humanNumber(nodeCores)} cores a node`,
  };
  return [{ label, value: `${humanNumber(savedCoreHours)} core-hours`, detail }, ...(nodeCores > 0 ? [inNodes] : [])];
}

function comparisonOf(totals: readonly Totals[]): Comparison {
  const measure = (
    name: string,
    of: (row: Totals) => number,
    format = humanNumber,
  ): Comparison['measures'][number] => ({
    name,
    values: totals.map(of),
    texts: totals.map((row) => format(of(row))),
  });
  return {
    policies: totals.map(({ mode }) => MODES[mode]),
    highlight: MODES.enforce,
    measures: [
      measure('Pods', (row) => row.pods),
      measure('Creation to finish, mean', (row) => row.meanSeconds, humanDuration),
      measure('Failed', (row) => row.failures / row.pods, humanPercent),
      measure('Declared core-hours', (row) => row.declaredCoreHours),
      measure('Requested core-hours', (row) => row.reservedCoreHours),
    ],
  };
}

export function savingSections({ picture, nowSeconds }: Scene): Section[] {
  const totals = totalsByMode(picture.accounts(nowSeconds)).sort((a, b) => a.mode.localeCompare(b.mode));
  const nodeCores = mean([...picture.nodes.values()].map((node) => node.allocatable.cpuCores));
  const figures = totals.flatMap((row) => figuresOf(row, nodeCores));
  return [
    { kind: 'figures', title: 'CPU saved', notes: totals.length > 0 ? [] : ['No test pod is in sight yet.'], figures },
    ...(totals.length > 0 ? [{ kind: 'comparison' as const, title: 'By mode', comparison: comparisonOf(totals) }] : []),
    { kind: 'figures', title: 'How this is worked out', notes: METHOD, figures: [] },
  ];
}
