import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import type { Command } from 'commander';
import { parse } from 'yaml';
import { messageOf, UserError } from '../../api/errors.ts';
import { parseInput } from '../../api/fields.ts';
import { type Settings, settingsSchema } from '../../api/settings/operator.ts';
import { runOperator } from '../../operator/main.ts';
import { addClusterOptions, type ClusterOptions, connect } from '../cluster.ts';
import { PACKAGE } from '../package.ts';
import { stopSignal } from '../signals.ts';

export function define(command: Command): void {
  addClusterOptions(command, 'none')
    .requiredOption('--config <file>', 'the settings, as YAML')
    .action(async (options: ClusterOptions & { config: string }) => {
      const stop = stopSignal();
      const settings = await readSettings(options.config);
      const { connection } = (await connect(options)).client;
      const { POD_NAME: podName = hostname(), POD_IP: podIp = '127.0.0.1' } = process.env;
      await runOperator({ settings, connection, version: PACKAGE.version, podName, podIp }, stop);
    });
}

async function readSettings(file: string): Promise<Settings> {
  const text = await readFile(file, 'utf8');
  let document: unknown;
  try {
    document = parse(text);
  } catch (error) {
    throw new UserError(`${file}: ${messageOf(error).split(':\n')[0]}`);
  }
  return parseInput(settingsSchema, document, file);
}
