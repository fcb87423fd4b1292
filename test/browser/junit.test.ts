// In this tier for the sake of a real XML parser.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { renderJunit } from '../../src/report/junit.ts';
import { launchBrowser } from '../support/page.ts';

const AWKWARD = [
  '<',
  '&',
  '"',
  ']]>',
  '</failure>',
  '&#0;',
  '\0',
  '\u001B',
  '\r',
  '\n',
  '\uD800',
  '\uDC00',
  '\uFFFE',
  '\uFFFF',
];
const anyText = fc.string({ unit: fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ unit: 'binary', maxLength: 2 })) });

function reportOf(name: string, message: string, log: string): string {
  const status = { observedGeneration: 1, tests: [{ name, phase: 'Failed' as const, reason: message, message }] };
  const run = { metadata: { name }, spec: { tests: [{ name }, { name: 'never run' }] }, status };
  return renderJunit(run, new Map([[name, log]]), message);
}

test('JUnit XML keeps its structure whatever names, messages and logs hold', async () => {
  const samples = fc.sample(fc.tuple(anyText, anyText, anyText), { numRuns: 300, seed: 1 });
  const log = 'if (a < b && c) "]]>"\n\t✓ 🎉';
  const reports = [reportOf('unit', 'failed', log), ...samples.map((sample) => reportOf(...sample))];
  const browser = await launchBrowser();
  try {
    const page = await browser.newPage();
    const parsed = await page.evaluate((texts) => {
      return texts.map((text) => {
        const xml = new DOMParser().parseFromString(text, 'text/xml');
        const tags = [...xml.querySelectorAll('*')].map(({ tagName }) => tagName).join(' ');
        return { tags, log: xml.querySelector('failure')?.textContent };
      });
    }, reports);
    expect(parsed[0].log).toBe(log);
    expect(new Set(parsed.map(({ tags }) => tags))).toEqual(
      new Set(['testsuites testsuite testcase failure testcase error']),
    );
  } finally {
    await browser.close();
  }
});
