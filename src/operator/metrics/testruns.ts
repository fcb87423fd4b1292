import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { TestRun } from '../../api/testrun.ts';

export interface TestRunMetrics {
  finished: Counter<'phase'>;
  deadlines: Counter<'result'>;
  durationSeconds: Histogram;
}

export function testRunMetrics(registry: Registry, runs: () => Iterable<TestRun> = () => []): TestRunMetrics {
  const registers = [registry];
  const present: Gauge<'phase'> = new Gauge({
    name: 'past_testruns',
    help: 'TestRuns in the cluster, by phase.',
    labelNames: ['phase'],
    registers,
    collect() {
      present.reset();
      for (const { status } of runs()) present.inc({ phase: status?.phase ?? 'Pending' });
    },
  });
  return {
    finished: new Counter({
      name: 'past_testruns_finished_total',
      help: 'TestRuns that have finished: Succeeded, Failed or Cancelled.',
      labelNames: ['phase'],
      registers,
    }),
    deadlines: new Counter({
      name: 'past_testrun_deadlines_total',
      help: 'Deadlines of finished TestRuns: Met or Missed.',
      labelNames: ['result'],
      registers,
    }),
    durationSeconds: new Histogram({
      name: 'past_testrun_duration_seconds',
      help: "Time from a TestRun's creation, or its notBefore, to its finish.",
      buckets: [30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 21_600],
      registers,
    }),
  };
}
