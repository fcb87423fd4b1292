import { Cache } from '../kube/cache.ts';
import { refOf } from '../kube/resources.ts';
import { TEST_PROFILES } from '../kube/testprofiles.ts';
import type { Context, Controller, Replica } from './context.ts';
import { type ProfileMetrics, profileMetrics } from './metrics/profiles.ts';
import { PROFILE_ENTRIES, type ProfileEntry, toEntry } from './profiles/entry.ts';
import { expireProfiles } from './profiles/expiry.ts';
import { ProfileWriter } from './profiles/writer.ts';

/**
 * Keeps the replica's library in step with the cluster. Call it during start-up, and run the controller that it
 * returns on the leader: that stores learned runs, and deletes profiles that are no longer wanted.
 */
export function watchProfiles(replica: Pick<Replica, 'client' | 'log' | 'profiles' | 'watch'>): Controller {
  const { client, log, profiles } = replica;
  const cache = replica.watch(new Cache(client, PROFILE_ENTRIES, { trim: toEntry, log }));
  cache.subscribe((current, previous) => {
    if (current?.profile) profiles.set(current.profile);
    else if (previous?.profile) profiles.delete(previous.profile.namespace, previous.profile.key);
  });

  return async (context, signal) => {
    const metrics = profileMetrics(context.registry);
    report(context, cache, metrics, signal);
    const writer = new ProfileWriter(context, cache, metrics);
    await Promise.all([writer.run(signal), expireProfiles(context, cache, writer, metrics, signal)]);
  };
}

function report(context: Context, cache: Cache<ProfileEntry>, metrics: ProfileMetrics, signal: AbortSignal): void {
  const count = (entry: ProfileEntry | undefined, change: number): void => {
    if (entry) metrics.profiles.inc({ state: entry.profile ? 'readable' : 'unreadable' }, change);
  };
  for (const state of ['readable', 'unreadable']) metrics.profiles.set({ state }, 0);
  cache.subscribe((current, previous) => {
    count(previous, -1);
    count(current, 1);
    if (current?.fault === undefined || current.fault === previous?.fault) return;
    const ref = { ...refOf(current), uid: current.metadata.uid };
    context.log.warn({ ...ref, fault: current.fault }, 'ignoring a TestProfile that cannot be read');
    const message = `${current.fault}. Its test is not learned until the profile is mended or deleted.`;
    context.events.record(TEST_PROFILES, ref, 'Warning', 'Unreadable', message);
  }, signal);
}
