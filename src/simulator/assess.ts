// How many nodes a namespace's past pods need under each policy, found by replaying them.
import { UserError } from '../api/errors.ts';
import { fitsWithin, maxResources, MEBIBYTE, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { Run } from '../profile/run.ts';
import { durationSeconds, meanCpuCores, peakMemoryBytes, workCoreSecondsOf } from '../profile/series.ts';
import { groupBy, highest, mean, median, quantile, sum } from '../profile/statistics.ts';
import type { Obstacle, PastRun } from './past-runs.ts';
import { type Arriving, type Policy, type Scenario, simulate, type Simulation, slowdownOf } from './simulate.ts';

const LEAST_TESTS = 10;
/** The earliest tests are only learned from. */
const HISTORY_SHARE = 1 / 3;
/** Samples are no finer than this, so a replay cannot tell smaller delays apart. */
const LEAST_DELAY_SECONDS = 30;
/** Right-sizing as the Vertical Pod Autoscaler does it: the 90th percentile of CPU and the peak of memory, plus 15%. */
const FLAT = { cpuQuantile: 0.9, margin: 1.15, runs: 32 };
/** kube-scheduler spreads pods without requests too. */
const LEAST_REQUESTS: Resources = { cpuCores: 0.001, memoryBytes: MEBIBYTE };
/** With fewer steps than this, a curve shows little more than its mean. */
export const COARSE_STEPS = 4;

export interface AssessOptions {
  nodeSize: Resources;
  /** Default: what the tests really waited for a node. */
  delaySeconds?: number;
  /** Whether right-sizing and PAST lower memory requests too. */
  lowerMemory: boolean;
  /** The most tests to replay: the latest. */
  maxRuns: number;
  onReplay?(policy: PolicyName, nodes: number): void;
}

export type PolicyName = 'declared' | 'flat' | 'past';

export interface Verdict {
  /** The fewest that keep to the delay with no memory overrun. Absent if no number does. */
  nodes?: number;
  /** Time from creation to end, beyond the run's own duration: waiting and slowdown together. */
  p95DelaySeconds: number;
  meanDelaySeconds: number;
  p99Slowdown: number;
  simulation: Simulation;
}

export interface Assessment {
  nodeSize: Resources;
  delaySeconds: number;
  replay: {
    fromSeconds: number;
    toSeconds: number;
    tests: number;
    jobs: number;
    learnedFrom: number;
    tooLarge: number;
  };
  policies: Record<PolicyName, Verdict>;
  /** Over all pods. A pod holds the larger of its CPU request and its use. */
  coreHours: { held: number; used: number; guessed: number; untouched: Partial<Record<Obstacle, number>> };
  /** What the samples can show. `coarseShare` is that of the tests' held core-hours. */
  samples: { spacingSeconds: number; coarseShare: number };
  /** Declared memory fills a node before the CPU that is really used does. */
  memoryBound: boolean;
}

export function assess(recorded: readonly PastRun[], options: AssessOptions): Assessment {
  const pods = markSingletons(recorded).sort((a, b) => a.createdSeconds - b.createdSeconds);
  const tests = pods.filter(({ obstacle }) => obstacle !== 'NoTest');
  if (tests.length < LEAST_TESTS) {
    const services = pods.length > tests.length ? `, beside ${pods.length - tests.length} of services` : '';
    throw new UserError(
      `a replay needs at least ${LEAST_TESTS} pods of tests, and that time has ${tests.length}${services}`,
    );
  }
  const fromSeconds =
    tests[Math.max(Math.floor(tests.length * HISTORY_SHARE), tests.length - options.maxRuns)]!.createdSeconds;
  const replayed = tests.filter(({ createdSeconds }) => createdSeconds >= fromSeconds);
  const taught = tests.filter((test) => test.whole).sort((a, b) => a.endedSeconds - b.endedSeconds);
  const history = taught.filter(({ endedSeconds }) => endedSeconds <= fromSeconds);
  const spacingSeconds = median(pods.flatMap((pod) => pod.spacingSeconds ?? []));

  const { nodeSize, lowerMemory } = options;
  const scenario: Omit<Scenario, 'nodes'> = {
    history: history.map(({ job, run }) => ({ job, run: forReplay(run, lowerMemory) })),
    workload: pods.flatMap((pod, index) =>
      pod.endedSeconds > fromSeconds ? arrivalOf(pod, index, fromSeconds, lowerMemory) : [],
    ),
    nodeSize,
    lowerMemory,
    conditions: {
      sampleSeconds: Math.max(15, spacingSeconds),
      usageLagSeconds: spacingSeconds / 2,
      sharing: 'weighted',
    },
  };
  const waitedSeconds = quantile(
    replayed.flatMap((test) => test.waitedSeconds ?? []),
    0.95,
  );
  const delaySeconds = options.delaySeconds ?? Math.max(LEAST_DELAY_SECONDS, waitedSeconds);
  const judged = new Set(replayed);
  const isJudged = ({ id }: Arriving): boolean => judged.has(pods[indexOf(id)]!);
  const mostNodes = Math.max(1, peakOverlap(pods, fromSeconds));
  const search = (name: PolicyName, policy: Policy, guess: number): Verdict =>
    fewestNodes(guess, mostNodes, delaySeconds, (nodes) => {
      options.onReplay?.(name, nodes);
      return judge(simulate({ ...scenario, nodes }, policy), isJudged);
    });

  const declared = search('declared', 'declared', mostNodes / 4);
  const sizes = rightSizes(replayed, taught, lowerMemory);
  const asDeclared = new Map(declared.simulation.runs.map(({ id, requests }) => [id, requests]));
  const flatPolicy = ({ id }: Arriving): Resources => ({ ...asDeclared.get(id)!, ...sizes.get(pods[indexOf(id)]!) });
  const flat = search('flat', flatPolicy, declared.nodes ?? mostNodes);
  const past = search('past', 'past', Math.min(declared.nodes ?? mostNodes, flat.nodes ?? mostNodes));

  const shareOfNode = (measure: (run: Run) => number, size: number): number =>
    sum(replayed.map(({ run }) => measure(run) * durationSeconds(run))) / size;
  return {
    nodeSize,
    delaySeconds,
    replay: {
      fromSeconds,
      toSeconds: highest(replayed.map(({ endedSeconds }) => endedSeconds)),
      tests: replayed.length,
      jobs: new Set(replayed.map(({ job }) => job)).size,
      learnedFrom: history.length,
      tooLarge: replayed.filter(({ run }) => !fitsWithin(needOf(run), nodeSize)).length,
    },
    policies: { declared, flat, past },
    coreHours: coreHoursOf(pods),
    samples: {
      spacingSeconds,
      coarseShare:
        heldCoreHours(tests.filter(({ run }) => run.cpuCores.length < COARSE_STEPS)) / (heldCoreHours(tests) || 1),
    },
    memoryBound:
      shareOfNode((run) => run.declared?.memoryBytes ?? 0, nodeSize.memoryBytes) >
      shareOfNode(meanCpuCores, nodeSize.cpuCores),
  };
}

/** PAST learns from one run for the next. */
function markSingletons(pods: readonly PastRun[]): PastRun[] {
  const byJob = groupBy(pods, ({ job }) => job);
  return pods.map((pod) => (byJob.get(pod.job)!.length > 1 ? pod : { ...pod, obstacle: pod.obstacle ?? 'RanOnce' }));
}

/** Pod names may be reused, so ids begin with the pod's position. */
function indexOf(id: string): number {
  return Number.parseInt(id, 10);
}

/** A pod that was already running comes with what was left of it. */
function arrivalOf(pod: PastRun, index: number, fromSeconds: number, lowerMemory: boolean): Arriving {
  const { run, createdSeconds, startedSeconds } = pod;
  const done = Math.min(
    run.cpuCores.length - 1,
    Math.floor(Math.max(0, fromSeconds - startedSeconds) / run.stepSeconds),
  );
  const rest = { ...run, cpuCores: run.cpuCores.slice(done), memoryBytes: run.memoryBytes.slice(done) };
  return {
    id: `${index} ${pod.name}`,
    job: pod.job,
    run: forReplay(rest, lowerMemory),
    atSeconds: Math.max(createdSeconds, fromSeconds),
    unmanaged: createdSeconds < fromSeconds || (pod.obstacle !== undefined && pod.obstacle !== 'RanOnce'),
    budgetSeconds: pod.budgetSeconds,
  };
}

/** The simulator's pods have one container. Lowering memory takes the agent, whose peaks the sampled ones stand in for. */
function forReplay(run: Run, lowerMemory: boolean): Run {
  return {
    ...run,
    containers: undefined,
    kernelPeakBytes: (lowerMemory && peakMemoryBytes(run)) || undefined,
    declared: run.declared && maxResources(run.declared, LEAST_REQUESTS),
  };
}

function needOf(run: Run): Resources {
  return maxResources(run.declared ?? NO_RESOURCES, { cpuCores: 0, memoryBytes: peakMemoryBytes(run) });
}

/** Each test's flat requests, from the runs of its job that had ended when it was created. */
function rightSizes(
  tests: readonly PastRun[],
  taught: readonly PastRun[],
  lowerMemory: boolean,
): Map<PastRun, Partial<Resources>> {
  const byJob = groupBy(taught, ({ job }) => job);
  const sizes = new Map<PastRun, Partial<Resources>>();
  // Where Docker does the work, the pod's own usage says little.
  for (const [job, own] of groupBy(
    tests.filter(({ obstacle }) => obstacle !== 'Docker'),
    (test) => test.job,
  )) {
    const all = byJob.get(job) ?? [];
    let ended = 0;
    for (const test of own) {
      while ((all[ended]?.endedSeconds ?? Infinity) <= test.createdSeconds) ended++;
      const runs = all.slice(Math.max(0, ended - FLAT.runs), ended).map(({ run }) => run);
      if (runs.length === 0) continue;
      const cpuCores = Math.max(
        LEAST_REQUESTS.cpuCores,
        FLAT.margin *
          quantile(
            runs.flatMap((run) => run.cpuCores),
            FLAT.cpuQuantile,
          ),
      );
      const memoryBytes = FLAT.margin * highest(runs.map(peakMemoryBytes));
      // Like PAST, it raises a memory request that is too low even where it may not lower one.
      const resizes = memoryBytes > 0 && (lowerMemory || memoryBytes > (test.run.declared?.memoryBytes ?? Infinity));
      sizes.set(test, resizes ? { cpuCores, memoryBytes } : { cpuCores });
    }
  }
  return sizes;
}

function judge(simulation: Simulation, isJudged: (run: Arriving) => boolean): Verdict {
  const runs = simulation.runs.filter(isJudged);
  const delays = runs.map(({ atSeconds, endSeconds, run }) =>
    Math.max(0, endSeconds - atSeconds - durationSeconds(run)),
  );
  return {
    p95DelaySeconds: quantile(delays, 0.95),
    meanDelaySeconds: mean(delays),
    p99Slowdown: quantile(runs.map(slowdownOf), 0.99),
    simulation,
  };
}

/** Doubles the guess until it is enough, then bisects: more nodes are taken never to do worse. */
function fewestNodes(
  guess: number,
  mostNodes: number,
  delaySeconds: number,
  replay: (nodes: number) => Verdict,
): Verdict {
  // The mean keeps a policy from sacrificing the slowest twentieth. The allowance is for rounding in the clock.
  const isEnough = ({ p95DelaySeconds, meanDelaySeconds, simulation }: Verdict): boolean =>
    Math.max(p95DelaySeconds, meanDelaySeconds) <= delaySeconds + 0.01 && simulation.measures.memoryOverruns === 0;
  let [tooFew, nodes] = [0, Math.ceil(guess)];
  let best = replay(nodes);
  while (!isEnough(best)) {
    if (nodes >= mostNodes) return best;
    [tooFew, nodes] = [nodes, Math.min(mostNodes, 2 * nodes)];
    best = replay(nodes);
  }
  while (nodes - tooFew > 1) {
    const middle = Math.ceil((tooFew + nodes) / 2);
    const verdict = replay(middle);
    if (isEnough(verdict)) [nodes, best] = [middle, verdict];
    else tooFew = middle;
  }
  return { ...best, nodes };
}

/** The most pods that existed at once. With as many nodes, each would have its own. */
function peakOverlap(pods: readonly PastRun[], fromSeconds: number): number {
  const changes = pods
    .filter(({ endedSeconds }) => endedSeconds > fromSeconds)
    .flatMap(({ createdSeconds, endedSeconds }) => [[createdSeconds, 1] as const, [endedSeconds, -1] as const]);
  let live = 0;
  return highest(changes.sort((a, b) => a[0] - b[0]).map(([, change]) => (live += change)));
}

function heldCoreHours(pods: readonly PastRun[]): number {
  return (
    sum(pods.map(({ run }) => Math.max(run.declared?.cpuCores ?? 0, meanCpuCores(run)) * durationSeconds(run))) / 3600
  );
}

function coreHoursOf(pods: readonly PastRun[]): Assessment['coreHours'] {
  const untouched: Assessment['coreHours']['untouched'] = {};
  for (const [obstacle, group] of groupBy(pods, (pod) => pod.obstacle))
    if (obstacle) untouched[obstacle] = heldCoreHours(group);
  return {
    held: heldCoreHours(pods),
    used: sum(pods.map(({ run }) => workCoreSecondsOf(run))) / 3600,
    guessed: heldCoreHours(pods.filter(({ guessed, obstacle }) => guessed && obstacle !== 'NoTest')),
    untouched,
  };
}
