import type { Command } from 'commander';
import { LABELS } from '../../api/names.ts';
import type { KubeClient, Selection } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { keyOf, PODS } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { type Surroundings, viewPod } from '../../pods/pod.ts';
import { trimPod } from '../../pods/trim.ts';
import { ProfileLibrary } from '../../profile/library.ts';
import { formatStatus, statusOf, type TestPod } from '../../report/status.ts';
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

async function readTests(client: KubeClient, selection: Selection, around: Surroundings): Promise<TestPod[]> {
  const tests: TestPod[] = [];
  for await (const { items } of client.pages(PODS, selection)) {
    for (const pod of items.map((whole) => trimPod(whole, around.rules))) {
      const view = viewPod(pod, around);
      if (view.role !== 'other') tests.push({ pod, view });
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

/** Only the profiles that the finished pods' accounts need, since checking one is costly. */
async function readLibrary(client: KubeClient, scope: string | undefined, tests: TestPod[]): Promise<ProfileLibrary> {
  const library = new ProfileLibrary();
  const ended = tests.filter(({ view }) => view.phase === 'ended');
  const wanted = new Set(ended.map(({ view }) => keyOf({ namespace: view.namespace, name: view.profileKey ?? '' })));
  if (wanted.size === 0) return library;
  const profiles = await readProfiles(client, { namespace: scope }, (name, namespace) =>
    wanted.has(keyOf({ namespace, name })),
  ).catch(forbidden('You may not list TestProfiles, so savings are worked out from requests alone.'));
  for (const profile of profiles) library.set(profile);
  return library;
}

async function status(options: Options): Promise<void> {
  const { client, scope } = await connect(options);
  const selection = { namespace: scope, labelSelector: options.selector };
  const around = await readSurroundings(client, scope);
  const tests = await readTests(client, selection, around);
  const [runs, library] = await Promise.all([
    client.list(TEST_RUNS, selection).catch(forbidden('You may not list TestRuns.')),
    readLibrary(client, scope, tests),
  ]);
  if (scope !== undefined && !around.namespace?.(scope))
    notice(`The ${LABELS.mode} label of namespace ${scope} cannot be read, so observed pods may be missing.`);

  const nowSeconds = Date.now() / 1000;
  const found = statusOf(runs, tests, { ...around, library }, nowSeconds);
  if (options.output === 'json' || options.output === 'yaml') return printData(options.output, found);
  const { text, notes } = formatStatus(found, { wide: options.output === 'wide', namespaces: !scope, nowSeconds });
  process.stdout.write(text);
  notes.forEach(notice);
  if (!text) notice(`No TestRun, and no pod that PAST schedules or observes, in ${placeOf(scope)}.`);
}
