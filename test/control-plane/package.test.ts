// The package as users get it, installed outside the checkout. Its source is a copy of the working tree.
import { cpSync, existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { pod } from '../support/builders.ts';
import { storeProfile } from '../support/ci-profiles.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { run } from '../support/processes.ts';
import { ROOT, tool } from '../support/tools.ts';

// `npm test --silent` would pass its log level on, and hide errors.
const QUIETLY = ['--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];

let cluster: ControlPlane;
let source: string;

beforeAll(async () => {
  cluster = await startControlPlane({ crds: true });
  await storeProfile(cluster.client, pod('default', 'job'), 'shop/unit', { test: [0.5, 100] });
  source = join(cluster.dir, 'source');
  const files = await run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of files.split('\0').filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(source, file));
  const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '--no-verify', '--message=test']])
    await run('git', args, { cwd: source });
  // Spares `npm pack` an install. The git URL gets none of it.
  symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
});
afterAll(() => cluster?.stop());

async function expectToWork(bin: string, modules: string): Promise<void> {
  const options = { cwd: cluster.dir, env: { ...cluster.env, PATH: bin + delimiter + process.env.PATH } };
  expect(await run(join(bin, 'past'), ['simulate'], options)).toMatch(/PAST/);
  expect(await run(tool('kubectl'), ['past', 'profiles'], options)).toMatch(/shop\/unit +6 +Trusted/);
  expect(await run(tool('kubectl'), ['past', '--help'], options)).toContain('Usage: kubectl past');
  expect(readdirSync(modules)).not.toContain('@kubernetes');
}

test('from npm pack, installed globally', async () => {
  const prefix = join(cluster.dir, 'global');
  await run('npm', ['pack', `--pack-destination=${cluster.dir}`, ...QUIETLY], { cwd: source });
  const archive = readdirSync(cluster.dir).find((name) => name.endsWith('.tgz'))!;
  await run('npm', ['install', '--global', `--prefix=${prefix}`, ...QUIETLY, `./${archive}`], { cwd: cluster.dir });
  const installed = join(prefix, 'lib/node_modules/past-scheduler');
  await expectToWork(join(prefix, 'bin'), join(installed, 'node_modules'));

  // Each of these loads modules or files that the others do not.
  const past = (...args: string[]) => run(join(prefix, 'bin/past'), args, { cwd: cluster.dir });
  for (const command of ['operator', 'import', 'ui']) expect(await past(command, '--help')).toContain('Options:');
  expect(await past('simulate', '--runs=4', '--output=html')).toContain('<script');
  const chart = join(installed, 'charts/past-scheduler');
  expect(
    await cluster.helm([
      'install',
      'past',
      chart,
      '--namespace=past-system',
      '--create-namespace',
      '--set=crds.install=false',
    ]),
  ).toContain('deployed');
});

test('a global install of a git URL, which npm would leave broken, is refused with the way round', async () => {
  const args = ['install', '--global', `--prefix=${join(cluster.dir, 'refused')}`, `git+${pathToFileURL(source)}`];
  await expect(run('npm', [...args, ...QUIETLY], { cwd: cluster.dir })).rejects.toThrow('npm pack GIT_URL');
});

test('from a git URL', async () => {
  const project = join(cluster.dir, 'project');
  mkdirSync(project);
  await run('npm', ['install', `--prefix=${project}`, ...QUIETLY, `git+${pathToFileURL(source)}`], { cwd: project });
  await expectToWork(join(project, 'node_modules/.bin'), join(project, 'node_modules'));
});
