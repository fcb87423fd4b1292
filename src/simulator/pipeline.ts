import { toTimestamp } from '../api/duration.ts';
import type { PlannerSettings } from '../api/settings/planner.ts';
import type { Pool } from '../api/settings/pools.ts';
import type { TestStatus } from '../api/testrun-status.ts';
import type { Test, TestRun } from '../api/testrun.ts';
import type { Advice } from '../engine/contract.ts';
import { Engine } from '../engine/engine.ts';
import { ClusterWatcher } from '../engine/pipeline/cluster.ts';
import { costOf } from '../engine/pipeline/cost.ts';
import { planRun, replanSeconds, type Plan, type PlannedPod } from '../engine/pipeline/plan.ts';
import { podNameOf } from '../engine/pipeline/pod.ts';
import { entriesOf, split } from '../engine/pipeline/reconcile.ts';
import { demandOn } from '../engine/pipeline/sample.ts';
import { originSecondsOf } from '../engine/pipeline/spec.ts';
import { Demands } from '../planner/demand.ts';
import { finish } from '../planner/pipeline/problem.ts';
import type { Admitting } from '../pods/admit.ts';
import type { NodeView } from '../pods/views.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import type { Run } from '../profile/run.ts';
import { workCoreSecondsOf } from '../profile/series.ts';
import { median } from '../profile/statistics.ts';
import { type Conditions, VirtualCluster } from './cluster.ts';

export interface Stage {
  nodes: readonly NodeView[];
  pools: Pool[];
  planner: PlannerSettings;
  library: ProfileLibrary;
  /** Makes the time box of one search. */
  timeBox(isFirst: boolean): () => boolean;
  seed?: number;
  /**
   * What each test really does. With it, usage is reported and learned from, and the run is replanned as the operator
   * would. Without it, each test does as forecast.
   */
  reality?: { runOf(entry: TestStatus, node: NodeView): Run; conditions?: Partial<Conditions> };
  /** Overrules the plan, to compare it with another policy. */
  advise?(planned: PlannedPod, nowSeconds: number): Advice;
}

export interface PlayedPod {
  entry: TestStatus;
  node: NodeView;
  run: Run;
  readySeconds: number;
  startSeconds: number;
  endSeconds: number;
  cost: number | undefined;
}

export interface PlayedRun {
  /** The first plan. */
  plan: Plan;
  /** In order of their start. Empty if some test fits no node. */
  pods: PlayedPod[];
  finishSeconds: number;
}

/** The run that the forecast expects: its mean, up to its median end. */
function forecastRun(node: NodeView, { demand, speed }: ReturnType<typeof demandOn>): Run {
  const { edges, mean, ends } = demand.forecast.curve;
  const mostCores = Math.min(demand.limitCores, node.allocatable.cpuCores);
  const cpuCores = mean.filter((_, step) => edges[step]! < ends[1]).map((cores) => Math.min(cores, mostCores));
  const memoryBytes = cpuCores.map(() => demand.memoryBytes);
  return { stepSeconds: ends[1] / speed / cpuCores.length, cpuCores, memoryBytes, outcome: 'complete' };
}

/** Stands where the operator's controller does, for a TestRun whose tests all pass. */
class Performance {
  readonly played: PlayedPod[] = [];
  plan: Plan;
  private readonly run: TestRun;
  private readonly stage: Stage;
  private readonly engine: Engine;
  private readonly demands: Demands;
  private readonly watcher = new ClusterWatcher();
  private readonly entries: Map<string, TestStatus[]>;
  private readonly unstarted: Set<Test>;
  private readonly succeeded = new Set<string>();
  private readonly cluster: VirtualCluster;
  private replanAtSeconds = Infinity;

  constructor(run: TestRun, stage: Stage) {
    this.run = run;
    this.stage = stage;
    this.engine = new Engine({ planner: stage.planner, profiles: stage.library });
    this.demands = new Demands(stage.planner);
    this.entries = entriesOf(run.spec.tests);
    this.unstarted = new Set(run.spec.tests);
    for (const node of stage.nodes) this.watcher.apply({ type: 'node', node });
    this.plan = this.planAt(originSecondsOf(run));
    const lags = Array.from(this.plan.pods.values(), ({ demand }) => demand.lagSeconds);
    const asForecast = { sampleSeconds: Infinity, startLatencySeconds: median(lags) };
    this.cluster = new VirtualCluster(this.engine, stage.reality ? stage.reality.conditions : asForecast);
    this.cluster.nowSeconds = originSecondsOf(run);
  }

