import { messageOf } from '../api/errors.ts';
import type { KubeClient, Page } from './client.ts';
import { hasCode, KubeError, type Log } from './errors.ts';
import { keyOf, type KubeObject, type Ref, refOf, type Resource } from './resources.ts';
import { backoffSeconds, monotonicSeconds, sleep } from './time.ts';
import { watch, type WatchOptions } from './watch.ts';

export interface CacheOptions<T> extends WatchOptions {
  /** Reduces an object to what is kept. It must keep the name, namespace, uid and resourceVersion. */
  trim?: (object: T) => T;
  /** The kind may not be installed, or not be ours to read. It then counts as empty, and is tried again each minute. */
  optional?: boolean;
  log?: Log;
}

/** `current` is absent after a deletion, and `previous` then holds the object's last state. */
export type Listener<T> = (current: T | undefined, previous: T | undefined) => void;

/** A live copy of some objects, which heals after resets, silence, `410 Gone` and API server restarts. */
export class Cache<T extends KubeObject> {
  /** Resolves once the first list is in. */
  readonly synced: Promise<void>;
  private readonly client: KubeClient;
  private readonly resource: Resource<T>;
  private readonly options: CacheOptions<T>;
  private readonly objects = new Map<string, T>();
  private readonly listeners = new Set<Listener<T>>();
  private markSynced!: () => void;
  /** Those who wait in `catchUp`. */
  private readonly waiting = new Set<() => void>();
  /** Ends the present list or watch. */
  private attempt = new AbortController();
  private version: string | undefined;

  constructor(client: KubeClient, resource: Resource<T>, options: CacheOptions<T> = {}) {
    this.client = client;
    this.resource = resource;
    this.options = options;
    this.synced = new Promise((resolve) => (this.markSynced = resolve));
  }

  get size(): number {
    return this.objects.size;
  }

  get(ref: Ref): T | undefined {
    return this.objects.get(keyOf(ref));
  }

  values(): IterableIterator<T> {
    return this.objects.values();
  }

  /** Calls the listener for every object there is, and then for each change. A reused name is a deletion first. */
  subscribe(listener: Listener<T>, signal?: AbortSignal): void {
    if (signal?.aborted) return;
    for (const object of this.objects.values()) this.call(listener, object, undefined);
    this.listeners.add(listener);
    signal?.addEventListener('abort', () => this.listeners.delete(listener), { once: true });
  }

  /** Keeps the objects grouped by a key, and returns the look-up. Listeners subscribed later see it up to date. */
  index(groupOf: (object: T) => string | undefined, signal?: AbortSignal): (group: string) => T[] {
    const groups = new Map<string, Map<string, T>>();
    this.subscribe((current, previous) => {
      const key = keyOf(refOf((current ?? previous)!));
      const [from, to] = [previous && groupOf(previous), current && groupOf(current)];
      if (from !== undefined && from !== to) {
        groups.get(from)?.delete(key);
        if (groups.get(from)?.size === 0) groups.delete(from);
      }
      if (current && to !== undefined) groups.set(to, (groups.get(to) ?? new Map<string, T>()).set(key, current));
    }, signal);
    return (group) => [...(groups.get(group)?.values() ?? [])];
  }

  /**
   * Resolves once it has every change made before the call, which a watch that has silently died would not bring. It
   * takes a second where nothing changes, and far less than another list would.
   */
  catchUp(): Promise<void> {
    this.attempt.abort();
    return new Promise((resolve) => this.waiting.add(resolve));
  }

