import { Occupancy } from './occupancy.ts';
import { secondsOf, type Machine, type Problem, type Work } from './problem.ts';

/** Lets a job go wherever it would end first. */
export const ANY_POOL = -1;
/** About a quarter of a millisecond's worth. */
const EFFORT_BETWEEN_PAUSES = 20_000;

/** What the search varies. Jobs are numbered task by task. */
export interface Choices {
  /** Each job after those that it needs. */
  order: readonly number[];
  /** By job. */
  pools: readonly number[];
}

export interface Placement {
  kind: number;
  machine: Machine;
  startSeconds: number;
  endSeconds: number;
  cost: number;
}

export interface Schedule extends Choices {
  /** By job. */
  placements: readonly Placement[];
  finishSeconds: number;
  cost: number;
}

interface Spot extends Placement {
  occupancy: Occupancy;
}

/** Turns choices into schedules: each job in turn takes the place in its pool where it ends first, gaps included. */
export class ListScheduler {
  readonly problem: Problem;
  /** The task of each job. */
  readonly taskOf: readonly number[];
  /** The pools that each task can run in, cheapest first. */
  readonly poolsOf: readonly (readonly number[])[];
  /** Spent on every schedule so far. */
  effort = 0;
  private readonly occupancies: Occupancy[][];
  private pauseAt = EFFORT_BETWEEN_PAUSES;

  constructor(problem: Problem, occupancies: Occupancy[][]) {
    this.problem = problem;
    this.occupancies = occupancies;
    this.taskOf = problem.tasks.flatMap(({ jobs }, task) => Array<number>(jobs).fill(task));
    this.poolsOf = problem.tasks.map(({ options }) => {
      const priced = options.flatMap((option, kind) => (option ? { ...option, pool: problem.kinds[kind]!.pool } : []));
      return [...new Set(priced.sort((a, b) => a.cost - b.cost).map(({ pool }) => pool))];
    });
  }

  /** With `dueSeconds`, a job of any pool takes the cheapest one in which it ends by then, if there is one. */
  *schedule({ order, pools }: Choices, dueSeconds?: readonly number[]): Work<Schedule> {
    const { tasks, releaseSeconds } = this.problem;
    const endOf = tasks.map(({ busyUntilSeconds }) => busyUntilSeconds);
    const readyOf: number[] = [];
    const placements = Array<Spot>(order.length);
    let cost = 0;
    for (const job of order) {
      const task = this.taskOf[job]!;
      const { needs } = tasks[task]!;
      const ready = (readyOf[task] ??= needs.reduce((latest, need) => Math.max(latest, endOf[need]!), releaseSeconds));
      const spot =
        (dueSeconds && this.cheapestBy(task, ready, dueSeconds[job]!)) ?? this.best(task, pools[job]!, ready);
      const { occupancy } = (placements[job] = spot);
      occupancy.effort = 0;
      occupancy.add(tasks[task]!.options[spot.kind]!.shape, spot.startSeconds);
      endOf[task] = Math.max(endOf[task]!, spot.endSeconds);
      cost += spot.cost;
      this.effort += occupancy.effort + needs.length;
      if (this.effort < this.pauseAt) continue;
      this.pauseAt = this.effort + EFFORT_BETWEEN_PAUSES;
      yield;
    }
    for (const { occupancy } of placements) occupancy.reset();
    return { order, pools, placements, finishSeconds: Math.max(0, ...endOf), cost };
  }

  private cheapestBy(task: number, readySeconds: number, dueSeconds: number): Spot | undefined {
    for (const pool of this.poolsOf[task]!) {
      const spot = this.best(task, pool, readySeconds);
      if (spot.endSeconds <= dueSeconds) return spot;
    }
    return undefined;
  }

  private best(task: number, pool: number, readySeconds: number): Spot {
    const { kinds, tasks } = this.problem;
    let best: Spot | undefined;
    for (let kind = 0; kind < kinds.length; kind++) {
      const option = tasks[task]!.options[kind];
      if (!option || (pool !== ANY_POOL && kinds[kind]!.pool !== pool)) continue;
      const seconds = secondsOf(option.shape);
      for (const occupancy of this.occupancies[kind]!) {
        const beforeSeconds = best ? best.endSeconds - seconds - 1e-6 : Infinity;
        if (beforeSeconds <= readySeconds) break;
        occupancy.effort = 0;
        const startSeconds = occupancy.earliest(option.shape, readySeconds, beforeSeconds);
        this.effort += occupancy.effort;
        if (startSeconds === Infinity) continue;
        const { machine } = occupancy;
        best = { kind, machine, occupancy, startSeconds, endSeconds: startSeconds + seconds, cost: option.cost };
      }
    }
    return best!;
  }
}

export function* listSchedulerOf(problem: Problem): Work<ListScheduler> {
  const occupancies: Occupancy[][] = [];
  for (const { machines } of problem.kinds) {
    const ofKind: Occupancy[] = [];
    for (const machine of machines) if (ofKind.push(new Occupancy(machine)) % 32 === 0) yield;
    occupancies.push(ofKind);
  }
  return new ListScheduler(problem, occupancies);
}
