// Turns what is left of a TestRun, and the cluster as it is, into a problem for the plan search.
import { toSeconds } from '../../api/duration.ts';
import { maxResources, NO_RESOURCES } from '../../api/resources.ts';
import { isFinal, type TestStatus } from '../../api/testrun-status.ts';
import type { Test, TestRun } from '../../api/testrun.ts';
import type { Demand } from '../../planner/demand.ts';
import type { Kind, Machine, Problem, Task, Work } from '../../planner/pipeline/problem.ts';
import { sketch } from '../../planner/pipeline/sketch.ts';
import { constraintsOf, isEligible } from '../../pods/eligibility.ts';
import { nodesWithinQuota } from '../../pods/namespace-limits.ts';
import { groupBy, sum } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import { backlogFor } from './ahead.ts';
import { autoShardsOf } from './auto-shards.ts';
import { isCommitted, machineOf } from './cluster.ts';
import { buildPod, podNameOf } from './pod.ts';
import { entriesOf, split } from './reconcile.ts';
import { type NodeKind, optionsOf, type Planning, type Sample, sampleOf } from './sample.ts';
import { inOrderOfNeeds, mostShardsOf, notBeforeSecondsOf } from './spec.ts';

export interface TestModel extends Sample {
  test: Test;
  /** The entries that are its task's jobs. */
  waiting: TestStatus[];
  /** False if no node matches its selectors and tolerations. */
  hasNode: boolean;
  /** False if no node could take it. It is then planned as if one would be added, so that its order is still known. */
  placeable: boolean;
  /** A late end over the median one, on the kind of node where that is most. */
  overrun: number;
}

export interface Model {
  problem: Problem;
  /** By task. */
  tests: TestModel[];
  /** By the problem's pool index. */
  pools: string[];
  priced: boolean;
  mayUseFewerShards: boolean;
  /** How many of the largest nodes the namespace's quota could fill. */
  mostNodes: number;
}

const ENDLESS = { cores: 1e9, requestCores: 1e9, memoryBytes: 1e21, pods: 1e9 };

function* kindsOf(run: TestRun, pools: string[], planning: Planning): Work<NodeKind[]> {
  const { snapshot, settings, nowSeconds } = planning;
  const selectors = new Map(run.spec.tests.map((test) => [JSON.stringify(test.nodeSelector), test]));
  const constraints = [...selectors.values()].map((test) => constraintsOf(buildPod(run, test, { name: '' }).spec));
  const withBacklog = yield* backlogFor(run, snapshot, settings, nowSeconds);
  const kinds = new Map<string, NodeKind & { machines: Machine[] }>();
  for (const [index, node] of snapshot.nodes.entries()) {
    if (index % 16 === 0) yield;
    const eligible = constraints.map((one) => isEligible(node, one));
    if (!eligible.includes(true)) continue;
    if (!pools.includes(node.pool)) pools.push(node.pool);
    const key = JSON.stringify([node.pool, node.nodeClass, eligible]);
    if (!kinds.has(key)) kinds.set(key, { pool: pools.indexOf(node.pool), machines: [], node });
    kinds.get(key)!.machines.push(withBacklog(machineOf(node, snapshot, settings, run.metadata.uid!, nowSeconds)));
  }
  // A run has no use for more machines of a kind than it has pods, so the least busy will do.
  const most = sum(run.spec.tests.map(mostShardsOf));
  const load = ({ room, busy }: Machine): number =>
    sum(busy.map(({ shape }) => shape.requestCores)) - room.requestCores;
  return [...kinds.values()].map((kind) => {
    const loaded = kind.machines.map((machine) => ({ machine, load: load(machine) })).sort((a, b) => a.load - b.load);
    return { ...kind, machines: loaded.slice(0, most).map(({ machine }) => machine) };
  });
}

/** When an entry that has started, or is about to, is expected to end. Undefined for one that is still to be planned. */
function endSecondsOf(entry: TestStatus, outlook: Outlook | undefined, { forecast }: Demand): number | undefined {
  if (outlook && isCommitted(outlook) && outlook.endSeconds !== undefined) return outlook.endSeconds;
  return entry.phase === 'Running' ? toSeconds(entry.startedAt!) + forecast.durationSeconds : undefined;
}

