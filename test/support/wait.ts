import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../src/api/errors.ts';

export interface WaitOptions {
  timeoutSeconds?: number;
  /** Ends the wait early, with the signal's reason. */
  signal?: AbortSignal;
}

/** Resolves to the first truthy result of `probe`. A probe that throws, as a failed `expect` does, is tried again. */
export async function until<T>(
  what: string,
  probe: () => T | Promise<T>,
  { timeoutSeconds = 90, signal }: WaitOptions = {},
): Promise<Exclude<T, false | null | undefined>> {
  const deadline = performance.now() + timeoutSeconds * 1000;
  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.5, 300)) {
    let last = '';
    try {
      const result = await probe();
      if (result) return result as Exclude<T, false | null | undefined>;
    } catch (error) {
      last = `: ${messageOf(error)}`;
    }
    signal?.throwIfAborted();
    if (performance.now() > deadline) throw new Error(`Waited ${timeoutSeconds} s for ${what}${last}`);
    await sleep(pauseMs);
  }
}
