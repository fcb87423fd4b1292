import { parseDuration } from '../../api/duration.ts';
import type { Cache } from '../../kube/cache.ts';
import { WorkQueue } from '../../kube/queue.ts';
import { refOf } from '../../kube/resources.ts';
import { TEST_PROFILES } from '../../kube/testprofiles.ts';
import type { Context } from '../context.ts';
import type { ProfileMetrics } from '../metrics/profiles.ts';
import type { ProfileEntry } from './entry.ts';
import type { ProfileWriter } from './writer.ts';

/** A burst of new profiles is looked at once. */
const GATHER_SECONDS = 1;

/** Deletes profiles that have gone unused, and the longest unused of a namespace that is past its cap. */
export async function expireProfiles(
  context: Context,
  cache: Cache<ProfileEntry>,
  writer: ProfileWriter,
  metrics: ProfileMetrics,
  signal: AbortSignal,
): Promise<void> {
  const { expireAfter, maxPerNamespace } = context.settings.profiles;
  const lifeSeconds = parseDuration(expireAfter) || Infinity;
  // An unreadable profile is left alone, whatever its age.
  const readableIn = cache.index((entry) => entry.profile?.namespace, signal);

  async function sweep(namespace: string): Promise<void> {
    const entries = readableIn(namespace);
    const idle = entries
      .filter((entry) => !writer.isWriting(refOf(entry)))
      .sort((a, b) => a.usedSeconds - b.usedSeconds);
    if (idle.length < entries.length) queue.add(namespace, Math.min(lifeSeconds, 60));
    for (const [index, entry] of idle.entries()) {
      const leftSeconds = entry.usedSeconds + lifeSeconds - context.nowSeconds();
      if (leftSeconds > 0 && entries.length - index <= maxPerNamespace) return queue.add(namespace, leftSeconds);
      const ref = refOf(entry);
      // Its test has run during this sweep.
      if (cache.get(ref) !== entry || writer.isWriting(ref)) return queue.add(namespace, GATHER_SECONDS);
      await context.client.delete(TEST_PROFILES, { ...ref, uid: entry.metadata.uid }, { signal });
      metrics.deleted.inc({ reason: leftSeconds > 0 ? 'cap' : 'expired' });
    }
  }

  const queue = new WorkQueue(sweep, { name: 'profile expiry', log: context.log });
  cache.subscribe((current, previous) => {
    if (current?.profile && !previous?.profile) queue.add(current.profile.namespace, GATHER_SECONDS);
  }, signal);
  await queue.run(signal);
}
