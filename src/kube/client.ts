import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { json, text } from 'node:stream/consumers';
import { messageOf } from '../api/errors.ts';
import { ignoring, isPassing, KubeError } from './errors.ts';
import { type KubeObject, pathOf, type Ref, refOf, type Resource } from './resources.ts';
import { backoffSeconds, sleep } from './time.ts';

export interface Connection {
  server: string;
  /** The context's namespace. */
  namespace: string;
  credentials(): Promise<RequestOptions>;
}

export interface CallOptions {
  signal?: AbortSignal;
  /** The longest silence. Default: 15. */
  timeoutSeconds?: number;
  /** Default: 3. Reads are retried after any passing fault; writes only when the server asks for that. */
  retries?: number;
  query?: Record<string, string | number | boolean | undefined>;
  headers?: Record<string, string>;
}

export interface Selection {
  /** Every namespace, if absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string };
  items: T[];
}

export interface ClientHooks {
  /** Asked just before each write. */
  mayWrite?: () => boolean;
  /** Told of each attempt's HTTP status, or 0 if there was no answer. */
  onAnswer?: (method: string, code: number) => void;
}

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  json: 'application/json-patch+json',
  apply: 'application/apply-patch+yaml',
};
const PAGE_SIZE = 500;
const MAX_RETRY_SECONDS = 30;

/** Plain JSON calls, so that fields we do not know are kept. Failures are `KubeError`s. */
export class KubeClient {
  readonly connection: Connection;
  private readonly hooks: ClientHooks;

  constructor(connection: Connection, hooks: ClientHooks = {}) {
    this.connection = connection;
    this.hooks = hooks;
  }

  /** `undefined` if there is no such object. */
  get<T extends KubeObject>(resource: Resource<T>, ref: Ref, options?: CallOptions): Promise<T | undefined> {
    return this.call<T>('GET', pathOf(resource, ref), undefined, options).catch(ignoring(404));
  }

