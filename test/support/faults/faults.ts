// The faults. Each resolves once it is over, and PAST is left to recover by itself.
import type { V1Pod } from '@kubernetes/client-node';
import { NODES, pathOf, PODS, refOf } from '../../../src/kube/resources.ts';
import { sleep } from '../../../src/kube/time.ts';
import { hasEnded } from '../../../src/pods/lifecycle.ts';
import type { Operator } from '../past.ts';
import { until } from '../wait.ts';
import { pick, type Random } from '../random.ts';
import { CLOCKS_SECONDS, type Stage } from './stage.ts';
import type { SourceState } from './usage.ts';
import { kindOf } from './workload.ts';

export type Fault = (stage: Stage, random: Random) => Promise<unknown>;

/** It comes back on a machine with another clock. */
async function replace(stage: Stage, { daemon }: Operator, random: Random): Promise<void> {
  daemon.spec.env!.CLOCK_SECONDS = String(pick(CLOCKS_SECONDS, random));
  await daemon.start();
  await stage.past.leader();
}

async function deletePod(stage: Stage, pod: V1Pod, gracePeriodSeconds?: number): Promise<void> {
  const uid = pod.metadata!.uid!;
  const wasInterrupted = stage.interrupted.has(uid);
  // If no answer comes, the deletion may still have happened.
  stage.interrupted.add(uid);
  const body = { preconditions: { uid }, gracePeriodSeconds };
  const path = pathOf(PODS, refOf(pod));
  const deleted = await stage.cluster.client.call<V1Pod>('DELETE', path, body).catch(() => undefined);
  if (deleted && hasEnded(deleted) && !wasInterrupted) stage.interrupted.delete(uid);
}

function usageFault(state: SourceState): Fault {
  return async (stage, random) => {
    stage.sources = state;
    await sleep(5 + 5 * random());
    stage.sources = 'up';
  };
}

/** Faults of one lane follow each other, and the lanes run at once. */
export const LANES: Record<string, Fault>[] = [
  {
    async 'leader killed'(stage, random) {
      const leader = await stage.past.leader();
      await leader.daemon.kill();
      await replace(stage, leader, random);
    },

    async 'leader killed between filter and bind'(stage, random) {
      let killed: Operator | undefined;
      stage.switchboard.beforeBind = async () => {
        const leader = await stage.past.leader();
        await leader.daemon.kill();
        killed = leader;
      };
      await replace(stage, await until('a bind', () => killed, { timeoutSeconds: 180 }), random);
    },

    async 'leader paused past its Lease'(stage, random) {
      const leader = await stage.past.leader();
      leader.daemon.pause();
      await stage.past.leader(stage.past.operators.filter((operator) => operator !== leader));
      await sleep(2 * random());
      leader.daemon.resume();
    },

    async 'API server restarted'(stage) {
      await stage.cluster.apiServer.restart();
    },
  },
  {
    async 'scheduler restarted'({ past }, random) {
      // A scheduler that is killed keeps its Lease, and the next one waits for that to lapse.
      await (random() < 0.5 ? past.scheduler.kill() : past.scheduler.stop());
      await keepSchedulerUp(past.scheduler);
      await sleep(20);
    },

    async 'watches reset'({ links }) {
      for (const link of links) link.reset();
    },

    async 'watches gone silent'({ links }, random) {
      pick(links, random).silence();
      await sleep(10);
    },
  },
  {
    'usage sources down': usageFault('down'),
    'usage sources slow': usageFault('slow'),
    'usage sources return rubbish': usageFault('rubbish'),
  },
  {
    async 'pods deleted'(stage, random) {
      const tests = [...stage.workload.pods.values()].filter(kindOf);
      // Most pods here ended long ago. Those that still matter are live, or hold a result that is not recorded yet.
      const live = tests.filter((pod) => !hasEnded(pod) || pod.metadata!.finalizers?.length);
      for (const from of [live, live, live, tests]) if (from.length > 0) await deletePod(stage, pick(from, random));
    },

    async 'node deleted'(stage, random) {
      const { client } = stage.cluster;
      const name = pick([...stage.nodes], random);
      stage.nodes.delete(name);
      await until('the node to go', () => client.delete(NODES, { name }).then(() => true));
      await sleep(2);
      // As Kubernetes' pod garbage collector does, a minute later.
      const pods = await until('its pods', () => client.list(PODS, { fieldSelector: `spec.nodeName=${name}` }));
      for (const pod of pods) await deletePod(stage, pod, 0);
      await until('another node', () => stage.addNodes(1).then(() => true));
      await sleep(5);
    },
  },
];

/** kube-scheduler exits when it loses its Lease or cannot reach the API server at start. A kubelet would restart it. */
export async function keepSchedulerUp(scheduler: Stage['past']['scheduler']): Promise<void> {
  await until('the scheduler', () => scheduler.start());
}
