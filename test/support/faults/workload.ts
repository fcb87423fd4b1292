// The tests of a fault run, with what they truly use, and the two ways in which they are submitted.
import type { V1Pod } from '@kubernetes/client-node';
import { ANNOTATIONS, LABELS } from '../../../src/api/names.ts';
import { MEBIBYTE, type Resources } from '../../../src/api/resources.ts';
import type { TestRun } from '../../../src/api/testrun.ts';
import { isFinal } from '../../../src/api/testrun-status.ts';
import { Cache } from '../../../src/kube/cache.ts';
import { ignoring } from '../../../src/kube/errors.ts';
import { PODS, type Ref, refOf } from '../../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../../src/kube/testprofiles.ts';
import { TEST_RUNS } from '../../../src/kube/testruns.ts';
import { sleep } from '../../../src/kube/time.ts';
import { hasEnded } from '../../../src/pods/lifecycle.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import { toTestProfile } from '../../../src/profile/stored.ts';
import { pod } from '../builders.ts';
import { teach } from '../ci-profiles.ts';
import type { ControlPlane } from '../control-plane.ts';
import { limitByQuota } from '../prepared.ts';
import { until } from '../wait.ts';

export interface Kind {
  seconds: number;
  use: Resources;
  exitCode?: number;
  needs?: string[];
  shards?: number;
  /** It starts with no profile. */
  unknown?: boolean;
}

const using = (cpuCores: number, mebibytes: number) => ({ cpuCores, memoryBytes: mebibytes * MEBIBYTE });

const SUITE = 'shop';
/** In every test's environment. */
export const SECRET = 'correct-horse-battery';
const env = [{ name: 'TOKEN', value: SECRET }];
export const NODE = { cpu: 8, memory: '4Gi' };
export const NODE_MEMORY_BYTES = 4096 * MEBIBYTE;
const DECLARED = { cpu: 2, memory: '1Gi' };

export const KINDS: Record<string, Kind> = {
  build: { seconds: 2, use: using(1.5, 600) },
  unit: { seconds: 3, use: using(0.5, 300), needs: ['build'], shards: 8 },
  lint: { seconds: 2, use: using(1, 200), unknown: true },
  broken: { seconds: 2, use: using(0.5, 200), exitCode: 1 },
  // Under a quota PAST may not raise requests. Four fit a node by theirs and two by their use, so only PAST's own
  // bookings keep a node's memory from being overbooked.
  hungry: { seconds: 3, use: using(0.5, 1500), shards: 4 },
  // A pod that another system makes: it passes the webhook, and has no init gate.
  job: { seconds: 3, use: using(1, 500) },
};

const keyOfKind = (name: string) => `${SUITE}/${name}`;
export const kindOfKey = (key = ''): Kind | undefined => KINDS[key.slice(SUITE.length + 1)];
export const kindOf = (of: V1Pod): Kind | undefined => kindOfKey(of.metadata!.annotations?.[ANNOTATIONS.profile]);

const JOB_LABEL = 'job';

/** Names a test, or one shard of it, across all its pods. */
export function testIdOf({ metadata, spec }: V1Pod): string | undefined {
  const { [LABELS.testRun]: run, [LABELS.test]: test, [JOB_LABEL]: job } = metadata!.labels ?? {};
  const shard = spec!.containers[0].env?.find(({ name }) => name === 'PAST_SHARD_INDEX')?.value;
  return run ? `${run}/${test}/${shard}` : job;
}

function podOf(namespace: string, kind: string, name: string): V1Pod {
  const annotations = { [ANNOTATIONS.profile]: keyOfKind(kind) };
  const made = pod(namespace, name, { ...DECLARED, seconds: KINDS[kind].seconds, annotations });
  made.spec!.containers[0].env = env;
  return made;
}

export class Workload {
  /** Every test submitted, by its id. */
  readonly tests = new Map<string, Kind>();
  /** The profiles that were there at the start, as `namespace/key`. */
  readonly seeded: string[] = [];
  readonly runs: Cache<TestRun>;
  readonly pods: Cache<V1Pod>;
  private readonly cluster: ControlPlane;
  private namespaces!: { free: string; limited: string };
  private submitted = 0;

