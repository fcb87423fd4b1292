import { MEBIBYTE, type Resources } from '../api/resources.ts';
import { weightedMean } from './evidence.ts';
import { declares, shapedRuns } from './history.ts';
import type { ProfileLibrary } from './library.ts';
import { memoryNeedBytes, type MemoryUse, memoryUseOf, roundUpToMebibytes } from './memory.ts';
import type { ContainerUsage, Evidence, EvidenceQuery, Run } from './run.ts';
import { meanCpuCores, memoize, peakCpuCores, peakMemoryBytes } from './series.ts';
import { clamp, highest, mean, sum } from './statistics.ts';

/**
 * A request is a weight: under contention the kernel takes the whole excess from the pod that is furthest above its
 * request, so requests follow peaks. They must also fit allocatable, so they stay well under the peak and near the
 * mean, or they and not the forecasts would decide when a node is full.
 */
const SHARE_OF_PEAK = 0.4;
const LEAST_TIMES_MEAN = 0.5;
const MOST_TIMES_MEAN = 1.5;
const POD_FLOOR_CORES = 0.1;
const CONTAINER_FLOOR_CORES = 0.01;
const RUNS_TO_LOWER_MEMORY = 3;

export interface ContainerResources {
  name: string;
  kind: 'app' | 'sidecar' | 'init';
  /** As declared; 0 where there is none. */
  requests: Resources;
  limits: Partial<Resources>;
}

export interface SizingOptions {
  lowerCpu: boolean;
  lowerMemory: boolean;
  raise: boolean;
  /** Where memory may be lowered, size it for the mean use and leave the peaks to the planner. */
  sharedMemory?: boolean;
  /** The most that these containers may ask for together. */
  largestNode?: Resources;
}

/** The requests for a new pod's containers, in their order. Without runs of its own as now declared, they stay. */
export function sizeRequests(
  library: ProfileLibrary,
  query: EvidenceQuery,
  containers: readonly ContainerResources[],
  options: SizingOptions,
): Resources[] {
  const runs = library.get(query.namespace, query.key)?.runs ?? [];
  if (!runs.some((run) => declares(run, query.declared))) return containers.map(({ requests }) => ({ ...requests }));
  const evidence = library.evidence(query);
  const own = evidence?.trust !== 'borrowed' && evidence?.runs.some((run) => declares(run, query.declared));
  const trusted = evidence?.trust === 'trusted';

  // A test that only ever fails may yet have its hungriest part ahead, and fewer shards each hold more.
  const wholeRuns = trusted
    ? evidence.runs.filter((run) => run.outcome !== 'failed' && (run.shards ?? 1) <= (query.shards ?? 1))
    : [];
  const mayLowerMemory = (container: ContainerResources): boolean =>
    options.lowerMemory &&
    memoryUses(wholeRuns, container, containers).filter((use) => use.kernelPeakBytes !== undefined).length >=
      RUNS_TO_LOWER_MEMORY;

  const cpuNeeds = evidence && own ? cpuNeedsOf(evidence, containers) : [];
  const { raise, largestNode } = options;
  const mostCores = raise ? (largestNode?.cpuCores ?? Infinity) : 0;
  const cpu = settle('cpuCores', containers, cpuNeeds, () => options.lowerCpu && trusted, mostCores);
  const shapedCount = shapedRuns(runs).length;
  const share = options.sharedMemory ? meanShareOfPeak(runs) : 1;
  const memoryNeeds = containers
    .map((container) => memoryNeedBytes(memoryUses(runs, container, containers), shapedCount))
    .map((bytes, index) =>
      bytes !== undefined && share < 1 && mayLowerMemory(containers[index]!)
        ? roundUpToMebibytes(share * bytes)
        : bytes,
    );
  // Containers that peak in turn, as Tekton's steps do, need no more together than their pod ever did.
  const podBytes = memoryNeedBytes(runs.map(memoryUseOf), shapedCount) ?? Infinity;
  const mostBytes = raise
    ? Math.min(
        largestNode?.memoryBytes ?? Infinity,
        Math.max(podBytes, highest(memoryNeeds.map((bytes) => bytes ?? 0))),
      )
    : 0;
  const memory = settle('memoryBytes', containers, memoryNeeds, mayLowerMemory, mostBytes);
  return containers.map((_, index) => ({ cpuCores: cpu[index]!, memoryBytes: memory[index]! }));
}

