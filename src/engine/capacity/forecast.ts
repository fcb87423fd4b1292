// One pool's demand at the moment when a node asked for now would be ready. Amounts are in nodes, and times count from now.
import { Heap } from '../../planner/heap.ts';
import { clamp, groupBy, sum } from '../../profile/statistics.ts';
import type { Flow } from './trend.ts';

/** Room that comes free: a test ends, or a node arrives. */
export interface Opening {
  nodes: number;
  seconds: number;
}

export interface Work {
  namespace: string;
  nodes: number;
  durationSeconds: number;
}

export interface Situation {
  startupSeconds: number;
  /** What tests can take of the present nodes, and how much of that is free. */
  capacityNodes: number;
  freeNodes: number;
  running: readonly (Opening & { namespace: string })[];
  /** Nodes that were asked for earlier. */
  coming: readonly Opening[];
  /** In the queue's order. `patienceSeconds` is how much longer a wait is acceptable. */
  waiting: readonly (Work & { patienceSeconds: number })[];
  upcoming: readonly (Work & { startSeconds: number })[];
  /** The tests to come in node-seconds, counting each for no longer than the start-up. Its rate is the nodes kept busy. */
  arriving: Flow;
  /** How long such a test typically runs. */
  typicalSeconds: number;
  maxNodesAhead: number;
}

export interface Demand {
  nodes: number;
  /** A waiting test will miss its budget, or wait longer than a new node takes. */
  late: boolean;
}

/** New nodes should work off the queue that they find within this share of the time that they took to come. */
const DRAIN_SHARE = 0.5;
const MIN_DRAIN_SECONDS = 10;
/** A queue that is itself only forecast may take this many start-up times. */
const FORECAST_DRAIN_STARTUPS = 2;
/** A pool that only matched the mean of a random load would always have a queue. In the load's standard deviations. */
const SPARE_DEVIATIONS = 0.25;
/** Smoothing trails a rise, and a node that comes early for one is soon used. So these stand ready until it is unlikely. */
const RISE_NODES = 2;
const UNLIKELY = 0.1;
/** The trend may count for this multiple of the load that really exists, and no more. */
const MAX_GROWTH = 3;
const EPSILON = 1e-6;

interface Played {
  /** What the tests that exist now will need at the horizon. */
  nodes: number;
  usedNodeSeconds: number;
  late: boolean;
}

/** Starts the waiting tests in order as room comes free, up to the horizon. */
function playQueue(situation: Situation, drainSeconds: number): Played {
  const { startupSeconds: horizon, running, coming, waiting } = situation;
  const played = {
    nodes: nodesOf(running.filter(({ seconds }) => seconds >= horizon)),
    usedNodeSeconds: 0,
    late: false,
  };
  const openings = new Heap<Opening>((a, b) => a.seconds - b.seconds);
  const expect = (opening: Opening): void => {
    if (waiting.length > 0 && opening.seconds < horizon) openings.push(opening);
  };
  for (const opening of [...running, ...coming]) expect(opening);
  for (const { nodes, seconds } of running) played.usedNodeSeconds += nodes * Math.min(horizon, seconds);

  let { freeNodes } = situation;
  let seconds = 0;
  for (const { nodes, durationSeconds, patienceSeconds } of waiting) {
    while (seconds < horizon && freeNodes + EPSILON < nodes) {
      const next = openings.pop();
      seconds = next?.seconds ?? horizon;
      freeNodes += next?.nodes ?? 0;
    }
    if (seconds >= horizon || seconds > Math.max(0, patienceSeconds)) played.late = true;
    freeNodes -= nodes;
    expect({ nodes, seconds: seconds + durationSeconds });
    const doneSeconds = Math.min(durationSeconds, horizon - seconds);
    // Short tests can take turns on a new node, unless their budgets run out first.
    const allowedSeconds = clamp(patienceSeconds - horizon, MIN_DRAIN_SECONDS, drainSeconds);
    played.usedNodeSeconds += nodes * doneSeconds;
    played.nodes += nodes * Math.min(1, (durationSeconds - doneSeconds) / allowedSeconds);
  }
  return played;
}

/** Room beyond the expected load. It counts only while the pool is busy, as the autoscaler takes it back in a lull. */
function spareNodes({ arriving, typicalSeconds }: Situation, loadNodes: number): number {
  if (loadNodes === 0) return 0;
  const clumpNodes = arriving.clump / Math.max(1, typicalSeconds);
  const busyChance = 1 - Math.exp(-loadNodes / clumpNodes);
  const riseNodes = RISE_NODES * Math.min(1, loadNodes) * Math.min(1, arriving.riseChance / UNLIKELY);
  return busyChance * (SPARE_DEVIATIONS * Math.sqrt(loadNodes * clumpNodes) + riseNodes);
}

/** The tests still to arrive: those that run at the horizon, and those that should have ended by then but found no room. */
function arrivalNodes(situation: Situation, usedNodeSeconds: number): number {
  const { startupSeconds: horizon, capacityNodes, coming, arriving, typicalSeconds } = situation;
  const comingNodeSeconds = sum(coming.map(({ nodes, seconds }) => nodes * Math.max(0, horizon - seconds)));
  const spareNodeSeconds = Math.max(0, capacityNodes * horizon + comingNodeSeconds - usedNodeSeconds);
  const midway = arriving.rate(horizon / 2);
  const unserved = midway * (horizon - typicalSeconds / 2) - spareNodeSeconds;
  const backlogNodeSeconds = clamp(unserved, 0, midway * (horizon - typicalSeconds));
  const then = arriving.rate(horizon);
  return then + spareNodes(situation, then) + backlogNodeSeconds / (FORECAST_DRAIN_STARTUPS * horizon);
}

/** Announcing a test costs nothing, so a namespace's plans count for no more than it really runs, or a small allowance. */
function plannedNodes(situation: Situation, drainSeconds: number): number {
  const { startupSeconds: horizon, running, waiting, upcoming, maxNodesAhead } = situation;
  const due = upcoming.filter(
    ({ startSeconds, durationSeconds }) => startSeconds <= horizon && startSeconds + durationSeconds > horizon,
  );
  if (due.length === 0) return 0;
  const real = groupBy([...running, ...waiting], ({ namespace }) => namespace);
  let total = 0;
  for (const [namespace, tests] of groupBy(due, (test) => test.namespace)) {
    const planned = sum(tests.map(({ nodes, durationSeconds }) => nodes * Math.min(1, durationSeconds / drainSeconds)));
    total += Math.min(planned, Math.max(maxNodesAhead, nodesOf(real.get(namespace) ?? [])));
  }
  return total;
}

export function nodesOf(all: readonly { nodes: number }[]): number {
  return sum(all.map(({ nodes }) => nodes));
}

export function forecastDemand(situation: Situation): Demand {
  const { startupSeconds, running, waiting } = situation;
  const drainSeconds = Math.max(MIN_DRAIN_SECONDS, DRAIN_SHARE * startupSeconds);
  const { nodes, usedNodeSeconds, late } = playQueue(situation, drainSeconds);
  // A TestRun's later tests are in both its plan and the trend, so the two are not added.
  const expectedNodes = Math.max(
    plannedNodes(situation, drainSeconds),
    Math.min(arrivalNodes(situation, usedNodeSeconds), MAX_GROWTH * (nodesOf(running) + nodesOf(waiting))),
  );
  return { nodes: nodes + expectedNodes, late };
}
