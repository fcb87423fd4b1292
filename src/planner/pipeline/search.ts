import { sum } from '../../profile/statistics.ts';
import { lowerBoundSeconds, pathsOf, type Paths } from './bounds.ts';
import { leastOf, type Problem, type Work } from './problem.ts';
import { ANY_POOL, listSchedulerOf, type Choices, type ListScheduler, type Schedule } from './schedule.ts';

export interface SearchOptions {
  /** Uniform from 0 up to 1. The same numbers give the same plan, unless time runs out. */
  random(): number;
  /** Finish by then at the least cost. Without it, or where that cannot be done, finish soonest. */
  targetSeconds?: number;
  /** By job: its turn and pool in an earlier plan. A job's turn is after those of the jobs that it needs. */
  hints?: readonly { turn: number; pool: number }[];
  /** The time box. It ends the annealing, and never the first list schedule. */
  expired(): boolean;
}

export interface Solution {
  schedule: Schedule;
  /** The task of each job. */
  taskOf: readonly number[];
  paths: Paths;
  lowerBoundSeconds: number;
}

/** A round of annealing ends after this many tries for each job, or this much effort: a few tenths of a second. */
const TRIES_PER_JOB = 150;
const MAX_EFFORT = 12e6;
/** A schedule this near to a lower bound is as good as forecasts can tell. */
const NEAR_ENOUGH = 1.002;
/** Being 1% late weighs as much as this many percent of cost. */
const LATENESS_WEIGHT = 10;
const STRETCH_TRIES = 6;

interface Goal {
  /** Lower is better, on a scale where 1 is a whole schedule's worth. */
  energy(schedule: Schedule): number;
  isBetter(schedule: Schedule, best: Schedule): boolean;
  isReached(best: Schedule): boolean;
  /** The share of moves that change a job's pool; the others change its turn. */
  poolShare: number;
}

/** One job moved, to another pool or to another turn between the jobs that it needs and those that need it. */
function neighbour(scheduler: ListScheduler, { order, pools }: Choices, goal: Goal, random: () => number): Choices {
  const { taskOf, poolsOf, problem } = scheduler;
  const below = (count: number): number => Math.floor(random() * count);
  const from = below(order.length);
  const job = order[from]!;
  const task = taskOf[job]!;
  if (random() < goal.poolShare) {
    const others = [ANY_POOL, ...poolsOf[task]!].filter((pool) => pool !== pools[job]);
    return { order, pools: pools.with(job, others[below(others.length)]!) };
  }
  const needs = new Set(problem.tasks[task]!.needs);
  let [first, last] = [from, from];
  while (first > 0 && !needs.has(taskOf[order[first - 1]!]!)) first--;
  while (last + 1 < order.length && !problem.tasks[taskOf[order[last + 1]!]!]!.needs.includes(task)) last++;
  return { order: order.toSpliced(from, 1).toSpliced(first + below(last - first + 1), 0, job), pools };
}

function* anneal(scheduler: ListScheduler, start: Schedule, goal: Goal, options: SearchOptions): Work<Schedule> {
  const jobs = start.order.length;
  const effortBefore = scheduler.effort;
  let [best, current] = [start, start];
  for (let tries = 0; !goal.isReached(best) && !options.expired(); tries++) {
    const progress = Math.max(tries / (TRIES_PER_JOB * jobs), (scheduler.effort - effortBefore) / MAX_EFFORT);
    if (progress >= 1) break;
    // One job is about 1/jobs of the energy. At first a move that wastes a third of that is often taken.
    const temperature = (0.3 / jobs) * 0.02 ** progress;
    const next = yield* scheduler.schedule(neighbour(scheduler, current, goal, () => options.random()));
    if (options.random() < Math.exp((goal.energy(current) - goal.energy(next)) / temperature)) current = next;
    if (goal.isBetter(next, best)) best = next;
  }
  return best;
}

function soonest(scheduler: ListScheduler, start: Schedule, enoughSeconds: number): Goal {
  return {
    energy: ({ finishSeconds }) => finishSeconds / start.finishSeconds,
    isBetter: (schedule, best) => schedule.finishSeconds < best.finishSeconds - 1e-6,
    isReached: (best) => best.finishSeconds <= enoughSeconds,
    poolShare: scheduler.poolsOf.some((pools) => pools.length > 1) ? 0.3 : 0,
  };
}

