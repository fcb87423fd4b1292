import type { V1Pod } from '@kubernetes/client-node';
import { MEBIBYTE } from '../../src/api/resources.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import { traitsOf } from '../../src/pods/containers.ts';
import { ownRequests } from '../../src/pods/requests.ts';
import { ProfileLibrary } from '../../src/profile/library.ts';
import type { Run } from '../../src/profile/run.ts';
import { sum } from '../../src/profile/statistics.ts';
import { toTestProfile } from '../../src/profile/stored.ts';

/** Each container's steady cores and mebibytes. */
export type Use = Record<string, [number, number]>;

/** Adds complete, flat runs of a pod as it is declared, with kernel-recorded peaks. */
export function teach(
  library: ProfileLibrary,
  pod: V1Pod,
  key: string,
  use: Use,
  runs = 6,
  more: Partial<Run> = {},
): void {
  const containers = Object.entries(use).map(([name, [meanCpuCores, mebibytes]]) => {
    const bytes = mebibytes * MEBIBYTE;
    return [name, { meanCpuCores, peakMemoryBytes: bytes, kernelPeakBytes: bytes }] as const;
  });
  const bytes = sum(containers.map(([, usage]) => usage.peakMemoryBytes));
  for (let index = 0; index < runs; index++) {
    library.add(
      { namespace: pod.metadata!.namespace!, key, traits: traitsOf(pod) },
      {
        stepSeconds: 1,
        cpuCores: Array(60).fill(sum(containers.map(([, usage]) => usage.meanCpuCores))),
        memoryBytes: Array(60).fill(bytes),
        kernelPeakBytes: bytes,
        outcome: 'complete',
        containers: Object.fromEntries(containers),
        declared: ownRequests(pod),
        ...more,
      },
    );
  }
}

/** Stores what `teach` would learn as a TestProfile. */
export async function storeProfile(
  client: KubeClient,
  pod: V1Pod,
  key: string,
  use: Use,
  runs?: number,
): Promise<void> {
  const library = new ProfileLibrary();
  teach(library, pod, key, use, runs);
  await client.create(TEST_PROFILES, toTestProfile(library.get(pod.metadata!.namespace!, key)!));
}
