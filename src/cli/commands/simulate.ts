import { fileURLToPath } from 'node:url';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { UserError } from '../../api/errors.ts';
import { plannerSettingsSchema, type PlannerSettings } from '../../api/settings/planner.ts';
import type { Report } from '../../report/model.ts';
import { playedTimelines } from '../../report/played.ts';
import { formatTable } from '../../report/terminal.ts';
import { humanBytes, humanCores, humanCount, humanDuration, humanNumber, humanPercent } from '../../report/units.ts';
import { autoscaled } from '../../simulator/autoscaler.ts';
import type { Sharing } from '../../simulator/machine.ts';
import { type Measures, type Scaling, type Scenario, simulate, type Simulation } from '../../simulator/simulate.ts';
import { drawBacklog, splitRuns } from '../../simulator/workloads.ts';
import { readHistory, readWorkload } from '../../usage/files/history.ts';
import {
  addNodeSizeOptions,
  choiceOption,
  countArgument,
  durationArgument,
  integerArgument,
  numberArgument,
} from '../arguments.ts';
import { outputOption, printData, printHtml } from '../output.ts';

interface Options {
  history?: string;
  workload?: string;
  runs: number;
  nodes: number;
  maxNodes?: number;
  nodeStartup: number;
  nodeIdle: number;
  nodeCpu: number;
  nodeMemory: number;
  acceptedSlowdown: number;
  aggregate: PlannerSettings['aggregate'];
  threshold: number;
  memory: PlannerSettings['memory'];
  usageLag: number;
  sampleInterval?: number;
  startLatency: number;
  sharing: Sharing;
  initGate?: boolean;
  output: 'table' | 'json' | 'html';
}

const BUNDLED = fileURLToPath(new URL('../../../data/ci-suites.jsonl', import.meta.url));
const MAX_NODES = 10_000;
const MAX_DELAY_SECONDS = 86_400;
const DEFAULTS = plannerSettingsSchema.parse({});

function delayOption(flags: string, description: string, initial: string): Option {
  const parse = (text: string): number => {
    if (durationArgument(text) > MAX_DELAY_SECONDS) throw new InvalidArgumentError('It must be at most 24h.');
    return durationArgument(text);
  };
  return new Option(flags, description).argParser(parse).default(parse(initial), initial);
}

export function define(command: Command): void {
  const { aggregate, memory } = plannerSettingsSchema.shape;
  command
    .option('--history <file>', 'recorded runs to learn from (default: bundled recordings of ten CI jobs)')
    .option(
      '--workload <file>',
      "runs to replay, with ids and arrival times (default: drawn from the history's newer half)",
    )
    .option('--runs <count>', 'without --workload, how many runs arrive at once', countArgument, 600)
    .option('--nodes <count>', 'number of nodes; with --max-nodes, the fewest', integerArgument(0, MAX_NODES), 4);
  addNodeSizeOptions(command)
    .optionsGroup('An autoscaler:')
    .option('--max-nodes <count>', 'let the pool grow to this size', integerArgument(1, MAX_NODES))
    .addOption(delayOption('--node-startup <duration>', 'time from ordering a node until it is ready', '150s'))
    .addOption(delayOption('--node-idle <duration>', 'time until an empty node is removed', '10m'))
    .optionsGroup('Planner:')
    .option(
      '--accepted-slowdown <percent>',
      'slowdown accepted at p99',
      numberArgument(0.1, 100),
      DEFAULTS.acceptedSlowdownPercent,
    )
    .addOption(
      choiceOption('--aggregate <name>', 'how past runs become a forecast', aggregate.unwrap().options).default(
        DEFAULTS.aggregate,
      ),
    )
    .option(
      '--threshold <percent>',
      'share of a node that Max and Mean may fill',
      numberArgument(1, 100),
      DEFAULTS.thresholdPercent,
    )
    .addOption(
      choiceOption('--memory <mode>', 'book peaks throughout, or share over time', memory.unwrap().options).default(
        DEFAULTS.memory,
      ),
    )
    .optionsGroup('A real cluster:')
    .option('--usage-lag <duration>', 'age of usage samples when they arrive', durationArgument, 0)
    .option(
      '--sample-interval <duration>',
      "length of a usage sample (default: the history's finest step)",
      durationArgument,
    )
    .option('--start-latency <duration>', "time from a pod's go to its start", durationArgument, 0)
    .addOption(
      choiceOption('--sharing <rule>', 'how a full node divides its cores', ['proportional', 'weighted']).default(
        'proportional',
      ),
    )
    .option('--init-gate', 'give pods the init gate, as TestRuns do')
    .optionsGroup('Options:')
    .addOption(outputOption('table', 'json', 'html'))
    .action(run);
}

function scalingOf({ nodes, maxNodes, nodeStartup, nodeIdle }: Options, command: Command): Scaling | undefined {
  if (maxNodes !== undefined) {
    if (maxNodes < nodes) throw new UserError(`--max-nodes must be at least --nodes, which is ${nodes}`);
    return autoscaled({
      leastNodes: nodes,
      mostNodes: maxNodes,
      startupSeconds: nodeStartup,
      unneededSeconds: nodeIdle,
    });
  }
  if (nodes === 0 || ['nodeStartup', 'nodeIdle'].some((name) => command.getOptionValueSource(name) === 'cli'))
    throw new UserError('--nodes 0, --node-startup and --node-idle need --max-nodes');
  return undefined;
}

