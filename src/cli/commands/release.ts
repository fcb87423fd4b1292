import type { Command } from 'commander';
import { DEFAULT_NAMESPACE } from '../../api/installation.ts';
import { findHeld, release } from '../../operator/release.ts';
import { humanCount } from '../../report/units.ts';
import type { ClusterOptions } from '../cluster.ts';
import { addInstallationOptions, connectToInstallation } from '../installation.ts';

export function define(command: Command): void {
  addInstallationOptions(command)
    .option('--dry-run', 'only count what would be released')
    .addHelpText('after', '\nIt needs no operator. To stop a running one from gating new pods, use "past pause".')
    .action(async (options: ClusterOptions & { dryRun?: boolean }) => {
      const { client, namespace } = await connectToInstallation(options, DEFAULT_NAMESPACE);
      const held = await (options.dryRun ? findHeld : release)(client, { namespace, finalizers: 'all' });
      const counts = [
        humanCount(held.gated.length, 'gated pod'),
        humanCount(held.placeholders.length, 'placeholder'),
        humanCount(held.finalized.length, 'finalizer'),
      ];
      process.stdout.write(`${options.dryRun ? 'Would release' : 'Released'} ${counts.join(', ')}.\n`);
    });
}
