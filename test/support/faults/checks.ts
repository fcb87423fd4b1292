// What must hold after a fault run. Each check gives its violations, judged from the kubelet's plays and from the
// objects in the API server, and never from what an operator says of itself.
import type { V1Pod } from '@kubernetes/client-node';
import { messageOf } from '../../../src/api/errors.ts';
import { ANNOTATIONS, INIT_GATE_CONTAINER, LABELS, SCHEDULING_GATE } from '../../../src/api/names.ts';
import { MEBIBYTE } from '../../../src/api/resources.ts';
import { isFinal } from '../../../src/api/testrun-status.ts';
import { PODS, refOf } from '../../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../../src/kube/testruns.ts';
import type { Profile, Run } from '../../../src/profile/run.ts';
import { durationSeconds, peakCpuCores, peakMemoryBytes } from '../../../src/profile/series.ts';
import { groupBy, sum } from '../../../src/profile/statistics.ts';
import { fromTestProfile } from '../../../src/profile/stored.ts';
import { pod as plainPod } from '../builders.ts';
import type { Play } from '../fake-kubelet.ts';
import { named, preparedPod } from '../prepared.ts';
import { until } from '../wait.ts';
import type { Stage } from './stage.ts';
import { kindOf, kindOfKey, NODE, NODE_MEMORY_BYTES, testIdOf } from './workload.ts';

const nameOf = ({ pod }: Play) => pod.metadata!.name!;
const started = ({ kubelet }: Stage) =>
  [...kubelet.plays.values()].filter((play) => play.startedSeconds && kindOf(play.pod));
const ranToEnd = (play: Play) => play.ending === play.script;

/** Each test has run to its end, and its TestRun has the result. It ran again only after losing a pod. */
export async function lostOrRunTwice(stage: Stage): Promise<string[]> {
  const playsOf = groupBy(started(stage), ({ pod }) => testIdOf(pod));
  const violations: string[] = [];
  for (const id of stage.workload.tests.keys()) {
    const plays = playsOf.get(id)?.toSorted((a, b) => a.startedSeconds! - b.startedSeconds!) ?? [];
    if (!plays.some(ranToEnd)) violations.push(`${id} is lost: it never ran to its end`);
    for (const play of plays.slice(0, -1)) {
      if (!stage.interrupted.has(play.pod.metadata!.uid!)) violations.push(`${id} ran again after ${nameOf(play)}`);
    }
  }
  for (const { metadata, status } of await stage.cluster.client.list(TEST_RUNS)) {
    if (!isFinal(status?.phase)) violations.push(`${metadata.name} never finished`);
    for (const { name, shard = 0, phase, exitCode, reason } of status?.tests ?? []) {
      const id = `${metadata.name}/${name}/${shard}`;
      const truth = stage.workload.tests.get(id)!.exitCode;
      if (phase !== (truth ? 'Failed' : 'Succeeded') || exitCode !== truth)
        violations.push(`the result of ${id} is lost: it is ${phase} (${reason})`);
    }
  }
  return violations;
}

/** No pod is behind a scheduling gate, an init gate, or the extender's refusal. */
export async function leftGated({ cluster }: Stage): Promise<string[]> {
  const isGated = ({ metadata, spec, status }: V1Pod) =>
    !metadata!.deletionTimestamp &&
    !metadata!.labels?.[LABELS.placeholder] &&
    (spec!.schedulingGates?.some(({ name }) => name === SCHEDULING_GATE) ||
      !spec!.nodeName ||
      status!.initContainerStatuses?.some(({ name, state }) => name === INIT_GATE_CONTAINER && state?.running));
  return (await cluster.client.list(PODS)).filter(isGated).map(({ metadata }) => `${metadata!.name} is still gated`);
}