/** The CPU request of a whole pod. */
const cpuRequestCores = memoize((evidence: Evidence) => {
  const meanCores = weightedMean(evidence, meanCpuCores);
  const peakCores = weightedMean(evidence, peakCpuCores);
  return Math.max(
    clamp(SHARE_OF_PEAK * peakCores, LEAST_TIMES_MEAN * meanCores, MOST_TIMES_MEAN * meanCores),
    POD_FLOOR_CORES,
  );
});

/** Containers that run together split the pod's request by their own usage. One never measured is left alone. */
function cpuNeedsOf(evidence: Evidence, containers: readonly ContainerResources[]): (number | undefined)[] {
  const podCores = cpuRequestCores(evidence);
  if (containers.length === 1 && !evidence.runs.some((run) => run.containers)) return [roundUpToMillicores(podCores)];

  const names = new Set(evidence.runs.flatMap((run) => Object.keys(run.containers ?? {})));
  const usedCores = (name: string): number =>
    mean(evidence.runs.flatMap((run) => usageOf(run, name)?.meanCpuCores ?? []));
  const shareOf = ({ name, requests }: ContainerResources): number =>
    names.size > 0 ? usedCores(name) : requests.cpuCores;
  const initNames = new Set(containers.filter(({ kind }) => kind === 'init').map(({ name }) => name));
  // Measured containers that are not being sized, such as a mesh's sidecar, keep their part of the pod's usage.
  const together =
    names.size > 0
      ? sum([...names].filter((name) => !initNames.has(name)).map(usedCores))
      : sum(containers.filter(({ kind }) => kind !== 'init').map(shareOf));

  return containers.map((container) => {
    // An init container's request is held for the pod's whole life, however briefly it runs.
    if (container.kind === 'init' && !names.has(container.name)) return Math.min(container.requests.cpuCores, podCores);
    if (names.size > 0 ? !names.has(container.name) : together === 0) return undefined;
    const cores =
      container.kind === 'init'
        ? Math.min(shareOf(container), podCores)
        : podCores * (together > 0 ? shareOf(container) / together : 1 / containers.length);
    return roundUpToMillicores(Math.max(cores, CONTAINER_FLOOR_CORES));
  });
}

function roundUpToMillicores(cores: number): number {
  return Math.ceil(cores * 1000 - 1e-6) / 1000;
}

/** A test that has run out of memory keeps its peak. */
function meanShareOfPeak(runs: readonly Run[]): number {
  if (runs.some((run) => run.outcome === 'oom')) return 1;
  return highest(runs.map((run) => mean(run.memoryBytes))) / highest(runs.map(peakMemoryBytes)) || 1;
}

/** A run that does not tell containers apart speaks for a pod's only container. */
function memoryUses(
  runs: readonly Run[],
  { name }: ContainerResources,
  all: readonly ContainerResources[],
): MemoryUse[] {
  return runs.flatMap((run) => usageOf(run, name) ?? (all.length === 1 && !run.containers ? memoryUseOf(run) : []));
}

function usageOf({ containers }: Run, name: string): ContainerUsage | undefined {
  return containers && Object.hasOwn(containers, name) ? containers[name] : undefined;
}

/** Moves each request toward its need, as far as its limit allows. Rises stop once all together ask for `most`. */
function settle(
  resource: keyof Resources,
  containers: readonly ContainerResources[],
  needs: readonly (number | undefined)[],
  mayLower: (container: ContainerResources) => boolean,
  most: number,
): number[] {
  const moves = containers.map((container, index) => {
    const declared = container.requests[resource];
    const need = Math.min(needs[index] ?? declared, container.limits[resource] ?? Infinity);
    const base = need < declared && mayLower(container) ? need : declared;
    return { kind: container.kind, base, rise: Math.max(0, need - declared) };
  });

  // Only rises give way: the planner books whatever is cut off here.
  const shareThatFits = (group: typeof moves): number => {
    const room = Math.max(0, most - sum(group.map(({ base }) => base)));
    return Math.min(1, room / (sum(group.map(({ rise }) => rise)) || 1e-9));
  };
  const sidecars = moves.filter(({ kind }) => kind === 'sidecar');
  const share = Math.min(
    shareThatFits(moves.filter(({ kind }) => kind !== 'init')),
    ...moves.filter(({ kind }) => kind === 'init').map((init) => shareThatFits([init, ...sidecars])),
  );
  if (share === 1) return moves.map(({ base, rise }) => base + rise);
  // Requests are written in whole units, rounded up, which must not take them past the node again.
  const unit = resource === 'cpuCores' ? 0.001 : MEBIBYTE;
  return moves.map(({ base, rise }) => Math.max(base, Math.floor((base + rise * share) / unit + 1e-6) * unit));
}