  constructor(cluster: ControlPlane) {
    this.cluster = cluster;
    this.runs = new Cache(cluster.client, TEST_RUNS);
    this.pods = new Cache(cluster.client, PODS);
  }

  get namespace(): string {
    return this.namespaces.free;
  }

  async setUp(): Promise<void> {
    const cluster = this.cluster;
    const labels = { [LABELS.mode]: 'enforce' };
    const [free, limited] = [await cluster.namespace('free', labels), await cluster.namespace('limited', labels)];
    this.namespaces = { free, limited };
    await limitByQuota(cluster, limited);
    for (const [name, { seconds, use, shards, unknown }] of Object.entries(KINDS)) {
      if (unknown) continue;
      const [namespace, key] = [name === 'hungry' ? limited : free, keyOfKind(name)];
      const library = new ProfileLibrary();
      const curves = { cpuCores: Array(seconds).fill(use.cpuCores), memoryBytes: Array(seconds).fill(use.memoryBytes) };
      const test: [number, number] = [use.cpuCores, use.memoryBytes / MEBIBYTE];
      teach(library, podOf(namespace, name, name), key, { test }, 6, { ...curves, shards });
      await cluster.client.create(TEST_PROFILES, toTestProfile(library.get(namespace, key)!));
      this.seeded.push(`${namespace}/${key}`);
    }
    for (const cache of [this.runs, this.pods]) void cache.run(cluster.sandbox.signal);
  }

  /** Creates a TestRun with these kinds of test. */
  async submit(kinds: string[]): Promise<Ref> {
    const namespace = kinds.includes('hungry') ? this.namespaces.limited : this.namespace;
    const metadata = { namespace, name: `run-${this.submitted++}` };
    const tests = kinds.map((name) => {
      const { seconds, needs, shards } = KINDS[name];
      for (let shard = 0; shard < (shards ?? 1); shard++)
        this.tests.set(`${metadata.name}/${name}/${shard}`, KINDS[name]);
      const command = ['sleep', String(seconds)];
      return { name, needs, shards, image: 'busybox', command, env, resources: { requests: DECLARED } };
    });
    await this.insist(() => this.cluster.client.create(TEST_RUNS, { metadata, spec: { suite: SUITE, tests } }));
    return metadata;
  }

  /** Resolves once the TestRun has finished, or the signal is aborted. */
  async play(kinds: string[], signal: AbortSignal): Promise<void> {
    const ref = await this.submit(kinds);
    while (!signal.aborted && !isFinal(this.runs.get(ref)?.status?.phase)) await sleep(0.25, signal);
  }

  /** Runs one job as a CI system would: with another pod, if the first is lost. */
  async playJob(signal: AbortSignal): Promise<void> {
    const { client } = this.cluster;
    const id = `job-${this.submitted++}`;
    this.tests.set(id, KINDS.job);
    for (let attempt = 0; !signal.aborted; attempt++) {
      const made = podOf(this.namespace, 'job', `${id}-${attempt}`);
      // Its result stays readable, whoever deletes it.
      Object.assign(made.metadata!, { labels: { [JOB_LABEL]: id }, finalizers: ['example.com/result'] });
      await this.insist(() => client.create(PODS, made));
      const seen = () => this.pods.get(refOf(made));
      const isOver = (now?: V1Pod) => hasEnded(now ?? {}) || (now?.metadata!.deletionTimestamp && !now.spec!.nodeName);
      while (!signal.aborted && !isOver(seen())) await sleep(0.25, signal);
      if (signal.aborted) return;
      const succeeded = seen()!.status!.phase === 'Succeeded';
      await this.insist(() => client.patch(PODS, refOf(made), { metadata: { finalizers: null } }).catch(ignoring(404)));
      if (succeeded) return;
    }
  }

  /** Through an outage of the API server. A conflict says that an earlier try went through. */
  private async insist(write: () => Promise<unknown>): Promise<void> {
    const once = () => write().catch((error) => (error.reason === 'AlreadyExists' ? undefined : Promise.reject(error)));
    await until('a write', () => once().then(() => true), { signal: this.cluster.sandbox.signal });
  }
}
