// What `past status` shows: TestRuns, the tests' pods that have not ended, and enforced against observed pods.
import type { V1Pod } from '@kubernetes/client-node';
import { toSeconds, toTimestamp } from '../api/duration.ts';
import { formatCpu, formatMemory } from '../api/quantity.ts';
import type { Resources } from '../api/resources.ts';
import { isFinal, type TestRunStatus } from '../api/testrun-status.ts';
import type { TestRun } from '../api/testrun.ts';
import { type Account, type Totals, totalsByMode } from '../pods/accounts.ts';
import type { PodView } from '../pods/views.ts';
import { ageOf, expectedIn, type Layout, tableOf } from './columns.ts';
import { type Explanation, explainPod } from './explain.ts';
import { byName } from './search.ts';
import { formatTable, type Table } from './terminal.ts';
import { headlineOf } from './testrun.ts';
import { humanCount, humanDuration, humanNumber, humanPercent } from './units.ts';

/** Without `-o wide`, older ones would push what goes on off the screen. */
const FINISHED_RUNS_SHOWN = 5;

interface Row {
  namespace: string;
  name: string;
  createdAt: string;
}

interface RunRow extends Row, Pick<TestRunStatus, 'phase' | 'done' | 'predictedFinish' | 'finishedAt'> {
  deadline?: string;
  message: string;
}

interface PodRow extends Row, Explanation {
  mode: Totals['mode'];
  profile?: string;
  requests: Resources;
  declared: Resources;
}

export interface Status {
  /** Those that go on, then the finished ones; the newest first in each. */
  testRuns: RunRow[];
  /** Those that wait, then the others; the oldest first in each. */
  pods: PodRow[];
  /** Over the pods that have finished and still exist. */
  modes: Totals[];
}

function runRow(run: TestRun): RunRow {
  const { namespace, name, creationTimestamp } = run.metadata;
  const { phase = 'Pending', done, predictedFinish, finishedAt } = run.status ?? {};
  const row = { namespace: namespace!, name: name!, createdAt: toTimestamp(toSeconds(creationTimestamp!)) };
  return { ...row, phase, done, predictedFinish, finishedAt, deadline: run.spec.deadline, message: headlineOf(run) };
}

export function podRow(pod: V1Pod, view: PodView, nowSeconds: number): PodRow {
  const { namespace, name, createdSeconds, role, profileKey: profile, requests, declared } = view;
  const mode = role === 'managed' ? 'enforce' : 'observe';
  const row = { namespace, name, createdAt: toTimestamp(createdSeconds) };
  return { ...row, mode, ...explainPod(pod, view, nowSeconds), profile, requests, declared };
}

function byAge(a: Row, b: Row): number {
  return a.createdAt === b.createdAt ? byName(a.name, b.name) : a.createdAt < b.createdAt ? -1 : 1;
}

export function statusOf(runs: readonly TestRun[], pods: readonly PodRow[], accounts: readonly Account[]): Status {
  return {
    testRuns: runs.map(runRow).sort((a, b) => Number(isFinal(a.phase)) - Number(isFinal(b.phase)) || byAge(b, a)),
    pods: pods.toSorted((a, b) => Number(b.state === 'Waiting') - Number(a.state === 'Waiting') || byAge(a, b)),
    modes: totalsByMode(accounts).sort((a, b) => byName(a.mode, b.mode)),
  };
}

function runTable(rows: readonly RunRow[], layout: Layout): Table {
  const { nowSeconds } = layout;
  return tableOf(
    rows,
    layout,
    {
      TESTRUN: ({ name }) => name,
      PHASE: ({ phase }) => phase,
      DONE: ({ done }) => done,
      AGE: ({ createdAt }) => ageOf(createdAt, nowSeconds),
      'ENDS-IN': ({ predictedFinish }) => expectedIn(predictedFinish, nowSeconds),
      ...(layout.wide && { DEADLINE: ({ deadline }: RunRow) => deadline }),
      MESSAGE: ({ message }) => message,
    },
    {},
  );
}

function podTable(rows: readonly PodRow[], layout: Layout): Table {
  const { nowSeconds } = layout;
  const isNews = ({ state, reason }: PodRow): boolean => reason !== state;
  return tableOf(
    rows,
    layout,
    {
      POD: ({ name }) => name,
      MODE: ({ mode }) => mode,
      STATE: ({ state }) => state,
      NODE: ({ node }) => node,
      AGE: ({ createdAt }) => ageOf(createdAt, nowSeconds),
      'STARTS-IN': ({ until }) => expectedIn(until, nowSeconds),
      REASON: (row) => (isNews(row) ? row.reason : undefined),
    },
    {
      'CPU/DECLARED': ({ requests, declared }) => `${formatCpu(requests.cpuCores)}/${formatCpu(declared.cpuCores)}`,
      'MEMORY/DECLARED': ({ requests, declared }) =>
        `${formatMemory(requests.memoryBytes)}/${formatMemory(declared.memoryBytes)}`,
      PROFILE: ({ profile }) => profile,
      MESSAGE: (row) => (isNews(row) ? row.message : undefined),
    },
  );
}

function modeTable(modes: readonly Totals[]): Table {
  return {
    header: ['MODE', 'FINISHED', 'FAILED', 'CREATION-TO-FINISH', 'CORE-HOURS-DECLARED', 'REQUESTED', 'SAVED'],
    rows: modes.map((row) => [
      row.mode,
      row.pods,
      `${row.failures} (${humanPercent(row.failures / row.pods)})`,
      humanDuration(row.meanSeconds),
      humanNumber(row.declaredCoreHours),
      humanNumber(row.reservedCoreHours),
      humanNumber(row.savedCoreHours) + (row.mode === 'observe' ? ' if enforced' : ''),
    ]),
  };
}

/** The text is empty where there is nothing to show. */
export function formatStatus({ testRuns, pods, modes }: Status, layout: Layout): { text: string; notes: string[] } {
  const finished = testRuns.filter(({ phase }) => isFinal(phase)).length;
  const hidden = layout.wide ? 0 : Math.max(0, finished - FINISHED_RUNS_SHOWN);
  const tables = [
    runTable(testRuns.slice(0, testRuns.length - hidden), layout),
    podTable(pods, layout),
    modeTable(modes),
  ];
  const shown = tables.filter(({ rows }) => rows.length > 0);
  const notes = hidden > 0 ? [`Add -o wide to see ${humanCount(hidden, 'older finished TestRun')}.`] : [];
  return { text: shown.map(formatTable).join('\n'), notes };
}
