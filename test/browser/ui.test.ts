// `past ui` in a browser, against a control plane with PAST on it. The kubelet and metrics-server are played.
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { API_VERSION, GROUP } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { pod } from '../support/builders.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import {
  hover,
  launchBrowser,
  openPage,
  paintedShare,
  SAMPLE_REQUESTS,
  startUi,
  submitSampleRun,
} from '../support/page.ts';
import { startPast } from '../support/past.ts';
import { attempt } from '../support/processes.ts';
import { replayUsage } from '../support/replayed-usage.ts';
import { until } from '../support/wait.ts';

// Ten minutes at 1.5 cores, declared as 2: two fit the node, and the third must wait for the whole of this file.
const RUN = {
  stepSeconds: 60,
  cpuCores: Array(10).fill(1.5),
  memoryBytes: Array(10).fill(2 ** 28),
  outcome: 'complete' as const,
};
const USED = { ...RUN, cpuCores: Array(10).fill(1.25) };

let browser: Browser;
let cluster: ControlPlane;
let [shop, bank, address] = ['', '', ''];

beforeAll(async () => {
  [browser, cluster] = await Promise.all([launchBrowser(), startControlPlane()]);
  await cluster.addNodes(1, { cpu: 4 });
  await startPast(cluster);
  await replayUsage(cluster, await cluster.startKubelet(), ({ metadata }) =>
    metadata!.namespace === shop ? USED : undefined,
  );
  [shop, bank] = [await cluster.namespace('shop'), await cluster.namespace('bank')];
  await cluster.client.create(PODS, pod(bank, 'ledger', { cpu: 0.25, spec: { nodeName: 'node-1' } }));
  const names = ['unit', 'lint', 'e2e'];
  const runs = Array.from({ length: 5 }, () => ({ ...RUN, declared: SAMPLE_REQUESTS }));
  for (const name of names)
    await cluster.client.create(TEST_PROFILES, toTestProfile({ namespace: shop, key: `ci/${name}`, runs }));
  await cluster.client.create(TEST_PROFILES, toTestProfile({ namespace: bank, key: 'payroll', runs }));
  ({ address } = await startUi(cluster));
  await submitSampleRun(
    cluster,
    shop,
    'pr-1',
    names.map((name) => ({ name, seconds: 600 })),
  );
});
afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

async function open(at = address) {
  const opened = await openPage(browser, at);
  onTestFinished(() => opened.page.close());
  return opened;
}

const shows = (page: Page, text: string | RegExp) => page.getByText(text).first().waitFor({ timeout: 90_000 });
const goTo = (page: Page, name: string) => page.getByRole('button', { name }).click();

test('every tab shows the live cluster', async () => {
  const { page, faults } = await open();
  await shows(page, '4 cores, 16 GiB · 2 running');
  const chart = page.locator('.nodes canvas');
  const ahead = await hover(chart, 0.6);
  expect(ahead).toContain('Total3.25 cores of 4 cores');
  expect(ahead).toContain('1 other pod, by requests0.25 cores');
  await until(
    'observed usage',
    async () => {
      const { sections } = await (await fetch(`${address}reports/Nodes`)).json();
      return sections[1].nodes[0].observed?.at(-1).cpuCores === 2.5;
    },
    { timeoutSeconds: 120 },
  );
  await shows(page, /^observed$/);

  await goTo(page, 'Queue');
  await shows(page, /Waiting for|reserved/i);
  expect(await page.locator('tr').last().textContent()).toMatch(new RegExp(`^${shop}/pr-1-.*scheduling gate`));

  await goTo(page, 'TestRuns');
  await shows(page, 'Running · 0/3 done');
  await until('the Gantt chart', async () => (await paintedShare(page.locator('.gantts canvas'))) > 0.1);

  await goTo(page, 'Profiles');
  await shows(page, '5 runs · 10m · mean 1.5 cores');
  expect(await hover(page.locator('.profiles canvas').first())).toContain('Forecast1.5 cores');

  await goTo(page, 'Savings');
  await shows(page, /^25% of the .* that 3 pods declared$/);
  await shows(page, 'How this is worked out');
  expect(faults).toEqual([]);
});

