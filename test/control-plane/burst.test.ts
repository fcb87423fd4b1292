// 200 pods at once, through the webhook, the real kube-scheduler and the extender.
import { expect, onTestFinished, test } from 'vitest';
import { OPTIONS } from '../../src/api/adoption.ts';
import { toSeconds } from '../../src/api/duration.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { groupBy, highest } from '../../src/profile/statistics.ts';
import { toTestProfile } from '../../src/profile/stored.ts';
import { pod } from '../support/builders.ts';
import { inParallel, startControlPlane } from '../support/control-plane.ts';
import type { Play } from '../support/fake-kubelet.ts';
import { startPast } from '../support/past.ts';
import { until } from '../support/wait.ts';

const POD_COUNT = 200;
const NODE_CORES = 8;
// Two peaks fit a node, and three do not. The requests that PAST sets would let seven start together.
const PEAK_CORES = 3.25;
const BUSY_SECONDS = 4;
const CURVE = [...Array(BUSY_SECONDS).fill(PEAK_CORES), ...Array(6).fill(0.05)];

/** The longest that a node had three peaks at once, given the tests' starts on it. */
function overbookedSeconds(starts: number[]): number {
  const sorted = starts.toSorted((a, b) => a - b);
  return highest(sorted.slice(2).map((start, index) => sorted[index]! + BUSY_SECONDS - start));
}

const worstNode = (plays: Play[], startOf: (play: Play) => number) =>
  highest(
    [...groupBy(plays, (play) => play.pod.spec!.nodeName).values()].map((own) => overbookedSeconds(own.map(startOf))),
  );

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
  const past = await startPast(cluster, { planner: { aggregate } });
  const namespace = await cluster.namespace('burst', { [LABELS.mode]: 'enforce', [OPTIONS.initGate]: 'true' });

  const declared = { cpuCores: PEAK_CORES, memoryBytes: 2 ** 28 };
  const run = {
    stepSeconds: 1,
    cpuCores: CURVE,
    memoryBytes: [],
    outcome: 'complete' as const,
    declared,
    startLagSeconds: 0,
  };
  await cluster.client.create(
    TEST_PROFILES,
    toTestProfile({ namespace, key: 'burst', runs: Array.from({ length: 5 }, () => ({ ...run })) }),
  );
  const podOf = (name: string) =>
    pod(namespace, name, { cpu: PEAK_CORES, seconds: CURVE.length, annotations: { [ANNOTATIONS.profile]: 'burst' } });
  await until('the webhook to size pods from the profile', async () => {
    const { spec } = await cluster.client.create(PODS, podOf('trial'), { query: { dryRun: 'All' } });
    return spec!.containers[0]!.resources!.requests!.cpu !== '3250m';
  });

  const names = Array.from({ length: POD_COUNT }, (_, index) => `pod-${index}`);
  await inParallel(names, (name) => cluster.client.create(PODS, podOf(name)), 50);
  const started = () => [...kubelet.plays.values()].filter((play) => play.startedSeconds);
  await until('every pod to start', () => started().length === POD_COUNT, { timeoutSeconds: 180 });

  const plays = started();
  const opened = (play: Play) => toSeconds(play.pod.metadata!.annotations![ANNOTATIONS.go]!);
  expect(new Set(plays.map((play) => play.pod.spec!.schedulerName))).toEqual(new Set(['past']));
  expect(worstNode(plays, opened)).toBeLessThanOrEqual(allowedSeconds);
  // Without the init gate's delays, the same bindings would have overbooked.
  expect(worstNode(plays, (play) => play.boundSeconds)).toBeGreaterThan(allowedSeconds);
  expect(past.warnings()).toEqual([]);
});
