import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatTable, printable, printableLines, sparkline } from '../../../src/report/terminal.ts';
import { humanBytes, humanCores, humanDuration, humanPercent } from '../../../src/report/units.ts';

test('a table aligns its columns', () => {
  const table = {
    header: ['NAME', 'RUNS', 'NODE'],
    rows: [
      ['unit', 7, 'n1'],
      ['integration', 120],
    ],
    right: [1],
  };
  expect(formatTable(table)).toBe('NAME          RUNS   NODE\nunit             7   n1\nintegration    120   -\n');
});

test('no cell can add a line or a control character', () => {
  const cell = fc.string({ unit: fc.constantFrom('a', '\n', '\r', '\x1b', '\x9b', '\x07', '\u202e', '\u2028') });
  fc.assert(
    fc.property(cell, (text) => /^NAME\n[a \uFFFD]*\n$/.test(formatTable({ header: ['NAME'], rows: [[text]] }))),
    { seed: 1 },
  );
  expect(printable('größe 测试')).toBe('größe 测试');
  expect(printableLines('a\tb\r\n\x1b[2Jc\n')).toBe('a\tb\n\uFFFD[2Jc\n');
});

test('a sparkline keeps a short peak', () => {
  const values = Array.from({ length: 1000 }, (_, index) => (index === 510 ? 4 : 0));
  expect(sparkline(values, 4)).toBe('▁▁█▁');
  expect(sparkline([0, 0])).toBe('▁▁');
  expect(sparkline([1, 9], 20, 7)).toBe('▂█');
});

test('units', () => {
  expect([2.54, 59.6, 250, 3599.7, 3900, 266_400].map(humanDuration).join(' ')).toBe('2.5s 1m 4m10s 1h 1h5m 3d2h');
  expect([0, 512 * 2 ** 20, 1.5 * 2 ** 30].map(humanBytes)).toEqual(['0 B', '512 MiB', '1.5 GiB']);
  expect([1, 0.25, 1234.5].map(humanCores)).toEqual(['1 core', '0.25 cores', '1,235 cores']);
  expect([0.034, 0.904].map(humanPercent)).toEqual(['3.4%', '90%']);
});
