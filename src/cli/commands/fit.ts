import { basename } from 'node:path';
import type { Command } from 'commander';
import { UserError } from '../../api/errors.ts';
import { earliestShift, type Lane } from '../../planner/shift.ts';
import { aggregateSeries } from '../../profile/forecast.ts';
import type { Run } from '../../profile/run.ts';
import { durationSeconds, peakCpuCores } from '../../profile/series.ts';
import { highest, lowest } from '../../profile/statistics.ts';
import { describeFit, type Fit, fitReport, type FittedTest } from '../../report/fit.ts';
import { printable } from '../../report/terminal.ts';
import { humanNumber } from '../../report/units.ts';
import { importFiles } from '../../usage/files/import.ts';
import type { ImportOptions } from '../../usage/files/readings.ts';
import { onSteps } from '../../usage/files/steps.ts';
import { choiceOption, numberArgument } from '../arguments.ts';
import { notice, outputOption, printData, printHtml } from '../output.ts';
import { addImportOptions } from '../runs.ts';

interface Options extends ImportOptions {
  threshold: number;
  aggregate: Fit['aggregate'];
  output: 'text' | 'json' | 'yaml' | 'html';
}

export function define(command: Command): void {
  command
    .argument('<a>', "the first test's log, or a folder of its logs")
    .argument('<b>', 'the same for the test that may have to wait')
    .option('--threshold <percent>', 'how much of the machine the two may use together', numberArgument(1, 100), 90)
    .addOption(choiceOption('--aggregate <how>', "how to join a test's runs", ['max', 'mean']).default('max'))
    .addOption(outputOption('text', 'json', 'yaml', 'html'));
  addImportOptions(command)
    .addHelpText('after', '\nA log has one sample a line: CPU percent, and optionally memory percent.')
    .action(fitTests);
}

/** The runs' curves are in percent of the machine. */
async function readRuns(path: string, options: Options, notices: Set<string>): Promise<Run[]> {
  const imported = await importFiles([path], { ...options, inPercent: true });
  if (imported.named.length > 0) throw new UserError(`${path}: is a history; past simulate packs those`);
  for (const text of imported.notices) notices.add(text);
  const peak = highest(imported.unnamed.map(peakCpuCores));
  if (peak > options.threshold) notices.add(`${path} alone reaches ${humanNumber(peak)}% CPU, above the threshold`);
  return imported.unnamed;
}

function aggregate(name: string, runs: Run[], stepSeconds: number, how: Fit['aggregate']): FittedTest {
  const aligned = runs.map((run) =>
    run.stepSeconds === stepSeconds
      ? run
      : onSteps(
          run,
          run.cpuCores.map(() => run.stepSeconds),
          stepSeconds,
        ),
  );
  const join = (resource: 'cpuCores' | 'memoryBytes'): number[] =>
    aggregateSeries(
      aligned.map((run) => run[resource]),
      how === 'max' ? 'Max' : 'Mean',
    );
  const [cpuCores, memory] = [join('cpuCores'), join('memoryBytes')];
  // Where the longest run has no memory figures, the last that is known holds to its end.
  const memoryBytes = memory.length > 0 ? cpuCores.map((_, step) => memory[step] ?? memory.at(-1)!) : [];
  return { name, runs: runs.length, curves: { stepSeconds, cpuCores, memoryBytes } };
}

function peakOf({ base, added }: Lane, shift: number): number {
  return Math.max(highest(base), highest(added.map((amount, step) => amount + (base[shift + step] ?? 0))));
}

function fit({ curves: a }: FittedTest, { curves: b }: FittedTest, options: Options): Fit {
  const limit = options.threshold;
  const cpu = { base: a.cpuCores, added: b.cpuCores, limit };
  const memory = a.memoryBytes.length > 0 &&
    b.memoryBytes.length > 0 && { base: a.memoryBytes, added: b.memoryBytes, limit };
  const shift = earliestShift(memory ? [cpu, memory] : [cpu]);
  const delaySeconds = shift * a.stepSeconds;
  const togetherSeconds = Math.max(durationSeconds(a), delaySeconds + durationSeconds(b));
  const sequentialSeconds = durationSeconds(a) + durationSeconds(b);
  const round = (value: number): number => Math.round(value * 1000) / 1000;
  return {
    delaySeconds: round(delaySeconds),
    togetherSeconds: round(togetherSeconds),
    sequentialSeconds: round(sequentialSeconds),
    savedSeconds: round(sequentialSeconds - togetherSeconds),
    peakCpuPercent: round(peakOf(cpu, shift)),
    peakMemoryPercent: memory ? round(peakOf(memory, shift)) : undefined,
    thresholdPercent: limit,
    aggregate: options.aggregate,
    stepSeconds: round(a.stepSeconds),
  };
}

async function fitTests(pathA: string, pathB: string, options: Options): Promise<void> {
  const notices = new Set<string>();
  const [runsA, runsB] = [await readRuns(pathA, options, notices), await readRuns(pathB, options, notices)];
  const stepSeconds = lowest([...runsA, ...runsB].map((run) => run.stepSeconds));
  const nameOf = (path: string): string => (basename(pathA) === basename(pathB) ? path : basename(path));
  const a = aggregate(nameOf(pathA), runsA, stepSeconds, options.aggregate);
  const b = aggregate(nameOf(pathB), runsB, stepSeconds, options.aggregate);
  const measured = [a, b].filter(({ curves }) => curves.memoryBytes.length > 0);
  if (measured.length === 1) notices.add(`Only ${measured[0]!.name} has memory figures, so only CPU is compared`);
  notices.forEach(notice);

  const answer = fit(a, b, options);
  if (options.output === 'html') return printHtml(fitReport(answer, a, b));
  if (options.output !== 'text') return printData(options.output, answer);
  for (const line of describeFit(answer, a.name, b.name)) process.stdout.write(`${printable(line)}\n`);
}