/** With every test over, PAST gives each node to a pod that needs all its memory. Any booking left would bar that. */
export async function leakedBookings(
  { cluster, kubelet, nodes, workload }: Stage,
  timeoutSeconds = 60,
): Promise<string[]> {
  const probe = async (node: string) => {
    const annotations = { [ANNOTATIONS.profile]: 'probe' };
    const spec = { nodeSelector: { 'kubernetes.io/hostname': node } };
    const wanted = plainPod(workload.namespace, `probe-${node}-${Date.now()}`, {
      cpu: NODE.cpu / 2,
      memory: NODE.memory,
      seconds: 0,
      spec,
      annotations,
    });
    const made = await cluster.client.create(PODS, named(await preparedPod(cluster, wanted), wanted.metadata!.name!));
    const ran = until('it to run', () => kubelet.play(refOf(made))?.endedSeconds, { timeoutSeconds });
    const violations = await ran.then(
      () => [],
      () => [`${node} is empty, and PAST does not give it away`],
    );
    await cluster.client.delete(PODS, refOf(made));
    return violations;
  };
  return (await Promise.all([...nodes].map(probe))).flat();
}

/** The true use of the pods that PAST prepared never added up to more than a node has. */
export function overbookedMemory(stage: Stage): string[] {
  const prepared = started(stage).filter(({ pod }) => pod.metadata!.labels?.[LABELS.managed]);
  return [...groupBy(prepared, ({ pod }) => pod.spec!.nodeName)].flatMap(([node, plays]) =>
    plays.flatMap(({ startedSeconds: at }) => {
      const running = plays.filter(
        ({ startedSeconds, endedSeconds = Infinity }) => startedSeconds! <= at! && at! < endedSeconds,
      );
      const bytes = sum(running.map(({ pod }) => kindOf(pod)!.use.memoryBytes));
      return bytes > NODE_MEMORY_BYTES
        ? `${node} needed ${bytes / MEBIBYTE} MiB for ${running.map(nameOf).join(', ')}`
        : [];
    }),
  );
}

/** No profile has gone or is unreadable, and each run in one is a true run of that test, held once. */
export async function damagedProfiles(stage: Stage): Promise<string[]> {
  const violations: string[] = [];
  const missing = new Set(stage.workload.seeded);
  for (const stored of await stage.cluster.client.list(TEST_PROFILES)) {
    try {
      const profile = fromTestProfile(stored);
      missing.delete(`${profile.namespace}/${profile.key}`);
      for (const run of profile.runs) {
        const fault = faultOf(stage, profile, run);
        if (fault) violations.push(`${profile.key} holds a run that ${fault}: ${JSON.stringify(run)}`);
      }
    } catch (error) {
      violations.push(`${stored.metadata.name} is unreadable: ${messageOf(error)}`);
    }
  }
  return [...violations, ...[...missing].map((profile) => `${profile} is gone`)];
}

function faultOf({ kubelet }: Stage, { key, runs }: Profile, run: Run): string | undefined {
  const kind = kindOfKey(key);
  if (!kind) return 'belongs to no test';
  // Stored figures are rounded.
  const isNear = (figure: number, truth: number) => Math.abs(figure - truth) <= 0.05 * truth;
  const { cpuCores, memoryBytes } = kind.use;
  if (![peakMemoryBytes(run), run.kernelPeakBytes ?? memoryBytes].every((bytes) => isNear(bytes, memoryBytes)))
    return 'has the wrong memory';
  if (peakCpuCores(run) > 1.05 * cpuCores) return 'has too much CPU';
  // Those that the profile began with have no id.
  if (run.id === undefined) return undefined;
  if (runs.filter(({ id }) => id === run.id).length > 1) return 'is there twice';
  const play = kubelet.plays.get(run.id);
  if (!play?.endedSeconds || kindOf(play.pod) !== kind) return 'never happened';
  if (run.outcome === 'oom' || (run.outcome === 'complete' && !ranToEnd(play))) return 'did not end so';
  if (run.outcome !== 'complete' || run.cpuCores.length === 0) return undefined;
  // Pods' timestamps are whole seconds.
  if (Math.abs(durationSeconds(run) - (play.endedSeconds - play.startedSeconds!)) > 1.1) return 'has the wrong length';
  return peakCpuCores(run) < 0.4 * cpuCores ? 'has too little CPU' : undefined;
}

export const CHECKS: Record<string, (stage: Stage) => string[] | Promise<string[]>> = {
  'tests lost or run twice': lostOrRunTwice,
  'pods left gated': leftGated,
  'bookings leaked': leakedBookings,
  'memory overbooked': overbookedMemory,
  'profiles damaged': damagedProfiles,
};
