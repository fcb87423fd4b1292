import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { WEBHOOK_PATH } from '../../../src/api/installation.ts';
import { LABELS } from '../../../src/api/names.ts';
import { webhook } from '../../../src/operator/webhook.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import { CI_PODS, container } from '../../support/ci-pods.ts';

const registry = new Registry();
const logged: string[] = [];
let server: Server;

beforeAll(async () => {
  const log = pino({}, { write: (line) => logged.push(line) });
  server = webhook(
    { log, registry },
    {
      settings: { schedulerName: 'past', image: 'past', imagePullPolicy: 'Never', pools: [] },
      library: new ProfileLibrary(),
      namespace: () => ({ metadata: { labels: { [LABELS.mode]: 'enforce' } } }),
      limits: () => ({ limitRanges: [], quotas: [] }),
      nodes: () => [],
      healthy: () => true,
    },
  ).listen(0, '127.0.0.1');
  await once(server, 'listening');
});
afterAll(() => void server.close());

async function post(body: string) {
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${WEBHOOK_PATH}`;
  const reply = await fetch(url, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
  const text = await reply.text();
  expect(text + logged.join()).not.toContain('hunter2');
  return { status: reply.status, ...JSON.parse(text) };
}

const { pod } = CI_PODS.gitlab('unit', 1);
const review = (object: unknown) =>
  JSON.stringify({ request: { uid: 'u', namespace: 'ci', operation: 'CREATE', object } });
const withContainers = (containers: unknown) => ({ ...pod, spec: { ...pod.spec, containers } });

test('a pod is allowed with a patch', async () => {
  const { response } = await post(review(pod));
  expect(response).toMatchObject({ uid: 'u', allowed: true, patchType: 'JSONPatch' });
  expect(JSON.parse(atob(response.patch))).toContainEqual({ op: 'add', path: '/spec/schedulerName', value: 'past' });
});

test.each([
  ['no object', null],
  ['another kind', { ...pod, kind: 'Job' }],
  ['no containers', withContainers(undefined)],
  ['a null container', withContainers([null])],
  ['a bad quantity', withContainers([container('a', '4 gigs')])],
  ['too many containers', withContainers(Array.from({ length: 300 }, (_, index) => container(`c${index}`)))],
])('%s is allowed unchanged, with a warning', async (_, object) => {
  const warnings = [expect.stringContaining('PAST left this pod unchanged')];
  expect((await post(review(object))).response).toEqual({ uid: 'u', allowed: true, warnings });
});

test.each([
  ['broken JSON', review(pod).replace('"hunter2"', 'hunter2'), 400],
  ['no request', '{}', 400],
  ['an oversized body', review('x'.repeat(5 * 2 ** 20)), 413],
])('%s gets an error', async (_, body, status) => {
  expect(await post(body)).toEqual({ status, error: expect.stringContaining('expected an AdmissionReview') });
});
