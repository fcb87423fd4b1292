import type { Command } from 'commander';
import { peakCpuCores, peakMemoryBytes } from '../../profile/series.ts';
import { sum } from '../../profile/statistics.ts';
import { sparkline } from '../../report/terminal.ts';
import { humanBytes, humanCores, humanDuration } from '../../report/units.ts';
import { appendToHistory, checkAppendable } from '../../usage/files/history.ts';
import { record, type Recording } from '../../usage/local/recorder.ts';
import { countArgument } from '../arguments.ts';
import { notice } from '../output.ts';
import { addRequestOptions, jobArgument, type RequestOptions, stepArgument, withRequests } from '../runs.ts';

interface Options extends RequestOptions {
  job: string;
  history: string;
  repeat: number;
  step: number;
}

export function define(command: Command): void {
  command
    .argument('<command...>', 'the command and its arguments, after --')
    .requiredOption('--job <name>', "the test's name", jobArgument)
    .option('--history <file>', 'the history file to append to', 'history.jsonl')
    .option('--repeat <count>', 'how many times to run it', countArgument, 1)
    .option('--step <duration>', 'the time per sample', stepArgument, 1);
  addRequestOptions(command)
    .passThroughOptions()
    .addHelpText('after', '\nNeeds Linux and perl, but not root.\n\nExample:\n  past record --job unit -- npm test')
    .action(recordRuns);
}

function summary({ run, wallSeconds }: Recording): string {
  const meanCores = (sum(run.cpuCores) * run.stepSeconds) / wallSeconds;
  return [
    `${sparkline(run.cpuCores)} ${humanDuration(wallSeconds)}`,
    `mean ${humanCores(meanCores)}`,
    `peak ${humanCores(Math.max(meanCores, peakCpuCores(run)))}`,
    ...(run.memoryBytes.length > 0 ? [humanBytes(peakMemoryBytes(run))] : []),
    ...(run.outcome === 'complete' ? [] : [run.outcome]),
  ].join(', ');
}

async function recordRuns(words: string[], options: Options): Promise<void> {
  const { job, history, repeat, step } = options;
  await checkAppendable(history);
  for (let round = 1; round <= repeat; round++) {
    const recording = await record(words, step);
    const { exitCode, killedBy, signalled } = recording.ending;
    appendToHistory(history, { job, run: withRequests(recording.run, options) });
    notice(`Recorded ${job}${repeat > 1 ? ` (${round} of ${repeat})` : ''} in ${history}: ${summary(recording)}`);
    process.exitCode ||= exitCode;
    // A shell leaves its loop only if its child died of the interrupt, rather than exited.
    if (killedBy === 'SIGINT' || killedBy === 'SIGTERM' || killedBy === 'SIGHUP') process.kill(process.pid, killedBy);
    if (signalled) return;
  }
}
