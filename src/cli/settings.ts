import { parse } from 'yaml';
import { UserError } from '../api/errors.ts';
import { parseInput } from '../api/fields.ts';
import { SETTINGS_CONFIG_MAP } from '../api/installation.ts';
import { type Settings, settingsSchema } from '../api/settings/operator.ts';
import type { KubeClient } from '../kube/client.ts';
import { findInstallation } from '../kube/installation.ts';
import { CONFIG_MAPS } from '../kube/resources.ts';

/** The settings of the operator that is installed in `namespace`. */
export async function readSettings(client: KubeClient, namespace: string): Promise<Settings> {
  const { name, key } = SETTINGS_CONFIG_MAP;
  const source = `the ConfigMap ${namespace}/${name}`;
  const text = (await client.get(CONFIG_MAPS, { namespace, name }))?.data?.[key];
  if (!text) throw new UserError(`${source} is missing; run helm upgrade, or apply the manifests again`);
  return parseInput(settingsSchema, parse(text, { logLevel: 'silent' }), source);
}

/** Undefined where PAST is not installed, or its settings are not the user's to read. */
export async function findSettings(client: KubeClient): Promise<Settings | undefined> {
  try {
    const namespace = await findInstallation(client);
    return namespace === undefined ? undefined : await readSettings(client, namespace);
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return undefined;
  }
}
