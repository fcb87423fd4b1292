// Watches one TestRun until it ends, or until waiting for it no longer makes sense.
import { messageOf } from '../../api/errors.ts';
import { isFinal } from '../../api/testrun-status.ts';
import type { TestRun } from '../../api/testrun.ts';
import { Cache } from '../../kube/cache.ts';
import type { KubeClient } from '../../kube/client.ts';
import { KubeError } from '../../kube/errors.ts';
import { refOf } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { monotonicSeconds, sleep } from '../../kube/time.ts';
import { conditionOf } from '../../report/testrun.ts';
import { humanDuration } from '../../report/units.ts';

/** Something that keeps the run, or the sight of it, from going on. */
export interface Obstacle {
  kind: 'unreachable' | 'ignored' | 'stalled';
  message: string;
}

export interface Ending {
  kind: 'finished' | 'deleted' | 'stopped' | Obstacle['kind'];
  /** As last seen. */
  run: TestRun;
  message?: string;
}

export interface Following {
  /** How long an obstacle may last. */
  patienceSeconds: number;
  onChange: (run: TestRun) => void;
  /** Called every second. An obstacle is given once it has lasted long enough to be worth a word. */
  onTick: (run: TestRun, obstacle: Obstacle | undefined) => void;
}

const MENTION_AFTER_SECONDS = { unreachable: 2, ignored: 10, stalled: 0 };

function obstacleOf(run: TestRun): Obstacle | undefined {
  if (!run.status?.phase)
    return { kind: 'ignored', message: 'No operator has taken up the TestRun. Run past doctor to learn why.' };
  const stalled = conditionOf(run, 'Stalled');
  // While other tests run, waiting costs nothing.
  if (stalled?.status !== 'True' || run.status.tests?.some(({ phase }) => phase === 'Running')) return undefined;
  return { kind: 'stalled', message: `Stalled (${stalled.reason}): ${stalled.message}` };
}

/** Ends as `stopped` if the signal is aborted first. */
export async function follow(
  client: KubeClient,
  created: TestRun,
  { patienceSeconds, onChange, onTick }: Following,
  stop: AbortSignal,
): Promise<Ending> {
  const ref = refOf(created);
  const ended = new AbortController();
  const signal = AbortSignal.any([stop, ended.signal]);
  let run = created;
  let ending: Omit<Ending, 'run'> | undefined;
  /** The watch may have missed something, so the TestRun is read directly. */
  let inDoubt = false;

  function end(kind: Ending['kind'], message?: string): void {
    ending ??= { kind, message };
    ended.abort();
  }

  function see(current: TestRun | undefined): void {
    if (signal.aborted) return;
    if (!current || current.metadata.uid !== created.metadata.uid) return end('deleted');
    onChange((run = current));
    if (isFinal(run.status?.phase)) end('finished');
    else if (run.metadata.deletionTimestamp) end('deleted');
  }

  async function probe(): Promise<Obstacle | undefined> {
    const before = run;
    try {
      const current = await client.get(TEST_RUNS, ref, { signal, retries: 0, timeoutSeconds: 5 });
      inDoubt = false;
      if (run === before) see(current);
      return undefined;
    } catch (error) {
      if (!(error instanceof KubeError)) throw error;
      return { kind: 'unreachable', message: `Cannot read the TestRun: ${messageOf(error)}` };
    }
  }

  const log = { warn: () => (inDoubt = true) };
  const cache = new Cache(client, TEST_RUNS, { ...ref, fieldSelector: `metadata.name=${ref.name}`, log });
  // The last word on a deleted TestRun, such as its result, comes as a change just before the deletion.
  cache.subscribe(see);
  void cache.synced.then(() => cache.size === 0 && see(undefined));
  void cache.run(signal);

  let since = { kind: undefined as Obstacle['kind'] | undefined, seconds: 0 };
  try {
    while (!signal.aborted) {
      const obstacle = (inDoubt ? await probe() : undefined) ?? obstacleOf(run);
      if (signal.aborted) break;
      if (obstacle?.kind !== since.kind) since = { kind: obstacle?.kind, seconds: monotonicSeconds() };
      const lastedSeconds = monotonicSeconds() - since.seconds;
      if (obstacle && lastedSeconds >= patienceSeconds)
        end(obstacle.kind, `Gave up after ${humanDuration(patienceSeconds)}. ${obstacle.message}`);
      else onTick(run, obstacle && lastedSeconds >= MENTION_AFTER_SECONDS[obstacle.kind] ? obstacle : undefined);
      await sleep(1, signal);
    }
  } finally {
    ended.abort();
  }
  return { kind: 'stopped', ...ending, run };
}
