import { maxResources, NO_RESOURCES, type Resources } from '../api/resources.ts';
import { type PlannerSettings, plannerSettingsSchema } from '../api/settings/planner.ts';
import { Engine } from '../engine/engine.ts';
import type { PodView } from '../pods/views.ts';
import { ProfileLibrary } from '../profile/library.ts';
import type { Run } from '../profile/run.ts';
import { durationSeconds, peakCpuCores, peakMemoryBytes } from '../profile/series.ts';
import { sizeRequests } from '../profile/sizing.ts';
import { highest, mean, quantile, sum } from '../profile/statistics.ts';
import type { Conditions } from './cluster.ts';
import { ElasticCluster } from './elastic.ts';
import { SIMULATED_NAMESPACE, virtualPod } from './views.ts';

export interface Recorded {
  job: string;
  run: Run;
}

export interface Arriving extends Recorded {
  id: string;
  atSeconds: number;
  /** PAST leaves it to stock Kubernetes, with its declared requests. */
  unmanaged?: boolean;
  budgetSeconds?: number;
}

/**
 * - `past`: the engine, with requests sized from profiles.
 * - `declared`, `peak`: stock Kubernetes, with each run's declared requests or its job's highest use in the history.
 * - A function: stock Kubernetes, with the requests that it gives. They must not depend on the run's own samples.
 */
export type Policy = 'past' | 'declared' | 'peak' | ((arriving: Arriving) => Resources);

/** Sets up whatever adds and removes nodes. There is no engine under stock Kubernetes. */
export type Scaling = (cluster: ElasticCluster, engine: Engine | undefined) => void;

export interface Scenario {
  /** Oldest first. */
  history: readonly Recorded[];
  workload: readonly Arriving[];
  /** At the start. */
  nodes: number;
  nodeSize: Resources;
  scaling?: Scaling;
  planner?: Partial<PlannerSettings>;
  /** Samples default to the finest step in the history. */
  conditions?: Partial<Conditions>;
  /** Whether PAST's pods have an init gate, as those of TestRuns do. */
  initGate?: boolean;
  /** False keeps declared memory requests, as in a namespace that has not opted in. */
  lowerMemory?: boolean;
}

export interface Played extends Arriving {
  node: string;
  requests: Resources;
  startSeconds: number;
  endSeconds: number;
}

export interface Measures {
  /** From the first arrival to the last end. */
  makespanSeconds: number;
  meanWaitSeconds: number;
  meanTurnaroundSeconds: number;
  p99TurnaroundSeconds: number;
  /** The share of all cores that was in use over the makespan. */
  utilisation: number;
  /** A run's duration over its recorded one. */
  p99Slowdown: number;
  worstSlowdown: number;
  memoryOverruns: number;
  /**
   * What would be paid for. With scaling, each node from its order to its removal, within the makespan. Without, the time
   * for which nodes had a pod, as if empty ones were turned off.
   */
  nodeHours: number;
  mostNodes: number;
}

export interface Simulation {
  /** In the workload's order. */
  runs: Played[];
  measures: Measures;
}

/** Replays a workload on a cluster of equal nodes. The scheduler sees a run's samples only once they have happened. */
export function simulate(scenario: Scenario, policy: Policy = 'past'): Simulation {
  const { history, workload, nodeSize } = scenario;
  const finestSeconds = history.reduce((finest, { run }) => Math.min(finest, run.stepSeconds), Infinity);
  const conditions = { sampleSeconds: history.length > 0 ? Math.max(1, finestSeconds) : 1, ...scenario.conditions };
  const declaring = new Declaring(history, nodeSize);
  const past = policy === 'past' ? startPast(scenario, declaring) : undefined;
  const cluster = new ElasticCluster(past?.engine, nodeSize, conditions);
  scenario.scaling?.(cluster, past?.engine);
  cluster.order(scenario.nodes, 0);

  const podOf = (arriving: Arriving): PodView => {
    if (past && !arriving.unmanaged) {
      const pod = past.prepare(arriving);
      // As the webhook does for a pool with no node.
      return cluster.machines.size === 0 ? { ...pod, requests: pod.declared } : pod;
    }
    const asked =
      typeof policy === 'function' ? policy(arriving) : declaring[policy === 'peak' ? 'peak' : 'declared'](arriving);
    return virtualPod(arriving.id, { role: 'other', phase: 'released', requests: atMost(asked, nodeSize) });
  };
  const runs: Played[] = [];
  for (const [index, arriving] of workload.entries()) {
    const onEnd = ({ node, requests, startedSeconds, endedSeconds }: PodView): void => {
      runs[index] = { ...arriving, node: node!, requests, startSeconds: startedSeconds!, endSeconds: endedSeconds! };
    };
    cluster.at(arriving.atSeconds, () => cluster.submit(podOf(arriving), arriving.run, { onEnd }));
  }
  cluster.play();
  const [stranded] = cluster.livePods();
  if (stranded) throw new Error(`Run ${stranded.uid} never started`);
  return { runs, measures: measure(runs, cluster, scenario.scaling !== undefined) };
}

