import type { V1Pod } from '@kubernetes/client-node';
import type { Command } from 'commander';
import { LABELS } from '../../api/names.ts';
import type { KubeClient, Selection } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { PODS } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { type Account, accountOf } from '../../pods/accounts.ts';
import { type Surroundings, viewPod } from '../../pods/pod.ts';
import { trimPod } from '../../pods/trim.ts';
import type { PodView } from '../../pods/views.ts';
import { ProfileLibrary } from '../../profile/library.ts';
import { formatStatus, podRow, statusOf } from '../../report/status.ts';
import { addClusterOptions, type ClusterOptions, connect, explainAbsence, placeOf } from '../cluster.ts';
import { readProfiles, readSurroundings } from '../inventory.ts';
import { notice, outputOption, printData } from '../output.ts';

interface Options extends ClusterOptions {
  selector?: string;
  output: 'table' | 'wide' | 'json' | 'yaml';
}

const HELP = `
The last table compares the pods that PAST scheduled with those that it only observed, over the finished
pods that still exist. Saved is what they declared, less the larger of PAST's request and their mean use.`;

export function define(command: Command): void {
  command
    .option('-l, --selector <labels>', 'a label selector for the TestRuns and the pods')
    .addOption(outputOption('table', 'wide', 'json', 'yaml'));
  addClusterOptions(command, 'any').addHelpText('after', HELP).action(status);
}

const LIVE = 'status.phase!=Succeeded,status.phase!=Failed';
const ENDED = 'status.phase!=Pending,status.phase!=Running,status.phase!=Unknown';

/** Keeps only what `keep` makes of each test's pod, so that one page of whole pods is in memory at a time. */
async function readTests<Kept>(
  client: KubeClient,
  selection: Selection,
  around: Surroundings,
  keep: (pod: V1Pod, view: PodView) => Kept,
): Promise<Kept[]> {
  const tests: Kept[] = [];
  for await (const { items } of client.pages(PODS, selection)) {
    for (const pod of items) {
      const view = viewPod(pod, around);
      if (view.role !== 'other') tests.push(keep(pod, view));
    }
  }
  return tests;
}

/** For `.catch`: a kind that is not the user's to list counts as empty, with a notice. */
function forbidden(text: string): (error: unknown) => never[] {
  return (error) => {
    if (!hasCode(error, 403)) return explainAbsence(error);
    notice(text);
    return [];
  };
}

/** Of finished pods only: one that still runs would pull its mode's mean down, and could not count as failed. */
async function readAccounts(client: KubeClient, selection: Selection, around: Surroundings): Promise<Account[]> {
  const ended = await readTests(client, { ...selection, fieldSelector: ENDED }, around, (pod, view) => ({
    pod: trimPod(pod, around.rules),
    view,
  }));
  if (ended.length === 0) return [];
  // Checking a profile is costly, so only theirs are taken.
  const wanted = new Set(ended.map(({ view }) => `${view.namespace}/${view.profileKey}`));
  const profiles = await readProfiles(client, { namespace: selection.namespace }, (key, namespace) =>
    wanted.has(`${namespace}/${key}`),
  ).catch(forbidden('You may not list TestProfiles, so savings are worked out from requests alone.'));
  const cluster = { ...around, library: new ProfileLibrary() };
  for (const profile of profiles) cluster.library.set(profile);
  return ended.map(({ pod, view }) => accountOf(pod, view, cluster, Date.now() / 1000));
}

async function status(options: Options): Promise<void> {
  const { client, scope } = await connect(options);
  const selection = { namespace: scope, labelSelector: options.selector };
  const around = await readSurroundings(client, scope);
  const nowSeconds = Date.now() / 1000;
  // Side by side, so that the API server prepares a page of one list while a page of another is read.
  const [pods, accounts, runs] = await Promise.all([
    readTests(client, { ...selection, fieldSelector: LIVE }, around, (pod, view) => podRow(pod, view, nowSeconds)),
    readAccounts(client, selection, around),
    client.list(TEST_RUNS, selection).catch(forbidden('You may not list TestRuns.')),
  ]);
  if (scope !== undefined && !around.namespace?.(scope))
    notice(`The ${LABELS.mode} label of namespace ${scope} cannot be read, so observed pods may be missing.`);

  const found = statusOf(runs, pods, accounts);
  if (options.output === 'json' || options.output === 'yaml') return printData(options.output, found);
  const { text, notes } = formatStatus(found, { wide: options.output === 'wide', namespaces: !scope, nowSeconds });
  process.stdout.write(text);
  notes.forEach(notice);
  if (!text) notice(`No TestRun, and no pod that PAST schedules or observes, in ${placeOf(scope)}.`);
}
