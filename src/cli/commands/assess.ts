import { type Command, InvalidArgumentError, Option } from 'commander';
import { parse } from 'yaml';
import { DAY_SECONDS, toSeconds } from '../../api/duration.ts';
import { messageOf, UserError } from '../../api/errors.ts';
import { parseInput } from '../../api/fields.ts';
import type { Resources } from '../../api/resources.ts';
import { adoptionSettingsSchema } from '../../api/settings/adoption.ts';
import { prometheusSettingsSchema } from '../../api/settings/usage.ts';
import { withRun } from '../../profile/history.ts';
import type { Profile } from '../../profile/run.ts';
import { groupBy } from '../../profile/statistics.ts';
import { toTestProfile } from '../../profile/stored.ts';
import { humanCount, humanPercent } from '../../report/units.ts';
import { assess } from '../../simulator/assess.ts';
import { metadataKeys, type PastRun, toPastRun } from '../../simulator/past-runs.ts';
import { PrometheusClient } from '../../usage/prometheus/client.ts';
import { readPast } from '../../usage/prometheus/past.ts';
import { countArgument, cpuArgument, durationArgument, memoryArgument, repeatedArgument } from '../arguments.ts';
import { assessmentData, assessmentReport, formatAssessment, policyNames } from '../assessment.ts';
import { notice, outputOption, printData, printDocuments, printHtml } from '../output.ts';

interface Options {
  prometheus: string;
  namespace: string;
  since: number;
  until?: number;
  bearerTokenFile?: string;
  username?: string;
  passwordFile?: string;
  caFile?: string;
  header?: string[];
  label?: string[];
  rule?: unknown[];
  nodeCpu?: number;
  nodeMemory?: number;
  delay?: number;
  maxRuns: number;
  lowerMemory?: boolean;
  lowerGuaranteed?: boolean;
  lowerDocker?: boolean;
  output: 'table' | 'json' | 'html' | 'yaml';
}

const MAX_DAYS = 90;

export function define(command: Command): void {
  command
    .requiredOption('--prometheus <url>', 'a Prometheus that scrapes the kubelets, and ideally kube-state-metrics')
    .requiredOption('-n, --namespace <name>', 'the namespace that CI runs in')
    .addOption(
      new Option('--since <duration>', `how far back to read, up to ${MAX_DAYS}d`)
        .argParser(spanArgument)
        .default(7 * DAY_SECONDS, '7d'),
    )
    .option('--until <time>', 'where to stop, as in 2026-05-04 or 2026-05-04T18:00Z (default: now)', timeArgument)
    .addOption(outputOption('table', 'json', 'html', 'yaml'))
    .optionsGroup('Prometheus:')
    .option('--bearer-token-file <file>', 'file that holds a bearer token')
    .option('--username <name>', 'user name for basic auth')
    .option('--password-file <file>', 'file that holds the password')
    .option('--ca-file <file>', 'PEM certificates to trust')
    .option('--header <name:value>', 'extra request header; repeatable', repeatedArgument)
    .option('--label <name=value>', 'label that all series must have, such as cluster=ci; repeatable', repeatedArgument)
    .optionsGroup('Replay:')
    .option('--node-cpu <cores>', 'allocatable cores of a node (default: those of the nodes most used)', cpuArgument)
    .option('--node-memory <quantity>', 'allocatable memory of a node (default: likewise)', memoryArgument)
    .option(
      '--delay <duration>',
      'the most that 95% of pods may lose (default: what they waited, at least 30s)',
      durationArgument,
    )
    .option('--max-runs <count>', 'replay at most the latest so many', countArgument, 5000)
    .option(
      '--rule <yaml>',
      "an identity rule as in the chart, such as '{name: ci, labels: [app]}'; repeatable",
      ruleArgument,
    )
    .option('--lower-memory', 'size memory requests too')
    .option('--lower-guaranteed', 'size Guaranteed pods too')
    .option('--lower-docker', 'size Docker-in-Docker pods too')
    .addHelpText('after', '\nWith --output yaml it prints TestProfiles instead, for kubectl create.')
    .action(run);
}

function spanArgument(text: string): number {
  const days = /^(\d+(?:\.\d+)?)([dw])$/.exec(text);
  const seconds = days ? Number(days[1]) * (days[2] === 'w' ? 7 : 1) * DAY_SECONDS : durationArgument(text);
  if (seconds < 600 || seconds > MAX_DAYS * DAY_SECONDS)
    throw new InvalidArgumentError(`It must be from 10m to ${MAX_DAYS}d, as in 12h or 7d.`);
  return seconds;
}

function timeArgument(text: string): number {
  const seconds = /^\d{4}-\d\d-\d\d/.test(text) ? toSeconds(text) : NaN;
  if (Number.isNaN(seconds))
    throw new InvalidArgumentError('It must be a time such as 2026-05-04 or 2026-05-04T18:00Z.');
  return seconds;
}

function ruleArgument(text: string, earlier: unknown[] = []): unknown[] {
  try {
    return [...earlier, parse(text)];
  } catch (error) {
    throw new InvalidArgumentError(`It must be YAML: ${messageOf(error).split('\n')[0]}`);
  }
}

