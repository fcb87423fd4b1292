import type { Command } from 'commander';
import { UserError } from '../../api/errors.ts';
import { plannerSettingsSchema, type PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import { listed } from '../../engine/pipeline/summary.ts';
import { ProfileLibrary } from '../../profile/library.ts';
import { playRun, type Stage } from '../../simulator/pipeline.ts';
import { addNodeSizeOptions, choiceOption, integerArgument, numberArgument, repeatedArgument } from '../arguments.ts';
import { addClusterOptions, type ClusterOptions, connect } from '../cluster.ts';
import { readTestRun } from '../manifests.ts';
import { notice, outputOption, printData, printHtml } from '../output.ts';
import {
  clusterNodes,
  describedNodes,
  loadClusterProfiles,
  loadProfileFile,
  nodeCountArgument,
  poolArgument,
  type PoolFlag,
} from '../plan/inputs.ts';
import { reportOf, summaryOf, textOf } from '../plan/output.ts';

interface Options extends ClusterOptions {
  profiles?: string[];
  nodes: number;
  nodeCpu: number;
  nodeMemory: number;
  pool?: PoolFlag[];
  aggregate?: PlannerSettings['aggregate'];
  threshold?: number;
  seed: number;
  output: 'table' | 'json' | 'html';
}

const TIME_BOX_SECONDS = 0.3;

export function define(command: Command): void {
  command
    .argument('<file>', 'a TestRun, or - for standard input')
    .option(
      '--profiles <file>',
      "a history file, or TestProfiles in a .yaml or .json file; repeatable (default: the cluster's)",
      repeatedArgument,
    )
    .optionsGroup("Nodes, in place of the cluster's (and with --profiles, unless a kubeconfig or context is named):")
    .option('--nodes <count>', 'number of nodes', nodeCountArgument, 4);
  addNodeSizeOptions(command)
    .option(
      '--pool <fields>',
      'as in name=spot,nodes=3,cpu=8,memory=32Gi,price=0.12,class=m6i; repeatable',
      poolArgument,
    )
    .optionsGroup('Options:')
    .addOption(
      choiceOption(
        '--aggregate <name>',
        'how past runs become a forecast',
        plannerSettingsSchema.shape.aggregate.unwrap().options,
      ),
    )
    .option('--threshold <percent>', 'share of a node that Max and Mean may fill', numberArgument(1, 100))
    .option('--seed <number>', 'seed of the search', integerArgument(0, 2 ** 31), 1)
    .addOption(outputOption('table', 'json', 'html'));
  addClusterOptions(command, 'one').action(plan);
}

/** Described nodes have no labels, and stand for whichever nodes the tests ask for. */
function withoutSelectors(run: TestRun): TestRun {
  const { tests, podTemplate } = run.spec;
  const template = { ...podTemplate, spec: { ...podTemplate?.spec, nodeSelector: undefined, affinity: undefined } };
  const free = tests.map((test) => ({ ...test, nodeSelector: undefined }));
  return { ...run, spec: { ...run.spec, tests: free, podTemplate: template } };
}

async function plan(file: string, options: Options, command: Command): Promise<void> {
  const given = await readTestRun(file);
  const described =
    ['nodes', 'nodeCpu', 'nodeMemory', 'pool'].some((name) => command.getOptionValueSource(name) === 'cli') ||
    (options.profiles !== undefined && !options.kubeconfig && !options.context);
  const cluster = options.profiles && described ? undefined : await connect(options);
  const namespace = options.namespace || given.metadata.namespace || cluster?.namespace || 'default';
  const name = given.metadata.name ?? given.metadata.generateName!.replace(/-$/, '');
  const metadata = { ...given.metadata, name, namespace, uid: name, generation: 1, creationTimestamp: new Date() };
  const run = { ...(described ? withoutSelectors(given) : given), metadata };

  const library = new ProfileLibrary();
  for (const path of options.profiles ?? []) await loadProfileFile(path, run, library);
  if (!options.profiles) await loadClusterProfiles(cluster!.client, namespace, library);
  const real = described ? undefined : await clusterNodes(cluster!.client);
  const planner = real?.settings?.planner ?? plannerSettingsSchema.parse({});
  const stage: Stage = {
    ...(real
      ? { nodes: real.nodes, pools: real.settings?.pools ?? [] }
      : describedNodes(options.pool ?? [{ name: 'node' }], options)),
    planner: {
      ...planner,
      aggregate: options.aggregate ?? planner.aggregate,
      thresholdPercent: options.threshold ?? planner.thresholdPercent,
    },
    library,
    seed: options.seed,
    timeBox() {
      const until = performance.now() + 1000 * TIME_BOX_SECONDS;
      return () => performance.now() > until;
    },
  };

  const played = playRun(run, stage);
  const { misfit, unprofiled } = played.plan;
  if (misfit) throw new UserError(misfit);
  const warnings =
    unprofiled.length > 0
      ? [`There is no profile of ${listed(unprofiled)}, so the plan guesses how long they take.`]
      : [];
  for (const warning of warnings) notice(warning);
  const summary = summaryOf(run, played);
  if (options.output === 'json') return printData('json', summary);
  if (options.output === 'html') return printHtml(reportOf(name, summary, played, warnings));
  process.stdout.write(textOf(summary));
}
