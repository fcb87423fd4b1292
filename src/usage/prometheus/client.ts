import { readFile } from 'node:fs/promises';
import http, { type IncomingMessage, STATUS_CODES } from 'node:http';
import https from 'node:https';
import { z } from 'zod';
import { messageOf, UserError } from '../../api/errors.ts';
import type { PrometheusSettings } from '../../api/settings/usage.ts';
import { post, readBody, TooLargeError } from '../http.ts';

const MAX_MEBIBYTES = 64;
const MAX_CONNECTIONS = 4;

export type Point = readonly [seconds: number, value: number];

export interface Series {
  labels: Readonly<Record<string, string | undefined>>;
  /** Oldest first; each finite and not negative. */
  points: readonly Point[];
}

/** A label must be the text, be one of the texts, or not be the text. */
export type Matchers = Record<string, string | readonly string[] | { not: string }>;

const replySchema = z.object({
  error: z.string().optional(),
  errorType: z.string().optional(),
  data: z
    .object({
      result: z.array(
        z.object({
          metric: z.record(z.string(), z.string()),
          // Points are checked as they are read: zod would copy millions of them.
          values: z.custom<unknown[]>(Array.isArray).optional(),
          value: z.unknown().optional(),
        }),
      ),
    })
    .nullish(),
});

/** Prometheus's HTTP API, which Thanos, Mimir and VictoriaMetrics serve too. Failures are `UserError`s. */
export class PrometheusClient {
  /** Its address without credentials, for messages. */
  readonly name: string;
  private readonly settings: PrometheusSettings;
  private readonly url: URL;
  private readonly connections: http.Agent;

  constructor(settings: PrometheusSettings) {
    this.settings = settings;
    this.url = new URL(settings.url);
    const path = this.url.pathname.replace(/\/+$/, '');
    this.name = `Prometheus at ${this.url.origin}${path}`;
    this.url.pathname = `${path}/api/v1/query`;
    const { Agent } = this.url.protocol === 'http:' ? http : https;
    this.connections = new Agent({ keepAlive: true, maxSockets: MAX_CONNECTIONS });
  }

  /** A PromQL selector that includes the user's extra labels. Values stay text, whatever they hold. */
  selector(matchers: Matchers): string {
    const all = [...Object.entries(matchers), ...Object.entries(this.settings.labels)];
    return `{${all.map(([label, wanted]) => label + condition(wanted)).join(',')}}`;
  }

  /** An instant query, at Prometheus's own present unless a time is given. A range selector gives raw samples. */
  async query(promql: string, signal: AbortSignal, atSeconds?: number): Promise<Series[]> {
    const form = new URLSearchParams({ query: promql, ...(atSeconds !== undefined && { time: String(atSeconds) }) });
    const { caFile } = this.settings;
    const ca = caFile === undefined ? undefined : await readText(caFile);
    const options = { agent: this.connections, headers: await this.headers(), ca, signal };
    let response: IncomingMessage;
    let body: string;
    try {
      response = await post(this.url, options, form.toString());
      body = await readBody(response, MAX_MEBIBYTES);
    } catch (error) {
      if (error instanceof TooLargeError) throw new TooLargeError(`${this.name}: ${error.message}`);
      const cause: unknown = signal.aborted ? signal.reason : error;
      throw new UserError(`no answer from ${this.name}: ${messageOf(cause).trim()}`);
    }

    const reply = parseReply(body);
    if (response.statusCode === 200 && reply?.data)
      return reply.data.result.map(({ metric, value, values = [value] }) => ({
        labels: metric,
        points: pointsOf(values),
      }));
    const tooLarge = response.statusCode === 422 || reply?.errorType === 'timeout';
    const cause = reply?.error?.slice(0, 500) ?? describe(response, body);
    throw new (tooLarge ? TooLargeError : UserError)(`${this.name} refused the query: ${cause}`);
  }

  close(): void {
    this.connections.destroy();
  }

  private async headers(): Promise<Record<string, string>> {
    const { bearerTokenFile, basicAuth, headerFiles } = this.settings;
    const headers: Record<string, string> = { 'user-agent': 'past', ...this.settings.headers };
    for (const [name, file] of Object.entries(headerFiles)) headers[name] = await readLine(file);
    if (bearerTokenFile !== undefined) headers.authorization = `Bearer ${await readLine(bearerTokenFile)}`;
    if (basicAuth) {
      const pair = `${basicAuth.username}:${await readText(basicAuth.passwordFile)}`;
      headers.authorization = `Basic ${Buffer.from(pair).toString('base64')}`;
    }
    return { ...headers, 'content-type': 'application/x-www-form-urlencoded', 'accept-encoding': 'gzip' };
  }
}

/** PromQL reads every escape that JSON writes. */
function condition(wanted: Matchers[string]): string {
  if (typeof wanted === 'string') return `=${JSON.stringify(wanted)}`;
  if ('not' in wanted) return `!=${JSON.stringify(wanted.not)}`;
  return `=~${JSON.stringify(wanted.map((text) => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')).join('|'))}`;
}

async function readText(file: string): Promise<string> {
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new UserError(`cannot read ${file}: ${messageOf(error)}`);
  });
  if (text.trim() === '') throw new UserError(`${file} is empty`);
  if (text.includes('\0')) throw new UserError(`${file} is not UTF-8 text; save it as UTF-8`);
  return text.trim();
}

/** For a header. The message must not quote the file, which is secret. */
async function readLine(file: string): Promise<string> {
  const text = await readText(file);
  if (/[^\x20-\x7e]/.test(text)) throw new UserError(`${file} must hold one line of ASCII`);
  return text;
}

function parseReply(body: string): z.infer<typeof replySchema> | undefined {
  try {
    return replySchema.parse(JSON.parse(body));
  } catch {
    // Proxies and login pages answer in their own ways; `describe` words those.
    return undefined;
  }
}

function describe({ statusCode = 0, headers }: IncomingMessage, body: string): string {
  const status = `HTTP ${statusCode} ${STATUS_CODES[statusCode] ?? ''}`.trim();
  const said = headers['content-type']?.startsWith('text/plain') ? ` (${body.slice(0, 200).trim()})` : '';
  if (statusCode === 401 || statusCode === 403) return `${status}${said}; check the credentials and headers`;
  if (statusCode >= 500 || statusCode === 429) return `${status}${said}`;
  return `${status}${said} is not an answer of the Prometheus API; check the URL, which must end before /api/v1`;
}

function pointsOf(values: readonly unknown[]): Point[] {
  const points: Point[] = [];
  for (const pair of values) {
    const [seconds, text] = Array.isArray(pair) ? (pair as unknown[]) : [];
    const value = typeof text === 'string' && text !== '' ? Number(text) : NaN;
    if (typeof seconds === 'number' && seconds > (points.at(-1)?.[0] ?? 0) && value >= 0 && value < Infinity)
      points.push([seconds, value]);
  }
  return points;
}
