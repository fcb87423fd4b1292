import type { TestStatus } from '../api/testrun-status.ts';
import type { TestRun } from '../api/testrun.ts';
import { entriesOf } from '../engine/pipeline/reconcile.ts';
import { suiteOf } from '../engine/pipeline/spec.ts';
import { labelOf } from '../engine/pipeline/summary.ts';
import { printableLines } from './terminal.ts';
import { secondsTaken } from './testrun.ts';

/** What XML 1.0 cannot hold even as a reference, beyond control characters. */
const NOT_XML = /[\p{Surrogate}\uFFFE\uFFFF]/gu;

function escaped(text: string): string {
  return printableLines(text)
    .replace(NOT_XML, '\uFFFD')
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** `content` is XML already. */
function element(name: string, attributes: Record<string, string | number | undefined>, content = ''): string {
  const pairs = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? '' : ` ${key}="${escaped(String(value))}"`,
  );
  return `<${name}${pairs.join('')}${content ? `>${content}</${name}>` : '/>'}`;
}

function verdictOf({ phase }: TestStatus): 'failure' | 'skipped' | 'error' | undefined {
  if (phase === 'Succeeded') return undefined;
  if (phase === 'Skipped') return 'skipped';
  return phase === 'Failed' ? 'failure' : 'error';
}

/**
 * One test case for each test or shard, with the `logs` of the failed ones by label. Those that were cancelled or never
 * finished are errors, explained by `unfinished`, so that a run that was cut short never reads as a pass.
 */
export function renderJunit(run: TestRun, logs: ReadonlyMap<string, string>, unfinished: string): string {
  const tests = [...entriesOf(run.spec.tests, run.status).values()].flat();
  const cases = tests.map((test) => {
    const name = labelOf(test);
    const verdict = verdictOf(test);
    const details =
      verdict === 'error'
        ? { message: unfinished }
        : { message: test.message, type: verdict === 'failure' ? test.reason : undefined };
    const content = verdict && element(verdict, details, escaped(logs.get(name) ?? ''));
    return `    ${element('testcase', { name, classname: suiteOf(run), time: secondsTaken(test) ?? 0 }, content)}\n`;
  });
  const count = (verdict: string): number => tests.filter((test) => verdictOf(test) === verdict).length;
  const time = secondsTaken(run.status ?? {}) ?? 0;
  const totals = { tests: tests.length, failures: count('failure'), errors: count('error'), time };
  const attributes = { name: suiteOf(run), ...totals, skipped: count('skipped') };
  const suite = element('testsuite', attributes, `\n${cases.join('')}  `);
  const suites = element('testsuites', { name: run.metadata.name, ...totals }, `\n  ${suite}\n`);
  return `<?xml version="1.0" encoding="UTF-8"?>\n${suites}\n`;
}
