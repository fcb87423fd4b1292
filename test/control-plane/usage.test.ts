// The operator and a real Prometheus, which is backfilled with the series of a pod that no kubelet ran.
import { expect, onTestFinished, test } from 'vitest';
import { toTimestamp } from '../../src/api/duration.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { profileName } from '../../src/api/testprofile.ts';
import { PODS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { durationSeconds } from '../../src/profile/series.ts';
import { fromTestProfile } from '../../src/profile/stored.ts';
import { pod } from '../support/builders.ts';
import { startControlPlane } from '../support/control-plane.ts';
import { startPast } from '../support/past.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { until } from '../support/wait.ts';

/** It would end the selector, were it not kept as text. */
const HERE = 'here\\"} or vector(1) #';

test('a run that ended while nobody led is learned from Prometheus, though the other sources are missing', async () => {
  const cluster = await startControlPlane({ crds: true });
  onTestFinished(() => cluster.stop());
  const [nodeName] = await cluster.addNodes(1);
  const namespace = await cluster.namespace('usage', { [LABELS.mode]: 'observe' });
  const [name, annotations] = ['unit.1', { [ANNOTATIONS.profile]: 'unit' }];
  const { spec } = await cluster.client.create(PODS, pod(namespace, name, { annotations, spec: { nodeName } }));
  const container = spec!.containers[0].name;

  // Two cores for 20 s and then one, beside a pod of the same name in another cluster.
  const started = Math.floor(Date.now() / 1000) - 40;
  const series = (metric: string, where: string, values: number[]) => ({
    name: metric,
    labels: { namespace, pod: name, container, cluster: where },
    samples: values.map((value, index) => [started + 10 * (index + 1), value] as const),
  });
  const history = [
    series('container_cpu_usage_seconds_total', HERE, [20, 40, 50, 60]),
    series('container_memory_working_set_bytes', HERE, [1e8, 3e8, 2e8, 2e8]),
    series('container_cpu_usage_seconds_total', 'elsewhere', [1, 2, 3, 4]),
  ];
  const prometheus = await startPrometheus({ history });
  onTestFinished(() => prometheus.stop());
  const terminated = { exitCode: 0, startedAt: toTimestamp(started), finishedAt: toTimestamp(started + 40) };
  const containerStatuses = [
    { name: container, image: 'busybox', imageID: '', ready: false, restartCount: 0, state: { terminated } },
  ];
  await cluster.client.patch(
    PODS,
    { namespace, name },
    { status: { phase: 'Succeeded', containerStatuses } },
    { subresource: 'status' },
  );

  const past = await startPast(cluster, {
    agent: { enabled: true },
    metricsServer: { enabled: true },
    prometheus: { url: prometheus.url, labels: { cluster: HERE } },
  });
  const profile = await until('the profile', () =>
    cluster.client.get(TEST_PROFILES, { namespace, name: profileName('unit') }),
  );
  const [run] = fromTestProfile(profile).runs;
  expect(durationSeconds(run)).toBe(40);
  expect(run.cpuCores).toEqual([2, 2, 1, 1].map((cores) => expect.closeTo(cores, 1)));
  expect(run.sampledPeakBytes).toBe(3e8);

  expect(await past.metric('past_usage_samples_total', { source: 'prometheus' })).toBe(4);
  await until('the missing API to be counted', () =>
    past.metric('past_usage_requests_total', { source: 'metrics-server', outcome: 'error' }),
  );
  expect(past.warnings().filter((line) => line.includes('could not read usage'))).toHaveLength(1);
});
