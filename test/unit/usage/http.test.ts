// How the sources take odd answers, from servers that play the part. Real ones are in the other two tiers.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { UserError } from '../../../src/api/errors.ts';
import { parseInput } from '../../../src/api/fields.ts';
import { prometheusSettingsSchema } from '../../../src/api/settings/usage.ts';
import { KubeClient } from '../../../src/kube/client.ts';
import { issueAuthority, issueCertificate } from '../../../src/operator/certificates/issue.ts';
import { MetricsServerSource } from '../../../src/usage/metrics-server.ts';
import { PrometheusClient } from '../../../src/usage/prometheus/client.ts';
import { Sandbox } from '../../support/processes.ts';

async function serve(listener: RequestListener, tls?: object): Promise<string> {
  const server = (tls ? createTlsServer(tls, listener) : createServer(listener)).listen(0, '127.0.0.1');
  onTestFinished(() => (server.closeAllConnections(), void server.close()));
  await once(server, 'listening');
  return `${tls ? 'https://localhost' : 'http://127.0.0.1'}:${(server.address() as AddressInfo).port}`;
}

describe('Prometheus', () => {
  const EMPTY = '{"status":"success","data":{"result":[]}}';
  const query = (settings: object, signal = AbortSignal.timeout(30_000)) =>
    new PrometheusClient(parseInput(prometheusSettingsSchema, settings, 'prometheus')).query('up', signal);
  const files = () => {
    const sandbox = new Sandbox();
    onTestFinished(() => sandbox.close());
    return sandbox;
  };

  test('sends credentials and headers, from files as editors save them, under the path of the URL', async () => {
    const url = await serve((request, response) => {
      const metric = { path: request.url, ...request.headers };
      response.end(JSON.stringify({ data: { result: [{ metric, value: [1, '1'] }] } }));
    });
    const sandbox = files();
    const sent = async (settings: object) => (await query({ url: `${url}/prom/`, ...settings }))[0].labels;
    const secret = sandbox.write('secret', '\uFEFFs3cret\r\n');
    expect(
      await sent({ bearerTokenFile: secret, headers: { 'X-Org': 'ci' }, headerFiles: { 'X-Key': secret } }),
    ).toMatchObject({
      path: '/prom/api/v1/query',
      authorization: 'Bearer s3cret',
      'x-org': 'ci',
      'x-key': 's3cret',
    });
    const basic = await sent({ basicAuth: { username: 'me', passwordFile: secret } });
    expect(basic.authorization).toBe(`Basic ${btoa('me:s3cret')}`);
    await expect(sent({ bearerTokenFile: sandbox.write('two', 's3cret\nX-Other: 1') })).rejects.toThrow(
      /two must hold one line of ASCII$/,
    );
    await expect(sent({ bearerTokenFile: `${sandbox.dir}/none` })).rejects.toThrow(/^cannot read .*none/);
  });

  test('trusts a private authority only when given its certificate', async () => {
    const authority = await issueAuthority(Date.now() / 1000);
    const identity = { commonName: 'prometheus', dnsName: 'localhost', usages: ['serverAuth' as const] };
    const url = await serve(
      (_, response) => response.end(EMPTY),
      await issueCertificate(identity, authority, Date.now() / 1000),
    );
    await expect(query({ url })).rejects.toThrow(/no answer from Prometheus at https.*certificate/);
    expect(await query({ url, caFile: files().write('ca.crt', authority.cert) })).toEqual([]);
  });

  test.each([
    [{ headers: { 'X-Org': 'a\r\nX-Other: b' } }, 'must be one line of ASCII'],
    [{ headers: { 'X Org': 'a' } }, 'is not a header name'],
    [{ labels: { 'a="b"} or up{c': 'd' } }, 'is not a Prometheus label name'],
    [{ bearerTokenFile: 'a', basicAuth: { username: 'b', passwordFile: 'c' } }, 'not both'],
    [{ url: 'prometheus:9090' }, 'must be a URL such as'],
  ])('refuses the settings %j', (settings, message) => {
    expect(() => query({ url: 'http://127.0.0.1:1', ...settings })).toThrow(message);
  });

  const plain = { 'content-type': 'text/plain' };
  test.each([
    [401, plain, 'no org id\n', 'HTTP 401 Unauthorized (no org id); check the credentials'],
    [302, { location: '/login' }, '', 'HTTP 302 Found is not an answer of the Prometheus API; check the URL'],
    [200, { 'content-type': 'text/html' }, '<html>', 'HTTP 200 OK is not an answer of the Prometheus API'],
    [200, {}, '{"data":{"result":7}}', 'is not an answer of the Prometheus API'],
    [503, plain, 'starting', 'HTTP 503 Service Unavailable (starting)'],
    [200, { 'content-encoding': 'gzip' }, 'not gzip', 'no answer from'],
    [200, { 'content-encoding': 'gzip' }, gzipSync(Buffer.alloc(2 ** 26 + 1)), 'larger than 64 MiB'],
  ])('names the cause of HTTP %i with %j, and no password', async (status, headers, body, cause) => {
    const url = await serve((_, response) => response.writeHead(status, headers).end(body));
    const error = await query({ url: url.replace('//', '//me:s3cret@') }).catch((caught) => caught);
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toContain(cause);
    expect(error.message).not.toContain('s3cret');
  });

  test('gives up on an answer that never ends', async () => {
    const url = await serve((_, response) => response.write('{'));
    await expect(query({ url }, AbortSignal.timeout(200))).rejects.toThrow(/no answer from.*timeout/);
  });

  test('leaves out points that are no numbers, negative or out of order', async () => {
    const values = [[1, '5'], [2, 'NaN'], [3, '+Inf'], [4, '-1'], [5, ''], null, ['6', '1'], [7, '0'], [6, '1']];
    const url = await serve((_, response) =>
      response.end(JSON.stringify({ data: { result: [{ metric: {}, values }] } })),
    );
    expect((await query({ url }))[0].points).toEqual([
      [1, 5],
      [7, 0],
    ]);
  });
});