  play(): void {
    for (const node of this.stage.nodes) this.cluster.addNode(node);
    this.proceed();
    this.cluster.play();
    const [stranded] = this.cluster.livePods();
    if (stranded) throw new Error(`Pod ${stranded.name} never started`);
  }

  private current(): TestRun {
    return { ...this.run, status: { observedGeneration: 1, tests: [...this.entries.values()].flat() } };
  }

  private planAt(nowSeconds: number, previous?: Plan): Plan {
    const { nodes, pools, planner, library, seed } = this.stage;
    const admitting: Admitting = {
      settings: { schedulerName: 'past', image: 'past', imagePullPolicy: 'Never', pools, planner },
      library,
      limits: () => ({ limitRanges: [], quotas: [] }),
      nodes: () => nodes,
      healthy: () => true,
    };
    const snapshot = this.watcher.snapshot(this.engine, nowSeconds);
    const planning = { admitting, settings: planner, demands: this.demands, snapshot, nowSeconds };
    return finish(planRun(this.current(), planning, { seed, previous, expired: this.stage.timeBox(!previous) }));
  }

  private proceed(): void {
    const ready = [...this.unstarted].filter(({ needs = [] }) => needs.every((need) => this.succeeded.has(need)));
    for (const test of ready) {
      this.unstarted.delete(test);
      const { shards } = this.plan.tests.get(test.name)!.entry;
      this.entries.set(test.name, split(test.name, shards));
      for (const entry of this.entries.get(test.name)!) this.submit(entry);
    }
    if (this.stage.reality && !this.stage.advise) this.replanWhenDue();
  }

  private replanWhenDue(): void {
    const { cluster } = this;
    const dueSeconds = replanSeconds(this.plan, this.current());
    if (this.plan.pods.size === 0 || dueSeconds >= this.replanAtSeconds) return;
    this.replanAtSeconds = dueSeconds;
    cluster.at(dueSeconds, () => {
      if (this.replanAtSeconds !== dueSeconds) return;
      this.replanAtSeconds = Infinity;
      this.plan = this.planAt(cluster.nowSeconds, this.plan);
      for (const [uid, { advice }] of this.plan.pods) cluster.send({ type: 'advice', uid, advice });
      this.replanWhenDue();
    });
  }

  private submit(entry: TestStatus): void {
    const { cluster, stage } = this;
    const uid = podNameOf(this.run, entry);
    const planned = this.plan.pods.get(uid)!;
    const readySeconds = cluster.nowSeconds;
    let started: Pick<PlayedPod, 'node' | 'run' | 'startSeconds'>;
    const start = (node: NodeView): Run => {
      const run =
        stage.reality?.runOf(entry, node) ??
        forecastRun(node, demandOn(planned.pod, node, stage.library, this.demands));
      started = { node, run, startSeconds: cluster.nowSeconds };
      Object.assign(entry, { phase: 'Running', startedAt: toTimestamp(cluster.nowSeconds) });
      return run;
    };
    const onEnd = (): void => {
      const { node, run, startSeconds } = started;
      const { requests, peakMemoryBytes: memoryBytes } = planned.demand;
      const use = {
        coreSeconds: workCoreSecondsOf(run),
        requestCores: requests.cpuCores,
        memoryBytes,
      };
      const cost = costOf(node, stage.pools, use, cluster.nowSeconds - startSeconds);
      this.played.push({ ...started, entry, readySeconds, endSeconds: cluster.nowSeconds, cost });
      entry.phase = 'Succeeded';
      if (this.entries.get(entry.name)!.every(({ phase }) => phase === 'Succeeded')) this.succeeded.add(entry.name);
      this.proceed();
    };
    entry.phase = 'Waiting';
    cluster.submit({ ...planned.pod, uid, createdSeconds: readySeconds }, start, { onEnd });
    cluster.send({ type: 'advice', uid, advice: stage.advise?.(planned, readySeconds) ?? planned.advice });
  }
}

/** Plans a valid TestRun as the operator would, and plays it through the engine on nodes that have nothing else to do. */
export function playRun(run: TestRun, stage: Stage): PlayedRun {
  const performance = new Performance(run, stage);
  const { plan, played } = performance;
  if (!plan.misfit) performance.play();
  const finishSeconds = Math.max(plan.madeSeconds, ...played.map(({ endSeconds }) => endSeconds));
  return { plan, pods: played.sort((a, b) => a.startSeconds - b.startSeconds), finishSeconds };
}
