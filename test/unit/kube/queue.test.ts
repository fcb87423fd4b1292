import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { WorkQueue } from '../../../src/kube/queue.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function started(handle, concurrency = 4) {
  const stop = new AbortController();
  const handled = [];
  const queue = new WorkQueue(async (key) => (handled.push(key), handle(key)), { name: 'test', concurrency });
  return { queue, handled, stop, done: queue.run(stop.signal) };
}
const aSecond = () => new Promise((resolve) => setTimeout(resolve, 1000));

test('a key added while it is handled is handled once more, afterwards', async () => {
  const { queue, handled } = started(aSecond, 2);
  for (const key of ['a', 'a']) queue.add(key);
  await vi.advanceTimersByTimeAsync(0);
  for (const key of ['a', 'a', 'b', 'c']) queue.add(key);
  await vi.advanceTimersByTimeAsync(500);
  expect(handled).toEqual(['a', 'b']);
  await vi.advanceTimersByTimeAsync(5000);
  expect(handled).toEqual(['a', 'b', 'a', 'c']);
});

test('the earliest delay wins, and one beyond the range of timers does not fire at once', async () => {
  const { queue, handled } = started(() => {});
  for (const seconds of [30, 10, 20]) queue.add('a', seconds);
  queue.add('b', 1e9);
  await vi.advanceTimersByTimeAsync(9000);
  expect(handled).toEqual([]);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(handled).toEqual(['a']);
});

test('failures back off, and stop with the queue', async () => {
  const { queue, handled, stop, done } = started(() => Promise.reject(new Error('no')));
  queue.add('a');
  await vi.advanceTimersByTimeAsync(8000);
  expect(handled).toHaveLength(7);
  stop.abort();
  await done;
  await vi.advanceTimersByTimeAsync(100_000);
  expect(handled).toHaveLength(7);
});
