import { setImmediate } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { LABELS } from '../../api/names.ts';
import type { TestRun } from '../../api/testrun.ts';
import { ClusterWatcher, type Snapshot } from '../../engine/pipeline/cluster.ts';
import { planRun, replanSeconds, upcomingOf, type Plan } from '../../engine/pipeline/plan.ts';
import { faultOf } from '../../engine/pipeline/spec.ts';
import { keyOf, refOf } from '../../kube/resources.ts';
import { monotonicSeconds, sleep } from '../../kube/time.ts';
import { Demands } from '../../planner/demand.ts';
import type { Work } from '../../planner/pipeline/problem.ts';
import type { PodView } from '../../pods/views.ts';
import type { Context } from '../context.ts';
import { presentEvents } from '../present.ts';

/** Planning lets the extender answer at least this often, however many plans are being made. */
const SLICE_SECONDS = 0.001;
const TIME_BOX_SECONDS = 0.5;
const REPLAN_TIME_BOX_SECONDS = 0.05;
/** Replans take turns, and rest this many times as long as they worked. */
const REST_RATIO = 4;
/** Looking at every pod may take this share of the time. */
const SNAPSHOT_SHARE = 0.02;

interface Tracked {
  /** The latest that `planOf` was given. */
  run: TestRun;
  pods(): PodView[];
  plan?: Plan;
  queued: boolean;
}

/** Keeps a plan for each active TestRun, and the engine told of it. */
export class Plans {
  private readonly context: Context;
  private readonly signal: AbortSignal;
  private readonly demands: Demands;
  private readonly cluster = new ClusterWatcher();
  /** By TestRun uid. */
  private readonly tracked = new Map<string, Tracked>();
  private snapshot: { value: Snapshot; untilSeconds: number } | undefined;
  private lastSlice: Promise<unknown> = Promise.resolve();
  private lastReplan: Promise<unknown> = Promise.resolve();

  constructor(context: Context, signal: AbortSignal) {
    this.context = context;
    this.signal = signal;
    this.demands = new Demands(context.settings.planner);
    for (const event of presentEvents(context)) this.cluster.apply(event);
    context.onEvent((event) => this.cluster.apply(event));
  }

  /**
   * Waits for the first plan of a spec, so that no pod is made without its advice. Later ones end with `onReplan`.
   * `latestSeconds`, on the monotonic clock, can cut the first search short.
   */
  async planOf(
    run: TestRun,
    pods: () => PodView[],
    onReplan: () => void,
    latestSeconds = Infinity,
  ): Promise<Plan | undefined> {
    const uid = run.metadata.uid!;
    const known = this.tracked.get(uid);
    if (!known || known.run.metadata.generation !== run.metadata.generation) {
      if (!run.status?.tests && faultOf(run.spec)) return undefined;
      const tracked: Tracked = { run, pods, queued: false };
      this.tracked.set(uid, tracked);
      await this.plan(tracked, latestSeconds);
      // The next run's plan should see what this one has reserved, or said of its pods.
      if ((run.spec.notBefore ?? pods().length > 0) && monotonicSeconds() < latestSeconds) this.snapshot = undefined;
      return tracked.plan;
    }
    known.run = run;
    if (known.plan && !known.queued && this.context.nowSeconds() >= replanSeconds(known.plan, run)) {
      known.queued = true;
      this.lastReplan = this.lastReplan.then(async () => {
        const begunSeconds = monotonicSeconds();
        await this.plan(known);
        known.queued = false;
        onReplan();
        await sleep(REST_RATIO * (monotonicSeconds() - begunSeconds), this.signal);
      });
    }
    return known.plan;
  }

  /** For a pod that has just appeared. A new attempt goes by its test's advice until the next plan. */
  advise({ uid, name, testRunUid }: PodView, { metadata }: V1Pod): void {
    const plan = this.tracked.get(testRunUid ?? '')?.plan;
    const planned = plan?.pods.get(name) ?? plan?.tests.get(metadata?.labels?.[LABELS.test] ?? '');
    if (planned) this.context.send({ type: 'advice', uid, advice: planned.advice });
  }

  /** Also frees what the run had reserved. */
  forget(testRunUid: string): void {
    if (this.tracked.delete(testRunUid)) this.context.send({ type: 'upcoming', testRunUid, tests: [] });
  }

  private async plan(tracked: Tracked, latestSeconds = Infinity): Promise<void> {
    const { settings, adoption, log } = this.context;
    const { run } = tracked;
    const testRunUid = run.metadata.uid!;
    const isWanted = (): boolean => this.tracked.get(testRunUid) === tracked && !this.signal.aborted;
    if (!isWanted()) return;
    const boxSeconds = tracked.plan ? REPLAN_TIME_BOX_SECONDS : TIME_BOX_SECONDS;
    const untilSeconds = Math.min(latestSeconds, monotonicSeconds() + boxSeconds);
    try {
      const planning = {
        admitting: adoption,
        settings: settings.planner,
        demands: this.demands,
        snapshot: this.currentSnapshot(),
        nowSeconds: this.context.nowSeconds(),
      };
      const expired = (): boolean => monotonicSeconds() > untilSeconds || !isWanted();
      tracked.plan = await this.inSlices(planRun(run, planning, { expired, previous: tracked.plan }));
    } catch (error) {
      // A template that the API server has yet to check can hold anything. Tests run without a plan too.
      log.warn({ testRun: keyOf(refOf(run)), err: error }, 'could not plan a TestRun');
      return;
    }
    if (!isWanted()) return;
    const pods = new Map(tracked.pods().map((pod) => [pod.name, pod]));
    for (const [name, { advice }] of tracked.plan.pods)
      if (pods.has(name)) this.context.send({ type: 'advice', uid: pods.get(name)!.uid, advice });
    this.context.send({ type: 'upcoming', testRunUid, tests: upcomingOf(tracked.plan, (name) => pods.has(name)) });
  }

  private currentSnapshot(): Snapshot {
    const begunSeconds = monotonicSeconds();
    if (this.snapshot && begunSeconds < this.snapshot.untilSeconds) return this.snapshot.value;
    const value = this.cluster.snapshot(this.context.engine, this.context.nowSeconds());
    this.snapshot = { value, untilSeconds: begunSeconds + (monotonicSeconds() - begunSeconds) / SNAPSHOT_SHARE };
    return value;
  }

  /** All work shares one line, so that each turn of the event loop runs one slice in all. */
  private async inSlices<Result>(work: Work<Result>): Promise<Result> {
    for (;;) {
      await (this.lastSlice = this.lastSlice.then(() => setImmediate()));
      const untilSeconds = monotonicSeconds() + SLICE_SECONDS;
      do {
        const step = work.next();
        if (step.done) return step.value;
      } while (monotonicSeconds() < untilSeconds);
    }
  }
}
