// Finds the table in a text file: its delimiter, its header and its rows.
import { stripVTControlCharacters } from 'node:util';
import { CsvError, parse } from 'csv-parse/sync';
import { findDecimalMark, isMissing, looksLikeAmount } from './numbers.ts';
import { quote, type Reader, refuse } from './readings.ts';
import { looksLikeTime } from './times.ts';

interface Row {
  line: number;
  cells: string[];
}

export interface Sheet {
  source: string;
  /** Empty where the file has no header. */
  names: string[];
  /** Never empty. */
  rows: Row[];
  decimal: 'point' | 'comma';
  psrecord: boolean;
}

/** How far into a file its header may lie, and how many lines show its form. */
const HEAD_LINES = 200;
const SPACES = ' ';
/** Between spaces, a date stays with its time, and a name or number with its unit. */
const SPACED_CELL =
  /^elapsed\stime|^\d[\d./-]+ \d+:\S+(?: [ap]m\b)?|[^\s"]+(?:\s*[([][^()[\]]{0,20}[)\]]| (?:%|[kmgt]?i?b)(?!\S))?/gi;
const UNIT_CELL = /^[([]?(|-|%|s|ms|sec|cores|m|[kmgt]?i?b|bytes)[)\]]?$/i;

export function isValue(cell: string): boolean {
  return looksLikeAmount(cell) || looksLikeTime(cell);
}

function findDelimiter(lines: readonly string[], source: string, { options }: Reader): string {
  const head = lines.slice(0, HEAD_LINES).map((line) => line.slice(0, 10_000).trim());
  const unquoted = (line: string): string => line.replace(/"[^"]*"/g, '0');
  // The later lines with figures are data, whatever titles came before.
  const figures = head.filter((line) => /\d/.test(line) && !line.startsWith('#'));
  const data = figures.slice(Math.floor(figures.length / 2)).map(unquoted);
  const inMost = (test: (line: string) => boolean): boolean => data.filter(test).length * 2 > data.length;

  const certain = [';', '\t', '|'].find((delimiter) => inMost((line) => line.includes(delimiter)));
  if (certain && !(certain === '\t' && inMost((line) => /\t\t|\d {2,}\d/.test(line)))) return certain;
  if (inMost((line) => /^[\d,.%]*[\d%](\s+\d[\d,.%]*)+$/.test(line))) return SPACES;
  if (!figures.some((line) => unquoted(line).includes(','))) return SPACES;
  const isPair = (line: string): boolean => /^\d+(,\d+)?\s?%?$/.test(line);
  if (!data.every(isPair)) return inMost((line) => line.includes(',')) ? ',' : SPACES;

  // `12,5` is one number, or a CPU and a memory figure.
  if (options.decimal) return options.decimal === 'comma' ? SPACES : ',';
  const pair = head.findIndex((line) => isPair(line) && line.includes(','));
  const heading = head.slice(0, Math.max(0, pair)).findLast((line) => line && !isPair(line));
  if (pair < 0 || (heading && /cpu/i.test(heading))) return heading?.includes(',') ? ',' : SPACES;
  if (heading?.includes(',')) return ',';
  return refuse(
    `${source}:${pair + 1}`,
    `${quote(head[pair]!)} is one number or two; add --decimal comma for one, or --decimal point for two`,
  );
}

function splitRows(lines: readonly string[], delimiter: string, source: string): Row[] {
  const split = (text: string, line: number): string[] => {
    if (delimiter === SPACES) return text.trim().match(SPACED_CELL) ?? [];
    if (!text.includes('"')) return text.split(delimiter);
    // The parser is slow to set up, and most quoted lines need none of it.
    const pieces = text.split(delimiter).map((piece) => piece.trim().replace(/^"([^"]*)"$/, '$1'));
    if (!pieces.some((piece) => piece.includes('"'))) return pieces;
    try {
      return parse(text, { delimiter, relax_quotes: true, ltrim: delimiter !== '\t' })[0] ?? [];
    } catch (error) {
      if (!(error instanceof CsvError)) throw error;
      return refuse(`${source}:${line}`, 'a quoted cell is not closed on its line');
    }
  };
  const rows: Row[] = [];
  for (const [index, whole] of lines.entries()) {
    // Before the data a comment may be the header, as in psrecord's logs.
    const comment = /^\s*#(?!N\/A)/.exec(whole);
    const cells = split(comment ? whole.slice(comment[0].length) : whole, index + 1).map((cell) => cell.trim());
    if (comment && (index >= HEAD_LINES || cells.some(isValue) || rows.at(-1)?.cells.every(isValue))) continue;
    if (cells.some(Boolean)) rows.push({ line: index + 1, cells });
  }
  return rows;
}

/** The index of the first row of data: it has a value where a typical row has one, and is no lone title. */
function findData(rows: readonly Row[]): number {
  const head = rows.slice(0, HEAD_LINES);
  const candidates = head.filter(({ cells }) => cells.some(isValue));
  const typical = candidates[Math.floor(candidates.length / 2)]?.cells ?? [];
  const columns = typical.flatMap((cell, column) => (isValue(cell) ? [column] : []));
  return head.findIndex(({ cells }) => {
    const values = columns.filter((column) => isValue(cells[column] ?? ''));
    return values.length > 1 || values[0] === 0 || (values.length === 1 && cells.length === typical.length);
  });
}

function findNames(above: readonly Row[]): string[] {
  const [last, before] = [above.at(-1)?.cells ?? [], above.at(-2)?.cells];
  if (!before || !last.every((cell) => UNIT_CELL.test(cell))) return last;
  return before.map((name, column) =>
    !isMissing(last[column] ?? '') ? `${name} (${last[column]!.replace(/[()[\]]/g, '')})` : name,
  );
}

export function readSheet(text: string, source: string, reader: Reader): Sheet {
  const lines = stripVTControlCharacters(text).split(/\r\n|\n|\r/);
  const delimiter = findDelimiter(lines, source, reader);
  const all = splitRows(lines, delimiter, source);
  const start = findData(all);
  if (start < 0 || !all[start]!.cells.some(isValue)) refuse(source, 'holds no samples');
  const names = findNames(all.slice(0, start)).map((name) => name.replace(/\s+/g, ' '));
  const header = all[start - 1]?.cells;
  // Logs that were joined repeat their header, and are then more than one run.
  const rows = all.slice(start);
  const repeated = header && rows.find(({ cells }) => cells[0] === header[0] && cells.join() === header.join());
  if (repeated) refuse(`${source}:${repeated.line}`, 'the header comes again here; keep each run in a file of its own');
  const psrecord = /^elapsed time,cpu \(%\),real \(mb\)|^elapsed_time,nproc,cpu,mem_real/i.test(names.join());
  return { source, names, rows, psrecord, decimal: reader.options.decimal ?? findDecimalMark(rows, delimiter, source) };
}
