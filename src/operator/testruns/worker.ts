import { isDeepStrictEqual } from 'node:util';
import type { V1Pod } from '@kubernetes/client-node';
import { toSeconds } from '../../api/duration.ts';
import { isFinal, type TestRunStatus } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { Decision, Facts, Refusal, Step } from '../../engine/pipeline/facts.ts';
import type { Standing } from '../../engine/pipeline/group.ts';
import { noticesOf } from '../../engine/pipeline/notices.ts';
import { isPinned, observePod, resultOf, type Result, type TestPod } from '../../engine/pipeline/observe.ts';
import { predictionOf, replanSeconds, type Plan } from '../../engine/pipeline/plan.ts';
import { holdOf, reconcile } from '../../engine/pipeline/reconcile.ts';
import { mostShardsOf, originSecondsOf } from '../../engine/pipeline/spec.ts';
import { hasCode, isRefusal, KubeError } from '../../kube/errors.ts';
import { forEachOf } from '../../kube/parallel.ts';
import { PODS, refOf } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { monotonicSeconds } from '../../kube/time.ts';
import type { PodView } from '../../pods/views.ts';
import type { Context } from '../context.ts';
import type { TestRunMetrics } from '../metrics/testruns.ts';
import type { Plans } from './plans.ts';
import { isOverQuota, takeStep } from './steps.ts';

/** Changes within this time of a write share the next one. A larger status is written less often. */
const restSeconds = (entries: number): number => 0.5 + entries / 500;
/** Details of tests that nothing waits on, such as progress, rest this many times as long. */
const DETAIL_RESTS = 4;
const DETAILS = new Set(['tests', 'predictedFinish']);
/** The engine's outlook for a waiting pod can change with no event on the pod. */
const REVIEW_SECONDS = 10;
const REFUSAL_RETRY_SECONDS = 10;
/** A large run under a small quota must not flood the API server with pods that it will refuse. */
const REFUSALS_PER_PASS = 16;

type Create = Extract<Step, { type: 'create' }>;

export interface Shared {
  context: Context;
  plans: Plans;
  metrics: TestRunMetrics;
  /** Asks for another `sync`. */
  wake: () => void;
}

/** Drives the state machine for one TestRun. All that it remembers only saves work or sharpens what a pod showed. */
export class RunWorker {
  private readonly shared: Shared;
  private readonly uid: string;
  private readonly results = new Map<string, Result>();
  private readonly withdrawn = new Set<string>();
  private readonly refusals = new Map<string, Refusal>();
  private readonly views = new WeakMap<V1Pod, PodView>();
  /** As last written, until the cache catches up. */
  private written: TestRun | undefined;
  private restUntilSeconds = 0;
  private detailsFromSeconds = 0;

  constructor(shared: Shared, uid: string) {
    this.shared = shared;
    this.uid = uid;
  }

  /** Sees each state of a pod as it comes, while `sync` only sees the latest. */
  notice(pod: V1Pod, previous: V1Pod | undefined): void {
    const view = this.view(pod);
    if (view.testRunUid !== this.uid) return;
    if (!previous) this.shared.plans.advise(view, pod);
    const result = resultOf(pod, view);
    if (
      result &&
      !this.results.has(view.name) &&
      (isPinned(pod) || !previous || !resultOf(previous, this.view(previous)))
    )
      this.results.set(view.name, result);
  }

