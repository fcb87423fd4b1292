import { mkdirSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { dirname, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { messageOf, UserError } from '../../api/errors.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { renderJunit } from '../../report/junit.ts';
import { headlineOf, tallyOf } from '../../report/testrun.ts';
import { humanDuration } from '../../report/units.ts';
import { fileError, nameOf } from '../../usage/files/lines.ts';
import { durationArgument, integerArgument } from '../arguments.ts';
import { addClusterOptions, type ClusterOptions, connect } from '../cluster.ts';
import { readTestRun } from '../manifests.ts';
import { notice, outputOption, printData } from '../output.ts';
import { type Ending, follow } from '../run/follow.ts';
import { readLog } from '../run/logs.ts';
import { Reporter } from '../run/reporter.ts';
import { Screen } from '../run/screen.ts';
import { restoreTtl, submit, toSubmission, withdraw } from '../run/submit.ts';

interface Options extends ClusterOptions {
  filename: string;
  junit?: string;
  tail: number;
  timeout?: number;
  stallTimeout: number;
  replace?: boolean;
  keep?: boolean;
  output: 'text' | 'json' | 'yaml';
}

interface Verdict {
  exitCode: number;
  message: string;
}

const EXIT = { succeeded: 0, error: 1, failed: 2, cancelled: 3, gaveUp: 4 };
/** A timer cannot be set for longer. */
const MAX_TIMER_MILLISECONDS = 2 ** 31 - 1;

const HELP = `
Exit codes:
  0  every test succeeded
  1  the TestRun could not be submitted, or the cluster could no longer be read
  2  a test failed
  3  the TestRun was superseded or deleted
  4  it timed out or stalled, or no operator took it up
  128 + the signal's number, after SIGINT, SIGTERM or SIGHUP

Example:
  kubectl past run -f tests.yaml -n ci --junit reports/past.xml --timeout 45m`;

export function define(command: Command): void {
  command
    .requiredOption('-f, --filename <file>', 'a TestRun, or - for standard input')
    .option('--junit <file>', 'write the results there as JUnit XML')
    .option('--tail <lines>', "how much of a failed test's log to show; 0 for none", integerArgument(0, 100_000), 200)
    .option('--timeout <duration>', 'give up after this long, waiting included (default: never)', durationArgument)
    .addOption(
      new Option('--stall-timeout <duration>', 'give up once it has been stalled, ignored or unreadable for this long')
        .argParser(durationArgument)
        .default(300, '5m'),
    )
    .option('--replace', 'first delete a TestRun that has the same name')
    .option('--keep', 'on giving up or on a signal, leave the TestRun running instead of deleting it')
    .addOption(outputOption('text', 'json', 'yaml'));
  addClusterOptions(command, 'one').addHelpText('after', HELP).action(run);
}

/**
 * Aborted, with a `Verdict`, by a signal, the timeout or a closed output. A second signal does not end the process: a cancelled job
 * often gets several, from its runner and from npm or a shell, and the TestRun must still be deleted.
 */
function stopperOf({ timeout }: Options): AbortSignal {
  const controller = new AbortController();
  const stop = (verdict: Verdict): void => controller.abort(verdict);
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const)
    process.on(name, () => stop({ exitCode: 128 + constants.signals[name], message: `Stopped by ${name}.` }));
  // Other commands just exit when their reader goes, which would leave the TestRun running.
  const unread = { exitCode: EXIT.error, message: 'Its output was closed.' };
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners('error').on('error', () => stop(unread));
  if (timeout) {
    const verdict = { exitCode: EXIT.gaveUp, message: `Timed out after ${humanDuration(timeout)}.` };
    setTimeout(() => stop(verdict), Math.min(timeout * 1000, MAX_TIMER_MILLISECONDS)).unref();
  }
  return controller.signal;
}

function verdictOf({ kind, run, message = '' }: Ending, stop: AbortSignal): Verdict {
  if (kind === 'stopped') return stop.reason as Verdict;
  if (kind === 'deleted') return { exitCode: EXIT.cancelled, message: 'The TestRun was deleted before it finished.' };
  if (kind !== 'finished') return { exitCode: kind === 'unreachable' ? EXIT.error : EXIT.gaveUp, message };
  const { phase } = run.status!;
  const exitCode = phase === 'Succeeded' ? EXIT.succeeded : phase === 'Failed' ? EXIT.failed : EXIT.cancelled;
  return { exitCode, message: headlineOf(run) };
}

function writeJunit(path: string | undefined, ...report: Parameters<typeof renderJunit>): void {
  if (path === undefined) return;
  try {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, renderJunit(...report));
  } catch (error) {
    throw fileError(path, error);
  }
}

