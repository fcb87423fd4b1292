// One look at what the user may read of PAST's world, for the commands that do not keep watching.
import { UserError } from '../api/errors.ts';
import type { KubeClient, Selection } from '../kube/client.ts';
import { ignoring } from '../kube/errors.ts';
import { NAMESPACES, refOf } from '../kube/resources.ts';
import { TEST_PROFILES } from '../kube/testprofiles.ts';
import type { Surroundings } from '../pods/pod.ts';
import type { Profile } from '../profile/run.ts';
import { fromTestProfile } from '../profile/stored.ts';
import { notice } from './output.ts';
import { findSettings } from './settings.ts';

/** For pods in `scope`, or in every namespace. It lacks whatever the user may not read. */
export async function readSurroundings(client: KubeClient, scope: string | undefined): Promise<Surroundings> {
  // A namespace's own members may usually get it, though not list it.
  const reading =
    scope === undefined
      ? client.list(NAMESPACES)
      : client.get(NAMESPACES, { name: scope }).then((one) => (one ? [one] : []));
  const [settings, namespaces = []] = await Promise.all([findSettings(client), reading.catch(ignoring(403))]);
  const byName = new Map(namespaces.map((namespace) => [refOf(namespace).name, namespace]));
  return {
    schedulerName: settings?.schedulerName,
    rules: settings?.adoption.rules,
    namespace: (name) => byName.get(name),
  };
}

/** A profile that cannot be read is left out, with a notice. */
export async function readProfiles(
  client: KubeClient,
  selection: Selection,
  isWanted: (key: string, namespace: string) => boolean = () => true,
): Promise<Profile[]> {
  const profiles: Profile[] = [];
  for await (const { items } of client.pages(TEST_PROFILES, selection)) {
    for (const stored of items.filter(({ metadata, spec }) => isWanted(spec?.key ?? '', metadata.namespace!))) {
      try {
        profiles.push(fromTestProfile(stored));
      } catch (error) {
        if (!(error instanceof UserError)) throw error;
        notice(`Left out ${error.message}`);
      }
    }
  }
  return profiles;
}
