// Decides which columns of a sheet hold the time, the CPU and the memory.
import { looksLikeAmount, parseAmount } from './numbers.ts';
import { type Kind, quote, quoteAll, type Reader, refuse } from './readings.ts';
import { isValue, type Sheet } from './sheet.ts';
import { looksLikeTime } from './times.ts';
import { isUnitOf, unitInName } from './units.ts';

export interface Columns extends Record<Kind, number[]> {
  /** None for a plain log; two where the date and the time are apart. */
  time: number[];
  /** What a column's bare numbers are, where the file's form says so. */
  units: Partial<Record<Kind, string>>;
}

const NAMES: Record<Kind, RegExp> = { cpu: /cpu|cores/i, memory: /mem|(?<![a-z])(ram|rss)|working.?set/i };
/** Columns that are about a resource, but are not what the test used of it. */
const NOT_USE = /idle|limit|request|free|avail|throttl|capacity|count|temp|freq|virt|swap|cache|wait|steal/i;
const TIME_NAME = /time|date|elapsed|epoch|^(t|ts|s|secs?|seconds?)(\s*[([].*)?$/i;

function firstCell({ rows }: Sheet, column: number, test: (cell: string) => boolean): string | undefined {
  return rows.find(({ cells }) => test(cells[column] ?? ''))?.cells[column];
}

function named(sheet: Sheet, wanted: readonly string[], reader: Reader): number[] {
  const plain = (name: string): string => name.trim().replace(/\s+/g, ' ').toLowerCase();
  const columns = wanted.flatMap((name) => {
    const matches = sheet.names.flatMap((candidate, column) => (plain(candidate) === plain(name) ? [column] : []));
    if (matches.length > 1 && !reader.options.series)
      refuse(
        sheet.source,
        `${matches.length} columns are called ${quote(name)}; add --series sum or --series separate`,
      );
    if (matches.length > 0) reader.matchedColumns.add(name);
    return matches;
  });
  return [...new Set(columns)];
}

function findTime(sheet: Sheet, reader: Reader): number[] {
  const { names, source, rows } = sheet;
  const { timeColumn } = reader.options;
  if (timeColumn !== undefined) {
    const columns = named(sheet, [timeColumn], reader);
    if (columns.length === 0) refuse(source, `has no column ${quote(timeColumn)}, only ${quoteAll(names)}`);
    return columns.slice(0, 1);
  }
  const { cells } = rows[0]!;
  const dated = cells.flatMap((cell, column) => (!looksLikeAmount(cell) && looksLikeTime(cell) ? [column] : []));
  if (dated.length === 2 && dated.filter((column) => cells[column]!.includes(':')).length === 1) return dated;
  const isTime = (name: string): boolean => TIME_NAME.test(name) && !NAMES.cpu.test(name);
  const columns = dated.length > 0 ? dated : names.flatMap((name, column) => (isTime(name) ? [column] : []));
  if (columns.length > 1)
    refuse(source, `the time may be ${quoteAll(columns.map((column) => names[column] ?? ''))}; add --time-column NAME`);
  return columns;
}

/** One or two numbers a line, with no names: CPU percent, then memory percent. */
function plainLog({ names, rows, source, decimal }: Sheet, reader: Reader): Columns {
  const { options } = reader;
  if (names.length > 0) reader.tell(`${source}: took what is above line ${rows[0]!.line} for a title`);
  const wide = rows.find(({ cells }) => cells.slice(2).some(Boolean));
  const hint = 'add a header line that names the columns, such as time, cpu and memory';
  if (wide) refuse(`${source}:${wide.line}`, `a plain log has one or two numbers a line; for more, ${hint}`);
  const paired = rows.some(({ cells }) => cells[1]);
  const firsts = rows.slice(0, 50).map(({ cells }) => parseAmount(cells[0]!, decimal)?.value ?? NaN);
  const counts = firsts.length >= 5 && firsts.every((value, row) => row === 0 || value > firsts[row - 1]!);
  if (paired && (counts || firsts[0]! > 1e6))
    refuse(source, `the first column only rises, so it may be the time rather than the CPU; ${hint}`);
  const memory = paired && options.memory !== false ? [1] : [];
  return { time: [], cpu: [0], memory, units: { cpu: 'percent', memory: 'percent' } };
}

export function findColumns(sheet: Sheet, reader: Reader): Columns {
  const { names, source } = sheet;
  const { options } = reader;
  if (sheet.psrecord) {
    const cpu = names[1]!.toLowerCase() === 'nproc' ? 2 : 1;
    const memory = options.memoryColumn ? named(sheet, options.memoryColumn, reader) : [cpu + 1];
    // psrecord's "MB" are MiB.
    const units = { cpu: 'core-percent', memory: 'MiB' };
    return { time: [0], cpu: [cpu], memory: options.memory === false ? [] : memory, units };
  }
  const time = findTime(sheet, reader);
  const chosen = {
    cpu: named(sheet, options.cpuColumn ?? [], reader),
    memory: named(sheet, options.memoryColumn ?? [], reader),
  };
  const width = sheet.rows[0]!.cells.findLastIndex(Boolean) + 1;
  const isHeader = names.length >= width && names.some((name) => NAMES.cpu.test(name) || NAMES.memory.test(name));
  // Without a time column, words above the numbers are a title unless they name as many columns as there are.
  if (time.length === 0 && chosen.cpu.length === 0 && !(isHeader && (names.length === width || width > 2)))
    return plainLog(sheet, reader);
  if (names.length === 0) refuse(source, 'has no header; add a line that names the columns, such as time,cpu,memory');

  const figures = [...names.keys()].filter(
    (column) =>
      !time.includes(column) &&
      ![...chosen.cpu, ...chosen.memory].includes(column) &&
      firstCell(sheet, column, looksLikeAmount),
  );
  for (const [column, name] of names.entries()) {
    if ((NAMES.cpu.test(name) || NAMES.memory.test(name)) && !firstCell(sheet, column, isValue))
      reader.tell(`${source}: column ${quote(name)} holds no figures`);
  }
  const isMemory = (column: number): boolean => {
    const amount = parseAmount(firstCell(sheet, column, looksLikeAmount)!, sheet.decimal);
    const unit = amount?.unit ?? unitInName('memory', names[column]!) ?? '';
    return NAMES.memory.test(names[column]!) || isUnitOf('memory', unit);
  };
  const groups = { cpu: figures.filter((column) => !isMemory(column)), memory: figures.filter(isMemory) };

  const choose = (kind: Kind): number[] => {
    if (options[`${kind}Column`]) return chosen[kind];
    const group = groups[kind];
    const likely = group.filter((column) => NAMES[kind].test(names[column]!));
    const candidates = likely.length > 0 ? likely : group;
    const used = candidates.filter((column) => !NOT_USE.test(names[column]!));
    // A file that is only about memory may have other figures, and they are not the CPU.
    if (candidates.length === 0 || (kind === 'cpu' && chosen.memory.length > 0 && likely.length === 0)) return [];
    if (used.length === 1 && (likely.length > 0 || group.length === 1)) {
      if (group.length > 1 || likely.length === 0)
        reader.tell(`${source}: took ${quote(names[used[0]!]!)} for the ${kind}`);
      return used;
    }
    if (options.series && used.length === candidates.length) return used;
    const list = quoteAll(group.map((column) => names[column]!));
    const other = kind === 'memory' ? ', or --no-memory' : ', or --series separate if each is a run';
    return refuse(
      source,
      `which of ${list} is the test's ${kind}? Add --${kind}-column NAME (several are added up)${other}`,
    );
  };
  const units = time.length === 0 ? { cpu: 'percent', memory: 'percent' } : {};
  return { time, cpu: choose('cpu'), memory: options.memory === false ? [] : choose('memory'), units };
}
