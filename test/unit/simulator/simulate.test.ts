import { describe, expect, test } from 'vitest';
import { autoscaled } from '../../../src/simulator/autoscaler.ts';
import { type Arriving, type Scenario, simulate } from '../../../src/simulator/simulate.ts';
import { drawBacklog, splitRuns } from '../../../src/simulator/workloads.ts';
import { readHistory } from '../../../src/usage/files/history.ts';
import { GIB, run } from '../profile/runs.ts';

const { history, unseen } = splitRuns(await readHistory(`${import.meta.dirname}/../../../data/ci-suites.jsonl`));
const BACKLOG: Scenario = {
  history,
  workload: drawBacklog(unseen, 400),
  nodes: 2,
  nodeSize: { cpuCores: 8, memoryBytes: 16 * GIB },
};

describe('the machine', () => {
  const asking = (id: string, requestCores: number, cores: number, gib = 1): Arriving => ({
    id,
    job: id,
    atSeconds: 0,
    run: run(10, cores, { gib, declared: { cpuCores: requestCores, memoryBytes: 0 } }),
  });
  const play = (workload: Arriving[], conditions = {}) =>
    simulate(
      { history: [], workload, nodes: 1, nodeSize: { cpuCores: 4, memoryBytes: 4 * GIB }, conditions },
      'declared',
    );
  const ends = (...args: Parameters<typeof play>) => play(...args).runs.map(({ endSeconds }) => +endSeconds.toFixed(6));

  test('slows every run by demand over cores', () => {
    expect(ends([asking('a', 1, 4), asking('b', 1, 2)])).toEqual([15, 15]);
  });

  test('divides cores by request, if asked to', () => {
    expect(ends([asking('a', 3, 3), asking('b', 1, 2)], { sharing: 'weighted' })).toEqual([10, 15]);
  });

  test('keeps requests within allocatable, and adds the start latency', () => {
    expect(ends([asking('a', 3, 1), asking('b', 3, 1)], { startLatencySeconds: 2 })).toEqual([12, 24]);
  });

  test('counts memory overruns and node-hours', () => {
    const { measures } = play([asking('a', 1, 1, 3), asking('b', 1, 1, 3)]);
    expect(measures).toMatchObject({ memoryOverruns: 1, nodeHours: 10 / 3600, utilisation: 0.5 });
  });
});

describe('an autoscaled pool', () => {
  const GROUP = { leastNodes: 0, mostNodes: 3, startupSeconds: 100, unneededSeconds: 60 };

  test('is paid for from each order to each removal, and sleeps through a gap of years', () => {
    const whole = run(50, 4, { declared: { cpuCores: 4, memoryBytes: 0 } });
    const workload = [5, 5, 1e9 + 5].map((atSeconds, index) => ({ id: `${index}`, job: 'a', atSeconds, run: whole }));
    const nodeSize = { cpuCores: 4, memoryBytes: GIB };
    const { runs, measures } = simulate(
      { history: [], workload, nodes: 0, nodeSize, scaling: autoscaled(GROUP) },
      'declared',
    );
    expect(runs.map(({ startSeconds }) => startSeconds)).toEqual([110, 110, 1e9 + 110]);
    // Two nodes from the scan at 10 s until a minute after they were last needed, and one until its run ends.
    expect(measures.nodeHours * 3600).toBeCloseTo(2 * 200 + 150);
    expect(measures.mostNodes).toBe(2);
  });

  function costAgainstStock(nodes: number) {
    const scenario = { ...BACKLOG, nodes, scaling: autoscaled({ ...GROUP, leastNodes: nodes }) };
    const { measures } = simulate(scenario);
    expect(measures.mostNodes).toBe(3);
    return measures.nodeHours / simulate(scenario, 'peak').measures.nodeHours;
  }

  test('grows to its limit for gated pods, and costs less than under stock', () => {
    expect(costAgainstStock(1)).toBeLessThan(0.75);
  });

  test('costs the same as under stock for pods that find no node, since they keep their requests', () => {
    expect(costAgainstStock(0)).toBeCloseTo(1, 1);
  });
});

describe('the bundled recordings', () => {
  test('finish much sooner than with peak requests or the Max aggregate, within the promises', () => {
    const { measures } = simulate(BACKLOG);
    const max = simulate({ ...BACKLOG, planner: { aggregate: 'Max' } }).measures;
    expect(simulate(BACKLOG, 'peak').measures.makespanSeconds / measures.makespanSeconds).toBeGreaterThan(1.45);
    expect(max.makespanSeconds / measures.makespanSeconds).toBeGreaterThan(1.15);
    expect(measures.p99Slowdown).toBeLessThanOrEqual(1.05);
    expect(measures.memoryOverruns).toBe(0);
  });

  test.each([false, true])(
    'keep the promises under usage lag, start latency and weighted sharing (init gate: %s)',
    (initGate) => {
      const conditions = { usageLagSeconds: 15, startLatencySeconds: 2, sharing: 'weighted' } as const;
      const { measures } = simulate({ ...BACKLOG, conditions, initGate });
      expect(measures.utilisation).toBeGreaterThan(0.8);
      expect(measures.p99Slowdown).toBeLessThanOrEqual(1.05);
      expect(measures.memoryOverruns).toBe(0);
    },
  );

  test('keep them with no history at all', () => {
    const { measures } = simulate({ ...BACKLOG, history: [] });
    expect(measures.p99Slowdown).toBeLessThanOrEqual(1.05);
    expect(measures.memoryOverruns).toBe(0);
  });

  test('get the same early decisions whatever happens later', () => {
    const scenario = { ...BACKLOG, workload: BACKLOG.workload.slice(0, 80) };
    const { runs } = simulate(scenario);
    const cutSeconds = 100;
    const workload = runs.map(({ id, job, atSeconds, run: played, startSeconds }) => {
      const seen = Math.max(0, Math.floor(cutSeconds - startSeconds) + 1);
      const rewrite = (series: readonly number[]) =>
        series.flatMap((value, step) => (step < seen ? value : [value / 2, 0]));
      return {
        id,
        job,
        atSeconds,
        run: { ...played, cpuCores: rewrite(played.cpuCores), memoryBytes: rewrite(played.memoryBytes) },
      };
    });
    const decisions = (played: typeof runs, until: number) =>
      played
        .filter(({ startSeconds }) => startSeconds <= until)
        .map(({ id, node, startSeconds }) => [id, node, startSeconds]);
    const other = simulate({ ...scenario, workload }).runs;
    expect(decisions(other, cutSeconds)).toEqual(decisions(runs, cutSeconds));
    expect(decisions(other, Infinity)).not.toEqual(decisions(runs, Infinity));
  });
});