function cheapest({ problem }: ListScheduler, start: Schedule, targetSeconds: number): Goal {
  const leastCost = sum(problem.tasks.map((task) => task.jobs && task.jobs * leastOf(task, ({ cost }) => cost)));
  const spanSeconds = targetSeconds - problem.releaseSeconds;
  return {
    energy: ({ cost, finishSeconds }) =>
      cost / start.cost + (LATENESS_WEIGHT * Math.max(0, finishSeconds - targetSeconds)) / spanSeconds,
    isBetter: (schedule, best) => schedule.finishSeconds <= targetSeconds && schedule.cost < best.cost,
    isReached: (best) => best.cost <= leastCost * NEAR_ENOUGH,
    poolShare: 0.7,
  };
}

/**
 * Stretches a fast schedule as far as the target allows, with each job in the cheapest pool that keeps up. A large
 * pipeline gets few tries at annealing, so most of its saving comes from here.
 */
function* stretch(scheduler: ListScheduler, fast: Schedule, goal: Goal, targetSeconds: number): Work<Schedule> {
  const { releaseSeconds, kinds } = scheduler.problem;
  const free = { order: fast.order, pools: fast.pools.map(() => ANY_POOL) };
  const even = (targetSeconds - releaseSeconds) / (fast.finishSeconds - releaseSeconds);
  let [best, low, high] = [fast, 1, 2 * even];
  for (let tries = 0; tries < STRETCH_TRIES && !goal.isReached(best); tries++) {
    const factor = tries === 0 ? Infinity : (low + high) / 2;
    const dueSeconds = fast.placements.map(({ endSeconds }) => releaseSeconds + factor * (endSeconds - releaseSeconds));
    const next = yield* scheduler.schedule(free, dueSeconds);
    if (goal.isBetter(next, best)) best = { ...next, pools: next.placements.map(({ kind }) => kinds[kind]!.pool) };
    if (next.finishSeconds <= targetSeconds) low = Math.min(factor, high);
    else high = Math.min(factor, high);
  }
  return best;
}

function choicesFrom({ taskOf, poolsOf }: ListScheduler, hints: NonNullable<SearchOptions['hints']>): Choices {
  return {
    order: [...hints.keys()].sort((a, b) => hints[a]!.turn - hints[b]!.turn),
    pools: hints.map(({ pool }, job) => (poolsOf[taskOf[job]!]!.includes(pool) ? pool : ANY_POOL)),
  };
}

/** Simulated annealing over a list schedule that starts with the longest remaining path first. */
export function* search(problem: Problem, options: SearchOptions): Work<Solution> {
  const { targetSeconds = -Infinity } = options;
  const paths = pathsOf(problem);
  const boundSeconds = lowerBoundSeconds(problem, paths);
  const scheduler = yield* listSchedulerOf(problem);
  const { taskOf } = scheduler;
  const order = [...taskOf.keys()].sort((a, b) => paths.tailSeconds[taskOf[b]!]! - paths.tailSeconds[taskOf[a]!]!);
  let schedule = yield* scheduler.schedule({ order, pools: order.map(() => ANY_POOL) });

  const hinted = options.hints && (yield* scheduler.schedule(choicesFrom(scheduler, options.hints)));
  if (hinted && hinted.finishSeconds <= schedule.finishSeconds) schedule = hinted;

  const { releaseSeconds } = problem;
  const enoughSeconds = Math.max(targetSeconds, releaseSeconds + (boundSeconds - releaseSeconds) * NEAR_ENOUGH);
  if (order.length > 0)
    schedule = yield* anneal(scheduler, schedule, soonest(scheduler, schedule, enoughSeconds), options);

  if (order.length > 0 && schedule.finishSeconds <= targetSeconds) {
    const goal = cheapest(scheduler, schedule, targetSeconds);
    schedule = yield* stretch(scheduler, schedule, goal, targetSeconds);
    schedule = yield* anneal(scheduler, hinted && goal.isBetter(hinted, schedule) ? hinted : schedule, goal, options);
  }
  return { schedule, taskOf, paths, lowerBoundSeconds: boundSeconds };
}
