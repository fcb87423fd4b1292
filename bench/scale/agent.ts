// What the node agent costs with 100 pods. Needs root on Linux.
//
// Method: real cgroups, laid out as the kubelet does, each pod with an idle sandbox and a container whose process
// wakes four times a second, so that the agent can skip none. The built agent runs with the chart's Node flags, and the
// operator's own source reads all 100 pods over mTLS every second. After 10 s of warm-up, its CPU time is taken from
// /proc over the next 130 s, long enough to fill its buffer.
import { randomBytes, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sleep } from '../../src/kube/time.ts';
import { AgentSource } from '../../src/usage/agent.ts';
import { issueKeys, startAgent } from '../../test/support/agent.ts';
import { REMOVE_CGROUPS } from '../../test/support/node/local.ts';
import { Sandbox } from '../../test/support/processes.ts';
import { ROOT } from '../../test/support/tools.ts';
import type { Figure } from '../main.ts';
import { cpuSecondsOf, peakMebibytesOf } from './process.ts';

const DAEMON_SET = readFileSync(join(ROOT, 'charts/past-scheduler/templates/agent.yaml'), 'utf8');
const NODE_FLAGS = /command: \[node, (.*), dist/.exec(DAEMON_SET)![1]!.split(', ');
const PODS = 100;
const WARM_UP_SECONDS = 10;

/** Arguments are `UID/CONTAINER_ID`. A read from a pipe that nobody writes to sleeps without starting a process. */
const START_PODS = `
cd /sys/fs/cgroup
[ -f cgroup.controllers ] && trees=. || trees="cpuacct memory"
mkfifo /run/quiet
for pod in "$@"; do
  (while :; do read -rt 0.25 <>/run/quiet; done) &
  for tree in $trees; do
    for folder in kubepods kubepods/burstable "kubepods/burstable/pod\${pod%/*}"; do
      mkdir -p "$tree/$folder"
      [ $tree != . ] || echo +memory >"$folder/cgroup.subtree_control"
    done
    mkdir "$tree/$folder/\${pod#*/}" "$tree/$folder/$(printf %064d $!)"
    echo $! >"$tree/$folder/\${pod#*/}/cgroup.procs"
  done
done
echo started
wait`;

export async function agent(seconds: number): Promise<Figure[]> {
  const pods = Array.from({ length: PODS }, (_, index) => ({
    uid: randomUUID(),
    namespace: 'ci',
    name: `pod-${index}`,
    node: 'node',
    containers: [{ name: 'test', id: randomBytes(32).toString('hex') }],
  }));
  const keys = await issueKeys();
  const sandbox = new Sandbox(REMOVE_CGROUPS);
  try {
    const paths = pods.map(({ uid, containers }) => `${uid}/${containers[0]!.id}`);
    const machine = sandbox.daemon('pods', {
      command: 'sh',
      args: [join(ROOT, 'test/support/node/isolate.sh'), sandbox.dir, 'bash', '-c', START_PODS, 'pods', ...paths],
      ready: (): boolean => machine.logs().includes('started'),
    });
    await machine.start();
    const program = [...NODE_FLAGS, join(ROOT, 'dist/agent/main.js')];
    const running = await startAgent(sandbox, program, `/proc/${machine.pid}/root/sys/fs/cgroup`);
    running.mount(keys.agent);
    await sleep(3);

    const source = new AgentSource({ addressOf: () => running.address, credentials: () => keys.operator });
    const poll = async (rounds: number) => {
      let complete = 0;
      for (let round = 0; round < rounds; round++) {
        const [read] = source.reads({ pods, nodes: ['node'], ending: new Set() });
        const [samples] = await Promise.all([read!.run(sandbox.signal), sleep(1)]);
        complete += samples.pods.filter(({ containers }) => containers?.test?.kernelPeakBytes).length;
      }
      return complete;
    };
    await poll(WARM_UP_SECONDS);
    const pid = running.daemon.pid!;
    const before = { cpuSeconds: cpuSecondsOf(pid), seconds: performance.now() / 1000 };
    const samples = await poll(seconds);
    const elapsedSeconds = performance.now() / 1000 - before.seconds;
    const cpuPercent = (100 * (cpuSecondsOf(pid) - before.cpuSeconds)) / elapsedSeconds;
    source.close();
    return [
      { name: `agent with ${PODS} pods: CPU`, value: cpuPercent, unit: '% of a core', atMost: 2 },
      { name: `agent with ${PODS} pods: peak memory`, value: peakMebibytesOf(pid), unit: 'MiB', atMost: 64 },
      { name: 'agent samples per pod and second', value: samples / PODS / elapsedSeconds, atLeast: 0.95 },
    ];
  } finally {
    await sandbox.close();
  }
}