describe('metrics-server', () => {
  const window = { timestamp: '2027-01-01T00:01:00Z', window: '14.5s' };
  const seconds = Date.parse(window.timestamp) / 1000;
  const item = (name: string, usages: Record<string, object>, fields: object = {}) => ({
    metadata: { namespace: 'ci', name },
    ...window,
    containers: Object.entries(usages).map(([container, usage]) => ({ name: container, usage })),
    ...fields,
  });
  const sourceOf = async (body: object) => {
    const server = await serve((_, response) => response.end(JSON.stringify(body)));
    return new MetricsServerSource(new KubeClient({ server, namespace: '', credentials: async () => ({}) }));
  };
  const wanted = (names: string[], namespaceOf: (name: string) => string = () => 'ci') => ({
    pods: names.map((name) => ({ uid: `uid-${name}`, namespace: namespaceOf(name), name })),
    nodes: [],
    ending: new Set<string>(),
  });

  test('reads each form of quantity, and loses only the item or figure that is rubbish', async () => {
    const source = await sourceOf({
      items: [
        item('a', {
          test: { cpu: '1500000u', memory: '2Mi' },
          db: { cpu: '0', memory: '1000' },
          'past-gate': { cpu: '1' },
        }),
        item('b', { test: { cpu: 'lots', memory: '3Ki' }, db: { cpu: '250000001n', memory: '1Ki' } }),
        item('c', { test: { cpu: '1m', memory: '1Gi' } }, { window: 'soon' }),
        item('d', { test: { cpu: '1e999', memory: '1Gi' } }),
        item('not-asked', { test: { cpu: '1m', memory: '1Gi' } }),
        null,
      ],
    });
    const [read] = source.reads(wanted(['a', 'b', 'c', 'd', 'missing']));
    const { pods } = await read.run(AbortSignal.timeout(30_000));
    expect(pods.map((each) => [each.uid, each.fromSeconds, each.toSeconds, each.cpuCores, each.memoryBytes])).toEqual([
      ['uid-a', seconds - 14.5, seconds, 1.5, 2 * 2 ** 20 + 1000],
      ['uid-b', seconds - 14.5, seconds, undefined, 4096],
      ['uid-d', seconds - 14.5, seconds, undefined, 2 ** 30],
    ]);
    expect(pods[1].containers).toEqual({
      test: { memoryBytes: 3072 },
      db: { cpuCores: 0.250000001, memoryBytes: 1024 },
    });
  });

  test('lists a few namespaces one by one, and many at once', async () => {
    const source = await sourceOf({});
    const keys = (count: number) =>
      source.reads(wanted([...Array(count).keys()].map(String), (name) => `ns${name}`)).map(({ key }) => key);
    expect(keys(2)).toEqual([0, 1].map((index) => `/apis/metrics.k8s.io/v1beta1/namespaces/ns${index}/pods`));
    expect(keys(100)).toEqual(['/apis/metrics.k8s.io/v1beta1/pods']);
  });
});
