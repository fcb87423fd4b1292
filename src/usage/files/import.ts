// Reads usage files of any supported form, by their content.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UserError } from '../../api/errors.ts';
import { MEBIBYTE } from '../../api/resources.ts';
import type { Run } from '../../profile/run.ts';
import { type JobRun, parseHistoryLine } from './history.ts';
import { nameOf, readText, splitLines } from './lines.ts';
import { readQueryRange } from './query-range.ts';
import { type ImportOptions, quoteAll, type Reader, refuse, type Track } from './readings.ts';
import { readTable } from './table.ts';
import { toRuns } from './tracks.ts';

/** For the forms that are read whole. A history is read line by line, and has no limit. */
const MAX_FILE_MEBIBYTES = 128;

export interface Imported {
  /** From history files, which name their jobs. */
  named: JobRun[];
  /** From all other files. */
  unnamed: Run[];
  notices: string[];
}

/** A folder stands for the files in it, in the order in which people number them. */
function filesAt(path: string): string[] {
  if (path === '-' || !statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  const files = readdirSync(path)
    .filter((name) => !/^(\.|thumbs\.db$|desktop\.ini$)|~$/i.test(name))
    .sort(new Intl.Collator('en', { numeric: true }).compare)
    .map((name) => join(path, name))
    .filter((file) => !statSync(file, { throwIfNoEntry: false })?.isDirectory());
  if (files.length === 0) refuse(path, 'the folder holds no files');
  return files;
}

function parseJson(text: string, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    const line = position && text.slice(0, Number(position)).split('\n').length;
    return refuse(line ? `${source}:${line}` : source, `is not valid JSON (${messageOf(error)})`);
  }
}

/** A history's runs go to `named`; any other file gives tracks. */
async function readFile(path: string, reader: Reader, named: JobRun[]): Promise<Track[]> {
  const source = nameOf(path);
  const pieces = readText(path);
  let text = '';
  while (text.length < 4096) {
    const piece = await pieces.next();
    if (piece.done) break;
    text += piece.value;
  }
  const head = text.slice(0, 4096);
  const isJson = /^\s*[{[]\s*["{[]/m.test(head);
  if (isJson && /"(cpu|memory)"\s*:\s*\[|"step"\s*:/.test(head) && !/"result"\s*:/.test(head)) {
    const whole = (async function* (): AsyncGenerator<string> {
      yield text;
      yield* pieces;
    })();
    await splitLines(whole, source, (line, number) => named.push(parseHistoryLine(line, `${source}:${number}`)));
    return [];
  }
  for await (const piece of pieces) {
    text += piece;
    if (text.length > MAX_FILE_MEBIBYTES * MEBIBYTE) refuse(source, `is larger than ${MAX_FILE_MEBIBYTES} MiB`);
  }
  return isJson ? readQueryRange(parseJson(text, source), source, reader) : readTable(text, source, reader);
}

export async function importFiles(paths: readonly string[], options: ImportOptions): Promise<Imported> {
  const notices = new Set<string>();
  const reader: Reader = { options, tell: (notice) => notices.add(notice), matchedColumns: new Set() };
  const named: JobRun[] = [];
  const files: Track[][] = [];
  for (const path of paths.flatMap(filesAt)) files.push(await readFile(path, reader, named));
  const unmatched = [...(options.cpuColumn ?? []), ...(options.memoryColumn ?? [])].filter(
    (name) => !reader.matchedColumns.has(name),
  );
  if (unmatched.length > 0) throw new UserError(`no file has a column called ${quoteAll(unmatched)}`);
  const unnamed = toRuns(files, reader);
  if (named.length + unnamed.length === 0) refuse(paths.map(nameOf).join(', '), 'holds no CPU samples');
  return { named, unnamed, notices: [...notices] };
}
