// `past assess` against a real Prometheus, backfilled with the bundled recordings played five times slower.
import { join } from 'node:path';
import { readHistory } from '../../src/usage/files/history.ts';
import { cadvisorSeries, kubeStateSeries, type MadeUpPod, nodeSeries } from '../../test/support/past-pods.ts';
import { seededRandom } from '../../src/planner/random.ts';
import { startPrometheus } from '../../test/support/prometheus.ts';
import { ROOT } from '../../test/support/tools.ts';
import type { Stopwatch } from './stopwatch.ts';

const SIZES = [20, 600];
const GIBIBYTE = 2 ** 30;

export async function assess(stopwatch: Stopwatch): Promise<void> {
  const recordings = await readHistory(join(ROOT, 'data/ci-suites.jsonl'));
  const nowSeconds = Math.floor(Date.now() / 1000);
  const beginSeconds = nowSeconds - 12 * 3600;
  const podOf = (count: number, index: number): MadeUpPod => {
    const { job, run } = recordings[index % recordings.length];
    const createdSeconds = beginSeconds + 3600 * (1 + Math.floor((10 * index) / count));
    const requests = { cpuCores: 4, memoryBytes: 2 * GIBIBYTE };
    return {
      namespace: `ci-${count}`,
      name: `${job}-${index}`,
      owner: { kind: 'Job', name: `${job}-${29_000_000 + index}` },
      phase: 'Succeeded',
      createdSeconds,
      startedSeconds: createdSeconds + 20,
      containers: { test: { run: { ...run, stepSeconds: 5 * run.stepSeconds }, requests } },
    };
  };
  const pods = SIZES.flatMap((count) => Array.from({ length: count }, (_, index) => podOf(count, index)));
  const random = seededRandom(2);
  const history = [
    ...pods.flatMap((pod) => [...cadvisorSeries(pod, nowSeconds, random), ...kubeStateSeries(pod, nowSeconds)]),
    ...nodeSeries({ cpuCores: 16, memoryBytes: 64 * GIBIBYTE }, beginSeconds, nowSeconds),
  ];
  const prometheus = await startPrometheus({ history });
  try {
    for (const count of SIZES)
      await stopwatch.time(`assess, ${count} pods`, `assess --prometheus ${prometheus.url} -n ci-${count} --since 1d`);
  } finally {
    await prometheus.stop();
  }
}
