import { readFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { DEFAULT_NAMESPACE, operatorServerName } from '../../src/api/installation.ts';
import type { TlsKeys } from '../../src/operator/context.ts';

export function readKeys(folder: string): TlsKeys {
  const read = (file: string) => readFileSync(join(folder, file), 'utf8');
  return { ca: read('ca.crt'), cert: read('tls.crt'), key: read('tls.key') };
}

/** Calls an extender on loopback as kube-scheduler would, over one kept connection. */
export function extenderClient(port: number, keys: Partial<TlsKeys>) {
  const agent = new Agent({ ...keys, keepAlive: true, servername: operatorServerName(DEFAULT_NAMESPACE) });
  const options = { host: '127.0.0.1', port, agent, method: 'POST', headers: { 'content-type': 'application/json' } };
  return (verb: string, body: string | object) =>
    new Promise<{ status: number; body: any }>((resolve, reject) => {
      request({ ...options, path: `/${verb}` }, (response) => {
        text(response)
          .then((reply) => resolve({ status: response.statusCode!, body: JSON.parse(reply) }))
          .catch(reject);
      })
        .on('error', reject)
        .end(typeof body === 'string' ? body : JSON.stringify(body));
    });
}
