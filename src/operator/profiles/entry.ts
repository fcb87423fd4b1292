import { toSeconds } from '../../api/duration.ts';
import { messageOf } from '../../api/errors.ts';
import type { TestProfile } from '../../api/testprofile.ts';
import { bareMetadata, resource } from '../../kube/resources.ts';
import { TEST_PROFILES } from '../../kube/testprofiles.ts';
import type { Profile } from '../../profile/run.ts';
import { fromTestProfile } from '../../profile/stored.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** What the operator keeps of a TestProfile: the profile, or why it cannot be read. */
export interface ProfileEntry {
  metadata: Pick<TestProfile['metadata'], 'name' | 'namespace' | 'uid' | 'resourceVersion'>;
  profile?: Profile;
  fault?: string;
  /** The end of its latest run, or its creation if that is later, as after an import. */
  usedSeconds: number;
  /** `kubectl apply` left a second copy of the runs in an annotation. */
  applied: boolean;
}

export const PROFILE_ENTRIES = resource<ProfileEntry>(
  TEST_PROFILES.apiVersion,
  TEST_PROFILES.kind,
  TEST_PROFILES.plural,
);

/** Takes the object as the API server sent it. */
export function toEntry(received: object): ProfileEntry {
  const object = received as TestProfile;
  const { creationTimestamp, annotations } = object.metadata;
  const entry: ProfileEntry = {
    metadata: bareMetadata(object),
    usedSeconds: toSeconds(creationTimestamp!),
    applied: annotations?.[LAST_APPLIED] !== undefined,
  };
  try {
    entry.profile = fromTestProfile(object);
    for (const { endedAt } of object.spec.runs)
      if (endedAt) entry.usedSeconds = Math.max(entry.usedSeconds, toSeconds(endedAt));
  } catch (error) {
    entry.fault = messageOf(error);
  }
  return entry;
}
