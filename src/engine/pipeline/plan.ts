import { formatCpu, formatMemory } from '../../api/quantity.ts';
import { isFinal, type TestStatus } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { Demand } from '../../planner/demand.ts';
import { pathsOf } from '../../planner/pipeline/bounds.ts';
import { secondsOf, type Work } from '../../planner/pipeline/problem.ts';
import { seededRandom } from '../../planner/random.ts';
import type { Placement } from '../../planner/pipeline/schedule.ts';
import { search } from '../../planner/pipeline/search.ts';
import type { PodView } from '../../pods/views.ts';
import { clamp, sum } from '../../profile/statistics.ts';
import type { Advice, Turn, Upcoming } from '../contract.ts';
import { turnOf } from './backlog.ts';
import type { Prediction } from './facts.ts';
import { modelOf, type Model } from './model.ts';
import { STALLING_REASONS } from './observe.ts';
import { podNameOf } from './pod.ts';
import type { Planning } from './sample.ts';
import { deadlineSecondsOf, isReserving, notBeforeSecondsOf } from './spec.ts';

export interface PlannedPod {
  entry: TestStatus;
  /** As it will look, name included. */
  pod: PodView;
  demand: Demand;
  /** When it could start, if there were room. */
  readySeconds: number;
  startSeconds: number;
  endSeconds: number;
  pool: string | undefined;
  advice: Advice;
  /** Whether other work must keep clear of it. */
  reserved: boolean;
}

/** How the rest of a TestRun should go. Times are on the caller's clock. */
export interface Plan {
  madeSeconds: number;
  /** The state of the run that it was made for. */
  signature: string;
  /** The pods that have not started, by name, earliest first. */
  pods: ReadonlyMap<string, PlannedPod>;
  /** By test name. */
  tests: ReadonlyMap<string, PlannedPod>;
  finishSeconds: number;
  lowerBoundSeconds: number;
  criticalPath: string[];
  /** Tests whose length is a guess. */
  unprofiled: string[];
  /** Names the field of a test that no node can take. */
  misfit?: string;
  /** No node matches that test at all, as in a pool that is scaled to zero. */
  lacksNode: boolean;
  mostNodes: number;
  turn: Turn;
  /** Some pod is refused or cannot start, so there is no telling when the rest will come. */
  blocked: boolean;
}

export interface PlanOptions {
  seed?: number;
  /** The search starts from this too, so that a short one loses nothing. */
  previous?: Plan;
  expired(): boolean;
}

/** Time kept in hand for what no profile shows: other work that arrives, and waits between one test and the next. */
const RESERVE = 1.1;
/** How much longer than forecast a test may well take when its profile is borrowed, or it has just changed. */
const UNTRUSTED_OVERRUN = 2;
/** Pools this close in time and cost are as good as each other. */
const AS_GOOD = 1.02;
const BLOCKING_REASONS: ReadonlySet<string> = new Set([...STALLING_REASONS, 'Quota', 'PodNotCreated', 'Gated']);
const MIN_LIFE_SECONDS = 2;
const LIFE_SECONDS = 30;
const MISFIT_LIFE_SECONDS = 10;
/** A plan for a run that starts much later. */
const MAX_LIFE_SECONDS = 120;
/** Of runs with much the same slack, the one that is planned first stays first. */
const TIE_BREAK_SHARE = 0.001;

/** How many times its planned length the rest of the run must be allowed, to be safe. */
function cautionOf({ problem, tests }: Model): number {
  const seconds = tests.map(({ demand }) => demand.forecast.durationSeconds);
  const overruns = tests.map(({ evidence, overrun }) => (evidence?.trust === 'trusted' ? overrun : UNTRUSTED_OVERRUN));
  const overrun = sum(seconds.map((length, index) => length * overruns[index]!)) / sum(seconds);
  if (tests.some(({ evidence }) => evidence?.trust !== 'trusted')) return RESERVE * overrun;
  // Known tests in a chain are seldom all late, so their overruns add as deviations do. Replans catch the rest.
  const chain = pathsOf(problem).critical.map((task) => seconds[task]!);
  return RESERVE * (1 + ((overrun - 1) * Math.hypot(...chain)) / sum(chain));
}

/** The pools that serve a job as well as its planned one, and how long they are worth waiting for to gain speed. */
function poolsFor(
  { problem, pools }: Model,
  task: number,
  { kind }: Placement,
): { pools: string[]; gainSeconds: number } {
  const { options } = problem.tasks[task]!;
  const planned = options[kind]!;
  const seconds = secondsOf(planned.shape);
  const names = options.flatMap((option, other) => {
    const asGood = option && option.cost <= planned.cost * AS_GOOD && secondsOf(option.shape) <= seconds * AS_GOOD;
    return asGood ? (pools[problem.kinds[other]!.pool] ?? []) : [];
  });
  const slowestSeconds = Math.max(...options.map((option) => (option ? secondsOf(option.shape) : 0)));
  return { pools: [...new Set(names)], gainSeconds: slowestSeconds - seconds };
}