/** A failure here changes no result, so it is only reported. */
async function abandon(client: KubeClient, run: TestRun, { keep }: Options): Promise<string> {
  const { namespace, name } = run.metadata;
  const advice = `To stop it: kubectl delete -n ${namespace} ptr/${name}`;
  if (keep) return `TestRun ${name} is left as it is. ${advice}`;
  return withdraw(client, run).then(
    () => `Withdrew TestRun ${name}.`,
    (error: unknown) => `TestRun ${name} may still be there (${messageOf(error)}). ${advice}`,
  );
}

async function run(options: Options): Promise<void> {
  const { filename, junit, output } = options;
  if (junit !== undefined && (junit === '-' || resolve(junit) === resolve(filename)))
    throw new UserError('--junit must name a file of its own');
  const given = await readTestRun(filename);
  const { client, namespace: usual } = await connect(options);
  const namespace = given.metadata.namespace || usual;
  if (options.namespace && options.namespace !== namespace)
    throw new UserError(
      `${nameOf(filename)}: is for namespace ${namespace}, but --namespace says ${options.namespace}`,
    );
  const submission = toSubmission(given, namespace);
  // This shows now whether the file can be written, and leaves no earlier pass in it if the process is killed.
  writeJunit(junit, submission, new Map(), 'past run ended before the test did.');

  const stop = stopperOf(options);
  const created = await submit(client, submission, options.replace ?? false, stop).catch((error: unknown) => {
    if (hasCode(error, 0)) notice(`If the cluster did get it, its name is ${submission.metadata.name}.`);
    throw error;
  });
  const read = (name: string): Promise<string> => readLog(client, { namespace, name }, options.tail, stop);
  const screen = new Screen(output === 'text' ? process.stdout : process.stderr);
  const reporter = new Reporter(screen, options.tail > 0 ? { read, all: junit !== undefined } : undefined);
  let ending: Ending = { kind: 'stopped', run: submission };
  if (created) {
    reporter.say(`Submitted TestRun ${created.metadata.name} in namespace ${namespace}.`);
    const following = {
      patienceSeconds: options.stallTimeout || Infinity,
      onChange: reporter.update.bind(reporter),
      onTick: reporter.tick.bind(reporter),
    };
    ending = await follow(client, created, following, stop);
  }

  const { exitCode, message } = verdictOf(ending, stop);
  await reporter.finish();
  const isOver = ending.kind === 'finished' || ending.kind === 'deleted';
  if (!isOver) reporter.say(await abandon(client, ending.run, options));
  if (ending.kind === 'finished' || (!isOver && options.keep)) {
    await restoreTtl(client, ending.run, given).catch((error: unknown) =>
      reporter.say(`The TestRun will stay for longer than its ttlSecondsAfterFinished: ${messageOf(error)}`),
    );
  }
  reporter.say(`${message} (${tallyOf(ending.run)})`, exitCode === EXIT.succeeded ? 'green' : 'red');
  writeJunit(junit, ending.run, reporter.logs, message);
  process.exitCode = exitCode;
  if (output !== 'text') await printData(output, ending.run);
}
