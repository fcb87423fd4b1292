// How many nodes one pool lacks, and which of its nodes it can spare.
import { addResources, fitsWithin, maxResources, NO_RESOURCES, type Resources } from '../../api/resources.ts';
import { clamp, mean, sum } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import { forecastDemand, nodesOf } from './forecast.ts';
import type { Pool } from './pools.ts';
import { coresOf, durationOf, type Host, modelOf, shareOf, timesOver, timesWithin, UNKNOWN_SECONDS } from './sizes.ts';
import type { Flow } from './trend.ts';

/** What is known of a pool besides its tests. */
export interface Knowledge {
  startupSeconds: number;
  /** When each of the nodes that are on their way was asked for. */
  askedSeconds: readonly number[];
  /** What the planner really fits on a node, against what the tests' sizes suggest. */
  density: number;
  /** In core-seconds of work. */
  arriving: Flow;
  /** The cores that narrower pools will take of its nodes, beyond what they run now and have asked for. */
  claimedCores: number;
  maxNodesAhead: number;
}

export interface Need {
  /** New nodes to ask for, and how many of those already asked for are still worth having. */
  nodes: number;
  retainedNodes: number;
  /** The cores that the pool should have, and how many of them are beyond what runs now. */
  demandCores: number;
  growthCores: number;
  /** Set while the pool is full, which shows how much it holds. */
  density?: number;
}

/** Less than this share of a node is no reason for a new one, unless a test is late. */
const TOLERANCE_NODES = 0.25;
const DENSITY_RANGE = [0.6, 1.25] as const;
const LACKS_ROOM = new Set(['Cpu', 'Memory', 'PodLimit', 'Queue']);

const total = (all: readonly Resources[]): Resources => all.reduce(addResources, NO_RESOURCES);
const largest = (all: readonly Resources[]): Resources => all.reduce(maxResources, NO_RESOURCES);

/** The tests that some node could hold, and the node to count in. The rest are released, and ask for themselves. */
export function measurePool(pool: Pool, hosts: readonly Host[]): { pool: Pool; model?: Host } {
  const most = largest(hosts.map(({ view }) => view.allocatable));
  const fits = ({ pod }: Outlook): boolean => fitsWithin(pod.requests, most);
  const waiting = pool.waiting.filter(fits);
  const model = modelOf(hosts, largest(waiting.map(({ pod }) => pod.requests)));
  return { pool: model ? { ...pool, waiting, upcoming: pool.upcoming.filter(fits) } : pool, model };
}

/** Whether a test waits for room, and no empty node shows that something else holds it back. */
function isFull(waiting: readonly Outlook[], hosts: readonly Host[]): boolean {
  const emptyRooms = hosts.filter(({ tests }) => tests.length === 0).map(({ room }) => room);
  const most = largest(emptyRooms);
  return waiting.some(
    ({ pod, wait }) => LACKS_ROOM.has(wait?.reason ?? '') && !(emptyRooms.length > 0 && fitsWithin(pod.requests, most)),
  );
}

/** An autoscaler sees released pods, and adds nodes for those whose requests do not fit. */
function selfAskedNodes(waiting: readonly Outlook[], hosts: readonly Host[], model: Host): number {
  const released = waiting.filter(({ pod }) => pod.phase === 'released');
  if (released.length === 0) return 0;
  const asked = total([...released, ...hosts.flatMap(({ tests }) => tests)].map(({ pod }) => pod.requests));
  const room = total(hosts.map((host) => host.room));
  const beyond = { cpuCores: asked.cpuCores - room.cpuCores, memoryBytes: asked.memoryBytes - room.memoryBytes };
  return Math.max(0, Math.ceil(timesOver(beyond, model.room) - 1e-6));
}

