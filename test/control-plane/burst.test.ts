// 200 prepared pods at once, through the real kube-scheduler, the extender and both gates.
import { expect, onTestFinished, test } from 'vitest';
import { toSeconds } from '../../src/api/duration.ts';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { groupBy, highest } from '../../src/profile/statistics.ts';
import { inParallel, startControlPlane } from '../support/control-plane.ts';
import type { Play } from '../support/fake-kubelet.ts';
import { startPast } from '../support/past.ts';
import { ENFORCED, named, profiledPod } from '../support/prepared.ts';
import { until } from '../support/wait.ts';

const POD_COUNT = 200;
// Two peaks fit a node, and three do not.
const NODE_CORES = 8;
const PEAK_CORES = 3.25;
const BUSY_SECONDS = 4;
const CURVE = [...Array(BUSY_SECONDS).fill(PEAK_CORES), ...Array(6).fill(0.05)];

/** The longest that any node had three tests within their first `seconds`, counted from when PAST let each go. */
function threeAtOnceSeconds(plays: Play[], seconds: number): number {
  const nodes = [...groupBy(plays, ({ pod }) => pod.spec!.nodeName).values()];
  return highest(
    nodes.flatMap((own) => {
      const starts = own.map(({ pod }) => toSeconds(pod.metadata!.annotations![ANNOTATIONS.go]!)).sort((a, b) => a - b);
      return starts.slice(2).map((start, index) => starts[index]! + seconds - start);
    }),
  );
}

test.each([
  // Plans are made in whole seconds.
  { aggregate: 'Max', allowedSeconds: 1 },
  // The default also spends the 5% slowdown that it is allowed: three peaks for 2 s cost a run 0.36 s of its 10.
  { aggregate: 'Forecast', allowedSeconds: 3 },
])('200 pods at once overbook no node under $aggregate', async ({ aggregate, allowedSeconds }) => {
  const cluster = await startControlPlane();
  onTestFinished(() => cluster.stop());
  await cluster.addNodes(40, { cpu: NODE_CORES });
  const kubelet = await cluster.startKubelet();
  await startPast(cluster, { planner: { aggregate } });
  const namespace = await cluster.namespace('burst', ENFORCED);
  const curves = Array(5).fill({ stepSeconds: 1, cpuCores: CURVE, memoryBytes: [] });
  const template = await profiledPod(cluster, namespace, 'burst', curves, { cpu: PEAK_CORES, seconds: CURVE.length });

  const pods = Array.from({ length: POD_COUNT }, (_, index) => named(template, `pod-${index}`));
  await inParallel(pods, (pod) => cluster.client.create(PODS, pod), 50);
  const started = () => [...kubelet.plays.values()].filter((play) => play.startedSeconds);
  await until('every pod to start', () => started().length === POD_COUNT, { timeoutSeconds: 180 });

  expect(threeAtOnceSeconds(started(), BUSY_SECONDS)).toBeLessThanOrEqual(allowedSeconds);
  // Three did share a node, so it was the plan that kept their peaks apart, and not their requests.
  expect(threeAtOnceSeconds(started(), CURVE.length)).toBeGreaterThan(0);
});
