import { ANNOTATIONS } from '../../../src/api/names.ts';
import { PODS } from '../../../src/kube/resources.ts';
import { sleep } from '../../../src/kube/time.ts';
import { pod } from '../builders.ts';
import { named, preparedPod } from '../prepared.ts';
import type { Stage } from './stage.ts';

const GIVE_UP_SECONDS = 90;

/** Ends the leader, and times how long it is until PAST has released, planned and bound a pod made after that. */
export async function secondsToResume(stage: Stage, how: 'kill' | 'stop'): Promise<number> {
  const { cluster, kubelet, workload } = stage;
  const annotations = { [ANNOTATIONS.profile]: 'resume' };
  const template = await preparedPod(
    cluster,
    pod(workload.namespace, 'resume', { cpu: 0.1, memory: '1Mi', seconds: 0, annotations }),
  );
  const { daemon } = await stage.past.leader();
  const endedSeconds = Date.now() / 1000;
  const prefix = `after-${Math.round(endedSeconds)}`;
  const restarted = daemon[how]().then(() => daemon.start());
  const planned = () =>
    [...kubelet.plays.values()].find(
      ({ pod: { metadata } }) =>
        metadata!.name!.startsWith(prefix) && metadata!.annotations?.[ANNOTATIONS.plannedStart],
    );
  // More than one, since kube-scheduler binds a pod by itself if its call goes to the replica that has gone.
  for (let count = 0; !planned() && count < 4 * GIVE_UP_SECONDS; count++) {
    await sleep(0.25);
    await cluster.client.create(PODS, named(template, `${prefix}-${count}`));
  }
  await restarted;
  return (planned()?.boundSeconds ?? Infinity) - endedSeconds;
}
