import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect, createServer } from 'node:tls';
import { Registry } from 'prom-client';
import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import {
  AGENT_SERVER_NAME,
  AUTHORITY_SECRET,
  COMPONENTS,
  DEFAULT_NAMESPACE as namespace,
  operatorServerName,
  TLS_SECRETS,
  WEBHOOK_CONFIGURATION,
} from '../../src/api/installation.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { WEBHOOK_CONFIGURATIONS } from '../../src/kube/installation.ts';
import { loadConnection } from '../../src/kube/kubeconfig.ts';
import { PODS, SECRETS } from '../../src/kube/resources.ts';
import { startCertificates } from '../../src/operator/certificates.ts';
import { keysOf, readSecret, renewSecrets } from '../../src/operator/certificates/secrets.ts';
import type { TlsKeys } from '../../src/operator/context.ts';
import { pod } from '../support/builders.ts';
import { renderChart } from '../support/chart.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { until } from '../support/wait.ts';

const DAY_SECONDS = 86_400;
const ALL_SECRETS = [AUTHORITY_SECRET, ...Object.values(TLS_SECRETS)];

let cluster: ControlPlane;
/** Has the operator's rights. */
let client: KubeClient;

beforeAll(async () => {
  cluster = await startControlPlane();
  await cluster.kubectl(['create', 'namespace', namespace]);
  await cluster.ensureDefaultAccount(namespace);
  await cluster.apply(await renderChart({ crds: { install: false } }, '--no-hooks'));
  client = new KubeClient(loadConnection({ kubeconfig: await cluster.kubeconfigFor(namespace, COMPONENTS.operator) }));
});
afterAll(() => cluster?.stop());
beforeEach(async () => void (await Promise.all(ALL_SECRETS.map(empty))));

const empty = (name: string) => cluster.client.patch(SECRETS, { namespace, name }, { data: null });
const keys = async (name: string) => keysOf(await readSecret(cluster.client, namespace, name));
const versions = () =>
  Promise.all(ALL_SECRETS.map(async (name) => (await readSecret(client, namespace, name)).metadata!.resourceVersion));

function start(certManager = false) {
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  return startCertificates(
    { client, settings: { namespace, certManager }, log: { warn() {} }, registry: new Registry() },
    stop.signal,
  );
}

/** Resolves to the name by which the server knows the caller, or to an empty one if it hangs up. */
async function handshake(served: TlsKeys, caller: TlsKeys, servername: string): Promise<string> {
  const server = createServer({ ...served, requestCert: true }, (socket) =>
    socket.end(socket.getPeerCertificate().subject.CN as string),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  return text(connect({ ...caller, host: '127.0.0.1', port, servername }))
    .catch(() => '')
    .finally(() => server.close());
}

test('replicas that start together agree on one set of keys, which do only what each holder needs', async () => {
  const replicas = await Promise.all([start(), start(), start(), start()]);
  const [operator, scheduler, agent] = await Promise.all(Object.values(TLS_SECRETS).map(keys));
  for (const replica of replicas) expect(replica.current()).toEqual(operator);
  const { webhooks } = (await cluster.client.get(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION }))!;
  for (const replica of replicas) expect(replica.webhookPath()).toBe(webhooks![1]!.clientConfig.service!.path);

  const extender = operatorServerName(namespace);
  expect(await handshake(operator, scheduler, extender)).toBe(COMPONENTS.scheduler);
  expect(await handshake(operator, operator, extender)).toBe(COMPONENTS.operator);
  expect(await handshake(agent, operator, AGENT_SERVER_NAME)).toBe(COMPONENTS.operator);
  expect(await handshake(operator, agent, extender)).toBe('');
  expect(await handshake(agent, scheduler, extender)).toBe('');

  const before = await versions();
  await start();
  expect(await versions()).toEqual(before);
});

test("applying the chart again keeps the keys, and the webhook's caBundle and path", async () => {
  await start();
  const state = async () => [
    await versions(),
    (await cluster.client.get(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION }))!.metadata!.resourceVersion,
  ];
  const before = await state();
  await cluster.apply(await renderChart({ crds: { install: false } }, '--no-hooks'));
  expect(await state()).toEqual(before);
});

