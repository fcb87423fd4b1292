// The self-contained reports, opened from a file.
import { pathToFileURL } from 'node:url';
import type { Browser, Page } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { renderReport } from '../../src/report/html.ts';
import type { Report } from '../../src/report/model.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { hover, launchBrowser, openPage, paintedShare } from '../support/page.ts';
import { run } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { fileWith, folderWith } from '../unit/usage/files/scratch.ts';

let browser: Browser;
beforeAll(async () => void (browser = await launchBrowser()));
afterAll(() => browser.close());

async function open(html: string, options = {}) {
  const opened = await openPage(browser, pathToFileURL(fileWith(html, 'report.html')).href, {
    offline: true,
    ...options,
  });
  onTestFinished(() => opened.page.close());
  return opened;
}

const curve = (startSeconds: number, ...cpuCores: number[]) => ({
  startSeconds,
  stepSeconds: 10,
  cpuCores,
  memoryBytes: cpuCores.map(() => 2 ** 30),
});
const capacity = { cpuCores: 4, memoryBytes: 2 ** 33 };
const titles = (page: Page) => page.locator('.cards h3').allTextContents();

test('names stay text, in the page and in its tooltips', async () => {
  const name = '</script><!--<img src=x onerror=alert(1)>{b}';
  const bar = { name, detail: name, state: 'planned', startSeconds: 0, endSeconds: 60 } as const;
  const report: Report = {
    title: name,
    subtitle: name,
    clock: 'elapsed',
    warnings: [name],
    sections: [
      {
        kind: 'nodes',
        title: name,
        notes: [name],
        nodes: [{ name, detail: name, capacity, bookings: [{ name, test: name, curve: curve(0, 3, 3) }] }],
      },
      { kind: 'gantts', title: 'Gantt', gantts: [{ name, bars: [bar], marks: [{ label: name, atSeconds: 5 }] }] },
      { kind: 'profiles', title: 'Profiles', profiles: [{ name, runs: [{ ...curve(0, 1), outcome: name }] }] },
      { kind: 'figures', title: 'Figures', figures: [{ label: name, value: name, detail: name }] },
      { kind: 'table', title: 'Table', table: { header: [name], rows: [[name]] } },
      {
        kind: 'comparison',
        title: 'Bars',
        comparison: { policies: [name], measures: [{ name, values: [1], texts: [name] }] },
      },
    ],
  };
  const { page, faults } = await open(renderReport(report));
  expect(await hover(page.locator('.nodes canvas'))).toContain(`${name}3 cores`);
  expect(await hover(page.locator('.gantts canvas'))).toContain(`${name}Stateplanned`);
  expect(await page.locator('h1').textContent()).toBe(name);
  expect(await page.locator('td').allTextContents()).toEqual([name, name, name]);
  expect(await page.locator('img').count()).toBe(0);
  expect(faults).toEqual([]);

  // Were markup ever to get in, the page's policy would still not run it.
  await expect(page.addScriptTag({ content: 'document.title = "ran"' })).rejects.toThrow('Content Security Policy');
});

test('with 200 nodes, only the charts in sight are drawn, and any node can be found', async () => {
  const nodes = Array.from({ length: 200 }, (_, index) => ({
    name: `node-${index + 1}`,
    capacity,
    bookings: Array.from({ length: 30 }, (_, run) => ({
      name: `run-${index + 1}-${run}`,
      test: `test-${run % 7}`,
      curve: curve(run * 20, 1, 2, 1),
    })),
  }));
  const { page, faults } = await open(
    renderReport({ title: '', clock: 'elapsed', sections: [{ kind: 'nodes', title: '', nodes }] }),
  );
  await page.locator('.nodes canvas').first().waitFor();
  expect(await titles(page)).toHaveLength(200);
  expect(await page.locator('.nodes canvas').count()).toBeLessThan(20);

  await hover(page.locator('.heatmap'));
  const pointed = await page.locator('.tooltip:visible strong').textContent();
  await page.mouse.down().then(() => page.mouse.up());
  await page.locator('.card:focus canvas').waitFor();
  expect(await page.locator('.card:focus h3').textContent()).toBe(pointed);

  await page.getByRole('searchbox').fill('RUN-177-');
  expect(await titles(page)).toEqual(['node-177']);
  await page.getByRole('button', { name: 'Memory' }).click();
  expect(await hover(page.locator('.nodes canvas'))).toContain('of 8 GiB');
  expect(faults).toEqual([]);
});

test('past fit draws both tests, zooms, and follows the theme', async () => {
  const cwd = folderWith({ a: '60\n60\n10\n', b: '70\n20\n' });
  const { page, faults } = await open(await run(process.execPath, [PAST_CLI, 'fit', 'a', 'b', '-o', 'html'], { cwd }));
  expect(await titles(page)).toEqual(['Started together', 'With a delay of 2s']);
  await until('the charts to be painted', async () => (await paintedShare(page.locator('.nodes canvas').last())) > 0.2);
  const timeAtLeft = async () => parseFloat(await hover(page.locator('.nodes canvas').last(), 0.1));
  expect(await timeAtLeft()).toBeLessThan(1);
  const slider = (await page.locator('.zoom').boundingBox())!;
  await page.mouse.move(slider.x + 9, slider.y + 14);
  await page.mouse.down();
  await page.mouse.move(slider.x + slider.width / 2, slider.y + 14, { steps: 3 });
  await page.mouse.up();
  // The second half of four seconds.
  expect(await timeAtLeft()).toBeGreaterThanOrEqual(2);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  expect(await background()).not.toBe(light);
  expect(faults).toEqual([]);
});

test('past simulate draws its nodes', async () => {
  const { page, faults } = await open(
    await run(process.execPath, [PAST_CLI, 'simulate', '--runs', '60', '-o', 'html']),
  );
  await until('a chart to be painted', async () => (await paintedShare(page.locator('.nodes canvas').first())) > 0.1);
  expect(await page.locator('.highlight').textContent()).toContain('PAST');
  expect(faults).toEqual([]);
});
