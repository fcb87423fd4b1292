import { accessSync, appendFileSync, closeSync, constants, fstatSync, openSync, readSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { UserError, messageOf } from '../../api/errors.ts';
import { parseInput } from '../../api/fields.ts';
import { type HistoryLine, historyLineSchema, workloadLineSchema } from '../../api/history.ts';
import { MEBIBYTE } from '../../api/resources.ts';
import type { Run } from '../../profile/run.ts';
import { fileError, forEachLine, nameOf } from './lines.ts';

export interface JobRun {
  job: string;
  /** `declared` is set where the line has a request; the other one of the two then counts as zero. */
  run: Run;
}

export interface WorkloadRun extends JobRun {
  id: string;
  atSeconds: number;
}

function toJobRun({ job, step, cpu, memory, requestCpu, requestMemory, outcome }: HistoryLine): JobRun {
  const run: Run = {
    stepSeconds: step,
    cpuCores: cpu,
    memoryBytes: memory?.map((mebibytes) => mebibytes * MEBIBYTE) ?? [],
    outcome: outcome ?? 'complete',
  };
  if (requestCpu != null || requestMemory != null)
    run.declared = { cpuCores: requestCpu ?? 0, memoryBytes: (requestMemory ?? 0) * MEBIBYTE };
  return { job, run };
}

/** Rounds to millicores, tenths of a MiB and milliseconds. */
export function toHistoryLine({ job, run }: JobRun): HistoryLine {
  const thousandths = (value: number): number => Math.round(value * 1000) / 1000;
  const mebibytes = (bytes: number): number => Math.round((bytes / MEBIBYTE) * 10) / 10;
  const line: HistoryLine = { job, step: thousandths(run.stepSeconds), cpu: run.cpuCores.map(thousandths) };
  if (run.memoryBytes.length > 0) line.memory = run.memoryBytes.map(mebibytes);
  if (run.declared?.cpuCores) line.requestCpu = thousandths(run.declared.cpuCores);
  if (run.declared?.memoryBytes) line.requestMemory = mebibytes(run.declared.memoryBytes);
  if (run.outcome !== 'complete') line.outcome = run.outcome;
  return line;
}

/** A line of a history file, with its line break. */
export function formatHistoryLine(jobRun: JobRun): string {
  return `${JSON.stringify(toHistoryLine(jobRun))}\n`;
}

function parseJsonLine(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new UserError(`${source}: each line must be one whole run, as JSON (${messageOf(error)})`);
  }
}

/** `source` is the file and line, for messages. */
export function parseHistoryLine(text: string, source: string): JobRun {
  return toJobRun(parseInput(historyLineSchema, parseJsonLine(text, source), source));
}

/** Oldest first. An empty file is an empty history. */
export async function readHistory(path: string): Promise<JobRun[]> {
  const runs: JobRun[] = [];
  await forEachLine(path, (text, line) => runs.push(parseHistoryLine(text, `${nameOf(path)}:${line}`)));
  return runs;
}

/** In the file's order, with distinct ids, and never empty. */
export async function readWorkload(path: string): Promise<WorkloadRun[]> {
  const runs: WorkloadRun[] = [];
  const lineOfId = new Map<string, number>();
  await forEachLine(path, (text, line) => {
    const source = `${nameOf(path)}:${line}`;
    const parsed = parseInput(workloadLineSchema, parseJsonLine(text, source), source);
    const earlier = lineOfId.get(parsed.id);
    if (earlier) throw new UserError(`${source}: id: ${JSON.stringify(parsed.id)} is already used on line ${earlier}`);
    lineOfId.set(parsed.id, line);
    runs.push({ id: parsed.id, atSeconds: parsed.at, ...toJobRun(parsed) });
  });
  if (runs.length === 0) throw new UserError(`${nameOf(path)}: holds no runs`);
  return runs;
}

/** Fails now, rather than after a long recording, if the file cannot be written or holds something else. */
export async function checkAppendable(path: string): Promise<void> {
  if (path === '-') throw new UserError("the history must be a file: standard output is the command's");
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing?.isFile() || existing?.isDirectory())
    await forEachLine(path, (text, line) => parseHistoryLine(text, `${path}:${line}`));
  try {
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch (error) {
    throw fileError(path, error);
  }
}

/** One write, so that recordings which share a file do not mix their lines. */
export function appendToHistory(path: string, jobRun: JobRun): void {
  const file = openSync(path, 'a+');
  try {
    const lastByte = Buffer.from('\n');
    const { size } = fstatSync(file);
    if (size > 0) readSync(file, lastByte, 0, 1, size - 1);
    appendFileSync(file, (lastByte.toString() === '\n' ? '' : '\n') + formatHistoryLine(jobRun));
  } finally {
    closeSync(file);
  }
}
