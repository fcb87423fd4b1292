// Options that the commands which make runs share.
import { type Command, InvalidArgumentError } from 'commander';
import type { Run } from '../profile/run.ts';
import { TIME_UNITS } from '../usage/files/times.ts';
import { CPU_UNITS, MEMORY_UNITS } from '../usage/files/units.ts';
import { choiceOption, cpuArgument, durationArgument, memoryArgument, repeatedArgument } from './arguments.ts';

export function jobArgument(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError('It must not be empty.');
  return text;
}

export function stepArgument(text: string): number {
  const seconds = durationArgument(text);
  if (seconds < 0.1 || seconds > 86_400) throw new InvalidArgumentError('It must be from 100ms to 24h.');
  return seconds;
}

export interface RequestOptions {
  requestCpu?: number;
  requestMemory?: number;
}

export function addRequestOptions(command: Command): Command {
  return command
    .option('--request-cpu <quantity>', "the CPU that the test's pods request, to compare with", cpuArgument)
    .option('--request-memory <quantity>', "the memory that the test's pods request", memoryArgument);
}

export function withRequests(run: Run, { requestCpu, requestMemory }: RequestOptions): Run {
  if (requestCpu === undefined && requestMemory === undefined) return run;
  const cpuCores = requestCpu ?? run.declared?.cpuCores ?? 0;
  return { ...run, declared: { cpuCores, memoryBytes: requestMemory ?? run.declared?.memoryBytes ?? 0 } };
}

/** The options of `ImportOptions`. */
export function addImportOptions(command: Command): Command {
  return command
    .optionsGroup('What a file may leave open (an error names the one to add):')
    .option(
      '--step <duration>',
      "the time per line of a plain log (default: 1s), or per step of a timed file's run",
      stepArgument,
    )
    .option('--machine-cpu <cores>', 'the cores that 100% stands for', cpuArgument)
    .option('--machine-memory <quantity>', 'the memory that 100% stands for', memoryArgument)
    .option('--cpu-column <name>', 'the column of CPU use; repeat it to add columns up', repeatedArgument)
    .option('--memory-column <name>', 'the column of memory use; repeat it to add columns up', repeatedArgument)
    .option('--time-column <name>', 'the column of times')
    .option('--no-memory', 'leave memory out')
    .addOption(choiceOption('--cpu-unit <unit>', 'the unit of bare CPU figures', CPU_UNITS))
    .addOption(choiceOption('--memory-unit <unit>', 'the unit of bare memory figures', MEMORY_UNITS))
    .addOption(choiceOption('--time-unit <unit>', 'the unit of times that are bare numbers', Object.keys(TIME_UNITS)))
    .addOption(choiceOption('--decimal <mark>', 'the decimal mark', ['point', 'comma']))
    .addOption(choiceOption('--date-order <order>', 'how to read 01/02/2025', ['dmy', 'mdy']))
    .addOption(choiceOption('--series <meaning>', 'whether several series are parts of one run', ['sum', 'separate']))
    .addOption(
      choiceOption('--gaps <meaning>', 'whether a long gap lies within a run, or between two', ['fill', 'split']),
    );
}
