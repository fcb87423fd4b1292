import { setTimeout } from 'node:timers/promises';

/** For timeouts and ages: it ignores changes to the wall clock. */
export function monotonicSeconds(): number {
  return performance.now() / 1000;
}

/** Returns early, without throwing, once the signal is aborted. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(seconds * 1000, undefined, { signal }).catch(() => undefined);
}

export function aborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener('abort', () => resolve(), { once: true });
  });
}

/** Doubles from 0.1 s, with jitter so that clients do not return together after an outage. */
export function backoffSeconds(failures: number, maxSeconds: number): number {
  return Math.min(maxSeconds, 0.05 * 2 ** failures) * (0.75 + Math.random() / 4);
}