/** The message leaves the text out, since a header may be a secret. */
function pairsOf(flag: string, separator: string, texts: readonly string[] = []): Record<string, string> {
  return Object.fromEntries(
    texts.map((text) => {
      const at = text.indexOf(separator);
      if (at < 1) throw new UserError(`${flag} must be given as name${separator}value`);
      return [text.slice(0, at).trim(), text.slice(at + 1).trim()];
    }),
  );
}

function clientOf(options: Options): PrometheusClient {
  const { prometheus: url, bearerTokenFile, caFile, username, passwordFile } = options;
  if ((username === undefined) !== (passwordFile === undefined))
    throw new UserError('--username and --password-file go together');
  const settings = {
    url,
    bearerTokenFile,
    caFile,
    basicAuth: passwordFile && { username, passwordFile },
    headers: pairsOf('--header', ':', options.header),
    labels: pairsOf('--label', '=', options.label),
  };
  return new PrometheusClient(parseInput(prometheusSettingsSchema, settings, '--prometheus'));
}

/** Overwrites itself, on a terminal only. */
function progress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

async function run(options: Options): Promise<void> {
  const { namespace, lowerMemory = false, lowerGuaranteed = false, lowerDocker = false } = options;
  const { rules } = parseInput(adoptionSettingsSchema, { rules: options.rule }, '--rule');
  const adoption = { rules, optIns: { lowerMemory, lowerGuaranteed, lowerDocker, initGate: false } };
  const toSeconds = Math.floor(Math.min(options.until ?? Infinity, Date.now() / 1000));
  const client = clientOf(options);
  const pods: PastRun[] = [];
  try {
    const nodes = await readPast(client, {
      namespace,
      fromSeconds: toSeconds - Math.round(options.since),
      toSeconds,
      keys: metadataKeys(rules),
      onPod: (pod) => pods.push(toPastRun(pod, adoption)),
      onProgress: (share) => progress(`Reading Prometheus: ${humanPercent(share)}`),
    });
    progress('');
    if (options.output === 'yaml') return await printProfiles(namespace, pods);

    const setting = { namespace, lowerMemory, described: pods.some(({ run }) => run.declared) };
    const assessment = assess(pods, {
      nodeSize: nodeSizeOf(options, pods, nodes),
      delaySeconds: options.delay,
      maxRuns: options.maxRuns,
      lowerMemory,
      onReplay: (policy, count) =>
        progress(`Replaying: ${policyNames(setting)[policy]} on ${humanCount(count, 'node')}`),
    });
    progress('');
    if (options.output === 'json') await printData('json', assessmentData(assessment, setting));
    else if (options.output === 'html') await printHtml(assessmentReport(assessment, setting));
    else process.stdout.write(formatAssessment(assessment, setting));
  } finally {
    progress('');
    client.close();
  }
}

/** As given, or else the size of node that most of the pods ran on. */
function nodeSizeOf(options: Options, pods: readonly PastRun[], nodes: Map<string, Partial<Resources>>): Resources {
  const sizes = pods.flatMap(({ node = '' }) => nodes.get(node) ?? []);
  // Nodes of one type differ by a few pages of memory.
  const types = groupBy(sizes, ({ cpuCores, memoryBytes = 0 }) => `${cpuCores} ${Math.round(memoryBytes / 2 ** 30)}`);
  const usual = [...types.values()].sort((a, b) => b.length - a.length)[0]?.[0];
  const [cpuCores, memoryBytes] = [options.nodeCpu ?? usual?.cpuCores, options.nodeMemory ?? usual?.memoryBytes];
  if (!cpuCores || !memoryBytes)
    throw new UserError(
      "Prometheus does not have the size of these pods' nodes (kube_node_status_allocatable); give --node-cpu and --node-memory",
    );
  return { cpuCores, memoryBytes };
}

/** A guessed job has no key that the operator would look up, and a runner's key changes with its job. */
async function printProfiles(namespace: string, pods: readonly PastRun[]): Promise<void> {
  const tests = pods.filter(({ whole, obstacle }) => whole && obstacle !== 'NoTest' && obstacle !== 'JobUnknown');
  const named = tests
    .filter(({ guessed, run }) => !guessed && run.declared)
    .sort((a, b) => a.endedSeconds - b.endedSeconds);
  const advice = 'docs/assess.md lists the labels and annotations that kube-state-metrics should export';
  if (named.length === 0)
    throw new UserError(`no pod has both enough samples and a job that Prometheus names; ${advice}`);
  const profiles = new Map<string, Profile>();
  for (const { job: key, run } of named) profiles.set(key, withRun(profiles.get(key), { namespace, key }, run));
  await printDocuments([...profiles.values()].map(toTestProfile));
  notice(`${humanCount(profiles.size, 'TestProfile')} from ${humanCount(named.length, 'run')}.`);
  if (named.length < tests.length)
    notice(`Left out ${humanCount(tests.length - named.length, 'run')} whose job Prometheus does not name; ${advice}.`);
}
