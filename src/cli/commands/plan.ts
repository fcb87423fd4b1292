import type { V1PodSpec } from '@kubernetes/client-node';
import type { Command } from 'commander';
import { parseDuration } from '../../api/duration.ts';
import { UserError } from '../../api/errors.ts';
import { plannerSettingsSchema, type PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import { listed } from '../../engine/pipeline/summary.ts';
import { ProfileLibrary } from '../../profile/library.ts';
import { type PlayedRun, playRun, type Stage } from '../../simulator/pipeline.ts';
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

function withPodSpec(run: TestRun, change: Partial<V1PodSpec>): TestRun {
  const { podTemplate } = run.spec;
  return { ...run, spec: { ...run.spec, podTemplate: { ...podTemplate, spec: { ...podTemplate?.spec, ...change } } } };
}

/** Described nodes have no labels, and stand for whichever nodes the tests ask for. */
function withoutSelectors(run: TestRun): TestRun {
  const tests = run.spec.tests.map((test) => ({ ...test, nodeSelector: undefined }));
  return withPodSpec({ ...run, spec: { ...run.spec, tests } }, { nodeSelector: undefined, affinity: undefined });
}

function warningsOf({ spec }: TestRun, { plan, pods }: PlayedRun): string[] {
  const overlong = spec.tests.filter(
    ({ name, timeout }) =>
      timeout &&
      !plan.unprofiled.includes(name) &&
      pods.some((pod) => pod.entry.name === name && pod.endSeconds - pod.startSeconds > parseDuration(timeout)),
  );
  const warnings: string[] = [];
  if (plan.unprofiled.length > 0)
    warnings.push(`There is no profile of ${listed(plan.unprofiled)}, so the plan guesses how long they take.`);
  if (overlong.length > 0)
    warnings.push(
      `The timeout of ${listed(overlong.map(({ name }) => name))} is shorter than the test is expected to take.`,
    );
  if (spec.podTemplate?.spec?.schedulingGates?.length)
    warnings.push("The plan takes the template's scheduling gates to be lifted at once.");
  return warnings;
}

async function plan(file: string, options: Options, command: Command): Promise<void> {
  const given = await readTestRun(file);
  if (given.spec.podTemplate?.spec?.nodeName)
    throw new UserError(
      'spec.podTemplate.spec.nodeName: such pods bypass every scheduler, so there is nothing to plan',
    );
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

  const played = playRun(withPodSpec(run, { schedulingGates: undefined }), stage);
  if (played.plan.misfit) throw new UserError(played.plan.misfit);
  const warnings = warningsOf(run, played);
  for (const warning of warnings) notice(warning);
  const summary = summaryOf(run, played);
  if (options.output === 'json') return printData('json', summary);
  if (options.output === 'html') return printHtml(reportOf(name, summary, played, warnings));
  process.stdout.write(textOf(summary));
}
