import type { Command } from 'commander';
import { profileTable, summariseProfile } from '../../report/profile-table.ts';
import { byName, matches } from '../../report/search.ts';
import { formatTable } from '../../report/terminal.ts';
import { addClusterOptions, type ClusterOptions, connect, explainAbsence, placeOf } from '../cluster.ts';
import { readProfiles } from '../inventory.ts';
import { notice, outputOption, printData } from '../output.ts';

interface Options extends ClusterOptions {
  selector?: string;
  output: 'table' | 'wide' | 'json' | 'yaml';
}

export function define(command: Command): void {
  command
    .argument('[text]', 'show only the profiles whose key holds this text')
    .option('-l, --selector <labels>', 'a label selector for the TestProfiles')
    .addOption(outputOption('table', 'wide', 'json', 'yaml'));
  addClusterOptions(command, 'any').action(async (text: string | undefined, options: Options) => {
    const { client, scope } = await connect(options);
    const selection = { namespace: scope, labelSelector: options.selector };
    const profiles = await readProfiles(client, selection, (key) => matches(text ?? '', [key])).catch(explainAbsence);
    const summaries = profiles
      .map(summariseProfile)
      .sort((a, b) => byName(a.namespace, b.namespace) || byName(a.key, b.key));
    if (options.output === 'json' || options.output === 'yaml') return printData(options.output, summaries);
    if (summaries.length === 0) {
      const hint = text || options.selector ? 'matches' : 'yet. A test gets one when its first run ends';
      return notice(`No profile in ${placeOf(scope)} ${hint}.`);
    }
    const layout = { wide: options.output === 'wide', namespaces: scope === undefined, nowSeconds: Date.now() / 1000 };
    process.stdout.write(formatTable(profileTable(summaries, layout)));
  });
}
