import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Option } from 'commander';
import type { Report } from '../report/model.ts';
import { printable } from '../report/terminal.ts';
import { choiceOption } from './arguments.ts';

/** `-o, --output`. The first format is the default. */
export function outputOption(...formats: [string, ...string[]]): Option {
  return choiceOption('-o, --output <format>', 'output format', formats).default(formats[0]);
}

/** Prints to standard output. JSON is indented for a terminal only. */
export async function printData(format: 'json' | 'yaml', data: unknown): Promise<void> {
  if (format === 'yaml') return printDocuments([data]);
  process.stdout.write(`${JSON.stringify(data, undefined, process.stdout.isTTY ? 2 : 0)}\n`);
}

/** Prints objects as one YAML stream for `kubectl apply -f -`, which reads YAML 1.1: there, a bare `no` is false. */
export async function printDocuments(documents: readonly unknown[]): Promise<void> {
  const { stringify } = await import('yaml');
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 } as const;
  process.stdout.write(documents.map((document) => stringify(document, options)).join('---\n'));
}

/** Prints one self-contained page. A terminal gets the address of a file instead of a megabyte of script. */
export async function printHtml(report: Report): Promise<void> {
  const html = (await import('../report/html.ts')).renderReport(report);
  if (!process.stdout.isTTY) return void process.stdout.write(html);
  const path = join(mkdtempSync(join(tmpdir(), 'past-')), 'report.html');
  writeFileSync(path, html);
  notice(`Wrote ${pathToFileURL(path).href}. To choose the file, add > report.html.`);
}

/** One line on standard error, where it stays out of the result. */
export function notice(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
