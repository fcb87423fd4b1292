import type { Resources } from '../api/resources.ts';
import { logCpu, logDuration } from './conditions.ts';
import { shapedRuns } from './history.ts';
import { memoryNeedBytes, memoryUseOf } from './memory.ts';
import type { Evidence, Profile, Run, Traits } from './run.ts';
import { meanCpuCores, memoize } from './series.ts';
import { median } from './statistics.ts';

/** Lending looks at this many of a family's most recently run tests, so its cost does not grow with the namespace. */
const LENDERS = 24;
const RUNS_PER_LENDER = 3;
const RUNS_PER_SHAPE = 4;
/** Runs within this ratio of each other, in both length and mean CPU, have the same shape. */
const SAME_SHAPE_LOG_RATIO = Math.log(1.4);

/** The families of similar tests that one belongs to, closest first. */
export function familiesOf(traits: Traits | undefined, declared: Resources | undefined): string[] {
  const size = declared && `${declared.cpuCores.toFixed(3)} ${declared.memoryBytes}`;
  const likenesses = [
    traits && size && [traits.image, traits.command, size],
    traits && [traits.image, traits.command, null],
    traits && size && [traits.image, null, size],
    traits && [traits.image, null, null],
    size && [null, null, size],
  ];
  return likenesses.filter(Boolean).map((likeness) => JSON.stringify(likeness));
}

const lentRuns = memoize((profile: Profile) => shapedRuns(profile.runs).slice(-RUNS_PER_LENDER));

/** Similar tests of one namespace. */
export class Family {
  /** In the order of their last change. */
  private readonly members = new Map<string, Profile>();
  private lent?: { evidence: Evidence | undefined };

  get size(): number {
    return this.members.size;
  }

  add(profile: Profile): void {
    this.members.set(profile.key, profile);
    this.lent = undefined;
  }

  delete(key: string): void {
    this.members.delete(key);
    this.lent = undefined;
  }

  evidence(): Evidence | undefined {
    this.lent ??= { evidence: lend([...this.members.values()].slice(-LENDERS)) };
    return this.lent.evidence;
  }
}

/** A new test may be like any of the lenders, so every shape among them is kept, weighed by how common it is. */
function lend(lenders: readonly Profile[]): Evidence | undefined {
  const candidates = lenders.flatMap(lentRuns);
  if (candidates.length === 0) return undefined;
  const runs: Run[] = [];
  const weights: number[] = [];
  for (const shape of clusterByShape(candidates)) {
    const examples = shape.slice(0, RUNS_PER_SHAPE);
    runs.push(...examples);
    weights.push(...examples.map(() => shape.length / candidates.length / examples.length));
  }
  return {
    trust: 'borrowed',
    runs,
    weights,
    memoryBytes: memoryNeedBytes(candidates.map(memoryUseOf), lenders.length),
    startLagSeconds: median(candidates.flatMap((run) => run.startLagSeconds ?? [])),
  };
}

/** Each cluster starts with its heaviest runs, which makes them its examples. */
function clusterByShape(runs: readonly Run[]): Run[][] {
  const near = (a: Run, b: Run): boolean =>
    [logCpu, logDuration].every((feature) => Math.abs(feature(a) - feature(b)) < SAME_SHAPE_LOG_RATIO);
  const clusters: Run[][] = [];
  for (const run of runs.toSorted((a, b) => meanCpuCores(b) - meanCpuCores(a))) {
    const cluster = clusters.find(([leader]) => near(leader!, run));
    if (cluster) cluster.push(run);
    else clusters.push([run]);
  }
  return clusters;
}
