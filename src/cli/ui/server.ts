import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf } from '../../api/errors.ts';
import { compact } from '../../report/compact.ts';
import { renderPage } from '../../report/html.ts';
import type { Report } from '../../report/model.ts';

export type Reports = ReadonlyMap<string, (filter: string) => Report>;

const HEADERS = {
  'cache-control': 'no-store',
  // The rest of the policy is in the page, where this part would be ignored.
  'content-security-policy': "frame-ancestors 'none'",
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

/** Another site may point its own name at 127.0.0.1, or call from another local port. A tunnel may change our port. */
function isFromOurPage({ headers }: IncomingMessage): boolean {
  const { host = '', origin, 'sec-fetch-site': site = 'none', 'sec-fetch-dest': destination } = headers;
  if (!/^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/.test(host)) return false;
  if (origin !== undefined && origin !== `http://${host}`) return false;
  return site === 'none' || site === 'same-origin' || destination === 'document';
}

/** Serves on loopback until the signal, and gives the page's address. A secret in it keeps out the machine's other users. */
export async function serve(reports: Reports, port: number, signal: AbortSignal): Promise<string> {
  const root = `/${randomBytes(16).toString('hex')}/`;
  const page = renderPage({ tabs: [...reports.keys()] });

  function answer(request: IncomingMessage): [status: number, body: string, type?: string] {
    if (!isFromOurPage(request)) return [403, 'past ui answers only its own page, on this machine.'];
    const given = Buffer.from((request.url ?? '').slice(0, root.length));
    if (given.length !== root.length || !timingSafeEqual(given, Buffer.from(root)))
      return [404, 'Open the whole address that past ui printed. It is new at each start.'];
    if (request.method !== 'GET' && request.method !== 'HEAD') return [405, 'past ui only reads.'];
    const [path = '', query] = request.url!.slice(root.length).split('?');
    if (path === '') return [200, page, 'text/html'];
    const report = reports.get(path.replace(/^reports\//, ''));
    if (!report) return [404, 'There is no such page.'];
    try {
      return [200, JSON.stringify(compact(report(new URLSearchParams(query).get('filter') ?? ''))), 'application/json'];
    } catch (error) {
      return [500, `past ui could not draw this tab: ${messageOf(error)}`];
    }
  }

  const server = createServer((request, response) => {
    const [status, body, type = 'text/plain'] = answer(request);
    response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
  });
  await once(server.listen({ port, host: '127.0.0.1', signal }), 'listening');
  signal.addEventListener('abort', () => server.closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}${root}`;
}
