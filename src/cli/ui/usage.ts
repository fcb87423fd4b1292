import { messageOf } from '../../api/errors.ts';
import type { NodeSample, PodSample } from '../../api/usage.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { sleep } from '../../kube/time.ts';
import { groupBy, highest } from '../../profile/statistics.ts';
import type { Picture } from '../../report/live/picture.ts';
import { MetricsServerSource } from '../../usage/metrics-server.ts';
import { screen } from '../../usage/screen.ts';
import { sumOfAll } from '../../usage/source.ts';

const ANY_SIZE = { cpuCores: Infinity, memoryBytes: Infinity };

/** A node's own figure is drawn where every pod on it is in sight; otherwise, the sum of those that are. */
function takeIn(picture: Picture, pods: PodSample[], nodes: NodeSample[]): void {
  for (const sample of pods) picture.samplePod(sample);
  const byNode = new Map<string | undefined, (PodSample | NodeSample)[]>([
    ...groupBy(pods, ({ uid }) => picture.pods.get(uid)?.view.node),
    ...groupBy(nodes, ({ node }) => node),
  ]);
  for (const [node, samples] of byNode) {
    if (node === undefined) continue;
    picture.observe(node, {
      // A rate belongs to the middle of its window.
      atSeconds: highest(samples.map(({ fromSeconds, toSeconds }) => (fromSeconds + toSeconds) / 2)),
      cpuCores: sumOfAll(samples.map((sample) => sample.cpuCores)) ?? null,
      memoryBytes: sumOfAll(samples.map((sample) => sample.memoryBytes)) ?? null,
    });
  }
}

function explain(error: unknown): string {
  if (hasCode(error, 404)) return 'No observed usage: this cluster has no metrics-server.';
  if (hasCode(error, 403)) return 'No observed usage: you may not read it from metrics-server.';
  return `No observed usage: ${messageOf(error)}`;
}

/** Polls metrics-server. After each round, `onRound` gets the reason if nothing could be read. */
export async function followUsage(
  client: KubeClient,
  picture: Picture,
  wholeCluster: boolean,
  onRound: (trouble: string | undefined) => void,
  signal: AbortSignal,
): Promise<void> {
  const source = new MetricsServerSource(client);
  while (!signal.aborted) {
    const pods = [...picture.pods.values()].flatMap(({ view }) => (view.phase === 'running' ? view : []));
    const reads = source.reads({ pods, nodes: wholeCluster ? [...picture.nodes.keys()] : [], ending: new Set() });
    const results = await Promise.allSettled(reads.map((read) => read.run(signal)));
    const answers = results.flatMap((result) => (result.status === 'fulfilled' ? result.value : []));
    const nowSeconds = Date.now() / 1000;
    const isSound = (sample: PodSample | NodeSample): boolean => !screen(sample, ANY_SIZE, nowSeconds);
    takeIn(
      picture,
      answers.flatMap((answer) => answer.pods).filter(isSound),
      answers.flatMap((answer) => answer.nodes).filter(isSound),
    );
    picture.forgetObservations(nowSeconds);
    const failure = results.find((result) => result.status === 'rejected');
    onRound(failure && answers.length === 0 ? explain(failure.reason) : undefined);
    await sleep(source.intervalSeconds, signal);
  }
}
