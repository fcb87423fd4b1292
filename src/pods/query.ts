import type { EvidenceQuery } from '../profile/run.ts';
import type { PodView } from './views.ts';

/** What to ask the profile library about a pod. Undefined for one that names no test. */
export function queryOf(pod: PodView, nodeClass?: string): EvidenceQuery | undefined {
  const { namespace, profileKey: key, declared, traits, shards } = pod;
  return key === undefined ? undefined : { namespace, key, declared, traits, shards, nodeClass };
}
