// What a page shows, as plain data. Times are seconds on the report's clock, and all text is shown as text.
import type { Resources } from '../api/resources.ts';
import type { BandPoint } from '../profile/forecast.ts';
import type { Table } from './terminal.ts';

/** Use over time, in even steps. `{ startSeconds, ...run }` is one; other keys are left out of the page. */
export interface Curve {
  startSeconds: number;
  stepSeconds: number;
  cpuCores: readonly number[];
  /** As long as `cpuCores`, or empty where it is not known. */
  memoryBytes: readonly number[];
}

export interface Booking {
  /** The pod or run. */
  name: string;
  /** Bookings of one test share a colour. Those of no test are grey. */
  test?: string;
  curve: Curve;
  /** When it began to wait. The wait ends where the curve starts. */
  waitingSinceSeconds?: number;
}

/** A figure is null where it was not measured. */
export interface Observation {
  atSeconds: number;
  cpuCores: number | null;
  memoryBytes: number | null;
}

export interface NodeTimeline {
  name: string;
  detail?: string;
  capacity?: Partial<Resources>;
  /** The share of the capacity that may be filled, where the policy has one. */
  thresholdShare?: number;
  bookings: readonly Booking[];
  /** Drawn as a line over the bookings. Oldest first. */
  observed?: readonly Observation[];
}

export interface ProfileChart {
  name: string;
  detail?: string;
  /** Oldest first. */
  runs: readonly (Omit<Curve, 'startSeconds'> & { outcome: string })[];
  /** The forecast for a run that starts now. */
  band?: readonly BandPoint[];
  declared?: Resources;
  bookedMemoryBytes?: number;
}

export interface GanttBar {
  name: string;
  /** Shown on hover, such as the node or the reason for a wait. */
  detail?: string;
  state: 'planned' | 'running' | 'succeeded' | 'failed' | 'skipped';
  /** Absent where nothing is known: the row then shows its wait alone. */
  startSeconds?: number;
  endSeconds?: number;
  waitingSinceSeconds?: number;
  /** On the critical path. */
  critical?: boolean;
}

export interface Gantt {
  name: string;
  detail?: string;
  bars: readonly GanttBar[];
  /** Vertical lines, such as a deadline or a lower bound. */
  marks?: readonly { label: string; atSeconds: number }[];
}

/** A headline, such as `{ label: 'Nodes needed', value: '12', detail: 'against 25 by declared requests' }`. */
export interface Figure {
  label: string;
  value: string;
  detail?: string;
}

/** A table of policies against measures, with a bar in each cell. */
export interface Comparison {
  policies: readonly string[];
  /** The policy to emphasise. */
  highlight?: string;
  /** `values` and `texts` are in the order of `policies`. */
  measures: readonly { name: string; values: readonly number[]; texts: readonly string[] }[];
}

export type Section = {
  /** Distinct within a report. */
  title: string;
  /** Paragraphs under the title: how a figure is worked out, or why there is nothing to show. */
  notes?: readonly string[];
} & (
  | { kind: 'figures'; figures: readonly Figure[] }
  | { kind: 'comparison'; comparison: Comparison }
  | { kind: 'table'; table: Table }
  | {
      kind: 'nodes';
      nodes: readonly NodeTimeline[];
      span?: [fromSeconds: number, toSeconds: number];
      /** Every amount, of either resource, is a percentage of the machine. */
      inPercent?: boolean;
    }
  | { kind: 'profiles'; profiles: readonly ProfileChart[] }
  | { kind: 'gantts'; gantts: readonly Gantt[] }
);

export interface Report {
  title: string;
  subtitle?: string;
  /** `elapsed`: seconds from zero. `wall`: seconds since the epoch, shown in the reader's time zone. */
  clock: 'elapsed' | 'wall';
  /** Draws a line at the present. */
  nowSeconds?: number;
  /** Shown first: what the reader must know to read the rest. */
  warnings?: readonly string[];
  sections: readonly Section[];
}

/** What a page holds: a report, or the names of the reports that it may ask its server for. */
export type PageData = { report: Report } | { tabs: readonly string[] };
