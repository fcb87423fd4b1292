import type { Command } from 'commander';
import { KubeError } from '../../kube/errors.ts';
import { formatTable } from '../../report/terminal.ts';
import type { ClusterOptions } from '../cluster.ts';
import * as components from '../doctor/components.ts';
import type { Check, Finding, Patient } from '../doctor/finding.ts';
import * as paths from '../doctor/paths.ts';
import { addInstallationOptions, connectToInstallation } from '../installation.ts';
import { outputOption, printData } from '../output.ts';
import { readSettings } from '../settings.ts';

/** Causes come before their effects, so the first fault is the one to mend. */
const CHECKS: Record<string, Check> = {
  crds: components.checkCrds,
  operator: components.checkOperator,
  scheduler: components.checkScheduler,
  watchdog: components.checkWatchdog,
  agent: components.checkAgent,
  pause: components.checkPause,
  usage: paths.checkUsage,
  webhook: paths.checkWebhook,
  extender: paths.checkExtender,
  pods: paths.checkOrphans,
  namespaces: paths.checkNamespaces,
  nodes: paths.checkSharedNodes,
};

export function define(command: Command): void {
  addInstallationOptions(command)
    .addOption(outputOption('table', 'json', 'yaml'))
    .addHelpText('after', '\nIt changes nothing. It exits with 1 if it finds a fault, and 0 after warnings alone.')
    .action(async (options: ClusterOptions & { output: 'table' | 'json' | 'yaml' }) => {
      const patient = await admit(options);
      const findings = await Promise.all(
        Object.entries(CHECKS).map(async ([check, run]) => ({ check, ...(await run(patient).catch(skipped)) })),
      );
      if (findings.some(({ status }) => status === 'fault')) process.exitCode = 1;
      if (options.output !== 'table') return printData(options.output, findings);
      const rows = findings.flatMap(({ check, status, message, remedy }) => [
        [check, status, message],
        ...(remedy ? [['', '', `→ ${remedy}`]] : []),
      ]);
      process.stdout.write(formatTable({ header: ['CHECK', 'STATUS', 'FINDING'], rows }));
    });
}

async function admit(options: ClusterOptions): Promise<Patient> {
  const { client, namespace } = await connectToInstallation(options);
  return { client, namespace, settings: await readSettings(client, namespace) };
}

function skipped(error: unknown): Finding {
  if (!(error instanceof KubeError)) throw error;
  return { status: 'skipped', message: error.message };
}
