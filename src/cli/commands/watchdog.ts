import { readFileSync } from 'node:fs';
import { Argument, type Command, Option } from 'commander';
import { pino } from 'pino';
import { parseAllDocuments } from 'yaml';
import { UserError } from '../../api/errors.ts';
import type { Manifest } from '../../operator/release/drain.ts';
import { drain, uninstall, watch } from '../../operator/watchdog.ts';
import { durationArgument } from '../arguments.ts';
import { addClusterOptions, type ClusterOptions, connect } from '../cluster.ts';
import { stopSignal } from '../signals.ts';

interface Options extends ClusterOptions {
  schedulerName?: string;
  drainFile?: string;
  patience: number;
}

export function define(command: Command): void {
  addClusterOptions(command, 'one')
    .addArgument(
      new Argument('[stage]', 'while PAST is installed, as the hook that removes it, or afterwards')
        .choices(['watch', 'uninstall', 'drain'])
        .default('watch'),
    )
    .addOption(
      new Option('--patience <duration>', 'how long there may be no planner')
        .argParser(durationArgument)
        .default(60, '1m'),
    )
    .option('--scheduler-name <name>', "the name of the chart's own scheduler, if it has one")
    .option('--drain-file <file>', "the drain's manifests, as the chart renders them")
    .action(async (stage: 'watch' | 'uninstall' | 'drain', options: Options) => {
      const signal = stopSignal();
      const { client, namespace } = await connect(options);
      const guard = { client, namespace, schedulerName: options.schedulerName, log: pino({ name: stage }) };
      if (stage === 'drain') return drain(guard, signal);
      const watchdog = { ...guard, patienceSeconds: options.patience, drainManifests: readDrain(options.drainFile) };
      return (stage === 'watch' ? watch : uninstall)(watchdog, signal);
    });
}

function readDrain(file: string | undefined): Manifest[] {
  if (!file) throw new UserError('--drain-file is required');
  const manifests = parseAllDocuments(readFileSync(file, 'utf8')).flatMap((each) => (each.toJS() as Manifest) ?? []);
  const absent = ['ClusterRole', 'Deployment'].find((kind) => !manifests.some((each) => each.kind === kind));
  if (absent) throw new UserError(`${file} holds no ${absent}, so it is not the chart's drain.yaml`);
  return manifests;
}
