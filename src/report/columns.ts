import { toSeconds } from '../api/duration.ts';
import type { Cell, Table } from './terminal.ts';
import { humanDuration } from './units.ts';

export interface Layout {
  /** `-o wide`. */
  wide: boolean;
  /** Whether the rows come from several namespaces. */
  namespaces: boolean;
  nowSeconds: number;
}

type Columns<Row> = Record<string, (row: Row) => Cell>;

/** A table as kubectl would lay it out: the namespace first under -A, and more columns under `-o wide`. */
export function tableOf<Row extends { namespace: string }>(
  rows: readonly Row[],
  layout: Layout,
  usual: Columns<Row>,
  wide: Columns<Row>,
): Table {
  const columns: Columns<Row> = {
    ...(layout.namespaces && { NAMESPACE: (row: Row) => row.namespace }),
    ...usual,
    ...(layout.wide && wide),
  };
  const cells = Object.values(columns);
  return { header: Object.keys(columns), rows: rows.map((row) => cells.map((cell) => cell(row))) };
}

export function ageOf(timestamp: string | undefined, nowSeconds: number): string | undefined {
  return timestamp && humanDuration(Math.round(nowSeconds - toSeconds(timestamp)));
}

/** The time left until an estimate. */
export function expectedIn(timestamp: string | undefined, nowSeconds: number): string | undefined {
  const seconds = timestamp === undefined ? NaN : toSeconds(timestamp) - nowSeconds;
  if (seconds >= 1) return humanDuration(Math.round(seconds));
  return Number.isNaN(seconds) ? undefined : 'due';
}
