import { once } from 'node:events';
import type { Command } from 'commander';
import { UserError } from '../../api/errors.ts';
import { MAX_RUNS, withRun } from '../../profile/history.ts';
import type { Profile } from '../../profile/run.ts';
import { groupBy } from '../../profile/statistics.ts';
import { toTestProfile } from '../../profile/stored.ts';
import { formatHistoryLine, type JobRun } from '../../usage/files/history.ts';
import { type Imported, importFiles } from '../../usage/files/import.ts';
import { type ImportOptions, quote, quoteAll } from '../../usage/files/readings.ts';
import { notice, outputOption, printDocuments } from '../output.ts';
import { addImportOptions, addRequestOptions, jobArgument, type RequestOptions, withRequests } from '../runs.ts';

interface Options extends ImportOptions, RequestOptions {
  job?: string;
  namespace?: string;
  output: 'json' | 'yaml';
}

/** A profile chooses the runs that it keeps from this many of the newest. */
const RUNS_OFFERED = 8 * MAX_RUNS;

const EXAMPLES = `
Examples:
  past import --job unit --machine-cpu 8 logs/unit/ >> history.jsonl
  past import --job build cpu.json memory.json
  past import --job shop/unit history.jsonl -o yaml | kubectl apply -f -`;

export function define(command: Command): void {
  command
    .argument(
      '<files...>',
      'plain logs, psrecord logs, CSV, query_range JSON or histories; folders of them; - for stdin',
    )
    .option('--job <name>', "the test's name; from a history, the one job to take", jobArgument)
    .addOption(outputOption('json', 'yaml'))
    .option('-n, --namespace <name>', 'the namespace to write in a TestProfile');
  addImportOptions(addRequestOptions(command)).addHelpText('after', EXAMPLES).action(importRuns);
}

function nameRuns({ named, unnamed }: Imported, job: string | undefined): JobRun[] {
  if (job === undefined) {
    if (unnamed.length > 0) throw new UserError("only a history names its jobs; add --job NAME with the test's name");
    return named;
  }
  const jobs = [...new Set(named.map((run) => run.job))];
  if (jobs.length > 1 && !jobs.includes(job))
    throw new UserError(
      `the history has no job ${quote(job)}, only ${quoteAll(jobs)}; leave --job out to take them all`,
    );
  if (jobs.length > 1) notice(`Took only ${quote(job)} of the history's ${jobs.length} jobs`);
  if (jobs.length === 1 && jobs[0] !== job) notice(`Renamed ${quote(jobs[0]!)} to ${quote(job)}`);
  const taken = named.filter((run) => jobs.length === 1 || run.job === job);
  return [...taken.map(({ run }) => run), ...unnamed].map((run) => ({ job, run }));
}

function toProfile(namespace: string, key: string, runs: readonly JobRun[]): Profile {
  const empty: Profile = { namespace, key, runs: [] };
  return runs.slice(-RUNS_OFFERED).reduce((profile, { run }) => withRun(profile, empty, run), empty);
}

async function importRuns(paths: string[], options: Options): Promise<void> {
  const imported = await importFiles(paths, options);
  const runs = nameRuns(imported, options.job).map(({ job, run }) => ({ job, run: withRequests(run, options) }));
  imported.notices.forEach(notice);
  if (options.output === 'yaml') {
    const jobs = [...groupBy(runs, (run) => run.job)];
    return printDocuments(jobs.map(([job, own]) => toTestProfile(toProfile(options.namespace ?? '', job, own))));
  }
  for (const run of runs) if (!process.stdout.write(formatHistoryLine(run))) await once(process.stdout, 'drain');
}
