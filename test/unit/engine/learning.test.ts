import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { PodSample } from '../../../src/api/usage.ts';
import { Learner } from '../../../src/engine/learning.ts';
import { viewNode } from '../../../src/pods/node.ts';
import { NO_CONSTRAINTS } from '../../../src/pods/eligibility.ts';
import type { PodView } from '../../../src/pods/views.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import type { Run } from '../../../src/profile/run.ts';
import { durationSeconds, MAX_STEPS, meanCpuCores, peakMemoryBytes } from '../../../src/profile/series.ts';
import { fromTestProfile, toTestProfile } from '../../../src/profile/stored.ts';
import { node } from '../../support/builders.ts';
import { DECLARED, flat, GIB, libraryOf, run, times } from '../profile/runs.ts';

const START = 1_800_000_000;

/** One pod on an 8-core node. Its methods take ages; the operator's clock is `skewSeconds` behind the node's. */
class Scene {
  readonly learner: Learner;
  readonly learned: Run[] = [];
  readonly skewSeconds: number;
  pod: PodView;

  constructor(more: Partial<PodView> = {}, library = new ProfileLibrary(), skewSeconds = 0, seenAge = 0) {
    this.learner = new Learner(library);
    this.skewSeconds = skewSeconds;
    this.learner.apply({ type: 'node', node: { ...viewNode(node('n1', { cpu: 8 }), []), nodeClass: 'large' } }, 0);
    this.pod = {
      uid: 'uid-1',
      namespace: 'ci',
      name: 'unit',
      role: 'managed',
      phase: 'running',
      terminating: false,
      requests: DECLARED,
      declared: DECLARED,
      limits: {},
      constraints: NO_CONSTRAINTS,
      priority: 0,
      createdSeconds: START - 100,
      profileKey: 'unit',
      initGate: 'none',
      node: 'n1',
      startedSeconds: START,
    };
    this.update(seenAge, more);
  }

  now = (age: number) => START + age - this.skewSeconds;

  update(age: number, change: Partial<PodView>) {
    this.pod = { ...this.pod, ...change };
    this.learner.apply({ type: 'pod', pod: this.pod }, this.now(age));
    return this;
  }

  sample(from: number, to: number, cpuCores?: number, more: Partial<PodSample> = {}, lag = 0, nodeCores = 1) {
    const window = { source: 'agent' as const, fromSeconds: START + from, toSeconds: START + to };
    const pods = [{ ...window, uid: this.pod.uid, cpuCores, memoryBytes: GIB, ...more }];
    const nodes = [{ ...window, node: 'n1', cpuCores: nodeCores }];
    this.learner.apply({ type: 'usage', pods, nodes }, this.now(to + lag));
    return this;
  }

  play(cpuCores: number[], nodeCores = (_age: number) => 1) {
    for (const [age, cores] of cpuCores.entries()) this.sample(age, age + 1, cores, {}, 0, nodeCores(age));
    return this;
  }

  end(age: number, outcome: Run['outcome'] = 'complete') {
    return this.update(age, { phase: 'ended', endedSeconds: START + age, outcome });
  }

  step(age: number) {
    for (const action of this.learner.step(this.now(age))) if (action.type === 'learned') this.learned.push(action.run);
    return this.learned[0];
  }

  settle = () => this.step(1e7)!;
}

