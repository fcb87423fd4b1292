// The other tests trust these parts to behave as the real ones do.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ANNOTATIONS, INIT_GATE_CONTAINER } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { pod } from '../support/builders.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import type { FakeKubelet } from '../support/fake-kubelet.ts';
import { ROOT } from '../support/tools.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let kubelet: FakeKubelet;
const namespace = 'default';
const statusOf = async (name: string) => (await cluster.client.get(PODS, { namespace, name }))?.status;

beforeAll(async () => {
  cluster = await startControlPlane({ scheduler: true });
  await cluster.addNodes(1);
  kubelet = await cluster.startKubelet();
});
afterAll(() => cluster?.stop());

test('the fake kubelet holds a pod at its init gate until the go annotation', async () => {
  const spec = { initContainers: [{ name: INIT_GATE_CONTAINER, image: 'past' }] };
  const ref = { namespace, name: 'gated' };
  await cluster.client.create(PODS, pod(namespace, ref.name, { seconds: 0.2, spec }));
  await until('the gate to run', async () => (await statusOf(ref.name))?.initContainerStatuses?.[0]?.state?.running);
  expect(kubelet.play(ref)?.startedSeconds).toBeUndefined();

  await cluster.client.patch(PODS, ref, { metadata: { annotations: { [ANNOTATIONS.go]: 'now' } } });
  await until('success', async () => (await statusOf(ref.name))?.phase === 'Succeeded');
  const { startedSeconds, endedSeconds } = kubelet.play(ref)!;
  expect(endedSeconds! - startedSeconds!).toBeGreaterThan(0.199);
});

test('the fake kubelet finishes a deletion, after an API server restart too', async () => {
  const ref = { namespace, name: 'deleted' };
  await cluster.client.create(PODS, pod(namespace, ref.name));
  await until('it to run', async () => (await statusOf(ref.name))?.phase === 'Running');
  const play = kubelet.play(ref)!;
  await cluster.apiServer.restart();
  await cluster.client.delete(PODS, ref);
  await until('it to go', async () => !(await statusOf(ref.name)));
  expect(play.ending).toEqual({ exitCode: 143 });
});

test('a sandbox leaves nothing behind when its owner is killed', async () => {
  const program = `
    const { Sandbox } = await import('./test/support/processes.ts');
    const sandbox = new Sandbox();
    const { pid } = await sandbox.daemon('sleep', { command: 'sleep', args: ['600'] }).start();
    console.log(JSON.stringify({ pid, dir: sandbox.dir }));`;
  const owner = spawn(process.execPath, ['--import=tsx', '--input-type=module', '-e', program], { cwd: ROOT });
  const { pid, dir } = JSON.parse(String(await once(owner.stdout, 'data')));
  expect(existsSync(dir)).toBe(true);
  owner.kill('SIGKILL');
  await until('the folder to go', () => !existsSync(dir));
  await until('the daemon to go', () => (expect(() => process.kill(pid, 0)).toThrow('ESRCH'), true));
});