test('a user of one namespace sees nothing of the others, and is told what is missing', async () => {
  const metadata = { namespace: shop, name: 'reader' };
  const rbac = 'rbac.authorization.k8s.io/v1';
  await cluster.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    {
      apiVersion: rbac,
      kind: 'Role',
      metadata,
      rules: [{ apiGroups: ['', GROUP], resources: ['pods', 'testprofiles'], verbs: ['list', 'watch'] }],
    },
    {
      apiVersion: rbac,
      kind: 'RoleBinding',
      metadata,
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'Role', name: 'reader' },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    },
  ]);
  const kubeconfig = await cluster.kubeconfigFor(shop, 'reader');
  const refused = await attempt(process.execPath, [PAST_CLI, 'ui', '--kubeconfig', kubeconfig, '-n', bank]);
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: you may not list pods in namespace bank.*\n$/),
  });

  await cluster.kubectl(['config', 'set-context', '--current', `--namespace=${shop}`, `--kubeconfig=${kubeconfig}`]);
  const own = await startUi(cluster, [], kubeconfig);
  const { page } = await open(own.address);
  await shows(page, 'you may not read it from metrics-server');
  expect(await page.locator('.warning:visible').allTextContents()).toEqual([
    expect.stringContaining(`You may not list pods in every namespace. Only namespace ${shop} is shown`),
    expect.stringContaining('You may not list nodes'),
    'You may not list TestRuns.',
    expect.stringContaining('No observed usage'),
  ]);
  expect(await hover(page.locator('.nodes canvas'), 0.6)).toMatch(/Total3 corespr-1/);
  for (const tab of ['Nodes', 'Queue', 'TestRuns', 'Profiles', 'Savings'])
    expect(await (await fetch(`${own.address}reports/${tab}`)).text()).not.toMatch(/bank|ledger|payroll|other pod/);

  expect(await own.daemon.stop()).toBe(0);
  await shows(page, 'past ui is not answering');
});

test.each([
  ['its own page', 200, '', { 'sec-fetch-site': 'same-origin' }],
  ['a tunnel from another port', 200, '', { host: 'localhost:9000' }],
  ['a name that was pointed at 127.0.0.1', 403, '', { host: 'rebound.example' }],
  ['a page on another local port', 403, '', { origin: 'http://127.0.0.1:1' }],
  ["such a page's script tag", 403, '', { 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'script' }],
  ['an address without the secret', 404, '/reports/Nodes', {}],
  ['an address with another secret', 404, `/${'0'.repeat(32)}/reports/Nodes`, {}],
])('a request from %s gets %d', async (_, status, path, headers) => {
  const [response] = (await once(
    request(new URL(path || 'reports/Nodes', address), { headers }).end(),
    'response',
  )) as [IncomingMessage];
  expect(response.resume().statusCode).toBe(status);
});

test("with 200 nodes, a refresh keeps the reader's place", async () => {
  await cluster.addNodes(199, { taints: [{ key: 'spare', effect: 'NoSchedule' }] });
  const { page, faults } = await open();
  await shows(page, 'node-200');
  await goTo(page, 'Memory');
  await page.getByRole('searchbox').fill('node-1');
  const card = page.locator('.card', { hasText: 'node-150' });
  await card.scrollIntoViewIfNeeded();
  await hover(card.locator('canvas'), 0.6);
  const place = await card.boundingBox();

  await cluster.client.create(PODS, pod(bank, 'late', { memory: '3Gi', spec: { nodeName: 'node-150' } }));
  await shows(page, '1 other pod, by requests');
  expect(await page.locator('.tooltip:visible').textContent()).toContain('3 GiB of 16 GiB');
  expect(await card.boundingBox()).toEqual(place);
  expect(await page.locator('.filter:focus').inputValue()).toBe('node-1');
  expect(faults).toEqual([]);
});

test('a profile that cannot be read, and a cluster that goes away, are said on the page', async () => {
  const { spec } = toTestProfile({ namespace: bank, key: 'other', runs: [RUN] });
  await cluster.apply({
    apiVersion: API_VERSION,
    kind: 'TestProfile',
    metadata: { namespace: bank, name: 'misnamed' },
    spec,
  });
  const { page } = await open(`${address}#Profiles`);
  await shows(page, 'Left out: TestProfile misnamed');
  await cluster.apiServer.kill();
  await shows(page, 'This page may be out of date');
  expect(await page.locator('.profiles .card').count()).toBe(4);
});
