import type { V1Pod } from '@kubernetes/client-node';
import { LABELS } from '../api/names.ts';
import { isFinal } from '../api/testrun-status.ts';
import type { TestRun, TestRunSpec } from '../api/testrun.ts';
import { compareTurns, turnOf } from '../engine/pipeline/backlog.ts';
import { standingOf, type Standing } from '../engine/pipeline/group.ts';
import { isPinned } from '../engine/pipeline/observe.ts';
import { Cache } from '../kube/cache.ts';
import { WorkQueue } from '../kube/queue.ts';
import { keyOf, refAt, refOf } from '../kube/resources.ts';
import { TEST_RUNS } from '../kube/testruns.ts';
import { aborted, monotonicSeconds } from '../kube/time.ts';
import type { Context } from './context.ts';
import { testRunMetrics } from './metrics/testruns.ts';
import { Plans } from './testruns/plans.ts';
import { releaseOrphans } from './testruns/steps.ts';
import { RunWorker } from './testruns/worker.ts';

/** A new leader searches for this long in all. Later runs make do with a list schedule until their next plan. */
const RESTORE_SECONDS = 0.5;

/** The API server drops a Pod's empty fields, as in `volumes:` with nothing after it, but keeps those of a template. */
function withoutNulls(spec: TestRunSpec): TestRunSpec {
  if (!spec.podTemplate) return spec;
  const text = JSON.stringify(spec.podTemplate, (_, value: unknown) => value ?? undefined);
  return { ...spec, podTemplate: JSON.parse(text) as TestRunSpec['podTemplate'] };
}

/** Finished runs pile up, and nothing more is decided from their tests. */
function trimRun(run: TestRun): TestRun {
  const metadata = { ...run.metadata, annotations: undefined };
  if (!run.status || !isFinal(run.status.phase)) return { ...run, metadata, spec: withoutNulls(run.spec) };
  const spec = { ...run.spec, tests: [], podTemplate: undefined };
  return { metadata, spec, status: { ...run.status, tests: run.status.tests && [] } };
}

/** The key of the TestRun that a pod belongs or belonged to. One that only has the finalizer left is an orphan. */
function runKeyOf(pod: V1Pod): string | undefined {
  const { namespace, ownerReferences, labels } = pod.metadata!;
  const name = ownerReferences?.find(({ kind }) => kind === TEST_RUNS.kind)?.name ?? labels?.[LABELS.testRun];
  return name !== undefined || isPinned(pod) ? keyOf({ namespace, name: name ?? '' }) : undefined;
}

function owns(run: TestRun | undefined, pod: V1Pod): boolean {
  return !!pod.metadata!.ownerReferences?.some(({ uid }) => uid === run?.metadata.uid);
}

function groupKeyOf({ metadata, spec }: TestRun): string | undefined {
  return spec.concurrencyGroup && `${metadata.namespace}/${spec.concurrencyGroup}`;
}

/** Runs TestRuns: makes their pods, records their results, and plans them. */
export async function runTestRuns(context: Context, signal: AbortSignal): Promise<void> {
  const { client, log } = context;
  // Listed afresh each term, so that a new leader starts from all that the last one wrote.
  const runs = new Cache(client, TEST_RUNS, { trim: trimRun, log });
  const watching = runs.run(signal);
  const groupOf = runs.index(groupKeyOf, signal);
  const podsOf = context.pods.index(runKeyOf, signal);
  const queue = new WorkQueue(sync, { name: 'testruns', concurrency: 16, maxBackoffSeconds: 10, log });
  const plans = new Plans(context, signal);
  const metrics = testRunMetrics(context.registry, () => runs.values());
  /** By TestRun uid, until it has finished. */
  const workers = new Map<string, RunWorker>();

  function workerOf(run: TestRun): RunWorker {
    const uid = run.metadata.uid!;
    const key = keyOf(refOf(run));
    const worker = workers.get(uid) ?? new RunWorker({ context, plans, metrics, wake: () => queue.add(key) }, uid);
    workers.set(uid, worker);
    return worker;
  }

  function runAt(key: string): TestRun | undefined {
    const run = runs.get(refAt(key));
    return run?.metadata.deletionTimestamp ? undefined : run;
  }

  const ownPods = (run: TestRun): V1Pod[] => podsOf(keyOf(refOf(run))).filter((pod) => owns(run, pod));
  const standing = (run: TestRun): Standing => standingOf(run, groupOf(groupKeyOf(run) ?? ''), context.nowSeconds());

  /** The engine must hear of reservations, slack and pools before it starts anything, since a start cannot be undone. */
  async function restorePlans(): Promise<void> {
    await Promise.race([runs.synced, aborted(signal)]);
    const untilSeconds = monotonicSeconds() + RESTORE_SECONDS;
    const timed = [...runs.values()].filter(
      ({ spec, status }) => !isFinal(status?.phase) && (spec.deadline ?? spec.notBefore),
    );
    for (const listed of timed.sort((a, b) => compareTurns(turnOf(a), turnOf(b)))) {
      const run = runAt(keyOf(refOf(listed)));
      if (run) await workerOf(run).plan(run, () => ownPods(run), standing(run), untilSeconds);
    }
  }

  async function sync(key: string): Promise<void> {
    const run = runAt(key);
    const orphans = podsOf(key).filter((pod) => isPinned(pod) && !owns(run, pod));
    if (run) {
      queue.add(key, await workerOf(run).sync(run, () => ownPods(run), standing));
      if (isFinal(run.status?.phase) || runAt(key)?.metadata.uid !== run.metadata.uid) forget(run);
    }
    await releaseOrphans(client, orphans);
  }

  function forget({ metadata }: TestRun): void {
    workers.delete(metadata.uid!);
    plans.forget(metadata.uid!);
  }

  runs.subscribe((current, previous) => {
    const run = (current ?? previous)!;
    if (!current || current.metadata.deletionTimestamp) forget(run);
    const rivals = groupOf(groupKeyOf(run) ?? '').filter(({ status }) => !isFinal(status?.phase));
    for (const affected of [run, ...rivals]) queue.add(keyOf(refOf(affected)));
  }, signal);

  const restored = restorePlans();
  context.decideAfter(restored);
  await Promise.race([runs.synced, aborted(signal)]);
  context.pods.subscribe((current, previous) => {
    const pod = (current ?? previous)!;
    const key = runKeyOf(pod);
    if (key === undefined) return;
    const run = runAt(key);
    if (run && !isFinal(run.status?.phase)) workerOf(run).notice(pod, current && previous ? previous : undefined);
    queue.add(key);
  }, signal);
  await restored;
  await Promise.all([queue.run(signal), watching]);
}
