// One test of a TestRun, as it is expected to behave on each kind of node.
import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { Test, TestRun } from '../../api/testrun.ts';
import type { Demand, Demands } from '../../planner/demand.ts';
import { holds, secondsOf, type Kind, type Option } from '../../planner/pipeline/problem.ts';
import { sketch } from '../../planner/pipeline/sketch.ts';
import { outgrows } from '../../planner/placement.ts';
import { admitTest, type Admitting } from '../../pods/admit.ts';
import { isEligible } from '../../pods/eligibility.ts';
import { viewPod } from '../../pods/pod.ts';
import { queryOf } from '../../pods/query.ts';
import type { NodeView, PodView } from '../../pods/views.ts';
import type { ProfileLibrary } from '../../profile/library.ts';
import type { Evidence, EvidenceQuery } from '../../profile/run.ts';
import type { Snapshot } from './cluster.ts';
import { costOf } from './cost.ts';
import { buildPod } from './pod.ts';

/** All that a plan is made from, besides the TestRun. */
export interface Planning {
  admitting: Admitting;
  settings: PlannerSettings;
  demands: Demands;
  snapshot: Snapshot;
  nowSeconds: number;
}

/** One pod of a test, as it will be made and as it is expected to behave. */
export interface Sample {
  pod: PodView;
  query: EvidenceQuery;
  evidence: Evidence | undefined;
  demand: Demand;
}

export interface NodeKind extends Kind {
  node: NodeView;
}

export function sampleOf(
  run: TestRun,
  test: Test,
  shards: number | undefined,
  { admitting, demands }: Planning,
): Sample {
  const built = buildPod(run, test, { name: test.name, shards });
  const pod = viewPod(admitTest(built, { ...admitting, healthy: () => true }).pod);
  const query = queryOf(pod)!;
  const evidence = admitting.library.evidence(query);
  return { pod, query, evidence, demand: demands.of(pod, evidence) };
}

/** A test's demand on a class of node: from its own runs there if they differ, else from all, at the class's speed. */
export function demandOn(
  pod: PodView,
  { nodeClass }: NodeView,
  library: ProfileLibrary,
  demands: Demands,
): { demand: Demand; speed: number } {
  const query = queryOf(pod)!;
  const evidence = library.evidence({ ...query, nodeClass });
  const speed = evidence === library.evidence(query) ? library.speed({ ...query, nodeClass }) : 1;
  return { demand: demands.of(pod, evidence), speed };
}

function optionOf(
  { pod }: Sample,
  kind: NodeKind,
  { admitting, settings, demands }: Planning,
): (Option & { overrun: number }) | undefined {
  const { node, machines } = kind;
  const { demand, speed } = demandOn(pod, node, admitting.library, demands);
  const shape = sketch(demand, speed, settings);
  if (!isEligible(node, pod.constraints) || !machines.some(({ room }) => holds(room, shape))) return undefined;
  const [, median, late] = demand.forecast.curve.ends;
  return { shape, cost: costOf(node, admitting.settings.pools, shape, secondsOf(shape)) ?? 0, overrun: late / median };
}

/** Of the nodes that a test may use, the engine keeps it off those that it would crawl on, unless they are the largest. */
export function isLargeEnough(peakCores: number, { allocatable }: NodeView, eligible: readonly NodeView[]): boolean {
  const { cpuCores } = allocatable;
  return !outgrows(peakCores, cpuCores) || eligible.every((other) => other.allocatable.cpuCores <= cpuCores);
}

/** By kind. */
export function optionsOf(
  sample: Sample,
  kinds: readonly NodeKind[],
  planning: Planning,
): ReturnType<typeof optionOf>[] {
  const options = kinds.map((kind) => optionOf(sample, kind, planning));
  const usable = kinds.flatMap(({ node }, kind) => (options[kind] ? node : []));
  const peakCores = Math.min(sample.demand.forecast.peakCores, sample.demand.limitCores);
  return options.map((option, kind) => (isLargeEnough(peakCores, kinds[kind]!.node, usable) ? option : undefined));
}
