import { Heap } from '../planner/heap.ts';
import type { Obstacle } from '../planner/timeline.ts';
import type { Entry } from './entry.ts';
import type { NodeState } from './node-state.ts';

/** Waiting pods that ask for the same thing. If the first does not fit then none does, so a pass costs per cohort. */
export interface Cohort {
  key: string;
  namespace: string;
  entries: Heap<Entry>;
  /** What stopped it at its last try. */
  obstacle?: Obstacle;
  nearest?: NodeState;
}

/** `next`: go on to the cohort's next pod. `skip`: pass over the rest of the cohort. `stop`: end the walk. */
export type Verdict = 'next' | 'skip' | 'stop';

function compareClaims(a: Entry, b: Entry): number {
  return b.pod.priority - a.pod.priority || Number(b.urgent) - Number(a.urgent);
}

function compareArrivals(a: Entry, b: Entry): number {
  return a.arrival.seconds - b.arrival.seconds || a.arrival.sequence - b.arrival.sequence;
}

/** The order within a namespace: priority, least slack, arrival, and within a TestRun the critical path. */
export function compareEntries(a: Entry, b: Entry): number {
  return (
    compareClaims(a, b) ||
    (a.advice?.latestStartSeconds ?? Number.MAX_VALUE) - (b.advice?.latestStartSeconds ?? Number.MAX_VALUE) ||
    compareArrivals(a, b) ||
    (b.advice?.remainingPathSeconds ?? 0) - (a.advice?.remainingPathSeconds ?? 0) ||
    a.sequence - b.sequence
  );
}

const first = (cohort: Cohort): Entry => cohort.entries.peek()!;
const newLine = (): Heap<Cohort> => new Heap((a, b) => compareEntries(first(a), first(b)));

function cohortKey({ pod, pools, offered, overdue }: Entry): string {
  const { namespace, profileKey, requests, declared, limits, constraints, shards, cacheKey } = pod;
  return JSON.stringify([
    namespace,
    profileKey,
    requests,
    declared,
    limits,
    constraints.key,
    shards,
    cacheKey,
    pod.initGate,
    pools,
    offered,
    overdue,
  ]);
}

/** The waiting pods: by priority, then the namespace with the least booked, then in each namespace's own order. */
export class Queue {
  size = 0;
  /** Cohorts that have not been refused yet, so that any node may have room for them. */
  readonly untried = new Set<Cohort>();
  readonly cohorts = new Map<string, Cohort>();
  private readonly lines = new Map<string, Heap<Cohort>>();
  private readonly bookedCores: (namespace: string) => number;

  constructor(bookedCores: (namespace: string) => number) {
    this.bookedCores = bookedCores;
  }

  /** How many other namespaces have pods waiting. */
  rivalsOf(namespace: string): number {
    return this.lines.size - Number(this.lines.has(namespace));
  }

  add(entry: Entry): void {
    const key = cohortKey(entry);
    let cohort = this.cohorts.get(key);
    if (!cohort) {
      cohort = { key, namespace: entry.pod.namespace, entries: new Heap(compareEntries) };
      this.cohorts.set(key, cohort);
      this.untried.add(cohort);
    }
    this.unlist(cohort);
    cohort.entries.push(entry);
    entry.cohort = cohort;
    this.size++;
    this.list(cohort);
  }

  remove(entry: Entry): void {
    const { cohort } = entry;
    if (!cohort) return;
    this.unlist(cohort);
    cohort.entries.remove(entry);
    entry.cohort = undefined;
    this.size--;
    this.list(cohort);
  }

  /**
   * Visits pods in order: of all cohorts, or of the untried ones alone. The queue must not be changed meanwhile, but
   * what is booked may, and the order between namespaces follows it.
   */
  walk(scope: 'all' | 'untried', visit: (entry: Entry) => Verdict): void {
    let lines = this.lines;
    if (scope === 'untried') {
      lines = new Map();
      for (const cohort of this.untried) {
        this.unlist(cohort);
        lineOf(lines, cohort.namespace).push(cohort);
      }
    }
    const touched = new Set(scope === 'untried' ? this.untried : []);
    const taken: Entry[] = [];
    const turns = new Heap<Heap<Cohort>>((a, b) => this.compareTurns(first(a.peek()!), first(b.peek()!)));
    for (const line of lines.values()) turns.push(line);

    for (let line = turns.pop(); line; line = turns.pop()) {
      const cohort = line.pop()!;
      touched.add(cohort);
      const verdict = visit(first(cohort));
      if (verdict === 'stop') break;
      if (verdict === 'next') taken.push(cohort.entries.pop()!);
      if (verdict === 'next' && cohort.entries.size > 0) line.push(cohort);
      if (line.size > 0) turns.push(line);
    }

    for (const cohort of touched) this.lines.get(cohort.namespace)?.remove(cohort);
    for (const entry of taken) entry.cohort!.entries.push(entry);
    for (const cohort of touched) this.list(cohort);
  }

  private compareTurns(a: Entry, b: Entry): number {
    return (
      compareClaims(a, b) ||
      this.bookedCores(a.pod.namespace) - this.bookedCores(b.pod.namespace) ||
      compareArrivals(a, b)
    );
  }

  private unlist(cohort: Cohort): void {
    const line = this.lines.get(cohort.namespace);
    line?.remove(cohort);
    if (line?.size === 0) this.lines.delete(cohort.namespace);
  }

  private list(cohort: Cohort): void {
    if (cohort.entries.size > 0) return lineOf(this.lines, cohort.namespace).push(cohort);
    this.cohorts.delete(cohort.key);
    this.untried.delete(cohort);
  }
}

function lineOf(lines: Map<string, Heap<Cohort>>, namespace: string): Heap<Cohort> {
  let line = lines.get(namespace);
  if (!line) lines.set(namespace, (line = newLine()));
  return line;
}