  /** Resolves to the seconds until the next call is due. */
  async sync(cached: TestRun, podsNow: () => V1Pod[], standingOf: (run: TestRun) => Standing): Promise<number> {
    const { context } = this.shared;
    if (monotonicSeconds() < this.restUntilSeconds) return this.restUntilSeconds - monotonicSeconds();
    const versionOf = (run?: TestRun): number => Number(run?.metadata.resourceVersion ?? 0);
    if (versionOf(this.written) <= versionOf(cached)) this.written = undefined;
    const run = this.written ?? cached;
    const standing = standingOf(run);
    const plan = await this.plan(run, podsNow, standing);

    const decision = await this.decide(run, podsNow(), standing, plan);
    const changes = changesOf(run.status, decision.status);
    const fields = Object.keys(changes);
    const replanAt = plan ? replanSeconds(plan, { ...run, status: decision.status }) : Infinity;
    // A replan that is due has been asked for, and wakes the run when it is made.
    const dueSeconds = Math.min(decision.wakeSeconds, replanAt > context.nowSeconds() ? replanAt : Infinity);
    const wakeSeconds = Math.max(0.01, dueSeconds - context.nowSeconds());
    const nextSeconds = isFinal(decision.status.phase) ? wakeSeconds : Math.min(wakeSeconds, REVIEW_SECONDS);
    if (decision.steps.length === 0 && fields.every((field) => DETAILS.has(field))) {
      if (fields.length === 0) return nextSeconds;
      const earlySeconds = this.detailsFromSeconds - monotonicSeconds();
      if (earlySeconds > 0) return Math.min(earlySeconds, nextSeconds);
    }

    await this.store(run, decision.status, changes);
    try {
      await this.takeAll(run, decision.steps, plan);
    } finally {
      const seconds = restSeconds(decision.status.tests?.length ?? 0);
      this.restUntilSeconds = monotonicSeconds() + seconds;
      this.detailsFromSeconds = monotonicSeconds() + DETAIL_RESTS * seconds;
    }
    return nextSeconds;
  }

  /** Undefined for a run that has ended, or that waits for no set time. */
  async plan(
    run: TestRun,
    podsNow: () => V1Pod[],
    standing: Standing,
    untilSeconds?: number,
  ): Promise<Plan | undefined> {
    const { context, plans, wake } = this.shared;
    const hold = holdOf({ run, standing, nowSeconds: context.nowSeconds() });
    if (isFinal(run.status?.phase) || standing.supersededBy || (hold && hold.reason !== 'NotBefore')) {
      plans.forget(this.uid);
      return undefined;
    }
    return plans.planOf(run, () => podsNow().map((pod) => this.view(pod)), wake, untilSeconds);
  }

  private view(pod: V1Pod): PodView {
    if (!this.views.has(pod)) this.views.set(pod, this.shared.context.viewPod(pod));
    return this.views.get(pod)!;
  }

  private async decide(run: TestRun, cached: V1Pod[], standing: Standing, plan: Plan | undefined): Promise<Decision> {
    const { context } = this.shared;
    const nowSeconds = context.nowSeconds();
    const pods = new Map<string, TestPod>();
    for (const pod of cached) {
      const view = this.view(pod);
      pods.set(view.name, observePod(pod, view, context.engine.outlook(view.uid, nowSeconds)));
    }
    const absent = new Set<string>();
    const facts: Facts = {
      run,
      pods,
      results: this.results,
      absent,
      withdrawn: this.withdrawn,
      refusals: this.refusals,
      standing,
      prediction: plan && predictionOf(plan),
      chooseShards: (test) => plan?.tests.get(test.name)?.entry.shards ?? mostShardsOf(test),
      nowSeconds,
    };
    const decision = reconcile(facts);
    await forEachOf(decision.missing, async (name) => {
      const pod = await context.client.get(PODS, { namespace: run.metadata.namespace, name });
      if (!pod?.metadata?.ownerReferences?.some(({ uid }) => uid === this.uid)) absent.add(name);
    });
    return absent.size > 0 ? reconcile(facts) : decision;
  }

  /** Throws a conflict unless this status is now the stored one, so that the steps that follow from it are safe. */
  private async store(run: TestRun, status: TestRunStatus, changes: object): Promise<void> {
    const { client } = this.shared.context;
    const { resourceVersion } = run.metadata;
    try {
      if (Object.keys(changes).length > 0) {
        const patch = { metadata: { resourceVersion }, status: changes };
        const written = await client.patch(TEST_RUNS, refOf(run), patch, { subresource: 'status', timeoutSeconds: 40 });
        this.written = { ...written, spec: run.spec };
        this.announce(run, status);
      } else {
        const stored = await client.get(TEST_RUNS, refOf(run));
        if (stored?.metadata.resourceVersion !== resourceVersion) throw new KubeError(409, 'the TestRun has changed');
      }
    } catch (error) {
      this.written = undefined;
      throw hasCode(error, 404) ? new KubeError(409, 'the TestRun is gone') : error;
    }
  }

