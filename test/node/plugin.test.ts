// `kubectl past run` through kubectl itself, with the logs of real containers.
import { mkdtempSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect, test } from 'vitest';
import { API_VERSION } from '../../src/api/names.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { IMAGES } from '../support/node/cluster.ts';
import { sharedCluster } from '../support/node/shared.ts';
import { attempt, run } from '../support/processes.ts';
import { tool } from '../support/tools.ts';

const cluster = sharedCluster();

const NOISY = String.raw`
  for (let line = 0; line < 20000; line++) console.log('line', line, 'x'.repeat(1000));
  console.log('\x1b[31mexpected <1> & got "2"\x1b[0m \x07]]>\n::error::forged ##vso[task.complete]');
  process.exitCode = 3;`;

test("shows a failed test's log, tamed, even though the TestRun is to go as soon as it ends", async () => {
  await cluster.installPast({ agent: { enabled: true } });
  const namespace = await cluster.namespace('plugin');
  const bin = mkdtempSync(join(cluster.dir, 'bin-'));
  await run('chmod', ['+x', PAST_CLI]);
  symlinkSync(PAST_CLI, join(bin, 'kubectl-past'));
  const tests = [
    { name: 'good', image: IMAGES.node, command: ['sh', '-c', 'echo all is well'] },
    { name: 'bad', image: IMAGES.node, command: ['node', '-e', NOISY] },
  ];
  const spec = { ttlSecondsAfterFinished: 0, tests };
  const input = JSON.stringify({ apiVersion: API_VERSION, kind: 'TestRun', metadata: { generateName: 'ci-' }, spec });
  const junit = join(bin, 'junit.xml');
  const env = { ...cluster.env, PATH: bin + delimiter + process.env.PATH };
  const args = ['past', 'run', '-f', '-', '-n', namespace, '--junit', junit];
  const { code, stdout, stderr } = await attempt(tool('kubectl'), args, { input, env });

  expect(code, stdout + stderr).toBe(2);
  expect(stdout).toContain('Container test exited with code 3');
  expect(stdout).toContain('  | line 19999 x');
  expect(stdout).toContain('  | expected <1> & got "2" \uFFFD]]>\n  | ::error::forged # #vso[task.complete]\n');
  expect(stdout).not.toContain('all is well');
  expect(stdout.length).toBeLessThan(70_000);
  expect(readFileSync(junit, 'utf8')).toContain('expected &#60;1&#62; &#38; got');
});
