// Numbers as spreadsheets write them: either decimal mark, grouped thousands, and a unit behind.
import { type ImportOptions, quote, refuse } from './readings.ts';

type Mark = NonNullable<ImportOptions['decimal']>;

const AMOUNT = /^([+\-−]?)([.,]?\d(?:[\d.,]|[\s'’](?=\d{3}))*)(e[+-]?\d+)?\s*(%|[a-z]{0,10})$/i;
const DIGITS: Record<Mark, RegExp> = {
  point: /^(\d*|[1-9]\d{0,2}(?:[,\s'’]\d{3})+)(?:\.(\d*))?$/,
  comma: /^(\d*|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,(\d*))?$/,
};
const SIMPLE = /^\d+(\.\d+)?$/;
const MAX_AMOUNT_LENGTH = 80;

export function isMissing(cell: string): boolean {
  return /^(|-+|–|—|nan|null|none|#?n\/?a|undefined|no data)$/i.test(cell);
}

export function looksLikeAmount(cell: string): boolean {
  return cell.length <= MAX_AMOUNT_LENGTH && AMOUNT.test(cell);
}

/** Undefined if the cell is no number under that decimal mark. */
export function parseAmount(cell: string, mark: Mark): { value: number; unit?: string } | undefined {
  if (mark === 'point' && SIMPLE.test(cell)) return { value: Number(cell) };
  const [, sign, digits, exponent = '', unit] = (cell.length <= MAX_AMOUNT_LENGTH && AMOUNT.exec(cell)) || [];
  const [, whole, fraction = ''] = (digits && DIGITS[mark].exec(digits)) || [];
  if (whole === undefined) return undefined;
  const value = Number(`0${whole.replace(/\D/g, '')}.${fraction}0${exponent}`);
  return { value: sign && sign !== '+' && value > 0 ? -value : value, unit: unit || undefined };
}

/** The first number that only one mark can read settles it for the file: `1,5` does, and `1,500` does not. */
export function findDecimalMark(
  rows: readonly { line: number; cells: readonly string[] }[],
  delimiter: string,
  source: string,
): Mark {
  let doubt: { line: number; cell: string } | undefined;
  for (const { line, cells } of rows) {
    for (const cell of cells) {
      if (!cell.includes('.') && !cell.includes(',')) continue;
      const [point, comma] = [parseAmount(cell, 'point'), parseAmount(cell, 'comma')];
      if (Boolean(point) !== Boolean(comma)) return point ? 'point' : 'comma';
      // Semicolons come from the locales in which a point groups thousands.
      if (point && (cell.includes(',') || delimiter === ';')) doubt ??= { line, cell };
    }
  }
  if (doubt)
    refuse(
      `${source}:${doubt.line}`,
      `${quote(doubt.cell)} can be read two ways; add --decimal point or --decimal comma`,
    );
  return 'point';
}
