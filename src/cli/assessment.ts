// An assessment in words, for the terminal and for a page.
import { toTimestamp } from '../api/duration.ts';
import type { Report } from '../report/model.ts';
import { playedTimelines } from '../report/played.ts';
import { formatTable, printable, type Table } from '../report/terminal.ts';
import { humanBytes, humanCores, humanCount, humanDuration, humanNumber, humanPercent } from '../report/units.ts';
import { type Assessment, COARSE_STEPS, type PolicyName, type Verdict } from '../simulator/assess.ts';
import type { Obstacle } from '../simulator/past-runs.ts';

/** What the command knows besides the replay. */
export interface Setting {
  namespace: string;
  /** Whether kube-state-metrics told what the pods declared. */
  described: boolean;
  lowerMemory: boolean;
}

/** A smaller saving is within what coarse samples and whole nodes get wrong. */
const WORTHWHILE_SHARE = 0.15;
/** A caveat about less of the core-hours than this is not worth the reader's time. */
const NOTABLE_SHARE = 0.05;

const OBSTACLES: Record<Obstacle, string> = {
  NoTest: 'Services, load generators and pods that opt out',
  JobUnknown: 'Runners that start before their job is known',
  Docker: 'Docker in Docker (see --lower-docker)',
  Guaranteed: 'Guaranteed class (see --lower-guaranteed)',
  Unmeasured: 'Too few samples to learn from',
  RanOnce: 'Jobs that ran only once',
};

const MEASURES: [name: string, valueOf: (verdict: Verdict) => number, format: (value: number) => string][] = [
  ['Nodes needed', ({ nodes }) => nodes ?? 0, (nodes) => (nodes > 0 ? String(nodes) : 'none suffice')],
  ['p95 delay', ({ p95DelaySeconds }) => p95DelaySeconds, humanDuration],
  ['Mean delay', ({ meanDelaySeconds }) => meanDelaySeconds, humanDuration],
  ['p99 slowdown', ({ p99Slowdown }) => Math.max(0, p99Slowdown - 1), humanPercent],
];

export function policyNames({ described }: Pick<Setting, 'described'>): Record<PolicyName, string> {
  return { declared: described ? 'Declared requests' : 'Peak requests', flat: 'Right-sized requests', past: 'PAST' };
}

export function formatAssessment(assessment: Assessment, setting: Setting): string {
  const names = policyNames(setting);
  const nodes = formatTable({
    header: ['Policy', ...MEASURES.map(([name]) => name)],
    rows: Object.entries(assessment.policies).map(([policy, verdict]) => [
      names[policy as PolicyName],
      ...MEASURES.map(([, valueOf, format]) => format(valueOf(verdict))),
    ]),
    right: [1, 2, 3, 4],
  });
  const lines = (sentences: string[]): string => sentences.map((sentence) => `${printable(sentence)}\n`).join('');
  const untouched = untouchedTable(assessment);
  return [
    lines([summaryOf(assessment, setting), methodOf(assessment)]),
    nodes,
    lines(conclusionsOf(assessment, setting)),
    lines([coreHoursOf(assessment)]) + (untouched.rows.length > 0 ? formatTable(untouched) : ''),
    lines(caveatsOf(assessment, setting).map((caveat) => `Note: ${caveat}`)),
  ].join('\n');
}

export function assessmentReport(assessment: Assessment, setting: Setting): Report {
  const names = policyNames(setting);
  const verdicts = Object.values(assessment.policies);
  const measures = MEASURES.map(([name, valueOf, format]) => ({
    name,
    values: verdicts.map(valueOf),
    texts: verdicts.map(valueOf).map(format),
  }));
  return {
    title: `Assessment of ${setting.namespace}`,
    subtitle: summaryOf(assessment, setting),
    clock: 'wall',
    warnings: caveatsOf(assessment, setting),
    sections: [
      {
        kind: 'comparison',
        title: 'Nodes needed',
        notes: [...conclusionsOf(assessment, setting), methodOf(assessment)],
        comparison: { policies: Object.values(names), highlight: names.past, measures },
      },
      { kind: 'table', title: 'Out of reach', notes: [coreHoursOf(assessment)], table: untouchedTable(assessment) },
      ...(['past', 'declared'] as const).map((policy) => ({
        kind: 'nodes' as const,
        title: `Nodes: ${names[policy]}`,
        nodes: playedTimelines(assessment.policies[policy].simulation.runs, assessment.nodeSize),
      })),
    ],
  };
}

export function assessmentData(assessment: Assessment, setting: Setting): object {
  const policies = Object.entries(assessment.policies).map(([name, { simulation, nodes = null, ...verdict }]) => [
    name,
    { nodes, ...verdict, memoryOverruns: simulation.measures.memoryOverruns },
  ]);
  return {
    namespace: setting.namespace,
    ...assessment,
    policies: Object.fromEntries(policies),
    untouchedShare: untouchedShareOf(assessment),
    conclusions: conclusionsOf(assessment, setting),
    notes: caveatsOf(assessment, setting),
  };
}

