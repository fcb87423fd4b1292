// `past import` and `past fit` as built. The readers' own cases are in test/unit/usage/files.
import { expect, onTestFinished, test } from 'vitest';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { fromTestProfile } from '../../src/profile/stored.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { attempt } from '../support/processes.ts';
import { folderWith } from '../unit/usage/files/scratch.ts';

const log = (...lines: unknown[]) => `${lines.join('\n')}\n`;
const past = (files: Record<string, string>, args: string, input?: string) =>
  attempt(process.execPath, [PAST_CLI, ...args.split(' ')], { cwd: folderWith(files), input });
const fit = async (files: Record<string, string>, flags = '') =>
  JSON.parse((await past(files, `fit a b -o json${flags}`)).stdout);

test('the published examples', async () => {
  const first = { a: log(60, 60, 10, 30, 5, 5, 5), b: log(60, 40, 20, 30, 20, 10, 80) };
  expect(await fit(first)).toMatchObject({ delaySeconds: 2, togetherSeconds: 9, savedSeconds: 5, peakCpuPercent: 80 });
  expect((await past(first, 'fit a b')).stdout).toContain('b must wait 2s to run beside a');
  expect(await fit({ a: log(10, 10, 50), b: log(10, 10, 80, 10, 10) })).toMatchObject({ delaySeconds: 1 });
});

test('folders, aggregates, the threshold and the step', async () => {
  const files = { 'a/1': log(80, 10, 10), 'a/2': log(20, 70), b: log(40) };
  expect(await fit(files)).toMatchObject({ delaySeconds: 2 });
  expect(await fit(files, ' --aggregate mean')).toMatchObject({ delaySeconds: 0 });
  expect(await fit(files, ' --threshold 45 --step 10s')).toMatchObject({ delaySeconds: 30, savedSeconds: 0 });
});

test('memory must fit too', async () => {
  const files = { a: log('10 60', '10 20'), b: log('10 40') };
  expect(await fit(files)).toMatchObject({ delaySeconds: 1, peakMemoryPercent: 60 });
  expect(await fit(files, ' --no-memory')).toMatchObject({ delaySeconds: 0 });
});

test('cores meet percent only once the machine is known', async () => {
  const files = { a: log('time,cores', '0,3', '2,1'), b: log(50) };
  expect(await past(files, 'fit a b')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: a:2: .*--machine-cpu.*\n$/),
  });
  expect(await fit(files, ' --machine-cpu 4')).toMatchObject({ delaySeconds: 2 });
});

test('import prints only runs on standard output, and takes one job of a history', async () => {
  const line = (job: string) => `{"job":"${job}","step":1,"cpu":[2,1]}\n`;
  expect(await past({}, 'import --job unit --machine-cpu 4 -', log(50, 25))).toMatchObject({
    code: 0,
    stdout: line('unit'),
  });
  const files = { h: line('unit') + line('lint') };
  expect((await past(files, 'import --job lint h')).stdout).toBe(line('lint'));
  expect((await past(files, 'import --job e2e h')).stderr).toContain('no job "e2e", only "unit", "lint"');
});

test('the API server takes imported profiles, and they read back', async () => {
  const cluster = await startControlPlane({ crds: true });
  onTestFinished(() => cluster.stop());
  const history = log('{"job":"no","step":2,"cpu":[2,0],"memory":[64,64]}', '{"job":"shop/unit","step":1,"cpu":[1]}');
  await cluster.kubectl(['apply', '--filename=-'], await cluster.past(['import', '-', '-o', 'yaml'], history));
  expect((await cluster.client.list(TEST_PROFILES)).map(fromTestProfile)).toMatchObject([
    { key: 'no', runs: [{ stepSeconds: 2, cpuCores: [2, 0], memoryBytes: [2 ** 26, 2 ** 26] }] },
    { key: 'shop/unit', runs: [{ cpuCores: [1] }] },
  ]);
});
