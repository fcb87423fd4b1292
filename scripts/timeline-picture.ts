// Remakes docs/timeline.png, in about two minutes: `npm run build && npx tsx scripts/timeline-picture.ts`.
// The control plane, the operator and the page are real. The nodes are not: their pods replay the bundled recordings.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { LABELS } from '../src/api/names.ts';
import { durationSeconds } from '../src/profile/series.ts';
import { startControlPlane } from '../test/support/control-plane.ts';
import { launchBrowser, openPage, startUi, storeSampleProfiles, submitSampleRun } from '../test/support/page.ts';
import { startPast } from '../test/support/past.ts';
import { replayUsage } from '../test/support/replayed-usage.ts';
import { ROOT } from '../test/support/tools.ts';

const PUSHES = 8;
const SECONDS_BETWEEN_PUSHES = 10;

const cluster = await startControlPlane();
const browser = await launchBrowser();
try {
  await cluster.addNodes(4, { cpu: 8, memory: '32Gi' });
  await startPast(cluster);
  await cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } });
  await cluster.ensureDefaultAccount('shop');
  const profiles = await storeSampleProfiles(cluster, 'shop');
  const runOf = (test = '') => profiles.get(test)?.at(-1);
  await replayUsage(cluster, await cluster.startKubelet(), (pod) => runOf(pod.metadata!.labels?.[LABELS.test]));
  const { address } = await startUi(cluster);

  const tests = [...profiles.keys()].map((name) => ({ name, seconds: durationSeconds(runOf(name)!) }));
  for (let push = 1; push <= PUSHES; push++) {
    await submitSampleRun(cluster, 'shop', `pr-${1400 + push}`, tests);
    await sleep(SECONDS_BETWEEN_PUSHES * 1000);
  }
  const { page } = await openPage(browser, address, { viewport: { width: 1200, height: 812 } });
  await page.locator('.nodes canvas').nth(3).waitFor();
  await page.screenshot({ path: join(ROOT, 'docs/timeline.png') });
} finally {
  await browser.close();
  await cluster.stop();
}
