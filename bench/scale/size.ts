import { PODS } from '../../src/kube/resources.ts';
import { MEBIBYTE } from '../../src/api/resources.ts';
import { DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { monotonicSeconds, sleep } from '../../src/kube/time.ts';
import { type ControlPlane, inParallel } from '../../test/support/control-plane.ts';
import { addAgentPods, serveAgents } from '../../test/support/fake-agents.ts';
import { startPast, writesOf } from '../../test/support/past.ts';
import { ENFORCED, named, profiledPod } from '../../test/support/prepared.ts';
import { until } from '../../test/support/wait.ts';
import { addRunningPods, longTests } from '../fill.ts';
import type { Figure } from '../main.ts';
import { cpuSecondsOf, peakMebibytesOf } from './process.ts';

/** Ten pods take a node's memory, so the others wait. */
const NODE = { cpu: 32, memory: '128Gi' };
const POD = { cpu: 4, memory: '12Gi' };
const PER_NODE = { running: 10, waiting: 5, profiles: 0.2 };
const QUIET_SECONDS = 5;
const IDLE_SECONDS = 60;

export async function size(cluster: ControlPlane, nodes: number, mostMebibytes: number): Promise<Figure[]> {
  const names = await cluster.addNodes(nodes, NODE);
  const port = await cluster.sandbox.port();
  const past = await startPast(cluster, { agent: { enabled: true, port } });
  const [operator] = past.operators;
  const namespace = await cluster.namespace('bench', ENFORCED);
  const tests = await longTests();
  const templates = await inParallel([...Array(PER_NODE.profiles * nodes).keys()], (index) => {
    const [job, curves] = tests[index % tests.length];
    return profiledPod(cluster, namespace, `${job}-${index}`, curves, POD);
  });

  await Promise.all([past.scheduler.stop(), operator.daemon.stop()]);
  await cluster.ensureDefaultAccount(DEFAULT_NAMESPACE);
  await addAgentPods(cluster, names);
  const running = { script: {}, startedSeconds: Date.now() / 1000, use: { cpuCores: 1, memoryBytes: 500 * MEBIBYTE } };
  await serveAgents(cluster, { port, sampledOf: () => running });
  await addRunningPods(cluster, templates, PER_NODE.running * nodes, PER_NODE.running);
  await inParallel([...Array(PER_NODE.waiting * nodes).keys()], (index) =>
    cluster.client.create(PODS, named(templates[index % templates.length], `waiting-${index}`)),
  );

  const begunSeconds = monotonicSeconds();
  await operator.daemon.start();
  const readySeconds = monotonicSeconds() - begunSeconds;
  await past.leader();
  const leadingSeconds = monotonicSeconds() - begunSeconds;
  const pid = operator.daemon.pid!;

  // Each wait is explained once, on its pod and in an Event.
  const isSettled = async () => {
    const writes = await writesOf(operator);
    await sleep(QUIET_SECONDS);
    return writes >= PER_NODE.waiting * nodes && writes === (await writesOf(operator));
  };
  await until('every wait to be explained', isSettled, { timeoutSeconds: 600 });
  const before = { writes: await writesOf(operator), cpuSeconds: cpuSecondsOf(pid) };
  await sleep(IDLE_SECONDS);
  const cpuPercent = (100 * (cpuSecondsOf(pid) - before.cpuSeconds)) / IDLE_SECONDS;

  const name = `${nodes} nodes`;
  const pods = (phase: string) => past.metric('past_pods', { phase });
  return [
    { name: `${name}: pods running`, value: await pods('running'), atLeast: PER_NODE.running * nodes },
    { name: `${name}: pods waiting`, value: await pods('gated'), atLeast: PER_NODE.waiting * nodes },
    {
      name: `${name}: nodes with usage`,
      value: await past.metric('past_usage_nodes', { source: 'agent' }),
      atLeast: nodes,
    },
    { name: `${name}: ready after`, value: readySeconds, unit: 's', atMost: 15 },
    { name: `${name}: planning after`, value: leadingSeconds, unit: 's' },
    { name: `${name}: peak memory`, value: peakMebibytesOf(pid), unit: 'MiB', atMost: mostMebibytes },
    { name: `${name}: idle CPU`, value: cpuPercent, unit: '% of a core' },
    { name: `${name}: idle writes`, value: (await writesOf(operator)) - before.writes, atMost: 0 },
  ];
}
