// How `past plan` shows a plan. Times count from when the run may start.
import { formatDuration } from '../../api/duration.ts';
import type { TestRun } from '../../api/testrun.ts';
import { deadlineSecondsOf } from '../../engine/pipeline/spec.ts';
import { labelOf } from '../../engine/pipeline/summary.ts';
import { groupBy, sum } from '../../profile/statistics.ts';
import type { Figure, Report } from '../../report/model.ts';
import { playedTimelines } from '../../report/played.ts';
import { formatTable } from '../../report/terminal.ts';
import { humanNumber } from '../../report/units.ts';
import type { PlayedRun } from '../../simulator/pipeline.ts';

interface PlannedTest {
  name: string;
  shard?: number;
  shards?: number;
  node: string;
  pool: string;
  readySeconds: number;
  startSeconds: number;
  endSeconds: number;
  cost?: number;
}

/** Also the JSON output. */
export interface Summary {
  finishSeconds: number;
  lowerBoundSeconds: number;
  deadlineSeconds?: number;
  deadlineMet?: boolean;
  cost?: number;
  criticalPath: string[];
  unprofiled: string[];
  tests: PlannedTest[];
}

export function summaryOf(run: TestRun, { plan, pods, finishSeconds }: PlayedRun): Summary {
  const since = (seconds: number): number => Math.round((seconds - plan.madeSeconds) * 10) / 10;
  const deadlineSeconds = deadlineSecondsOf(run);
  return {
    finishSeconds: since(finishSeconds),
    lowerBoundSeconds: since(plan.lowerBoundSeconds),
    ...(deadlineSeconds !== undefined && {
      deadlineSeconds: since(deadlineSeconds),
      deadlineMet: since(finishSeconds) <= since(deadlineSeconds),
    }),
    cost: pods[0]?.cost === undefined ? undefined : sum(pods.map(({ cost = 0 }) => cost)),
    criticalPath: plan.criticalPath,
    unprofiled: plan.unprofiled,
    tests: pods.map(({ entry: { name, shard, shards }, node, cost, ...times }) => ({
      name,
      shard,
      shards,
      node: node.name,
      pool: node.pool,
      readySeconds: since(times.readySeconds),
      startSeconds: since(times.startSeconds),
      endSeconds: since(times.endSeconds),
      cost,
    })),
  };
}

function figuresOf({ finishSeconds, lowerBoundSeconds, deadlineSeconds, deadlineMet, cost }: Summary): Figure[] {
  const figures: Figure[] = [
    { label: 'Finish', value: formatDuration(finishSeconds) },
    { label: 'Lower bound', value: formatDuration(lowerBoundSeconds), detail: 'on these nodes, under any plan' },
    cost === undefined
      ? { label: 'Cost', value: 'unknown', detail: 'no pool has a price' }
      : { label: 'Cost', value: String(Number(cost.toPrecision(3))) },
  ];
  if (deadlineSeconds === undefined) return figures;
  const value = deadlineSeconds > 0 ? formatDuration(deadlineSeconds) : 'already passed';
  const detail = deadlineMet ? 'met' : 'cannot be met, so this is the fastest plan found';
  return [...figures, { label: 'Deadline', value, detail }];
}

export function textOf(summary: Summary): string {
  const critical = new Set(summary.criticalPath);
  const table = formatTable({
    header: ['TEST', 'NODE', 'WAIT', 'START', 'END', 'CRITICAL'],
    rows: summary.tests.map((test) => [
      labelOf(test),
      test.node,
      ...[test.startSeconds - test.readySeconds, test.startSeconds, test.endSeconds].map(formatDuration),
      critical.has(test.name) ? 'yes' : '',
    ]),
    right: [2, 3, 4],
  });
  const lines = [...figuresOf(summary), { label: 'Critical path', value: summary.criticalPath.join(' > ') }].map(
    ({ label, value, detail }: Figure) => `${`${label}:`.padEnd(15)}${value}${detail ? ` (${detail})` : ''}\n`,
  );
  return `${table}\n${lines.join('')}`;
}

export function reportOf(name: string, summary: Summary, { pods }: PlayedRun, warnings: string[]): Report {
  const { tests, criticalPath, lowerBoundSeconds, deadlineSeconds = 0 } = summary;
  const bars = tests.map((test) => ({
    ...test,
    name: labelOf(test),
    detail: test.node,
    state: 'planned' as const,
    waitingSinceSeconds: test.readySeconds,
    critical: criticalPath.includes(test.name),
  }));
  const marks = [
    { label: 'Lower bound', atSeconds: lowerBoundSeconds },
    { label: 'Deadline', atSeconds: deadlineSeconds },
  ].filter(({ atSeconds }) => atSeconds > 0);
  const played = tests.map((test, index) => {
    const { run, node } = pods[index]!;
    return { ...test, id: labelOf(test), job: test.name, atSeconds: test.readySeconds, run, size: node.allocatable };
  });
  const nodes = [...groupBy(played, ({ node }) => node).values()].flatMap((runs) =>
    playedTimelines(runs, runs[0]!.size),
  );
  return {
    title: `Plan for ${name}`,
    subtitle: `${humanNumber(tests.length)} pods, each running as forecast, with no other tests on the nodes`,
    clock: 'elapsed',
    warnings,
    sections: [
      { kind: 'figures', title: 'Summary', figures: figuresOf(summary) },
      { kind: 'gantts', title: 'Tests', gantts: [{ name, bars, marks }] },
      { kind: 'nodes', title: 'Nodes', nodes },
    ],
  };
}
