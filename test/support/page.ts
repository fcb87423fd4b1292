// The timeline page in a headless browser, and a cluster with something on it to look at.
import { join } from 'node:path';
import { type Browser, type BrowserContextOptions, chromium as playwright, type Locator } from 'playwright-core';
import { API_VERSION } from '../../src/api/names.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import type { Run } from '../../src/profile/run.ts';
import { groupBy } from '../../src/profile/statistics.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { readHistory } from '../../src/usage/files/history.ts';
import { PAST_CLI } from './cluster.ts';
import type { ControlPlane } from './control-plane.ts';
import { chromium, ROOT } from './tools.ts';
import { until } from './wait.ts';

export function launchBrowser(): Promise<Browser> {
  return playwright.launch({ executablePath: chromium(), args: ['--disable-gpu', '--disable-quic'] });
}

/** `faults` collects script errors, refusals under the page's policy, and requests to any other origin. */
export async function openPage(browser: Browser, address: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 860 }, ...options });
  const faults: string[] = [];
  page.on('pageerror', (error) => faults.push(String(error.stack)));
  page.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  page.on(
    'request',
    (request) => request.url().startsWith(address.split('#')[0]!) || faults.push(`request to ${request.url()}`),
  );
  page.on('dialog', (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    void dialog.dismiss();
  });
  await page.goto(address);
  return { page, faults };
}

/** Points at a chart, `share` of the way across, and gives its tooltip's text. */
export async function hover(chart: Locator, share = 0.5): Promise<string> {
  await chart.scrollIntoViewIfNeeded();
  await chart.page().mouse.move(0, 0);
  const tooltip = chart.page().locator('.tooltip:visible');
  await tooltip.waitFor({ state: 'hidden' });
  return until('a tooltip', async () => {
    const { x, y, width, height } = (await chart.boundingBox())!;
    await chart.page().mouse.move(x + width * share, y + height * 0.45, { steps: 2 });
    return (await tooltip.allTextContents())[0];
  });
}

/** The share of a canvas that is not blank. */
export function paintedShare(canvas: Locator): Promise<number> {
  return canvas.evaluate((element: HTMLCanvasElement) => {
    const { data } = element.getContext('2d')!.getImageData(0, 0, element.width, element.height);
    return data.filter((value, index) => index % 4 === 3 && value > 0).length / (data.length / 4);
  });
}

let started = 0;

/** Runs `past ui` until the cluster stops. */
export async function startUi(cluster: ControlPlane, args: string[] = [], kubeconfig = cluster.kubeconfig) {
  const addressOf = () => /^http:\S+$/m.exec(daemon.logs())?.[0];
  const daemon = cluster.sandbox.daemon(`ui-${++started}`, {
    command: process.execPath,
    args: [PAST_CLI, 'ui', '--kubeconfig', kubeconfig, ...args],
    ready: async () => Boolean(addressOf()),
  });
  await daemon.start();
  return { daemon, address: addressOf()! };
}

export const SAMPLE_REQUESTS = { cpuCores: 2, memoryBytes: 2 ** 31 };

/** Stores the bundled recordings as the profiles of the suite `ci`, and gives each test's runs. */
export async function storeSampleProfiles(cluster: ControlPlane, namespace: string): Promise<Map<string, Run[]>> {
  const history = await readHistory(join(ROOT, 'data/ci-suites.jsonl'));
  const tests = new Map<string, Run[]>();
  for (const [job, own] of groupBy(history, ({ job }) => job)) {
    const runs = own.map(({ run }) => ({ ...run, declared: SAMPLE_REQUESTS }));
    await cluster.client.create(TEST_PROFILES, toTestProfile({ namespace, key: `ci/${job}`, runs }));
    tests.set(job, runs);
  }
  return tests;
}

/** A TestRun of those tests, which the fake kubelet plays for the given seconds. */
export function submitSampleRun(
  cluster: ControlPlane,
  namespace: string,
  name: string,
  tests: { name: string; seconds: number; needs?: string[] }[],
) {
  const resources = { requests: { cpu: '2', memory: '2Gi' } };
  const specs = tests.map(({ seconds, ...test }) => ({
    ...test,
    image: 'busybox',
    command: ['sleep', `${seconds}`],
    resources,
  }));
  return cluster.client.create(TEST_RUNS, {
    apiVersion: API_VERSION,
    kind: 'TestRun',
    metadata: { namespace, name },
    spec: { suite: 'ci', tests: specs },
  } as never);
}