  private announce(run: TestRun, status: TestRunStatus): void {
    const { context, metrics } = this.shared;
    for (const { type, reason, message } of noticesOf(run.status, status))
      context.events.record(TEST_RUNS, { ...refOf(run), uid: this.uid }, type, reason, message);
    if (!status.finishedAt || run.status?.finishedAt) return;
    metrics.finished.inc({ phase: status.phase });
    metrics.durationSeconds.observe(Math.max(0, toSeconds(status.finishedAt) - originSecondsOf(run)));
    const deadline = status.conditions?.find(({ type }) => type === 'DeadlineMet');
    if (deadline) metrics.deadlines.inc({ result: deadline.reason });
  }

  private async takeAll(run: TestRun, steps: readonly Step[], plan: Plan | undefined): Promise<void> {
    const retrySeconds = ({ test }: Create): number => this.refusals.get(test.name)?.retrySeconds ?? 0;
    const startSeconds = ({ test }: Create): number => plan?.tests.get(test.name)?.startSeconds ?? 0;
    // The engine starts what it hears of first. Refused tests take turns, so that none keeps the others from trying.
    const creates = steps
      .filter((step) => step.type === 'create')
      .sort((a, b) => retrySeconds(a) - retrySeconds(b) || startSeconds(a) - startSeconds(b));
    let refused = 0;
    await forEachOf([...steps.filter((step) => step.type !== 'create'), ...creates], async (step) => {
      if (step.type === 'withdraw') this.withdrawn.add(step.pod.name);
      if (step.type !== 'create') await takeStep(this.shared.context, run, step);
      else if (refused < REFUSALS_PER_PASS && (await this.create(run, step)) === 'refused') refused++;
    });
  }

  private async create(run: TestRun, step: Create): Promise<'created' | 'skipped' | 'refused'> {
    const { context, wake } = this.shared;
    const { name } = step.test;
    // Its shards are all alike, so one refusal speaks for the rest.
    if ((this.refusals.get(name)?.retrySeconds ?? 0) > context.nowSeconds()) return 'skipped';
    const before = this.refusals.get(name);
    try {
      await takeStep(context, run, step);
      if (this.refusals.get(name) === before) this.refusals.delete(name);
      return 'created';
    } catch (error) {
      if (!(error instanceof KubeError) || error.code === 0 || error.code === 409 || error.code === 429) throw error;
      // A right, a quota or a webhook may be mended. A pod that is invalid stays so, as the spec cannot change.
      const final = isRefusal(error) && !hasCode(error, 403, 404);
      this.refusals.set(name, {
        reason: isOverQuota(error) ? 'Quota' : isRefusal(error) ? 'PodRefused' : 'PodNotCreated',
        message: error.message.replace(/^pods? "[^"]+" is /i, 'Its pod is '),
        retrySeconds: final ? undefined : context.nowSeconds() + REFUSAL_RETRY_SECONDS,
      });
      wake();
      return 'refused';
    }
  }
}

/** A merge patch of the fields that differ. Lists are replaced whole. */
function changesOf(before: TestRunStatus | undefined, after: TestRunStatus): Record<string, unknown> {
  const stored: Record<string, unknown> = before ?? {};
  const wanted = JSON.parse(JSON.stringify(after)) as Record<string, unknown>;
  return Object.fromEntries(
    Object.keys({ ...stored, ...wanted })
      .filter((field) => !isDeepStrictEqual(stored[field], wanted[field]))
      .map((field) => [field, wanted[field] ?? null]),
  );
}
