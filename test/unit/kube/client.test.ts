import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { KubeClient } from '../../../src/kube/client.ts';
import { loadConnection } from '../../../src/kube/kubeconfig.ts';
import { PODS } from '../../../src/kube/resources.ts';

/** A client of a server that gives these answers in turn: a status and headers, or `null` for none. */
async function clientOf(...answers) {
  const calls = [];
  const server = createServer((request, response) => {
    const answer = answers[calls.length];
    calls.push({ url: request.url, atMs: performance.now() });
    if (answer) response.writeHead(...answer).end(JSON.stringify({ message: `status ${answer[0]}` }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const connection = {
    server: `http://127.0.0.1:${server.address().port}`,
    namespace: 'default',
    credentials: async () => ({}),
  };
  return { client: new KubeClient(connection), calls };
}

const ref = { namespace: 'ci', name: 'a' };

test('a write is repeated when the server asks, and no sooner', async () => {
  const { client, calls } = await clientOf([429, { 'retry-after': '1' }], [200]);
  await client.patch(PODS, ref, {});
  expect(calls[1].atMs - calls[0].atMs).toBeGreaterThan(990);
});

test('a read is repeated after a server error, but a write is not', async () => {
  const { client, calls } = await clientOf([500], [200], [500]);
  await client.get(PODS, ref);
  await expect(client.create(PODS, { metadata: ref })).rejects.toMatchObject({ code: 500, message: 'status 500' });
  expect(calls).toHaveLength(3);
});

test('a silent server times out', async () => {
  const { client } = await clientOf(null);
  await expect(client.get(PODS, ref, { timeoutSeconds: 0.1, retries: 0 })).rejects.toThrow('silent for 0.1 s');
});

test('a name stays one path segment', async () => {
  const { client, calls } = await clientOf([404]);
  expect(await client.get(PODS, { namespace: 'ci', name: '../secrets/a?b' })).toBeUndefined();
  expect(calls[0].url).toBe('/api/v1/namespaces/ci/pods/..%2Fsecrets%2Fa%3Fb');
});

describe('a kubeconfig', () => {
  function files(...contents) {
    const dir = mkdtempSync(join(tmpdir(), 'past-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    return contents.map((content, index) => {
      writeFileSync(join(dir, `${index}`), typeof content === 'string' ? content : JSON.stringify(content));
      return join(dir, `${index}`);
    });
  }
  const config = (context, port) => ({
    'current-context': context,
    clusters: [{ name: 'cluster', cluster: { server: `https://127.0.0.1:${port}` } }],
    contexts: [{ name: context, context: { cluster: 'cluster', namespace: context } }],
  });

  test('is merged from $KUBECONFIG as kubectl does: the first entry wins, and absent files are passed over', () => {
    vi.stubEnv('KUBECONFIG', ['absent', ...files(config('one', 1), config('two', 2))].join(delimiter));
    onTestFinished(() => vi.unstubAllEnvs());
    expect(loadConnection({})).toMatchObject({ server: 'https://127.0.0.1:1', namespace: 'one' });
    expect(loadConnection({ context: 'two' })).toMatchObject({ server: 'https://127.0.0.1:1', namespace: 'two' });
  });

  test('that is absent, broken or lacks the context is named, and never quoted', () => {
    const [broken, good] = files('token: [secret\nusers: {', config('one', 1));
    expect(() => loadConnection({ kubeconfig: 'absent' })).toThrow('no kubeconfig at absent');
    expect(() => loadConnection({ kubeconfig: broken })).toThrow(/^(?!.*secret).*is not a kubeconfig/s);
    expect(() => loadConnection({ kubeconfig: good, context: 'other' })).toThrow('no usable context named "other"');
  });
});
