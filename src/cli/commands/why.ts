import type { CoreV1Event } from '@kubernetes/client-node';
import type { Command } from 'commander';
import { toSeconds, toTimestamp } from '../../api/duration.ts';
import { UserError } from '../../api/errors.ts';
import { listed } from '../../engine/pipeline/summary.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { EVENTS, PODS, type Ref } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { viewPod } from '../../pods/pod.ts';
import type { PodView } from '../../pods/views.ts';
import { type Explanation, explainPod } from '../../report/explain.ts';
import { printable } from '../../report/terminal.ts';
import { headlineOf } from '../../report/testrun.ts';
import { describeRequests, treatmentOf } from '../../report/treatment.ts';
import { humanDuration } from '../../report/units.ts';
import { addClusterOptions, type ClusterOptions, connect, nameArgument } from '../cluster.ts';
import { readSurroundings } from '../inventory.ts';
import { outputOption, printData } from '../output.ts';

interface Options extends ClusterOptions {
  output: 'text' | 'json' | 'yaml';
}

export function define(command: Command): void {
  command
    .argument('<pod>', "the pod's name", (text: string) => nameArgument(text.replace(/^pods?\//, '')))
    .addOption(outputOption('text', 'json', 'yaml'));
  addClusterOptions(command, 'one').action(why);
}

async function absence(client: KubeClient, ref: Ref): Promise<UserError> {
  const missing = `there is no pod ${ref.name} in namespace ${ref.namespace}`;
  const run = await client.get(TEST_RUNS, ref).catch(ignoring(403));
  if (!run) return new UserError(`${missing}; past status lists them`);
  const pods = (run.status?.tests ?? []).flatMap(({ phase, pod }) => (phase === 'Waiting' && pod) || []);
  const waiting = pods.length > 0 ? `\nIts waiting pods: ${listed(pods)}` : '';
  return new UserError(`${missing}, but a TestRun has that name. ${headlineOf(run)}${waiting}`);
}

/** The kubelet tells of a volume or a network that it cannot set up only in Events. */
async function kubeletWarning(client: KubeClient, { namespace, uid }: PodView): Promise<string | undefined> {
  const fieldSelector = `involvedObject.uid=${uid},type=Warning,source=kubelet`;
  const events = (await client.list(EVENTS, { namespace, fieldSelector }).catch(ignoring(403))) ?? [];
  const secondsOf = (event: CoreV1Event): number => toSeconds(event.lastTimestamp ?? event.metadata.creationTimestamp!);
  const latest = events.sort((a, b) => secondsOf(a) - secondsOf(b)).at(-1);
  return latest && `${latest.reason}: ${latest.message}`;
}

function whenText(seconds: number, nowSeconds: number): string {
  const distance = humanDuration(Math.round(Math.abs(seconds - nowSeconds)));
  return `${toTimestamp(Math.round(seconds)).replace('.000', '')} (${seconds > nowSeconds ? `in ${distance}` : `${distance} ago`})`;
}

function stateText({ state, waitsAt }: Explanation, view: PodView, nowSeconds: number): string {
  const ago = (seconds: number): string => humanDuration(Math.round(nowSeconds - seconds));
  if (view.endedSeconds !== undefined) return `${state}, ${ago(view.endedSeconds)} ago`;
  if (state === 'Running') return `Running for ${ago(view.startedSeconds ?? view.createdSeconds)}`;
  return `${state}${waitsAt ? ` at ${waitsAt}` : ''}, ${ago(view.createdSeconds)} after its creation`;
}

async function why(name: string, options: Options): Promise<void> {
  const { client, namespace } = await connect(options);
  const [pod, around] = await Promise.all([client.get(PODS, { namespace, name }), readSurroundings(client, namespace)]);
  if (!pod) throw await absence(client, { namespace, name });
  const nowSeconds = Date.now() / 1000;
  const view = viewPod(pod, around);
  const explanation = explainPod(pod, view, nowSeconds);
  const treatment = treatmentOf(pod, view, around);
  const warning = view.phase === 'bound' ? await kubeletWarning(client, view) : undefined;
  const isHeld = view.phase === 'gated' || (view.phase === 'bound' && view.initGate === 'closed');
  const budgetEndSeconds =
    isHeld && view.budgetSeconds !== undefined ? view.createdSeconds + view.budgetSeconds : undefined;
  const { profileKey: profile, requests, declared } = view;
  if (options.output !== 'text') {
    const budgetEnd = budgetEndSeconds && toTimestamp(budgetEndSeconds);
    const facts = { kubeletWarning: warning, budgetEnd, past: treatment, profile, requests, declared };
    return printData(options.output, { namespace, name, ...explanation, ...facts });
  }

  const { reason, message, node, behind, until, advice } = explanation;
  const fields = {
    Pod: `${namespace}/${name}`,
    State: stateText(explanation, view, nowSeconds),
    Reason: reason === explanation.state ? message : `${reason}. ${message}`,
    Scheduler: explanation.schedulerMessage,
    Kubelet: warning,
    Node: node && (view.node ? node : `${node} (the likeliest so far)`),
    Behind: behind?.join(', '),
    Until: until && toSeconds(until) ? `about ${whenText(toSeconds(until), nowSeconds)}` : undefined,
    Budget: budgetEndSeconds && `PAST holds it until ${whenText(budgetEndSeconds, nowSeconds)} at the latest`,
    PAST: treatment.message,
    Profile: profile,
    Requests: describeRequests(pod, view),
    Advice: advice,
  };
  for (const [label, text] of Object.entries(fields))
    if (text) process.stdout.write(`${`${label}:`.padEnd(11)}${printable(text)}\n`);
}