  /** Never rejects: it retries until the signal is aborted. */
  async run(signal: AbortSignal): Promise<void> {
    signal.addEventListener('abort', () => this.attempt.abort(), { once: true });
    let failures = 0;
    while (!signal.aborted) {
      const attempt = (this.attempt = new AbortController()).signal;
      const begunSeconds = monotonicSeconds();
      let pauseSeconds = 0;
      try {
        this.version ??= await this.relist(attempt);
        if (this.waiting.size > 0) await this.reachLatest(attempt);
        await this.follow(this.options, attempt);
      } catch (error) {
        if (attempt.aborted) continue;
        // 504 says that our version is ahead of the server's, as after a restore.
        if (hasCode(error, 404, 410, 504)) this.version = undefined;
        if (this.options.optional && hasCode(error, 403, 404)) {
          this.markSynced();
          pauseSeconds = 60;
        } else if (!hasCode(error, 410)) {
          this.options.log?.warn({ kind: this.resource.kind, error: messageOf(error) }, 'watch failed; retrying');
          pauseSeconds = (error instanceof KubeError && error.retryAfterSeconds) || 0;
        }
      }
      failures = monotonicSeconds() - begunSeconds < 1 ? failures + 1 : 0;
      await sleep(Math.max(pauseSeconds, failures && backoffSeconds(failures, 3)), attempt);
    }
  }

  /** Applies the changes of one watch, until the server ends it or `isEnough`. True if there were any. */
  private async follow(options: WatchOptions, signal: AbortSignal, isEnough?: () => boolean): Promise<boolean> {
    let changed = false;
    for await (const { type, object } of watch(this.client, this.resource, options, this.version!, signal)) {
      this.version = object.metadata?.resourceVersion;
      changed ||= type !== 'BOOKMARK';
      if (type !== 'BOOKMARK') this.store(object);
      if (type === 'DELETED') this.remove(keyOf(refOf(object)));
      if (isEnough?.()) break;
    }
    return changed;
  }

  private async reachLatest(signal: AbortSignal): Promise<void> {
    const pages = this.client.pages(this.resource, this.options, { signal, query: { limit: 1 } });
    const latest = ((await pages.next()).value as Page<T>).metadata.resourceVersion;
    // Changes to other kinds move the latest version too, so a watch may never reach it. It then ends with no change.
    const isCurrent = (): boolean => Number(this.version) >= Number(latest);
    const briefly = { ...this.options, watchSeconds: 1 };
    for (let changed = true; changed && !isCurrent();) changed = await this.follow(briefly, signal, isCurrent);
    signal.throwIfAborted();
    for (const resolve of this.waiting) resolve();
    this.waiting.clear();
  }

  private async relist(signal: AbortSignal): Promise<string> {
    const missing = new Set(this.objects.keys());
    let version = '';
    for await (const page of this.client.pages(this.resource, this.options, { signal, timeoutSeconds: 60 })) {
      version = page.metadata.resourceVersion;
      for (const object of page.items) {
        missing.delete(keyOf(refOf(object)));
        this.store(object);
      }
    }
    for (const key of missing) this.remove(key);
    this.markSynced();
    return version;
  }

  private store(received: T): void {
    const key = keyOf(refOf(received));
    if (this.objects.get(key)?.metadata?.uid !== received.metadata?.uid) this.remove(key);
    const previous = this.objects.get(key);
    if (previous && previous.metadata?.resourceVersion === received.metadata?.resourceVersion) return;
    delete (received.metadata as { managedFields?: unknown }).managedFields;
    const object = this.options.trim?.(received) ?? received;
    this.objects.set(key, object);
    for (const listener of this.listeners) this.call(listener, object, previous);
  }

  private remove(key: string): void {
    const previous = this.objects.get(key);
    if (!previous) return;
    this.objects.delete(key);
    for (const listener of this.listeners) this.call(listener, undefined, previous);
  }

  /** One object that a listener cannot handle must not stop the others from being seen. */
  private call(listener: Listener<T>, current: T | undefined, previous: T | undefined): void {
    try {
      listener(current, previous);
    } catch (error) {
      if (!this.options.log) throw error;
      const object = keyOf(refOf((current ?? previous)!));
      this.options.log.warn({ kind: this.resource.kind, object, err: error }, 'could not handle a change');
    }
  }
}