function summaryOf({ replay, nodeSize }: Assessment, { namespace }: Setting): string {
  const [from, to] = [replay.fromSeconds, replay.toSeconds].map((seconds) =>
    toTimestamp(seconds).slice(0, 16).replace('T', ' '),
  );
  return (
    `Replayed ${humanCount(replay.tests, 'pod')} of ${humanCount(replay.jobs, 'job')} in ${namespace}, from ${from} to ${to} UTC, ` +
    `on nodes of ${humanCores(nodeSize.cpuCores)} and ${humanBytes(nodeSize.memoryBytes)}.`
  );
}

function methodOf({ delaySeconds, replay }: Assessment): string {
  return (
    `Each policy learned from ${humanCount(replay.learnedFrom, 'earlier run')}, and gets the fewest nodes ` +
    `on which 95% of pods lose at most ${humanDuration(delaySeconds)} to waiting and slowdown.`
  );
}

function conclusionsOf({ policies, memoryBound }: Assessment, setting: Setting): string[] {
  const [declared, flat, past] = [policies.declared.nodes, policies.flat.nodes, policies.past.nodes];
  const baseline = policyNames(setting).declared.toLowerCase();
  if (past === undefined)
    return [
      'No number of these nodes keeps PAST to that delay without running out of memory. Try larger nodes or a longer --delay.',
    ];
  if (declared === undefined)
    return [
      `PAST needs ${humanCount(past, 'node')}. With ${baseline}, no number keeps to that delay without running out of memory.`,
    ];

  const saved = 1 - past / declared;
  const counts = `PAST needs ${humanCount(past, 'node')} where ${baseline} need ${declared}`;
  const conclusions = [
    saved < WORTHWHILE_SHARE ? `There is little to gain: ${counts}.` : `${counts}: ${humanPercent(saved)} fewer.`,
  ];
  if (flat !== undefined && flat <= declared * (1 - WORTHWHILE_SHARE) && 1 - past / flat < WORTHWHILE_SHARE)
    conclusions.push(`Right-sizing the requests gets there without PAST, at ${humanCount(flat, 'node')}.`);
  if (memoryBound && !setting.lowerMemory)
    conclusions.push(
      'Memory requests fill these nodes before CPU use does; --lower-memory shows what lowering them would add.',
    );
  return conclusions;
}

function untouchedShareOf({ coreHours }: Assessment): number {
  return Object.values(coreHours.untouched).reduce((total, hours) => total + hours, 0) / (coreHours.held || 1);
}

function coreHoursOf(assessment: Assessment): string {
  const { held, used } = assessment.coreHours;
  return `All pods held ${humanNumber(held)} core-hours and used ${humanNumber(used)}. PAST cannot touch ${humanPercent(untouchedShareOf(assessment))} of those held.`;
}

function untouchedTable({ coreHours }: Assessment): Table {
  const rows = Object.entries(coreHours.untouched)
    .sort(([, a], [, b]) => b - a)
    .map(([obstacle, hours]) => [
      OBSTACLES[obstacle as Obstacle],
      humanNumber(hours),
      humanPercent(hours / (coreHours.held || 1)),
    ]);
  return { header: ['Left as declared', 'Core-hours', 'Share'], rows, right: [1, 2] };
}

function caveatsOf({ samples, coreHours, replay }: Assessment, { described, lowerMemory }: Setting): string[] {
  const guessedShare = coreHours.guessed / (coreHours.held || 1);
  const caveats = [
    `Samples are about ${humanDuration(samples.spacingSeconds)} apart, so shorter peaks do not show, and every policy may need more than this.`,
    samples.coarseShare >= NOTABLE_SHARE &&
      `${humanPercent(samples.coarseShare)} of the tests' core-hours are in runs of fewer than ${COARSE_STEPS} samples, which show no shape. The node agent would see it.`,
    !described &&
      "Prometheus has no kube-state-metrics series for these pods, so their requests are unknown: each job's peak stands in.",
    guessedShare >= NOTABLE_SHARE &&
      `For ${humanPercent(guessedShare)} of the core-hours, no label or annotation in Prometheus names the job, so pods of like name, images and requests count as one. docs/assess.md lists what kube-state-metrics should export.`,
    lowerMemory &&
      'Memory is sized from sampled peaks here. PAST lowers it only from peaks that its node agent recorded, which are higher.',
    replay.tooLarge > 0 &&
      `Nodes of this size are too small for ${humanCount(replay.tooLarge, 'pod')}. Give --node-cpu and --node-memory.`,
  ];
  return caveats.filter((caveat) => caveat !== false);
}
