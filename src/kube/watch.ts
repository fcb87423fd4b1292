import { createInterface } from 'node:readline';
import type { KubeClient, Selection } from './client.ts';
import { KubeError } from './errors.ts';
import { type KubeObject, pathOf, type Resource } from './resources.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface ErrorEvent {
  type: 'ERROR';
  object: { code: number; message: string; reason?: string };
}

export interface WatchOptions extends Selection {
  /** The server ends each watch after this long, so a longer silence means a dead link. Default: 16. */
  watchSeconds?: number;
}

/** For a server that is slow to end a watch. */
const GRACE_SECONDS = 3;

/** Follows changes after `resourceVersion` until the server ends the watch. Throws on any fault. */
export async function* watch<T extends KubeObject>(
  client: KubeClient,
  resource: Resource<T>,
  { namespace, labelSelector, fieldSelector, watchSeconds = 16 }: WatchOptions,
  resourceVersion: string,
  signal: AbortSignal,
): AsyncGenerator<WatchEvent<T>> {
  const response = await client.open('GET', pathOf(resource, { namespace }), undefined, {
    query: {
      watch: true,
      allowWatchBookmarks: true,
      timeoutSeconds: watchSeconds,
      resourceVersion,
      labelSelector,
      fieldSelector,
    },
    timeoutSeconds: watchSeconds + GRACE_SECONDS,
    signal,
  });
  try {
    for await (const line of createInterface({ input: response, crlfDelay: Infinity })) {
      const event = JSON.parse(line) as WatchEvent<T> | ErrorEvent;
      if (event.type === 'ERROR') throw new KubeError(event.object.code, event.object.message, event.object.reason);
      yield event;
    }
  } finally {
    response.destroy();
  }
}
