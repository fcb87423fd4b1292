import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/api/duration.ts';
import { formatCpu, formatMemory, parseQuantity } from '../../../src/api/quantity.ts';

test.each([
  [0.5, 0.5],
  ['500m', 0.5],
  ['.5', 0.5],
  ['+2', 2],
  ['1.5Gi', 1.5 * 2 ** 30],
  ['129e6', 129e6],
  ['1E3', 1000],
  ['1E', 1e18],
  ['2k', 2000],
  ['250000000n', 0.25],
  [1e-7, 1e-7],
])('the quantity %s is %d', (quantity, value) => {
  expect(parseQuantity(quantity)).toBe(value);
});

test.each(['4 gigs', '', '-1', '1K', '1gi', '1e999', 'Mi'])('"%s" is not a quantity', (quantity) => {
  expect(() => parseQuantity(quantity)).toThrow('is not a quantity');
});

test.each(['10', '1d', '-5s', '5 m', ''])('"%s" is not a duration', (duration) => {
  expect(() => parseDuration(duration)).toThrow('is not a duration');
});

test('what is formatted parses back', () => {
  fc.assert(
    fc.property(fc.nat(1e6), (count) => {
      expect(parseQuantity(formatCpu(count / 1000))).toBe(count / 1000);
      expect(parseQuantity(formatMemory(count * 2 ** 20))).toBe(count * 2 ** 20);
      expect(parseDuration(formatDuration(count))).toBe(count);
    }),
    { seed: 1 },
  );
});