function depthsOf(ordered: readonly Test[]): Map<string, number> {
  const depths = new Map<string, number>();
  for (const { name, needs = [] } of ordered)
    depths.set(name, Math.max(0, ...needs.map((need) => depths.get(need)! + 1)));
  return depths;
}

/** Tests with `shards: auto` get `shardShare` of the count that would finish soonest. */
export function* modelOf(run: TestRun, planning: Planning, shardShare = 1): Work<Model> {
  const { snapshot, settings, nowSeconds } = planning;
  const pools: string[] = [];
  const kinds = yield* kindsOf(run, pools, planning);
  const stored = entriesOf(run.spec.tests, run.status);
  const ordered = inOrderOfNeeds(run.spec.tests).filter(({ name }) => stored.get(name)!.some((e) => !isFinal(e.phase)));
  const indexes = new Map(ordered.map(({ name }, index) => [name, index]));
  const outlooks = new Map(snapshot.byRun.get(run.metadata.uid)?.map((outlook) => [outlook.pod.name, outlook]));
  const depths = depthsOf(inOrderOfNeeds(run.spec.tests));
  const isUnsplit = ({ name, shards }: Test): boolean =>
    shards === 'auto' && stored.get(name)![0]!.shards === undefined;
  const rivalsAt = groupBy(ordered.filter(isUnsplit), ({ name }) => depths.get(name));

  const tests: TestModel[] = [];
  const tasks: Task[] = [];
  const roughEnds: number[] = [];
  for (const test of ordered) {
    const needs = (test.needs ?? []).flatMap((need) => indexes.get(need) ?? []);
    const readySeconds = Math.max(0, notBeforeSecondsOf(run) - nowSeconds, ...needs.map((need) => roughEnds[need]!));
    const rivals = rivalsAt.get(depths.get(test.name))?.length ?? 1;
    const entries = isUnsplit(test)
      ? split(test.name, Math.ceil(shardShare * autoShardsOf(run, test, kinds, planning, { readySeconds, rivals })))
      : stored.get(test.name)!.filter(({ phase }) => !isFinal(phase));
    const sample = sampleOf(run, test, entries[0]!.shards, planning);
    const ends = entries.map((entry) => endSecondsOf(entry, outlooks.get(podNameOf(run, entry)), sample.demand));
    const waiting = entries.filter((_, index) => ends[index] === undefined);
    const options = optionsOf(sample, kinds, planning);
    const placeable = waiting.length === 0 || options.some(Boolean);
    if (!placeable) options.push({ shape: sketch(sample.demand, 1, settings), cost: 0, overrun: 1 });
    const overrun = Math.max(1, ...options.map((option) => option?.overrun ?? 1));
    const busyUntilSeconds = Math.max(0, ...ends.map((end = 0) => end - nowSeconds));
    const hasNode = kinds.some(({ node }) => isEligible(node, sample.pod.constraints));
    tests.push({ ...sample, test, waiting, hasNode, placeable, overrun });
    tasks.push({ needs, jobs: waiting.length, busyUntilSeconds, options });
    roughEnds.push(Math.max(busyUntilSeconds, waiting.length && readySeconds + sample.demand.forecast.durationSeconds));
    yield;
  }

  const largest = kinds.map(({ node }) => node.allocatable).reduce(maxResources, NO_RESOURCES);
  const imagined: Kind = { pool: pools.length, machines: [{ name: '', room: ENDLESS, busy: [] }] };
  return {
    problem: {
      tasks,
      kinds: tests.every(({ placeable }) => placeable) ? kinds : [...kinds, imagined],
      releaseSeconds: Math.max(0, notBeforeSecondsOf(run) - nowSeconds),
    },
    tests,
    pools,
    mayUseFewerShards: tests.some(({ test, waiting }) => isUnsplit(test) && waiting.length > 1),
    mostNodes: nodesWithinQuota(planning.admitting.limits(run.metadata.namespace!), largest),
    priced: tasks.some(({ options }) => options.some((option) => option?.cost)),
  };
}