describe('a run', () => {
  test('is what its samples said, and is learned at once when they reach its end', () => {
    const library = new ProfileLibrary();
    const scene = new Scene({ shards: 2, boundSeconds: START - 7 }, library).play([0.5, 2, 2, 1]).end(4);
    expect(scene.step(4)).toEqual({
      id: 'uid-1',
      stepSeconds: 1,
      cpuCores: [0.5, 2, 2, 1],
      memoryBytes: flat(4, GIB),
      sampledPeakBytes: GIB,
      outcome: 'complete',
      declared: DECLARED,
      nodeClass: 'large',
      shards: 2,
      startLagSeconds: 7,
      endedSeconds: START + 4,
    });
    expect(library.get('ci', 'unit')!.runs).toEqual(scene.learned);
    expect(scene.learner.nextStepSeconds()).toBe(Infinity);
  });

  test('waits for the rest of its last second, which its end leaves out', () => {
    const scene = new Scene().sample(0, 4.2, 1).end(4);
    expect(scene.step(4.9)).toBeUndefined();
    expect(scene.sample(4.2, 5.2, 1, { kernelPeakBytes: 3 * GIB }).step(5.3)!.kernelPeakBytes).toBe(3 * GIB);
  });

  test('starts with its first user container, and its start lag with the opening of its gate', () => {
    const scene = new Scene({ initGate: 'open', boundSeconds: START - 60, openedSeconds: START - 3 });
    scene.sample(-2, -1, 7).sample(-1, 1, 2).sample(1, 3, 2).end(3);
    expect(meanCpuCores(scene.settle())).toBeCloseTo(2);
    expect(scene.settle().startLagSeconds).toBe(3);
  });

  test('is learned from observed pods, and not from others', () => {
    expect(new Scene({ role: 'observed' }).play([1]).end(1).settle()).toBeDefined();
    expect(new Scene({ role: 'other' }).play([1]).end(1).settle()).toBeUndefined();
  });

  test('that starts and ends within one whole second still has a length', () => {
    expect(durationSeconds(new Scene().sample(0.2, 0.9, 1).end(0).settle())).toBe(1);
  });

  test('of ten hours keeps its phases, its work and a one-second memory peak', () => {
    const scene = new Scene();
    for (let age = 0; age < 36_000; age++)
      scene.sample(age, age + 1, age < 9000 ? 4 : 1, age === 20_000 ? { memoryBytes: 3 * GIB } : {});
    const learned = scene.end(36_000).settle();
    expect(learned.cpuCores).toHaveLength(MAX_STEPS);
    expect([learned.cpuCores[30], learned.cpuCores[33]]).toEqual([expect.closeTo(4), expect.closeTo(1)]);
    expect(meanCpuCores(learned)).toBeCloseTo(1.75, 3);
    expect(learned.memoryBytes.findIndex((bytes) => bytes === 3 * GIB)).toBeCloseTo(70.5, -0.6);
  });

  test('is learned once, whatever is repeated, and not again by a restarted operator', () => {
    const library = new ProfileLibrary();
    const first = new Scene({}, library).play([1, 1]).end(2);
    first.step(2);
    first.end(2).play([1, 1]).settle();
    expect(first.learned).toHaveLength(1);

    const restarted = new ProfileLibrary();
    restarted.set(fromTestProfile(toTestProfile(library.get('ci', 'unit')!)));
    expect(new Scene(first.pod, restarted, 0, 10).play([1, 1]).settle()).toBeUndefined();
    const movedOn = libraryOf(run(2, 1, { id: 'uid-2', endedSeconds: START + 5 }));
    expect(new Scene(first.pod, movedOn, 0, 10).play([1, 1]).settle()).toBeUndefined();
  });

  test('that ended during a failover is learned from the backlog of samples', () => {
    const ended = { phase: 'ended' as const, outcome: 'complete' as const, endedSeconds: START + 2 };
    expect(new Scene(ended, undefined, 0, 15).play([1, 3]).settle().cpuCores).toEqual([1, 3]);
  });

  test('notes whether its node had run its cache key', () => {
    const scene = new Scene({ cacheKey: 'deps' }).play([1]).end(1);
    expect(scene.settle().warm).toBe(false);
    expect(scene.learner.isWarm('n1', { ...scene.pod, namespace: 'other' }, scene.now(2))).toBe(false);
    scene.update(2, { uid: 'uid-2', phase: 'running', outcome: undefined, endedSeconds: undefined });
    scene.play([1]).end(1).settle();
    expect(scene.learned[1]!.warm).toBe(true);
  });
});

