/** Control characters, and the ones that reorder or break the text around them. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** One line that cannot move the cursor, recolour the terminal or pose as other output. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => (/\s/.test(character) ? ' ' : '\uFFFD'));
}

/** The same for text of several lines, such as a log: line breaks and tabs stay. */
export function printableLines(text: string): string {
  return text.replace(/\r\n/g, '\n').replace(/[^\n\t]+/g, printable);
}

export type Cell = string | number | undefined;

/** Also a section of an HTML report. */
export interface Table {
  header: readonly string[];
  /** An absent cell shows as a dash. */
  rows: readonly (readonly Cell[])[];
  /** The indexes of the columns to align on the right. */
  right?: readonly number[];
}

/** Aligned as kubectl's tables are, with a final line break. Every cell is made printable. */
export function formatTable({ header, rows, right = [] }: Table): string {
  const lines = [header, ...rows].map((row) => header.map((_, column) => printable(String(row[column] ?? '-'))));
  const widths = header.map((_, column) => lines.reduce((width, line) => Math.max(width, line[column]!.length), 0));
  const pad = (cell: string, column: number): string =>
    right.includes(column) ? cell.padStart(widths[column]!) : cell.padEnd(widths[column]!);
  return lines.map((line) => `${line.map(pad).join('   ').trimEnd()}\n`).join('');
}

const BARS = '▁▂▃▄▅▆▇█';

/** At most `width` bars on a scale from zero to `top`. A bar shows the highest of its values, so that peaks survive. */
export function sparkline(values: readonly number[], width = 20, top?: number): string {
  const bars = Array.from({ length: Math.min(width, values.length) }, () => 0);
  values.forEach((value, index) => {
    const bar = Math.floor((index * bars.length) / values.length);
    bars[bar] = Math.max(bars[bar]!, value);
  });
  const scale = (top ?? Math.max(...bars)) || 1;
  return bars.map((value) => BARS[Math.round(Math.min(1, value / scale) * (BARS.length - 1))]).join('');
}
