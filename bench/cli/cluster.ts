// The commands that read a cluster: first a nearly empty one, then one with 5,000 pods and 500 profiles.
import type { V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { pod } from '../../test/support/builders.ts';
import { storeProfile } from '../../test/support/ci-profiles.ts';
import { PAST_CLI } from '../../test/support/cluster.ts';
import { type ControlPlane, inParallel, startControlPlane } from '../../test/support/control-plane.ts';
import { startPast } from '../../test/support/past.ts';
import { ENFORCED } from '../../test/support/prepared.ts';
import { until } from '../../test/support/wait.ts';
import type { Figure } from '../main.ts';
import { testRun } from './files.ts';
import type { Stopwatch } from './stopwatch.ts';

const POD_COUNT = 5000;
const PROFILE_COUNT = 500;
const WAIT = JSON.stringify({
  reason: 'Cpu',
  message: 'Waiting for CPU',
  node: 'node-1',
  until: '2100-01-01T00:00:00Z',
});

const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);

/** Of five pods, two wait, two run and one has ended. */
function variantOf({ metadata, spec }: V1Pod, index: number, nodes: string[]): V1Pod {
  const waits = index % 5 < 2;
  const annotations = {
    ...metadata!.annotations,
    [ANNOTATIONS.profile]: `job-${Math.floor(index / 5) % PROFILE_COUNT}`,
    ...(waits ? { [ANNOTATIONS.waiting]: WAIT } : { [ANNOTATIONS.go]: new Date().toISOString() }),
  };
  const containers = [{ ...spec!.containers[0], command: [index % 5 === 4 ? 'true' : 'wait'] }];
  const place = waits ? {} : { nodeName: nodes[index % nodes.length], schedulingGates: [] };
  return {
    metadata: { namespace: metadata!.namespace, name: `pod-${index}`, labels: metadata!.labels, annotations },
    spec: { ...spec, containers, ...place },
  };
}

/** It serves until it is stopped, so this is wall-clock time in any case. */
async function timeUi({ sandbox, env }: ControlPlane, size: string): Promise<Figure> {
  const ui = sandbox.daemon('ui', { command: process.execPath, args: [PAST_CLI, 'ui'], env });
  const begunMs = performance.now();
  await ui.start();
  await until('the address of the page', () => ui.logs().includes('http://'));
  const value = (performance.now() - begunMs) / 1000;
  await ui.stop();
  return { name: `ui until it serves, ${size}`, value, unit: 's' };
}

async function timeReaders(stopwatch: Stopwatch, plane: ControlPlane, namespace: string, size: string): Promise<void> {
  const { env } = plane;
  const status = { env, atMost: 2, repeats: 3, prints: /pod-0/ };
  await stopwatch.time(`status, ${size}`, `status -n ${namespace}`, status);
  await stopwatch.time(`status -A -o json, ${size}`, 'status -A -o json', { ...status, repeats: 1 });
  await stopwatch.time(`profiles, ${size}`, `profiles -n ${namespace}`, { env, prints: /job-0/ });
  await stopwatch.time(`why, ${size}`, `why pod-0 -n ${namespace}`, { env, prints: /State/ });
  // It finds faults, since PAST's processes are not in pods here.
  await stopwatch.time(`doctor, ${size}`, 'doctor', { env, exitCode: 1, prints: /crds +ok/ });
  stopwatch.figures.push(await timeUi(plane, size));
}

export async function cluster(stopwatch: Stopwatch): Promise<void> {
  const plane = await startControlPlane();
  try {
    const { client, env } = plane;
    const nodes = await plane.addNodes(50, { cpu: 64, memory: '256Gi' });
    const kubelet = await plane.startKubelet();
    const past = await startPast(plane, { capacity: { enabled: false } });
    const namespace = await plane.namespace('ci', ENFORCED);
    const given = pod(namespace, 'pod-0', { cpu: 2, annotations: { [ANNOTATIONS.profile]: 'job-0' } });
    given.spec!.containers[0].env = upTo(20).map((index) => ({ name: `CI_VARIABLE_${index}`, value: 'x'.repeat(30) }));
    const learn = (index: number) => storeProfile(client, given, `job-${index}`, { test: [0.5, 100] }, 20);
    await learn(0);
    const prepared = await client.create(PODS, given);
    await timeReaders(stopwatch, plane, namespace, '1 pod');
    for (const count of [1, 100]) {
      stopwatch.sandbox.write('run.json', testRun(count, true));
      await stopwatch.time(`run, ${count} instant tests`, 'run -f run.json', { env, prints: /Every test succeeded/ });
    }
    for (const command of ['pause', 'resume']) await stopwatch.time(command, command, { env });

    // The pods are to stay as they are made, and the webhook is to be out of their way.
    await Promise.all([past.operators[0].daemon.kill(), past.scheduler.kill()]);
    await plane.kubectl(['delete', 'mutatingwebhookconfigurations', '--all']);
    await inParallel(upTo(PROFILE_COUNT).slice(1), learn);
    await inParallel(upTo(POD_COUNT).slice(1), (index) => client.create(PODS, variantOf(prepared, index, nodes)));
    const last = { namespace, name: `pod-${POD_COUNT - 1}` };
    const hasEnded = async () => (await client.get(PODS, last))?.status?.phase === 'Succeeded';
    await until('the last pod to end', hasEnded, { timeoutSeconds: 600 });
    kubelet.stop();
    await timeReaders(stopwatch, plane, namespace, `${POD_COUNT} pods`);
    await stopwatch.time(`release, ${(2 * POD_COUNT) / 5} waiting pods`, 'release', { env });
  } finally {
    await plane.stop();
  }
}