describe('samples', () => {
  test('that repeat or overlap count once', () => {
    const scene = new Scene().sample(0, 1, 1).sample(0, 1, 1);
    scene.sample(1, 2, 2).sample(0, 2, 7, { source: 'metrics-server' }).sample(2, 3, 3).end(3);
    expect(scene.settle()).toMatchObject({ cpuCores: [1, 2, 3], memoryBytes: flat(3, GIB) });
  });

  test('that straddle the steps keep their peaks and their work', () => {
    const scene = new Scene().sample(0, 0.4, 0);
    for (let age = 0; age < 59; age++) scene.sample(age + 0.4, age + 1.4, age % 2 ? 2 : 0);
    const { cpuCores } = scene.sample(59.4, 60, 2).end(60).settle();
    expect(Math.max(...cpuCores)).toBeCloseTo(2, 1);
    expect(meanCpuCores(scene.settle()) * 60).toBeCloseTo(59.2);
  });

  test('that are missing are not zeros', () => {
    const scene = new Scene();
    for (let age = 2; age < 40; age++) {
      if (age < 10 || age >= 20)
        scene.sample(age, age + 1, age === 25 ? undefined : 2, age % 2 ? { memoryBytes: undefined } : {});
    }
    expect(scene.end(42).settle()).toMatchObject({ cpuCores: flat(42, 2), memoryBytes: flat(42, GIB) });
  });

  test('that come late are waited for, and those that never come are not', () => {
    const late = new Scene();
    for (let age = 0; age < 25; age++) late.sample(age, age + 1, 1, {}, 15);
    late.end(40);
    for (let age = 25; age < 40; age++) {
      expect(late.step(age + 15.9)).toBeUndefined();
      late.sample(age, age + 1, 3, {}, 15);
    }
    expect(late.step(55)!.cpuCores).toEqual([...flat(25, 1), ...flat(15, 3)]);

    const silent = new Scene().play(flat(8, 1)).end(10);
    expect(silent.learner.nextStepSeconds()).toBe(START + 14);
  });

  test('that cover too little teach no shape, but still their memory', () => {
    const thin = new Scene()
      .sample(100, 160, 1, { memoryBytes: 3 * GIB })
      .end(600)
      .settle();
    expect(thin.cpuCores).toEqual([]);
    expect(peakMemoryBytes(thin)).toBe(3 * GIB);
    expect(new Scene().end(600).settle()).toBeUndefined();
  });

  test('from metrics-server alone teach a test of one minute', () => {
    const scene = new Scene().sample(31, 43, 1.5, { source: 'metrics-server' }, 12).end(60);
    expect(durationSeconds(scene.settle())).toBeCloseTo(60);
    expect(meanCpuCores(scene.settle())).toBeCloseTo(1.5);
  });

  test('of any lengths and gaps give a run that can be stored, as long as the pod ran and within 4% of their range', () => {
    const window = fc.record({
      gap: fc.constantFrom(0, 0, 0, 0, 0.3, -0.5, 4),
      seconds: fc.double({ min: 0.02, max: 40, noNaN: true }),
      cores: fc.double({ min: 1, max: 3, noNaN: true }),
    });
    const property = fc.property(fc.array(window, { minLength: 20, maxLength: 700, size: 'max' }), (windows) => {
      const scene = new Scene();
      let age = 0;
      for (const { gap, seconds, cores } of windows) scene.sample(age + gap, (age += gap + seconds + 0.5), cores);
      const learned = scene.end(Math.floor(age)).settle();
      expect(durationSeconds(learned)).toBeCloseTo(Math.floor(age), 1);
      expect(Math.min(...learned.cpuCores)).toBeGreaterThan(0.96);
      expect(Math.max(...learned.cpuCores)).toBeLessThan(3.12);
      expect(fromTestProfile(toTestProfile({ namespace: 'ci', key: 'k', runs: [learned] })).runs).toHaveLength(1);
    });
    fc.assert(property, { seed: 1, numRuns: 40 });
  });
});

describe('a pod deleted while running', () => {
  test.each([0, 30, -30])('keeps its length and start lag with clocks %i s apart', (skew) => {
    const scene = new Scene({ boundSeconds: START - skew - 5 }, undefined, skew).play(flat(60, 1));
    scene.update(60, { terminating: true, outcome: 'deleted' }).update(63, { phase: 'ended', outcome: 'failed' });
    scene.learner.apply({ type: 'podGone', uid: 'uid-1' }, scene.now(63));
    const learned = scene.settle();
    expect(learned.outcome).toBe('deleted');
    expect(Math.abs(durationSeconds(learned) - 60)).toBeLessThanOrEqual(3);
    expect(Math.abs(learned.startLagSeconds! - 5)).toBeLessThanOrEqual(3);
  });

  test('with no word of how it ended is a lower bound', () => {
    const scene = new Scene().play(flat(10, 1));
    scene.learner.apply({ type: 'podGone', uid: 'uid-1' }, scene.now(10));
    expect(scene.settle().outcome).toBe('interrupted');
  });
});

describe('idle time before a job', () => {
  const curve = [...flat(5, 1), ...flat(60, 0.01), ...flat(20, 2), ...flat(25, 0.01), ...flat(10, 2)];
  const learn = (cpuCores: number[], idlesUntilAssigned: boolean) =>
    new Scene({ idlesUntilAssigned }).play(cpuCores).end(cpuCores.length).settle().cpuCores;

  test('is cut from pods that wait for one, and from no others', () => {
    expect(learn(curve, true)).toEqual(curve.slice(65).map((cores) => expect.closeTo(cores)));
    expect(learn(curve, false)).toHaveLength(curve.length);
  });

  test('teaches no shape if no job came', () => {
    expect(learn(curve.slice(0, 65), true)).toEqual([]);
  });
});