export function needOf(pool: Pool, hosts: readonly Host[], model: Host, known: Knowledge, nowSeconds: number): Need {
  const { startupSeconds } = known;
  const nodeCores = model.room.cpuCores;
  const running = hosts.flatMap(({ tests }) =>
    tests.map((test) => ({
      namespace: test.pod.namespace,
      nodes: shareOf(test, model),
      seconds: test.endSeconds === undefined ? UNKNOWN_SECONDS : Math.max(1e-3, test.endSeconds - nowSeconds),
    })),
  );
  const waiting = pool.waiting.map((test) => {
    const waitedSeconds = Math.max(0, nowSeconds - test.pod.createdSeconds);
    const budgetLeftSeconds = (test.pod.budgetSeconds ?? Infinity) - waitedSeconds;
    return {
      namespace: test.pod.namespace,
      nodes: shareOf(test, model),
      durationSeconds: durationOf(test),
      // Forecasts that keep promising room soon have had their chance.
      patienceSeconds: waitedSeconds > startupSeconds ? 0 : budgetLeftSeconds,
    };
  });
  const runningNodes = nodesOf(running);
  const presentNodes = sum(hosts.map(({ room }) => timesWithin(room, model.room)));
  const full = isFull(pool.waiting, hosts);
  const capacityNodes = known.density * presentNodes;

  const live = [...pool.placed, ...pool.waiting];
  const nodesPerCore = sum(live.map((test) => shareOf(test, model))) / (sum(live.map(coresOf)) || 1);
  const demand = forecastDemand({
    startupSeconds,
    capacityNodes,
    freeNodes: full ? 0 : Math.max(presentNodes, capacityNodes) - runningNodes,
    running,
    coming: known.askedSeconds.map((askedSeconds) => {
      const dueSeconds = askedSeconds + startupSeconds - nowSeconds;
      // One that is overdue is expected as far ahead as it is behind.
      return { nodes: known.density, seconds: Math.max(1e-3, Math.abs(dueSeconds)) };
    }),
    waiting,
    upcoming: pool.upcoming.map((test) => ({
      namespace: test.pod.namespace,
      nodes: shareOf(test, model),
      startSeconds: test.startSeconds! - nowSeconds,
      durationSeconds: durationOf(test),
    })),
    arriving: {
      rate: (aheadSeconds) => nodesPerCore * known.arriving.rate(aheadSeconds),
      clump: nodesPerCore * known.arriving.clump,
      riseChance: known.arriving.riseChance,
    },
    typicalSeconds: mean(live.map((test) => Math.min(startupSeconds, durationOf(test)))),
    maxNodesAhead: known.maxNodesAhead,
  });

  // What runs has its room already, however tightly it is packed.
  const demandNodes = demand.nodes / Math.max(known.density, runningNodes / presentNodes);
  const claimedNodes = known.claimedCores / nodeCores;
  const lacking = Math.ceil(demandNodes + claimedNodes - presentNodes - TOLERANCE_NODES);
  const least = Number(demand.late && full && claimedNodes > -TOLERANCE_NODES);
  const selfAsked = selfAskedNodes(pool.waiting, hosts, model);
  const waitingNodes = full ? Math.ceil(nodesOf(waiting) / known.density) : 0;
  return {
    nodes: Math.max(0, Math.max(least, lacking) - selfAsked),
    retainedNodes: Math.max(0, waitingNodes - selfAsked),
    demandCores: (Math.max(demandNodes, runningNodes / known.density) + Math.max(0, claimedNodes)) * nodeCores,
    growthCores: (Math.max(0, demandNodes - runningNodes / known.density) - selfAsked) * nodeCores,
    density: full ? clamp(runningNodes / presentNodes, ...DENSITY_RANGE) : undefined,
  };
}

/** The nodes that meet a demand: those kept so far, then the busiest. The rest are left to drain. */
export function nodesToKeep(hosts: readonly Host[], demandCores: number, surplus: ReadonlySet<string>): string[] {
  const ranked = hosts
    .map(({ view, room, tests }) => ({
      name: view.name,
      cores: room.cpuCores,
      rank: view.removalCandidate ? 2 : Number(surplus.has(view.name)),
      busyCores: sum(tests.map(coresOf)),
    }))
    .sort((a, b) => a.rank - b.rank || b.busyCores - a.busyCores);
  const kept: string[] = [];
  let cores = 0;
  for (const node of ranked) {
    if (cores >= demandCores) break;
    cores += node.cores;
    kept.push(node.name);
  }
  return kept;
}
