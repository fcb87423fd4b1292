import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { UserError } from '../api/errors.ts';
import { MEBIBYTE } from '../api/resources.ts';

/** The question was too large for one answer; a smaller one may do. */
export class TooLargeError extends UserError {}

/** Follows no redirect, so that credentials go nowhere but to `url`. */
export function post(url: URL, options: RequestOptions, body: string): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    (url.protocol === 'http:' ? http : https)
      .request(url, { ...options, method: 'POST' }, resolve)
      .on('error', reject)
      .end(body);
  });
}

/** Hangs up as soon as the body, unpacked, passes the limit. */
export async function readBody(response: IncomingMessage, maxMebibytes: number): Promise<string> {
  // The pipeline passes a failure on to its last stream, where the loop meets it.
  const body =
    response.headers['content-encoding'] === 'gzip' ? pipeline(response, createGunzip(), () => {}) : response;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of body as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > maxMebibytes * MEBIBYTE) throw new TooLargeError(`the answer is larger than ${maxMebibytes} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

export function hostAndPort(ip: string, port: number): string {
  return `${isIPv6(ip) ? `[${ip}]` : ip}:${port}`;
}