describe('memory running out', () => {
  const containers = [
    { name: 'build', memoryRequestBytes: 2 * GIB, memoryLimitBytes: 3 * GIB },
    { name: 'helper', memoryRequestBytes: GIB },
  ];
  const usage = (build: object) => ({
    containers: { build: { cpuCores: 1, memoryBytes: GIB, ...build }, helper: { memoryBytes: 1e6 }, 'past-gate': {} },
  });

  test('is learned at once, samples or not, and blamed on the container that was killed', () => {
    const killed = [{ ...containers[0]!, oomKilled: true }, containers[1]!];
    const learned = new Scene({ containers: killed }).end(3, 'oom').step(3)!;
    expect(learned).toMatchObject({ outcome: 'oom', oomBytes: 4 * GIB });
    expect(learned.containers).toEqual({ build: { meanCpuCores: 0, peakMemoryBytes: 0, oomBytes: 2 * GIB } });
  });

  test.each<[string, object, Run['outcome']]>([
    ['a child process that was killed', { oomKills: 1 }, 'complete'],
    ['a container at its limit', { kernelPeakBytes: 2.99 * GIB }, 'complete'],
    ['an eviction', { memoryBytes: 2.5 * GIB }, 'oom'],
  ])('is seen in %s', (_, build, outcome) => {
    const learned = new Scene({ containers }).sample(0, 5, 1, usage(build)).end(5, outcome).settle();
    expect(learned.outcome).toBe('oom');
    expect(Object.keys(learned.containers!)).toEqual(['build', 'helper']);
    expect(learned.containers!.build!.oomBytes).toBeGreaterThanOrEqual(2 * GIB);
    expect(learned.containers!.helper!.oomBytes).toBeUndefined();
  });
});

describe('a saturated node', () => {
  const alone = () => run(60, 0, { cpuCores: [...flat(30, 3), ...flat(30, 1)] });
  const learn = (cpuCores: number[], nodeCores: (age: number) => number, earlier = times(5, alone)) =>
    new Scene({}, libraryOf(earlier)).play(cpuCores, nodeCores).end(cpuCores.length).settle();
  const work = (learned: Run) => meanCpuCores(learned) * durationSeconds(learned);

  test('does not make a run look lower and longer than it is', () => {
    const learned = learn([...flat(45, 2), ...flat(30, 1)], (age) => (age < 45 ? 8 : 5));
    expect(durationSeconds(learned)).toBeCloseTo(60, -0.7);
    expect(learned.cpuCores[10]).toBeGreaterThan(2.75);
    expect(learned.cpuCores[50]).toBeCloseTo(1);
    expect(work(learned)).toBeCloseTo(120);
    expect(learned.saturatedShare).toBeCloseTo(0.6);
  });

  test('is seen through in a test whose length varies, by how long the same work took before', () => {
    const earlier = [0, 0, 40, 200, 90, 0, 300].map((rest) =>
      run(0, 0, { cpuCores: [...flat(6, 4), ...flat(rest, 1)] }),
    );
    expect(meanCpuCores(learn(flat(12, 2), () => 8, earlier))).toBeGreaterThan(0.9 * 4);
  });

  test('does not hide that a test needs twice the CPU', () => {
    const learned = learn([...flat(60, 3), ...flat(60, 1)], () => 8);
    expect(meanCpuCores(learned)).toBeGreaterThan(3.8);
  });

  test('raises a first run, which has nothing to be compared with', () => {
    expect(meanCpuCores(learn(flat(100, 2), () => 8, []))).toBeCloseTo(2.5);
  });

  test('is no cause to correct a run that had the whole node, nor is a busy one', () => {
    expect(learn(flat(90, 8), () => 8).cpuCores).toEqual(flat(90, 8));
    expect(learn(flat(90, 2), () => 7.4).cpuCores).toEqual(flat(90, 2));
  });

  test('all day long does not drag the profile down', () => {
    const library = libraryOf(times(3, alone));
    for (let index = 0; index < 100; index++) {
      const slowed = [...flat(33, 3 / 1.1), ...flat(33, 1 / 1.1)];
      new Scene({ uid: `uid-${index}` }, library)
        .play(slowed, () => 8)
        .end(66)
        .settle();
    }
    const latest = library.get('ci', 'unit')!.runs.at(-1)!;
    expect(meanCpuCores(latest)).toBeGreaterThanOrEqual(2);
    expect(meanCpuCores(latest)).toBeLessThan(2.3);
  });
});
