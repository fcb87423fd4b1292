import type { Command } from 'commander';
import { PAUSE_CONFIG_MAP } from '../../api/installation.ts';
import { ignoring } from '../../kube/errors.ts';
import { CONFIG_MAPS } from '../../kube/resources.ts';
import type { ClusterOptions } from '../cluster.ts';
import { addInstallationOptions, connectToInstallation } from '../installation.ts';

export function define(command: Command): void {
  addInstallationOptions(command)
    .option('--reason <text>', 'a note for whoever runs "past doctor"')
    .action(async (options: ClusterOptions & { reason?: string }) => {
      const { client, namespace } = await connectToInstallation(options);
      const pause = { metadata: { namespace, name: PAUSE_CONFIG_MAP }, data: { reason: options.reason ?? '' } };
      const created = await client.create(CONFIG_MAPS, pause).catch(ignoring(409));
      process.stdout.write(
        created
          ? 'Paused. Waiting pods are being released, and new ones go to the default scheduler until "past resume".\n'
          : 'PAST was already paused.\n',
      );
    });
}