test("the webhook's caBundle comes back when something removes it", async () => {
  const { ca } = (await start()).current();
  const ref = { name: WEBHOOK_CONFIGURATION };
  const bundles = async () =>
    (await cluster.client.get(WEBHOOK_CONFIGURATIONS, ref))!.webhooks!.map((each) => atob(each.clientConfig.caBundle!));
  expect(await bundles()).toEqual([ca, ca]);
  const removal = [{ op: 'remove', path: '/webhooks/1/clientConfig/caBundle' }];
  await cluster.client.patch(WEBHOOK_CONFIGURATIONS, ref, removal, { type: 'json' });
  await until('the caBundle', async () => (await bundles())[1] === ca);
});

test('over twelve years, a scheduler that read its CA up to four years ago always trusts the operator', async () => {
  const stepDays = 55;
  const history: TlsKeys[] = [];
  const trusts = (bundle: string, { cert }: TlsKeys, atMs: number) =>
    bundle
      .split(/(?=-----BEGIN)/)
      .map((pem) => new X509Certificate(pem))
      .some((ca) => new X509Certificate(cert).verify(ca.publicKey) && Date.parse(ca.validTo) > atMs);

  for (let day = 0; day < 12 * 365; day += stepDays) {
    const nowSeconds = Date.now() / 1000 + day * DAY_SECONDS;
    // Retried as the operator would: an earlier test's replica may still have a write under way.
    const operator = await until('the renewal', () => renewSecrets(client, namespace, nowSeconds));
    history.push(operator);
    const startedWith = history.slice(-Math.floor((4 * 365) / stepDays))[0]!.ca;
    expect(trusts(startedWith, operator, nowSeconds * 1000), `day ${day}`).toBe(true);
    expect(trusts(operator.ca, await keys(TLS_SECRETS.scheduler), nowSeconds * 1000), `day ${day}`).toBe(true);
    expect(Date.parse(new X509Certificate(operator.cert).validTo) / 1000).toBeGreaterThan(
      nowSeconds + 29 * DAY_SECONDS,
    );
  }
  expect(history.at(-1)!.ca).not.toContain(history[0]!.ca);
});

test('a lost CA is replaced, the operator is told, and the scheduler is restarted to read it', async () => {
  const certificates = await start();
  const before = certificates.current();
  const heard: TlsKeys[] = [];
  certificates.onChange((next) => heard.push(next));
  const labels = { 'app.kubernetes.io/name': 'past-scheduler', 'app.kubernetes.io/component': 'scheduler' };
  await cluster.client.create(PODS, pod(namespace, 'scheduler', { labels }));
  await cluster.client.create(PODS, pod(namespace, 'bystander'));

  await empty(AUTHORITY_SECRET);
  await until('new keys', () => heard.length > 0);
  const scheduler = await keys(TLS_SECRETS.scheduler);
  expect(await handshake(heard[0]!, scheduler, operatorServerName(namespace))).toBe(COMPONENTS.scheduler);
  expect(await handshake(heard[0]!, { ...before, ca: scheduler.ca }, operatorServerName(namespace))).toBe('');
  expect((await cluster.client.list(PODS, { namespace })).map((each) => each.metadata!.name)).toEqual(['bystander']);
});

test('a damaged certificate is replaced, and the others are kept', async () => {
  const { cert } = (await start()).current();
  await cluster.client.patch(SECRETS, { namespace, name: TLS_SECRETS.agent }, { stringData: { 'tls.crt': 'rubbish' } });
  await until('a new certificate', async () => (await keys(TLS_SECRETS.agent)).cert.includes('BEGIN CERTIFICATE'));
  expect((await keys(TLS_SECRETS.operator)).cert).toBe(cert);
});

test('with cert-manager it waits for keys, follows them, and issues none', async () => {
  const issue = (cert: string) => {
    const stringData = { 'ca.crt': 'ca', 'tls.crt': cert, 'tls.key': 'key' };
    return cluster.client.patch(SECRETS, { namespace, name: TLS_SECRETS.operator }, { stringData });
  };
  const starting = start(true);
  await issue('first');
  const certificates = await starting;
  expect(certificates.current()).toEqual({ ca: 'ca', cert: 'first', key: 'key' });
  await issue('second');
  await until('the renewal', () => certificates.current().cert === 'second');
  expect((await keys(AUTHORITY_SECRET)).cert).toBe('');
});

test('the operator can read no other Secret', async () => {
  await expect(client.list(SECRETS, { namespace })).rejects.toThrow('forbidden');
  await expect(client.get(SECRETS, { namespace: 'default', name: AUTHORITY_SECRET })).rejects.toThrow('forbidden');
});
