import type { Command } from 'commander';
import { PAUSE_CONFIG_MAP } from '../../api/installation.ts';
import { CONFIG_MAPS } from '../../kube/resources.ts';
import type { ClusterOptions } from '../cluster.ts';
import { addInstallationOptions, connectToInstallation } from '../installation.ts';

export function define(command: Command): void {
  addInstallationOptions(command).action(async (options: ClusterOptions) => {
    const { client, namespace } = await connectToInstallation(options);
    const ref = { namespace, name: PAUSE_CONFIG_MAP };
    const paused = await client.get(CONFIG_MAPS, ref);
    if (paused) await client.delete(CONFIG_MAPS, ref);
    process.stdout.write(paused ? 'Resumed.\n' : 'PAST was not paused.\n');
  });
}
