// What the readers of usage files give, and what they may be told.
import { UserError } from '../../api/errors.ts';

export type Kind = 'cpu' | 'memory';

/** The command line's answers to what files may leave open. */
export interface ImportOptions {
  step?: number;
  machineCpu?: number;
  machineMemory?: number;
  cpuColumn?: string[];
  memoryColumn?: string[];
  timeColumn?: string;
  cpuUnit?: string;
  memoryUnit?: string;
  timeUnit?: string;
  decimal?: 'point' | 'comma';
  dateOrder?: 'dmy' | 'mdy';
  series?: 'sum' | 'separate';
  gaps?: 'fill' | 'split';
  /** False under --no-memory. */
  memory?: boolean;
  /** Give percentages of the machine, in place of cores and bytes. */
  inPercent?: boolean;
}

/** One reading of one or more files. */
export interface Reader {
  options: ImportOptions;
  /** Says what was assumed or left out, so that nothing is guessed silently. */
  tell(notice: string): void;
  /** The names, as typed, of the column flags that some file has matched. */
  matchedColumns: Set<string>;
}

/** One resource over time, oldest first. A missing sample is left out. */
export interface Track {
  kind: Kind;
  /** The file, for messages. */
  source: string;
  /** The pod or column, where a file holds several runs. */
  label?: string;
  seconds: number[];
  /** Cores or bytes. A CPU value is the mean since the sample before. */
  values: number[];
}

export function refuse(where: string, cause: string): never {
  throw new UserError(`${where}: ${cause}`);
}

/** A user's text within a message: quoted, short, and with control characters escaped. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

export function quoteAll(texts: readonly string[]): string {
  return texts.slice(0, 12).map(quote).join(', ') + (texts.length > 12 ? ` and ${texts.length - 12} more` : '');
}
