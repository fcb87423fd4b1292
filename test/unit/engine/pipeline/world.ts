// An API server and a kubelet in memory, with just the rules that the state machine leans on.
import { toTimestamp } from '../../../../src/api/duration.ts';
import type { Test, TestRun, TestRunSpec } from '../../../../src/api/testrun.ts';
import type { Decision, Facts, Step } from '../../../../src/engine/pipeline/facts.ts';
import { observePod } from '../../../../src/engine/pipeline/observe.ts';
import { buildPod } from '../../../../src/engine/pipeline/pod.ts';
import { reconcile } from '../../../../src/engine/pipeline/reconcile.ts';
import { viewPod } from '../../../../src/pods/pod.ts';

export const EPOCH_SECONDS = 1_900_000_000;

export function testRun(tests: Test[], spec: Partial<TestRunSpec> = {}, name = 'run'): TestRun {
  const creationTimestamp = toTimestamp(EPOCH_SECONDS) as any;
  return {
    metadata: { name, namespace: 'ci', uid: `${name}-uid`, generation: 1, resourceVersion: '1', creationTimestamp },
    spec: { tests: tests.map((test) => ({ image: 'busybox', ...test })), ...spec },
  };
}

const stored = <T>(value: T): T => JSON.parse(JSON.stringify(value));

export class World {
  run: TestRun;
  /** Replaced, never changed, so that holding on to an old one is a stale cache. */
  pods = new Map<string, any>();
  nowSeconds = EPOCH_SECONDS;
  writes = 0;
  expired = false;
  facts: Partial<Facts> = {};
  private version = 1;

  constructor(run: TestRun) {
    this.run = run;
  }

  edit(spec: Partial<TestRunSpec>): void {
    const { metadata } = this.run;
    this.run = {
      ...this.run,
      metadata: { ...metadata, generation: metadata.generation! + 1, resourceVersion: String(++this.version) },
      spec: { ...this.run.spec, ...spec },
    };
  }

  change(name: string, change: (pod: any) => void): void {
    const pod = stored(this.pods.get(name));
    change(pod);
    pod.metadata.resourceVersion = String(++this.version);
    this.pods = new Map(this.pods).set(name, pod);
    const { deletionTimestamp, finalizers } = pod.metadata;
    if (deletionTimestamp && finalizers.length === 0 && pod.status.phase !== 'Running') this.pods.delete(name);
  }

  start(name: string): void {
    const startedAt = toTimestamp(this.nowSeconds);
    this.change(name, (pod) => {
      pod.spec.nodeName = 'node-1';
      const containerStatuses = [{ name: 'test', state: { running: { startedAt } } }];
      pod.status = { phase: 'Running', startTime: startedAt, containerStatuses };
    });
  }

  end(name: string, exitCode: number, reason?: string): void {
    this.change(name, ({ status }) => {
      const [container] = status.containerStatuses;
      container.state = {
        terminated: { ...container.state.running, exitCode, finishedAt: toTimestamp(this.nowSeconds) },
      };
      Object.assign(status, { phase: exitCode === 0 ? 'Succeeded' : 'Failed', reason });
    });
  }

  delete(name: string): void {
    this.change(name, ({ metadata, status }) => {
      if (metadata.deletionTimestamp) return;
      metadata.deletionGracePeriodSeconds = status.phase === 'Running' ? 30 : 0;
      metadata.deletionTimestamp = toTimestamp(this.nowSeconds + metadata.deletionGracePeriodSeconds);
    });
  }

  /** Decides from a view of the world, which may be an old one. Missing pods are looked up in the real one. */
  decide(run = this.run, pods = this.pods): Decision {
    const facts = (absent: string[]): Facts => ({
      run,
      pods: new Map([...pods].map(([name, pod]) => [name, observePod(pod, viewPod(pod))])),
      results: new Map(),
      absent: new Set(absent),
      withdrawn: new Set(),
      refusals: new Map(),
      standing: {},
      chooseShards: () => 1 + (this.version % 3),
      nowSeconds: this.nowSeconds,
      ...this.facts,
    });
    const decision = reconcile(facts([]));
    const absent = decision.missing.filter((name) => !this.pods.has(name));
    return absent.length > 0 ? reconcile(facts(absent)) : decision;
  }

  /** False if the TestRun is no longer the one decided from. */
  store(from: TestRun, { status }: Decision): boolean {
    if (from.metadata.resourceVersion !== this.run.metadata.resourceVersion) return false;
    if (JSON.stringify(status) === JSON.stringify(this.run.status)) return true;
    this.writes++;
    const metadata = { ...this.run.metadata, resourceVersion: String(++this.version) };
    this.run = { ...this.run, metadata, status: stored(status) };
    return true;
  }

  take(step: Step): void {
    this.writes++;
    if (step.type === 'expire') this.expired = true;
    else if (step.type === 'create') this.create(buildPod(this.run, step.test, step.entry));
    else {
      const { name, uid, resourceVersion } = step.pod;
      const metadata = this.pods.get(name)?.metadata;
      if (metadata?.uid !== uid) return;
      if (step.type === 'unpin') this.change(name, (pod) => (pod.metadata.finalizers = []));
      else if (step.type === 'limit')
        this.change(name, (pod) => (pod.spec.activeDeadlineSeconds = step.activeDeadlineSeconds));
      else if (step.type === 'delete' || metadata.resourceVersion === resourceVersion) this.delete(name);
    }
  }

  /** Runs a healthy operator until it has nothing more to write. */
  settle(): Decision {
    for (let passes = 0; passes < 20; passes++) {
      const before = this.writes;
      const decision = this.decide();
      this.store(this.run, decision);
      for (const step of decision.steps) this.take(step);
      if (this.writes === before || this.expired) return decision;
    }
    throw new Error('the state machine does not come to rest');
  }

  entry(name: string, shard?: number) {
    return this.run.status!.tests!.find((test) => test.name === name && test.shard === shard)!;
  }

  condition(type: string) {
    return this.run.status!.conditions!.find((condition) => condition.type === type);
  }

  /** Runs a test's present pod for ten seconds. */
  play(name: string, exitCode = 0, reason?: string): void {
    this.settle();
    const pod = this.entry(name).pod!;
    this.start(pod);
    this.settle();
    this.nowSeconds += 10;
    this.end(pod, exitCode, reason);
    this.settle();
  }

  private create(pod: any): void {
    if (this.pods.has(pod.metadata.name)) return;
    const metadata = { ...pod.metadata, uid: `pod-${++this.version}`, resourceVersion: String(this.version) };
    this.pods = new Map(this.pods).set(metadata.name, stored({ ...pod, metadata, status: { phase: 'Pending' } }));
  }
}