async function scenarioOf(options: Options, command: Command): Promise<Scenario> {
  const scaling = scalingOf(options, command);
  if (options.sampleInterval !== undefined && options.sampleInterval < 1)
    throw new UserError('--sample-interval must be at least 1s');
  // A workload of the user's own has nothing to learn from the bundled jobs.
  const path = options.history ?? (options.workload ? undefined : BUNDLED);
  const recorded = path === undefined ? [] : await readHistory(path);
  if (!options.workload && recorded.length === 0) throw new UserError(`${path}: holds no runs`);
  const { history, unseen } = splitRuns(recorded);
  return {
    history: options.workload ? recorded : history,
    workload: options.workload ? await readWorkload(options.workload) : drawBacklog(unseen, options.runs),
    nodes: options.nodes,
    nodeSize: { cpuCores: options.nodeCpu, memoryBytes: options.nodeMemory },
    scaling,
    planner: {
      acceptedSlowdownPercent: options.acceptedSlowdown,
      aggregate: options.aggregate,
      thresholdPercent: options.threshold,
      memory: options.memory,
    },
    conditions: {
      usageLagSeconds: options.usageLag,
      startLatencySeconds: options.startLatency,
      sharing: options.sharing,
      ...(options.sampleInterval !== undefined && { sampleSeconds: options.sampleInterval }),
    },
    initGate: options.initGate,
  };
}

const percentOver = (ratio: number): string => `${(100 * Math.max(0, ratio - 1)).toFixed(1)}%`;

type Column = [name: string, measure: keyof Measures, format: (value: number) => string];

const COLUMNS: Column[] = [
  ['Makespan', 'makespanSeconds', humanDuration],
  ['Mean turnaround', 'meanTurnaroundSeconds', humanDuration],
  ['Utilisation', 'utilisation', humanPercent],
  ['p99 slowdown', 'p99Slowdown', percentOver],
  ['Memory overruns', 'memoryOverruns', String],
  ['Node-hours', 'nodeHours', humanNumber],
];

const columnsOf = ({ scaling }: Scenario): Column[] =>
  scaling ? [...COLUMNS, ['Most nodes', 'mostNodes', String]] : COLUMNS;

async function run(options: Options, command: Command): Promise<void> {
  const scenario = await scenarioOf(options, command);
  const past = simulate(scenario);
  if (options.output === 'json') {
    const runs = past.runs.map(({ id, job, node, startSeconds, endSeconds }) => ({
      id,
      job,
      node,
      start: startSeconds,
      end: endSeconds,
    }));
    return printData('json', { measures: past.measures, runs });
  }

  const results = new Map<string, Simulation>();
  if (scenario.workload.some(({ run }) => run.declared))
    results.set('Declared requests', simulate(scenario, 'declared'));
  results.set('Peak requests', simulate(scenario, 'peak'));
  if (options.aggregate !== 'Max')
    results.set('Max aggregate', simulate({ ...scenario, planner: { ...scenario.planner, aggregate: 'Max' } }));
  results.set('PAST', past);

  const { workload, nodes, nodeSize } = scenario;
  const pool = options.maxNodes ? `${nodes} to ${humanCount(options.maxNodes, 'node')}` : humanCount(nodes, 'node');
  const summary =
    `${humanCount(workload.length, 'run')} of ${humanCount(new Set(workload.map(({ job }) => job)).size, 'job')}, simulated on ` +
    `${pool} of ${humanCores(nodeSize.cpuCores)} and ${humanBytes(nodeSize.memoryBytes)}`;
  if (options.output === 'html') return printHtml(reportOf(scenario, results, summary));
  const columns = columnsOf(scenario);
  const table = formatTable({
    header: ['Policy', ...columns.map(([name]) => name)],
    rows: Array.from(results, ([policy, { measures }]) => [
      policy,
      ...columns.map(([, key, format]) => format(measures[key])),
    ]),
    right: columns.map((_, index) => index + 1),
  });
  process.stdout.write(`${summary}.\n\n${table}`);
}

function reportOf(scenario: Scenario, results: Map<string, Simulation>, subtitle: string): Report {
  const measures = columnsOf(scenario).map(([name, key, format]) => {
    const values = Array.from(results.values(), (result) => result.measures[key]);
    return {
      name,
      values: values.map((value) => (key === 'p99Slowdown' ? value - 1 : value)),
      texts: values.map(format),
    };
  });
  const [baseline] = results.keys();
  const timelines = ['PAST', baseline!].map((policy) => ({
    kind: 'nodes' as const,
    title: `Nodes: ${policy}`,
    notes: ['Each band is one run as it was recorded, stretched by the slowdown that it suffered.'],
    nodes: playedTimelines(results.get(policy)!.runs, scenario.nodeSize),
  }));
  return {
    title: 'Simulation',
    subtitle,
    clock: 'elapsed',
    sections: [
      {
        kind: 'comparison',
        title: 'Policies',
        comparison: { policies: [...results.keys()], highlight: 'PAST', measures },
      },
      ...timelines,
    ],
  };
}