function misfitOf(run: TestRun, { tests }: Model): string | undefined {
  const misfit = tests.find(({ placeable }) => !placeable);
  if (!misfit) return undefined;
  const { requests, peakMemoryBytes } = misfit.demand;
  const size = `cpu ${formatCpu(requests.cpuCores)} and memory ${formatMemory(peakMemoryBytes)}`;
  const field = `spec.tests[${run.spec.tests.indexOf(misfit.test)}] (${misfit.test.name})`;
  if (!misfit.hasNode) return `${field} has no schedulable node that matches its selectors and tolerations`;
  return `${field} needs ${size}, and no node that it may run on has that much`;
}

function isBlocked({ status }: TestRun): boolean {
  return status?.tests?.some(({ phase, reason = '' }) => !isFinal(phase) && BLOCKING_REASONS.has(reason)) ?? false;
}

function signatureOf(run: TestRun): string {
  const { metadata, status } = run;
  const tests = status?.tests ?? [];
  const ended = sum(tests.map(({ phase, attempt = 0 }) => attempt + Number(isFinal(phase))));
  const count = (wanted: TestStatus['phase']): number => tests.filter(({ phase }) => phase === wanted).length;
  return [metadata.generation, ended, count('Waiting'), count('Running'), isBlocked(run)].join('/');
}

/** When the rest must be planned to end, for the run to be safe. Undefined where there is no deadline, or no telling. */
function targetSecondsOf(run: TestRun, model: Model, nowSeconds: number): number | undefined {
  const deadlineSeconds = deadlineSecondsOf(run);
  if (deadlineSeconds === undefined || model.tests.some(({ evidence, placeable }) => !evidence || !placeable))
    return undefined;
  const { releaseSeconds } = model.problem;
  const spanSeconds = deadlineSeconds - nowSeconds - releaseSeconds;
  return releaseSeconds + Math.min(spanSeconds, spanSeconds / cautionOf(model));
}

/** Each shard pays for set-up again, and many may not fit the cheap pool. So with time in hand, fewer are tried. */
function* cheapestModel(run: TestRun, planning: Planning, options: PlanOptions): Work<Model> {
  let model = yield* modelOf(run, planning);
  if (!model.priced || !model.mayUseFewerShards) return model;
  let best = { model, cost: Infinity };
  for (let share = 1 / 2; ; share /= 2) {
    const targetSeconds = targetSecondsOf(run, model, planning.nowSeconds);
    if (targetSeconds === undefined) break;
    const { schedule } = yield* search(model.problem, { random: () => 0, expired: () => true, targetSeconds });
    if (schedule.finishSeconds <= targetSeconds && schedule.cost < best.cost) best = { model, cost: schedule.cost };
    if (!model.mayUseFewerShards || options.expired()) break;
    model = yield* modelOf(run, planning, share);
  }
  return best.model;
}