function atMost({ cpuCores, memoryBytes }: Resources, most: Resources): Resources {
  return {
    cpuCores: Math.min(cpuCores, most.cpuCores),
    memoryBytes: Math.min(Math.ceil(memoryBytes), most.memoryBytes),
  };
}

/** What authors ask for. Where the recordings do not say, they are taken to ask for their job's peak. */
class Declaring {
  private readonly peaks = new Map<string, Resources>();
  private readonly nodeSize: Resources;
  /** For a job that was never seen. */
  private readonly highestPeak: Resources;

  constructor(history: readonly Recorded[], nodeSize: Resources) {
    this.nodeSize = nodeSize;
    for (const { job, run } of history) {
      const peak = { cpuCores: peakCpuCores(run), memoryBytes: peakMemoryBytes(run) };
      this.peaks.set(job, maxResources(this.peaks.get(job) ?? NO_RESOURCES, peak));
    }
    this.highestPeak = history.length > 0 ? [...this.peaks.values()].reduce(maxResources) : nodeSize;
  }

  peak({ job, run }: Recorded): Resources {
    return atMost(this.peaks.get(job) ?? run.declared ?? this.highestPeak, this.nodeSize);
  }

  declared(recorded: Recorded): Resources {
    return recorded.run.declared ? atMost(recorded.run.declared, this.nodeSize) : this.peak(recorded);
  }
}

/** An engine that has learned the history, as if from the node agent, and the preparing of pods for it. */
function startPast(scenario: Scenario, declaring: Declaring): { engine: Engine; prepare(arriving: Arriving): PodView } {
  const planner = plannerSettingsSchema.parse(scenario.planner ?? {});
  const profiles = new ProfileLibrary();
  const namespace = SIMULATED_NAMESPACE;
  for (const recorded of scenario.history) {
    const { job, run } = recorded;
    profiles.add(
      { namespace, key: job },
      {
        kernelPeakBytes: run.memoryBytes.length > 0 ? peakMemoryBytes(run) : undefined,
        startLagSeconds: scenario.conditions?.startLatencySeconds,
        ...run,
        declared: declaring.declared(recorded),
      },
    );
  }
  const sizing = {
    lowerCpu: true,
    lowerMemory: scenario.lowerMemory ?? true,
    raise: true,
    largestNode: scenario.nodeSize,
    sharedMemory: planner.memory === 'Shared',
  };
  return {
    engine: new Engine({ planner, profiles }),
    prepare(arriving) {
      const declared = declaring.declared(arriving);
      const container = { name: 'test', kind: 'app', requests: declared, limits: {} } as const;
      const [requests] = sizeRequests(profiles, { namespace, key: arriving.job, declared }, [container], sizing);
      return virtualPod(arriving.id, {
        profileKey: arriving.job,
        requests: atMost(requests!, scenario.nodeSize),
        declared,
        createdSeconds: arriving.atSeconds,
        budgetSeconds: arriving.budgetSeconds,
        initGate: scenario.initGate ? 'closed' : 'none',
      });
    },
  };
}

export function slowdownOf({ run, startSeconds, endSeconds }: Played): number {
  return (endSeconds - startSeconds) / durationSeconds(run);
}

function measure(runs: readonly Played[], cluster: ElasticCluster, isScaled: boolean): Measures {
  const machines = [...cluster.retired, ...cluster.machines.values()];
  const { cpuCores } = cluster.nodeSize;
  const firstSeconds = runs.reduce((first, { atSeconds }) => Math.min(first, atSeconds), Infinity);
  const makespanSeconds = Math.max(0, highest(runs.map(({ endSeconds }) => endSeconds)) - firstSeconds);
  const turnarounds = runs.map(({ atSeconds, endSeconds }) => endSeconds - atSeconds);
  const slowdowns = runs.map(slowdownOf);
  // A run that was recorded on a larger machine uses no more than its node has.
  const workCoreSeconds = sum(
    runs.map(({ run }) => run.stepSeconds * sum(run.cpuCores.map((cores) => Math.min(cores, cpuCores)))),
  );
  const paidNodeSeconds = cluster.paidNodeSeconds(firstSeconds, firstSeconds + makespanSeconds);
  return {
    makespanSeconds,
    meanWaitSeconds: mean(runs.map(({ atSeconds, startSeconds }) => startSeconds - atSeconds)),
    meanTurnaroundSeconds: mean(turnarounds),
    p99TurnaroundSeconds: quantile(turnarounds, 0.99),
    utilisation: workCoreSeconds / (paidNodeSeconds * cpuCores || 1),
    p99Slowdown: quantile(slowdowns, 0.99),
    worstSlowdown: highest(slowdowns),
    memoryOverruns: sum(machines.map(({ memoryOverruns }) => memoryOverruns)),
    nodeHours: (isScaled ? paidNodeSeconds : sum(machines.map(({ busySeconds }) => busySeconds))) / 3600,
    mostNodes: cluster.mostNodes,
  };
}
