import { toTimestamp } from '../api/duration.ts';
import { ANNOTATIONS, SCHEDULING_GATE } from '../api/names.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { PODS, type Ref } from '../kube/resources.ts';

export interface PodRef extends Ref {
  uid: string;
}

export interface PodChange {
  /** Lift PAST's scheduling gate, and nobody else's. */
  lift?: boolean;
  /** Open the init gate, saying when. */
  goSeconds?: number;
  /** `null` removes one. */
  annotations?: Record<string, string | null>;
}

/** Makes the changes in one write, which is safe to repeat. Returns false if the pod is gone. */
export async function changePod(
  client: KubeClient,
  pod: PodRef,
  { lift, goSeconds, annotations }: PodChange,
): Promise<boolean> {
  const patch = {
    metadata: {
      uid: pod.uid,
      annotations: { ...annotations, ...(goSeconds !== undefined && { [ANNOTATIONS.go]: toTimestamp(goSeconds) }) },
    },
    ...(lift && { spec: { schedulingGates: [{ name: SCHEDULING_GATE, $patch: 'delete' }] } }),
  };
  try {
    await client.patch(PODS, pod, patch, { type: 'strategic' });
    return true;
  } catch (error) {
    // A pod that has taken the name makes the patch look like a change of uid.
    if (hasCode(error, 404) || (hasCode(error, 409, 422) && /\buid\b/i.test(error.message))) return false;
    throw error;
  }
}
