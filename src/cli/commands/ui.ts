import { once, setMaxListeners } from 'node:events';
import type { Command } from 'commander';
import { nodeSections } from '../../report/live/nodes.ts';
import type { Scene } from '../../report/live/picture.ts';
import { profileSections } from '../../report/live/profiles.ts';
import { queueSections } from '../../report/live/queue.ts';
import { savingSections } from '../../report/live/savings.ts';
import { testRunSections } from '../../report/live/testruns.ts';
import type { Report, Section } from '../../report/model.ts';
import { integerArgument } from '../arguments.ts';
import { addClusterOptions, type ClusterOptions, connect } from '../cluster.ts';
import { notice } from '../output.ts';
import { findSettings } from '../settings.ts';
import { stopSignal } from '../signals.ts';
import { findAccess } from '../ui/access.ts';
import { serve } from '../ui/server.ts';
import { followUsage } from '../ui/usage.ts';
import { watchCluster } from '../ui/watch.ts';

const TABS: Record<string, (scene: Scene) => Section[]> = {
  Nodes: nodeSections,
  Queue: queueSections,
  TestRuns: testRunSections,
  Profiles: profileSections,
  Savings: savingSections,
};

export function define(command: Command): void {
  addClusterOptions(command, 'none')
    .option('-n, --namespace <name>', "show one namespace (default: all if you may, else the context's)")
    .option('-A, --all-namespaces', 'show every namespace, if you may')
    .option('--port <port>', 'the port on 127.0.0.1 (default: a free one)', integerArgument(0, 65_535))
    .action(async (options: ClusterOptions & { port?: number }) => {
      const ended = new AbortController();
      setMaxListeners(0, ended.signal);
      try {
        await serveCluster(options, ended.signal);
      } finally {
        ended.abort();
      }
    });
}

async function serveCluster(options: ClusterOptions & { port?: number }, ended: AbortSignal): Promise<void> {
  const { client } = await connect(options);
  const access = await findAccess(client, options.allNamespaces ? undefined : options.namespace);
  const settings = await findSettings(client);
  const wholeCluster = access.namespace === undefined;
  const watched = watchCluster(client, access, settings, ended);
  await watched.loaded;
  const { picture } = watched;
  let usageTrouble: string | undefined;
  void followUsage(client, picture, wholeCluster, (trouble) => (usageTrouble = trouble), ended);

  const reportOf = (tab: string, filter: string): Report => {
    const nowSeconds = Date.now() / 1000;
    return {
      title: wholeCluster ? 'All namespaces' : `Namespace ${access.namespace}`,
      subtitle: new URL(client.connection.server).host,
      clock: 'wall',
      nowSeconds,
      warnings: [...watched.warnings(), ...(tab === 'Nodes' && usageTrouble ? [usageTrouble] : [])],
      sections: TABS[tab]!({ picture, nowSeconds, wholeCluster, filter }),
    };
  };
  const reports = new Map(Object.keys(TABS).map((tab) => [tab, (filter: string) => reportOf(tab, filter)]));
  const address = await serve(reports, options.port ?? 0, ended);
  const stopped = once(stopSignal(), 'abort');
  access.warnings.forEach(notice);
  notice('The timeline is at this address until you press Ctrl-C:');
  process.stdout.write(`${address}\n`);
  await stopped;
}
