import { messageOf } from '../../api/errors.ts';
import { profileName } from '../../api/testprofile.ts';
import type { Cache } from '../../kube/cache.ts';
import { hasCode, isRefusal } from '../../kube/errors.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { keyOf, type Ref, refOf } from '../../kube/resources.ts';
import { TEST_PROFILES } from '../../kube/testprofiles.ts';
import { MAX_RUNS, retain, withRun } from '../../profile/history.ts';
import type { Profile, Run, TestIdentity } from '../../profile/run.ts';
import { toTestProfile } from '../../profile/stored.ts';
import type { Context } from '../context.ts';
import type { ProfileMetrics } from '../metrics/profiles.ts';
import { LAST_APPLIED, type ProfileEntry, toEntry } from './entry.ts';

/** Shards tend to end together, and one write then carries them all. */
const GATHER_SECONDS = 1;
/** An API server that has just started refuses everything for a moment, so a refusal is final only after this long. */
const REFUSED_SECONDS = 60;
const LAST_WRITES_MILLISECONDS = 1000;

interface Unstored {
  test: TestIdentity;
  ref: Ref;
  runs: readonly Run[];
  refusedSinceSeconds?: number;
}

/** Stores learned runs. Each write adds them to the profile as it then is, so nobody else's runs are lost. */
export class ProfileWriter {
  private readonly context: Context;
  private readonly cache: Cache<ProfileEntry>;
  private readonly metrics: ProfileMetrics;
  private readonly unstored = new Map<string, Unstored>();
  private readonly queue: WorkQueue;

  constructor(context: Context, cache: Cache<ProfileEntry>, metrics: ProfileMetrics) {
    this.context = context;
    this.cache = cache;
    this.metrics = metrics;
    this.queue = new WorkQueue((key) => this.store(key), { name: 'profiles', log: context.log });
  }

  isWriting(ref: Ref): boolean {
    return this.unstored.has(keyOf(ref));
  }

  async run(signal: AbortSignal): Promise<void> {
    this.context.onAction((action) => {
      if (action.type !== 'learned') return;
      const { namespace, profileKey, traits } = action.pod;
      this.take({ namespace, key: profileKey!, traits }, action.run);
    });
    // A change from the cluster has just replaced the library's profile, and with it the runs that are not stored yet.
    this.cache.subscribe((current, previous) => {
      const waiting = this.unstored.get(keyOf(refOf((current ?? previous)!)));
      if (!waiting || current?.fault !== undefined) return;
      for (const run of waiting.runs) this.context.profiles.add(waiting.test, run);
    }, signal);

    await this.queue.run(signal);
    // After a clean stop these succeed. A deposed leader's client refuses them.
    const last = AbortSignal.timeout(LAST_WRITES_MILLISECONDS);
    await Promise.allSettled([...this.unstored.keys()].map((key) => this.store(key, last)));
    for (const waiting of this.unstored.values()) this.forget(waiting);
  }

  private take(test: TestIdentity, run: Run): void {
    this.metrics.learned.inc({ outcome: run.outcome });
    const ref = { namespace: test.namespace, name: profileName(test.key) };
    const waiting = this.unstored.get(keyOf(ref)) ?? { test, ref, runs: [] };
    waiting.test = test;
    waiting.runs = retain([...waiting.runs, run], MAX_RUNS);
    this.unstored.set(keyOf(ref), waiting);
    // Any replica's webhook may size the retry of a test that ran out of memory.
    const urgent = run.outcome === 'oom' || this.cache.get(ref)?.fault !== undefined;
    this.queue.add(keyOf(ref), urgent ? 0 : GATHER_SECONDS);
  }

  private async store(key: string, signal?: AbortSignal): Promise<void> {
    const waiting = this.unstored.get(key);
    if (!waiting) return;
    const { runs } = waiting;
    const entry = this.cache.get(waiting.ref);
    if (entry?.fault !== undefined) return this.drop(waiting, 'unreadable');
    try {
      await this.write(waiting, entry, signal).catch(async (error: unknown) => {
        if (!hasCode(error, 404, 409)) throw error;
        // The cache is behind, and may stay so for as long as its watch is down.
        const object = await this.context.client.get(TEST_PROFILES, waiting.ref, { signal });
        const current = object && toEntry(object);
        if (current?.fault !== undefined) return this.drop(waiting, 'unreadable');
        await this.write(waiting, current, signal);
      });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const nowSeconds = this.context.nowSeconds();
      waiting.refusedSinceSeconds ??= nowSeconds;
      const namespace = this.context.namespaces.get({ name: waiting.test.namespace });
      const doomed = !namespace || namespace.status?.phase === 'Terminating';
      if (!doomed && nowSeconds - waiting.refusedSinceSeconds < REFUSED_SECONDS) throw error;
      if (!doomed) this.context.log.warn({ ...waiting.ref, error: messageOf(error) }, 'could not store learned runs');
      return this.drop(waiting, 'refused');
    }
    waiting.refusedSinceSeconds = undefined;
    waiting.runs = waiting.runs.filter((run) => !runs.includes(run));
    if (waiting.runs.length === 0) this.unstored.delete(key);
  }

  private async write(
    { test, ref, runs }: Unstored,
    entry: ProfileEntry | undefined,
    signal?: AbortSignal,
  ): Promise<void> {
    const profile = runs.reduce<Profile | undefined>((sofar, run) => withRun(sofar, test, run), entry?.profile);
    // An earlier write went through, though its answer was lost.
    if (!profile || profile === entry?.profile) return;
    const object = toTestProfile(profile);
    const { client } = this.context;
    if (!entry) {
      await client.create(TEST_PROFILES, object, { signal });
      return;
    }
    const patch = [
      { op: 'replace', path: '/metadata/resourceVersion', value: entry.metadata.resourceVersion },
      { op: 'add', path: '/spec', value: object.spec },
      ...(entry.applied ? [{ op: 'remove', path: `/metadata/annotations/${LAST_APPLIED.replace('/', '~1')}` }] : []),
    ];
    await client.patch(TEST_PROFILES, ref, patch, { type: 'json', signal });
  }

  private drop(waiting: Unstored, reason: 'unreadable' | 'refused'): void {
    this.metrics.dropped.inc({ reason }, waiting.runs.length);
    this.forget(waiting);
  }

  /** Puts the library back to what the cluster holds, so that every replica believes the same. */
  private forget({ test, ref }: Unstored): void {
    this.unstored.delete(keyOf(ref));
    const stored = this.cache.get(ref)?.profile;
    if (stored) this.context.profiles.set(stored);
    else this.context.profiles.delete(test.namespace, test.key);
  }
}
