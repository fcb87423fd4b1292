// Time columns: elapsed numbers, epochs, clock times, and dates in the common spellings.
import { DAY_SECONDS } from '../../api/duration.ts';
import { median } from '../../profile/statistics.ts';
import { looksLikeAmount, parseAmount } from './numbers.ts';
import { quote, type Reader, refuse } from './readings.ts';
import type { Sheet } from './sheet.ts';

export const TIME_UNITS: Record<string, number> = { ns: 1e-9, us: 1e-6, ms: 1e-3, s: 1, min: 60, h: 3600, d: 86_400 };

const MONTHS = ['jan', 'feb', 'mar', 'apr', 'may', 'jun', 'jul', 'aug', 'sep', 'oct', 'nov', 'dec'];
const CLOCK =
  /(?<![\d:+])(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\b\.?)?\s*(?:z\b|utc|gmt)?\s*(?:([+-])(\d\d):?(\d\d)?)?/i;

type DateOrder = 'dmy' | 'mdy';

/** Seconds from the epoch to the day's start, or NaN. */
function parseDate(text: string, order: DateOrder): number {
  const numbers = (/^\D*(\d{4})(\d\d)(\d\d)\D*$/.exec(text)?.slice(1) ?? text.match(/\d+/g) ?? []).map(Number);
  const named = MONTHS.findIndex((month) => text.toLowerCase().includes(month)) + 1;
  if (numbers.length !== (named ? 2 : 3)) return NaN;
  if (named) numbers.splice(1, 0, named);
  const [first, second, third] = numbers as [number, number, number];
  const dayFirst = named > 0 || order === 'dmy' || /\d\.\d+\./.test(text);
  const [year, month, day] =
    first > 31 ? [first, second, third] : dayFirst ? [third, second, first] : [third, first, second];
  const date = new Date(Date.UTC(year < 100 ? 2000 + year : year, month - 1, day));
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day ? date.getTime() / 1000 : NaN;
}

/** A time with no zone counts as UTC: only the intervals matter. A bare clock time falls on the epoch's day. */
function momentParser(order: DateOrder): (cell: string) => number {
  let last = { text: '', seconds: 0 };
  return (cell) => {
    const clock = cell.length <= 80 && CLOCK.exec(cell);
    if (!clock) return NaN;
    const [whole, hours, minutes, seconds = '0', half, sign, zoneHours = '0', zoneMinutes = '0'] = clock;
    const text = `${cell.slice(0, clock.index)} ${cell.slice(clock.index + whole.length)}`.trim();
    if (text !== last.text) last = { text, seconds: text ? parseDate(text, order) : 0 };
    const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === 'p' ? 12 : 0) : Number(hours);
    const second = Number(seconds.replace(',', '.'));
    if (Number(minutes) > 59 || second >= 61 || (text && hour > 24)) return NaN;
    const zoneSeconds = (sign === '-' ? -60 : 60) * (Number(zoneHours) * 60 + Number(zoneMinutes));
    return last.seconds + hour * 3600 + Number(minutes) * 60 + second - zoneSeconds;
  };
}

export function looksLikeTime(cell: string): boolean {
  return CLOCK.test(cell) || (cell.length <= 30 && !Number.isNaN(parseDate(cell, 'dmy') || parseDate(cell, 'mdy')));
}

function readMoments(cells: readonly string[], source: string, { options }: Reader): number[] {
  const read = (order: DateOrder): number[] => cells.map(momentParser(order));
  const dayFirst = read(options.dateOrder ?? 'dmy');
  if (/^[\d:.,]+\s*([ap]\.?m\.?)?$/i.test(cells[0]!)) {
    if (!/:.*:/.test(cells[0]!)) refuse(source, `${quote(cells[0]!)} may be hours or minutes; write times as H:MM:SS`);
    // Bare clock times start again at midnight.
    let days = 0;
    return dayFirst.map((at, row) => at + (days += dayFirst[row - 1]! - at > DAY_SECONDS / 2 ? 1 : 0) * DAY_SECONDS);
  }
  if (options.dateOrder || /^\d{4}/.test(cells[0]!)) return dayFirst;
  const monthFirst = read('mdy');
  const faults = (times: number[]): number => times.filter(Number.isNaN).length;
  if (faults(dayFirst) !== faults(monthFirst)) return faults(dayFirst) < faults(monthFirst) ? dayFirst : monthFirst;
  const differing = dayFirst.findIndex(
    (at, row) => Math.abs(at - dayFirst[0]! - monthFirst[row]! + monthFirst[0]!) > 1,
  );
  if (differing >= 0)
    refuse(source, `${quote(cells[differing]!)} can be read two ways; add --date-order dmy or --date-order mdy`);
  return dayFirst;
}

function unitInHeading(name: string): string | undefined {
  const spellings = { ns: 'ns|nano\\w*', us: '[uµ]s|micro\\w*', ms: 'ms|msec|milli\\w*', min: 'mins?|minutes?' };
  const all = { ...spellings, s: 's|secs?|seconds?', h: 'h|hours?' };
  const words = name.replace(/(?<=[a-z])(?=[A-Z])/g, ' ');
  return Object.entries(all).find(([, spelling]) =>
    new RegExp(`(?<![a-z])(${spelling})(?![a-z])`, 'i').test(words),
  )?.[0];
}

function readCounts(cells: readonly string[], name: string, sheet: Sheet, reader: Reader): number[] {
  const amounts = cells.map((cell) => parseAmount(cell, sheet.decimal));
  const counts = amounts.map((amount) => amount?.value ?? NaN);
  const first = counts[0]!;
  let unit = reader.options.timeUnit ?? (sheet.psrecord ? 's' : unitInHeading(name));
  // The epochs of recent decades tell their unit by their size.
  unit ??= ['ns', 'us', 'ms', 's'].find((candidate) => first * TIME_UNITS[candidate]! > 5e8);
  if (!unit && !amounts[0]?.unit) {
    const interval = median(counts.slice(1, 100).map((count, row) => Math.abs(count - counts[row]!)));
    // A spreadsheet that has lost its format counts days from 1900.
    if (interval >= 100 || (interval < 0.05 && first > 30_000 && first < 80_000))
      refuse(sheet.source, `column ${quote(name)} does not state its unit; add --time-unit s, ms or d`);
    reader.tell(`${sheet.source}: read ${quote(name)} as seconds (--time-unit changes that)`);
  }
  return counts.map((count, row) => count * (TIME_UNITS[amounts[row]?.unit ?? unit ?? 's'] ?? NaN));
}

/** Each row's time in seconds, from one column or from a date's and a time's. */
export function readTimes(sheet: Sheet, columns: readonly number[], reader: Reader): number[] {
  const cells = sheet.rows.map((row) => columns.map((column) => row.cells[column] ?? '').join(' '));
  const times = looksLikeAmount(cells[0]!)
    ? readCounts(cells, sheet.names[columns[0]!]!, sheet, reader)
    : readMoments(cells, `${sheet.source}:${sheet.rows[0]!.line}`, reader);
  const faulty = times.findIndex((at) => !Number.isFinite(at));
  if (faulty >= 0)
    refuse(
      `${sheet.source}:${sheet.rows[faulty]!.line}`,
      `${quote(cells[faulty]!)} is not a time such as 2025-03-05 15:38:15, or a number of seconds`,
    );
  return times;
}