  async list<T extends KubeObject>(resource: Resource<T>, selection?: Selection, options?: CallOptions): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages(resource, selection, options)) for (const item of page.items) items.push(item);
    return items;
  }

  async *pages<T extends KubeObject>(
    resource: Resource<T>,
    { namespace, labelSelector, fieldSelector }: Selection = {},
    options?: CallOptions,
  ): AsyncGenerator<Page<T>> {
    let next: string | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: PAGE_SIZE, continue: next, ...options?.query };
      const page: Page<T> = await this.call('GET', pathOf(resource, { namespace }), undefined, { ...options, query });
      if (!page?.metadata)
        throw new KubeError(0, `${this.connection.server} does not answer as a Kubernetes API server`);
      next = page.metadata.continue;
      yield page;
    } while (next);
  }

  create<T extends KubeObject>(resource: Resource<T>, object: T, options?: CallOptions): Promise<T> {
    return this.call(
      'POST',
      pathOf(resource, { namespace: object.metadata?.namespace }),
      typed(resource, object),
      options,
    );
  }

  replace<T extends KubeObject>(
    resource: Resource<T>,
    object: T,
    options?: CallOptions & { subresource?: string },
  ): Promise<T> {
    return this.call('PUT', pathOf(resource, refOf(object), options?.subresource), typed(resource, object), options);
  }

  /** A merge patch by default. `metadata.uid` or `metadata.resourceVersion` in it is a precondition. */
  patch<T extends KubeObject>(
    resource: Resource<T>,
    ref: Ref,
    patch: object,
    options: CallOptions & { type?: keyof typeof PATCH_TYPES; subresource?: string } = {},
  ): Promise<T> {
    const headers = { 'content-type': PATCH_TYPES[options.type ?? 'merge'] };
    return this.call('PATCH', pathOf(resource, ref, options.subresource), patch, { ...options, headers });
  }

  /** Succeeds too if the object is already gone, or if another has taken the name of the one with `uid`. */
  async delete(
    resource: Resource<KubeObject>,
    ref: Ref & { uid?: string },
    options: CallOptions & { gracePeriodSeconds?: number } = {},
  ): Promise<void> {
    const body = {
      preconditions: { uid: ref.uid },
      gracePeriodSeconds: options.gracePeriodSeconds,
      propagationPolicy: 'Background',
    };
    await this.call('DELETE', pathOf(resource, ref), body, options).catch(ignoring(404, 409));
  }

  async call<T>(method: string, path: string, body?: unknown, options: CallOptions = {}): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        const response = await this.open(method, path, body, options);
        return (await json(response).catch((error: unknown) => Promise.reject(this.noAnswer(error)))) as T;
      } catch (error) {
        if (!(error instanceof KubeError) || failures > (options.retries ?? 3) || options.signal?.aborted) throw error;
        const passing = method === 'GET' && isPassing(error);
        if (!passing && error.code !== 429 && error.retryAfterSeconds === undefined) throw error;
        await sleep(
          Math.min(MAX_RETRY_SECONDS, error.retryAfterSeconds ?? backoffSeconds(failures, 5)),
          options.signal,
        );
      }
    }
  }

  /** One attempt, giving the body of a successful response as a stream: for watches and logs. */
  async open(method: string, path: string, body?: unknown, options: CallOptions = {}): Promise<IncomingMessage> {
    const credentials = await this.connection.credentials();
    if (method !== 'GET' && this.hooks.mayWrite?.() === false) throw new KubeError(0, 'this replica is not the leader');
    const url = new URL(this.connection.server.replace(/\/$/, '') + path);
    for (const [name, value] of Object.entries(options.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      'user-agent': 'past',
      accept: 'application/json, */*',
      'content-type': 'application/json',
      'content-length': Buffer.byteLength(payload),
      ...(credentials.headers as OutgoingHttpHeaders),
      ...options.headers,
    };
    const timeoutSeconds = options.timeoutSeconds ?? 15;
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const settings = { ...credentials, method, headers, signal: options.signal, timeout: timeoutSeconds * 1000 };
      const request = (url.protocol === 'http:' ? http : https).request(url, settings, resolve);
      request.on('timeout', () => {
        request.destroy(new Error(`silent for ${timeoutSeconds} s`));
        closeIdleConnections(credentials);
      });
      request.on('error', (error) => reject(this.noAnswer(error)));
      request.end(payload);
    }).catch((error: unknown) => {
      this.hooks.onAnswer?.(method, 0);
      throw error;
    });
    this.hooks.onAnswer?.(method, response.statusCode!);
    if (response.statusCode! < 300) return response;
    throw await refusal(response);
  }

  private noAnswer(error: unknown): KubeError {
    return new KubeError(0, `no answer from the cluster at ${this.connection.server}: ${messageOf(error)}`);
  }
}

/** Whatever silenced one connection has probably silenced the idle ones, and each would cost a timeout to find out. */
function closeIdleConnections({ agent }: RequestOptions): void {
  if (typeof agent === 'object') for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

function typed<T extends KubeObject>({ apiVersion, kind }: Resource<T>, object: T): T {
  return { apiVersion, kind, ...object };
}

async function refusal(response: IncomingMessage): Promise<KubeError> {
  const body = await text(response).catch(() => '');
  let status: { message?: string; reason?: string } | null = null;
  try {
    status = JSON.parse(body) as { message?: string; reason?: string } | null;
  } catch {
    // Proxies and unknown paths answer in plain text.
  }
  const code = response.statusCode!;
  // A refused change to a pod goes on with a diff of its spec, which can hold the environment.
  const stated = code === 422 ? status?.message?.split('\n')[0] : status?.message;
  const message = code === 401 ? 'the cluster did not accept your credentials (Unauthorized)' : stated;
  const retryAfter = Number(response.headers['retry-after']);
  return new KubeError(
    code,
    message ?? `HTTP ${code}: ${body.slice(0, 200).trim()}`,
    status?.reason,
    retryAfter >= 0 ? retryAfter : undefined,
  );
}
