// Reads plain logs, psrecord logs and CSV.
import { type Columns, findColumns } from './columns.ts';
import { isMissing, parseAmount } from './numbers.ts';
import { type Kind, quote, quoteAll, type Reader, refuse, type Track } from './readings.ts';
import { readSheet, type Sheet } from './sheet.ts';
import { readTimes } from './times.ts';
import { addUp, rateOf } from './tracks.ts';
import { isInRange, isPercent, scaleOf, unitInName } from './units.ts';

/** Samplers overshoot the whole machine a little. Beyond this, the percentages are of something else. */
const MOST_PERCENT = 120;
const OTHER_UNITS = { cpu: '--cpu-unit core-percent if 100% is one core', memory: '--memory-unit with its unit' };

/** Each row's time, and the rows in the order of their times. */
interface Timing {
  seconds: number[];
  order: number[];
}

function timeRows(sheet: Sheet, columns: Columns, reader: Reader): Timing {
  const { rows, source } = sheet;
  if (columns.time.length === 0) {
    const { step } = reader.options;
    if (step === undefined) reader.tell('A log without times counts as one sample a second (--step changes that)');
    return { seconds: rows.map((_, row) => row * (step ?? 1)), order: [...rows.keys()] };
  }
  const seconds = readTimes(sheet, columns.time, reader);
  const sorted = [...rows.keys()].sort((a, b) => seconds[a]! - seconds[b]!);
  const order = sorted.filter((row, place) => {
    const before = sorted[place - 1];
    if (before === undefined || seconds[row] !== seconds[before]) return true;
    // Unless given an interval, psrecord samples faster than its clock's last digit.
    if (sheet.psrecord || rows[row]!.cells.join() === rows[before]!.cells.join()) return false;
    return refuse(
      `${source}:${rows[row]!.line}`,
      `has the same time as line ${rows[before]!.line}; give times to the second, and each series a column of its own`,
    );
  });
  // psrecord's first line only starts its CPU clock.
  return { seconds, order: sheet.psrecord && order.length > 1 ? order.slice(1) : order };
}

function readColumn(
  sheet: Sheet,
  column: number,
  kind: Kind,
  formUnit: string | undefined,
  timing: Timing,
  reader: Reader,
): Track {
  const { source, rows, decimal } = sheet;
  const { options } = reader;
  const name = formUnit && sheet.names.length !== rows[0]!.cells.length ? undefined : sheet.names[column];
  const what = name === undefined ? `the ${kind} figure` : `column ${quote(name)}`;
  const flagUnit = options[`${kind}Unit`];
  const columnUnit = sheet.psrecord ? formUnit : (flagUnit ?? unitInName(kind, name ?? '') ?? formUnit);
  const unitOf = (own: string | undefined): string | undefined =>
    columnUnit === 'core-percent' && isPercent(own ?? '') ? columnUnit : (own ?? columnUnit);
  const isOfMachine = (own: string | undefined): boolean =>
    isPercent(unitOf(own) ?? '') && !(kind === 'cpu' && options.machineCpu === 1);
  const scales = new Map<string | undefined, number>();
  const track: Track = { kind, source, seconds: [], values: [] };

  for (const row of timing.order) {
    const { line, cells } = rows[row]!;
    const cell = cells[column] ?? '';
    const amount = parseAmount(cell, decimal);
    if (!amount && isMissing(cell)) continue;
    if (!amount) refuse(`${source}:${line}`, `${what}, ${quote(cell)}, is not a number with a decimal ${decimal}`);
    if (!scales.has(amount.unit))
      scales.set(amount.unit, scaleOf(kind, unitOf(amount.unit), `${source}:${line}: ${what}`, options));
    const value = amount.value * scales.get(amount.unit)!;
    if (!isInRange(kind, value)) refuse(`${source}:${line}`, `${what}, ${quote(cell)}, is negative or too large`);
    if (amount.value > MOST_PERCENT && isOfMachine(amount.unit))
      refuse(`${source}:${line}`, `${what}, ${quote(cell)}, is more than the whole machine; add ${OTHER_UNITS[kind]}`);
    track.seconds.push(timing.seconds[row]!);
    track.values.push(value);
  }
  if (track.values.length === 0) refuse(source, `${what} holds no samples`);
  const lateRows = timing.order.findIndex((row) => timing.seconds[row] === track.seconds[0]);
  if (lateRows > 0 && kind === 'cpu' && !options.series)
    reader.tell(`${source}: ${what} starts only on line ${rows[timing.order[lateRows]!]!.line}`);
  return columnUnit === 'seconds' ? rateOf(track) : track;
}

export function readTable(text: string, source: string, reader: Reader): Track[] {
  const sheet = readSheet(text, source, reader);
  const columns = findColumns(sheet, reader);
  const { names, rows } = sheet;
  if (columns.cpu.length + columns.memory.length === 0) {
    if (reader.options.memory === false && !reader.options.cpuColumn) return [];
    refuse(source, `has no column to read as CPU or memory among ${quoteAll(names)}`);
  }
  // An unquoted comma within a number shifts the cells after it.
  const long =
    columns.time.length > 0 &&
    rows.find(({ cells }) => cells.length > names.length && cells.slice(names.length).some(Boolean));
  if (long) refuse(`${source}:${long.line}`, `has ${long.cells.length} cells, but the header names ${names.length}`);

  const timing = timeRows(sheet, columns, reader);
  return (['cpu', 'memory'] as const).flatMap((kind) => {
    const tracks = columns[kind].map((column) => readColumn(sheet, column, kind, columns.units[kind], timing, reader));
    if (tracks.length > 1 && reader.options.series === 'separate')
      return tracks.map((track, index) => ({ ...track, label: names[columns[kind][index]!] }));
    return tracks.length > 0 ? [addUp(tracks)] : [];
  });
}
