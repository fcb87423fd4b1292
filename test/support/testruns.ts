// Running a TestRun on either tier, and waiting for what comes of it.
import { profileName } from '../../src/api/testprofile.ts';
import type { TestRun } from '../../src/api/testrun.ts';
import { isFinal } from '../../src/api/testrun-status.ts';
import { Cache } from '../../src/kube/cache.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import type { Profile } from '../../src/profile/run.ts';
import { fromTestProfile } from '../../src/profile/stored.ts';
import type { Cluster } from './cluster.ts';
import { until } from './wait.ts';

/** Creates a TestRun and resolves to it as soon as it has finished, in whatever way. */
export async function runToEnd(
  { client }: Cluster,
  testRun: TestRun,
  { onChange, timeoutSeconds = 200 }: { onChange?: (run: TestRun) => void; timeoutSeconds?: number } = {},
): Promise<TestRun> {
  let latest = await client.create(TEST_RUNS, testRun);
  const { namespace, name } = latest.metadata;
  const ended = new AbortController();
  const timer = setTimeout(() => ended.abort(), timeoutSeconds * 1000);
  const cache = new Cache(client, TEST_RUNS, { namespace, fieldSelector: `metadata.name=${name}` });
  cache.subscribe((current) => {
    latest = current ?? latest;
    onChange?.(latest);
    if (isFinal(latest.status?.phase)) ended.abort();
  });
  await cache.run(ended.signal);
  clearTimeout(timer);
  if (isFinal(latest.status?.phase)) return latest;
  throw new Error(`Waited ${timeoutSeconds} s for ${name}: ${JSON.stringify(latest.status, undefined, 2)}`);
}

/** Resolves to a profile once it holds this many runs. */
export function untilLearned({ client }: Cluster, namespace: string, key: string, runs = 1): Promise<Profile> {
  return until(`${runs} runs in the profile ${key}`, async () => {
    const stored = await client.get(TEST_PROFILES, { namespace, name: profileName(key) });
    return stored && stored.spec.runs.length >= runs && fromTestProfile(stored);
  });
}