/** Plans what is left of a valid TestRun that has not finished. */
export function* planRun(run: TestRun, planning: Planning, options: PlanOptions): Work<Plan> {
  const { nowSeconds } = planning;
  const model = yield* cheapestModel(run, planning, options);
  const { problem, tests } = model;
  const unprofiled = tests.filter(({ evidence }) => !evidence).map(({ test }) => test.name);
  const misfit = misfitOf(run, model);
  const deadlineSeconds = deadlineSecondsOf(run);
  const targetSeconds = targetSecondsOf(run, model, nowSeconds);
  const entries = tests.flatMap(({ waiting }) => waiting);
  const names = entries.map((entry) => podNameOf(run, entry));
  const { previous } = options;
  const { schedule, taskOf, paths, lowerBoundSeconds } = yield* search(problem, {
    random: seededRandom(options.seed ?? 1),
    expired: () => options.expired(),
    targetSeconds: model.priced ? targetSeconds : undefined,
    hints:
      previous &&
      entries.map(({ name }, job) => {
        const before = previous.pods.get(names[job]!) ?? previous.tests.get(name);
        return { turn: before?.startSeconds ?? -Number.MAX_VALUE, pool: model.pools.indexOf(before?.pool ?? '') };
      }),
  });

  const reserved = isReserving(run);
  const caution = cautionOf(model);
  // Once the run is under way, room kept for a test could keep out the very tests that it needs.
  const mayReserve = (task: number): boolean =>
    nowSeconds < notBeforeSecondsOf(run) || problem.tasks[task]!.needs.every((need) => problem.tasks[need]!.jobs === 0);
  const endsAfter = problem.tasks.map(({ busyUntilSeconds }) => busyUntilSeconds);
  for (const [job, task] of taskOf.entries())
    endsAfter[task] = Math.max(endsAfter[task]!, schedule.placements[job]!.endSeconds);
  const readyAfter = problem.tasks.map(({ needs }) =>
    Math.max(problem.releaseSeconds, ...needs.map((need) => endsAfter[need]!)),
  );
  const planned = schedule.placements.map((placement, job): PlannedPod => {
    const startSeconds = nowSeconds + placement.startSeconds;
    // Measured along the plan, so that the engine's longest-first order is the order that the search found.
    const advice: Advice = { remainingPathSeconds: schedule.finishSeconds - placement.startSeconds };
    if (deadlineSeconds !== undefined) {
      const tieSeconds = TIE_BREAK_SHARE * placement.startSeconds;
      advice.latestStartSeconds = deadlineSeconds - caution * advice.remainingPathSeconds + tieSeconds;
    } else if (reserved) advice.latestStartSeconds = startSeconds;
    if (targetSeconds !== undefined && model.pools.length > 1) {
      const { pools, gainSeconds } = poolsFor(model, taskOf[job]!, placement);
      const slackSeconds = targetSeconds - schedule.finishSeconds;
      const spareSeconds = (deadlineSeconds! - nowSeconds - targetSeconds) / 2;
      advice.pools = pools;
      advice.poolsUntilSeconds = startSeconds + Math.max(gainSeconds, slackSeconds + spareSeconds);
    }
    const name = names[job]!;
    const pod = { ...tests[taskOf[job]!]!.pod, name, uid: `upcoming/${name}`, createdSeconds: startSeconds };
    return {
      entry: entries[job]!,
      pod,
      demand: tests[taskOf[job]!]!.demand,
      readySeconds: nowSeconds + readyAfter[taskOf[job]!]!,
      startSeconds,
      endSeconds: nowSeconds + placement.endSeconds,
      pool: model.pools[problem.kinds[placement.kind]!.pool],
      advice,
      reserved: reserved && !misfit && mayReserve(taskOf[job]!),
    };
  });
  planned.sort((a, b) => a.startSeconds - b.startSeconds);

  return {
    madeSeconds: nowSeconds,
    signature: signatureOf(run),
    pods: new Map(planned.map((one) => [one.pod.name, one])),
    tests: new Map(planned.toReversed().map((one) => [one.entry.name, one])),
    finishSeconds: nowSeconds + schedule.finishSeconds,
    lowerBoundSeconds: nowSeconds + lowerBoundSeconds,
    criticalPath: paths.critical.map((task) => tests[task]!.test.name),
    unprofiled,
    misfit,
    lacksNode: tests.find(({ placeable }) => !placeable)?.hasNode === false,
    mostNodes: model.mostNodes,
    turn: turnOf(run),
    blocked: isBlocked(run),
  };
}

/** When to plan again: soon after the run has moved on, and regularly since the cluster does, and slack with it. */
export function replanSeconds(plan: Plan, run: TestRun): number {
  if (plan.signature !== signatureOf(run)) return plan.madeSeconds + MIN_LIFE_SECONDS;
  const aheadSeconds = notBeforeSecondsOf(run) - plan.madeSeconds;
  const lifeSeconds = plan.misfit ? MISFIT_LIFE_SECONDS : clamp(aheadSeconds / 10, LIFE_SECONDS, MAX_LIFE_SECONDS);
  return plan.madeSeconds + (aheadSeconds > 0 ? Math.min(aheadSeconds, lifeSeconds) : lifeSeconds);
}

/** The planned pods that do not exist yet. Neither room nor new nodes are kept waiting for a run that is blocked. */
export function upcomingOf({ blocked, pods, mostNodes, turn }: Plan, exists: (podName: string) => boolean): Upcoming[] {
  if (blocked) return [];
  return [...pods.values()]
    .filter(({ pod }) => !exists(pod.name))
    .map(({ pod, readySeconds, startSeconds, reserved }) => ({
      pod,
      readySeconds,
      startSeconds,
      reserved,
      mostNodes,
      turn,
    }));
}

export function predictionOf({ misfit, lacksNode, unprofiled, finishSeconds, pods, tests, blocked }: Plan): Prediction {
  if (misfit && !lacksNode) return { reservationFault: `spec.notBefore: cannot reserve room, as ${misfit}.` };
  if (misfit || unprofiled.length > 0) return {};
  const startSeconds = new Map([...tests].map(([name, planned]) => [name, planned.startSeconds]));
  return { finishSeconds, startSeconds, podStartSeconds: (name) => pods.get(name)?.startSeconds, blocked };
}
