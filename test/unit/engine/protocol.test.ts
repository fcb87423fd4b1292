// The engine's side of the gates and the extender, driven by hand: races, restarts and calls that never come.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { INIT_GATE_TIMEOUT_SECONDS } from '../../../src/api/adoption.ts';
import type { Action } from '../../../src/engine/contract.ts';
import type { PodView } from '../../../src/pods/views.ts';
import { GIB, run, times } from '../profile/runs.ts';
import { phases, Scene, size } from './scene.ts';

/** Tests `a` take a whole node for 100 s; tests `b` take it for their first 10 s. */
function byHand(nodes = 1) {
  const scene = new Scene({ nodes }).learn('a', run(100, 4)).learn('b', phases([10, 4], [90, 0.1]));
  const { engine } = scene;
  let now = 0;
  return {
    scene,
    engine,
    show: (uid: string, more: Partial<PodView> = {}) => engine.apply({ type: 'pod', pod: scene.pod(uid, more) }, now),
    filter: (uid: string, offered = ['n1'], more: Partial<PodView> = {}) =>
      engine.filter(scene.pod(uid, { phase: 'released', ...more }), offered, now).nodes,
    /** Steps whenever the engine asks to, up to a moment. */
    until(seconds: number) {
      const actions: (Action & { seconds: number })[] = [];
      while (engine.nextStepSeconds() <= seconds) {
        now = Math.max(now, engine.nextStepSeconds());
        actions.push(...engine.step(now).map((action) => ({ ...action, seconds: now })));
      }
      now = seconds;
      return actions
        .filter(({ type }) => type !== 'explain')
        .map(({ type, pod, seconds }) => [type, pod.uid, seconds] as const);
    },
    booked: (node = 'n1') => engine.booked(node).uids,
  };
}

const GATE = { initGate: 'closed' } as const;
const RUNNING = { phase: 'running', node: 'n1', startedSeconds: 0 } as const;

describe('the extender', () => {
  test("a pod's filter sees the booking of one that is not bound yet", () => {
    const { filter } = byHand(2);
    const passed = ['a-1', 'a-2', 'a-3'].map((uid) => filter(uid, ['n1', 'n2']));
    expect(passed.flat().sort()).toEqual(['n1', 'n2']);
    expect(passed[2]).toEqual([]);
  });

  test('a second filter replaces the first booking', () => {
    const { filter, booked } = byHand(2);
    filter('a', ['n1']);
    expect(filter('a', ['n2'])).toEqual(['n2']);
    expect([booked('n1'), booked('n2')]).toEqual([[], ['a']]);
  });

  test('only a pod with an init gate is offered more than its booked node, and prioritize ranks that first', () => {
    const { filter, engine } = byHand(5);
    const all = times(5, (index) => `n${index + 1}`);
    expect(filter('a-bare', all)).toHaveLength(1);
    const passed = filter('a-gated', all, GATE);
    expect(passed).toHaveLength(3);
    expect(engine.prioritize('a-gated', [passed[1]!, 'elsewhere', passed[0]!])).toEqual([9, 0, 10]);
  });

  test('a lost race for a node costs a delay at the init gate, not an overload', () => {
    const { filter, engine } = byHand(2);
    const [, second] = filter('b-1', ['n1', 'n2'], GATE);
    expect(filter('b-2', [second!], GATE)).toEqual([second]);
    expect(engine.bind('b-2', second!, 0)).toEqual({ go: true, plannedStartSeconds: 0 });
    const bound = engine.bind('b-1', second!, 0);
    expect(bound).toMatchObject({ go: false });
    expect('go' in bound && bound.plannedStartSeconds).toBeGreaterThan(6);
  });

  test('bind refuses a pod that it does not know and a node that filter did not pass', () => {
    const { filter, engine } = byHand(2);
    filter('a', ['n1']);
    expect(engine.bind('stranger', 'n1', 0)).toHaveProperty('refused');
    expect(engine.bind('a', 'n2', 0)).toHaveProperty('refused');
  });

  test('pods that are not managed pass through', () => {
    const { filter, booked } = byHand(2);
    expect(filter('a', ['n1', 'n2'], { role: 'other' })).toEqual(['n1', 'n2']);
    expect(booked()).toEqual([]);
  });

  test('a failed bind frees the booking once kube-scheduler has had time to bind the pod by itself', () => {
    const { filter, engine, show, until, booked } = byHand();
    show('a', { phase: 'released' });
    filter('a');
    engine.bind('a', 'n1', 0);
    engine.apply({ type: 'bindFailed', uid: 'a' }, 0);
    until(5);
    expect(booked()).toEqual(['a']);
    until(15);
    expect(booked()).toEqual([]);
  });

  test('an event from before a good bind does not free the booking', () => {
    const { filter, engine, show, until, booked } = byHand();
    filter('a');
    engine.bind('a', 'n1', 0);
    show('a', { phase: 'released' });
    until(15);
    expect(booked()).toEqual(['a']);
  });

  test('a pod that kube-scheduler binds ahead of a slow bind still has its init gate opened', () => {
    const { filter, engine, show, until } = byHand();
    filter('a', ['n1'], GATE);
    expect(engine.bind('a', 'n1', 0)).toMatchObject({ go: true });
    show('a', { ...GATE, phase: 'bound', node: 'n1' });
    expect(until(1)).toEqual([['go', 'a', 0]]);
  });

  test("a new leader does not keep a pod at its init gate for the last one's far plan", () => {
    const { show, until } = byHand();
    show('a', { ...GATE, phase: 'bound', node: 'n1', boundSeconds: 0, plannedStartSeconds: 75 });
    expect(until(1)).toEqual([['go', 'a', 0]]);
  });

  test('a pod whose booked node is not offered is not prompted in a tight loop', () => {
    const { filter, show, until } = byHand(2);
    show('a-1', RUNNING);
    show('a-2');
    expect(until(1)).toEqual([['release', 'a-2', 0]]);
    expect(filter('a-2', ['unknown'])).toEqual([]);
    expect(until(9)).toEqual([]);
    expect(until(12)).toHaveLength(1);
  });

  test('a refused pod is retried by our own timer when there is room', () => {
    const { filter, show, until } = byHand();
    show('b-1', RUNNING);
    show('b-2', { phase: 'released' });
    expect(filter('b-2')).toEqual([]);
    const [[type, uid, seconds]] = until(15) as [readonly [string, string, number]];
    expect([type, uid]).toEqual(['release', 'b-2']);
    expect(seconds).toBeGreaterThan(6);
    expect(filter('b-2')).toEqual(['n1']);
  });
});

describe('bookings that come to nothing', () => {
  test('a released pod that never reaches the extender loses its booking to the next', () => {
    const { show, until } = byHand();
    show('a-1');
    show('a-2');
    const [first, second] = until(15);
    expect([first, second!.slice(0, 2)]).toEqual([
      ['release', 'a-1', 0],
      ['release', 'a-2'],
    ]);
    expect(second![2]).toBeGreaterThanOrEqual(10);
  });

  test('a pod that only the extender ever heard of is forgotten', () => {
    const { filter, until, engine } = byHand();
    filter('a-1');
    engine.bind('a-1', 'n1', 0);
    filter('a-2');
    until(200);
    expect(engine.outlooks(200)).toEqual([]);
    expect(engine.nextStepSeconds()).toBe(Infinity);
  });

  test("a pod behind somebody else's gate is planned only once ours is the last", () => {
    const { show, until } = byHand();
    show('a', { phase: 'held' });
    expect(until(50)).toEqual([]);
    show('a');
    expect(until(51)).toEqual([['release', 'a', 50]]);
  });

  test('a terminating pod leaves the queue, but holds its node until it is gone', () => {
    const { show, until, booked } = byHand();
    show('a-running', { ...RUNNING, terminating: true });
    show('a-waiting');
    until(1);
    show('a-waiting', { terminating: true });
    expect(until(500)).toEqual([]);
    expect(booked()).toEqual(['a-running']);
  });
});

describe('the init gate', () => {
  test('holds a short wait, and opens as planned', () => {
    const scene = new Scene()
      .learn('b', phases([30, 4], [70, 0.1]))
      .submit('b-1', GATE)
      .submit('b-2', GATE)
      .play();
    const { boundSeconds, plannedStartSeconds, startedSeconds } = scene.pods['b-2']!;
    expect(boundSeconds).toBeGreaterThan(10);
    expect(startedSeconds! - boundSeconds!).toBeGreaterThan(2);
    expect(Math.abs(startedSeconds! - plannedStartSeconds!)).toBeLessThanOrEqual(2);
  });

  test('stays shut past its plan while starting is unsafe, but opens before it would by itself', () => {
    const { show, until } = byHand();
    show('hog', { ...RUNNING, requests: size(3.8) });
    show('a', { ...GATE, phase: 'bound', node: 'n1', boundSeconds: 0, plannedStartSeconds: 5 });
    const [[type, , seconds]] = until(300) as [readonly [string, string, number]];
    expect(type).toBe('go');
    expect(seconds).toBeGreaterThan(60);
    expect(seconds).toBeLessThan(INIT_GATE_TIMEOUT_SECONDS);
  });

  test('a bound pod for which there is no plan still holds its memory against newcomers', () => {
    const { show, until, filter } = byHand();
    show('a-1', RUNNING);
    show('a-2', { ...GATE, phase: 'bound', node: 'n1', boundSeconds: 0, requests: size(0.1, 10), budgetSeconds: 50 });
    expect(until(5)).toEqual([]);
    expect(filter('late', ['n1'], { requests: size(0, 8), declared: size(0, 8), budgetSeconds: 0 })).toEqual([]);
    expect(filter('small', ['n1'], { requests: size(0, 2), declared: size(0, 2), budgetSeconds: 0 })).toEqual(['n1']);
  });

  test('pods that turn up bound with no plan are staggered where they are', () => {
    const { show, until } = byHand();
    times(4, (index) => show(`b-${index}`, { ...GATE, phase: 'bound', node: 'n1', boundSeconds: 0 }));
    const starts: number[] = [];
    for (let seconds = 0; seconds < INIT_GATE_TIMEOUT_SECONDS; seconds++) {
      for (const [, uid] of until(seconds)) {
        show(uid, { ...RUNNING, initGate: 'open', startedSeconds: seconds });
        starts.push(seconds);
      }
    }
    expect(starts).toHaveLength(4);
    expect(starts[0]).toBe(0);
    for (const index of [1, 2, 3]) expect(starts[index]! - starts[index - 1]!).toBeGreaterThan(6);
    expect(starts[2]).toBeLessThan(40);
  });
});

test('a new engine rebuilds its bookings from the pods, in any order of events', () => {
  const { scene, engine, show, until, booked } = byHand(0);
  show('b-waiting');
  show('b-gated', { ...GATE, phase: 'bound', node: 'n1', boundSeconds: 0, plannedStartSeconds: 11 });
  show('b-running', RUNNING);
  show('b-running', RUNNING);
  scene.node('n1');
  expect(booked().sort()).toEqual(['b-gated', 'b-running']);
  expect(engine.booked('n1').requests).toEqual(size(0.2, 2));
  expect(until(12)).toEqual([['go', 'b-gated', 11]]);
});

test('any workload runs once, overbooks no memory, and leaves nothing behind', () => {
  const pod = fc.record({
    test: fc.constantFrom('a', 'b', 'c', 'new'),
    atSeconds: fc.nat(60),
    stretch: fc.constantFrom(0.3, 1, 3),
    priority: fc.nat(1),
    namespace: fc.constantFrom('default', 'other'),
    initGate: fc.constantFrom('none' as const, 'closed' as const),
    phase: fc.constantFrom('gated' as const, 'released' as const),
    budgetSeconds: fc.option(fc.nat(90), { nil: undefined }),
  });
  const runs = {
    a: run(20, 3, { gib: 6 }),
    b: phases([5, 4], [15, 0.2]),
    c: run(10, 0.5, { gib: 4 }),
    new: run(10, 1),
  };
  fc.assert(
    fc.property(fc.array(pod, { minLength: 1, maxLength: 20 }), fc.nat(2), (pods, latency) => {
      const scene = new Scene({ nodes: 2, conditions: { startLatencySeconds: latency, usageLagSeconds: 5 * latency } });
      for (const key of ['a', 'b', 'c'] as const) scene.learn(key, runs[key]);
      for (const [index, { test: key, atSeconds, stretch, ...more }] of pods.entries())
        scene.cluster.at(atSeconds, () =>
          scene.submit(`${key}-${index}`, more, { ...runs[key], stepSeconds: stretch }),
        );
      for (let seconds = 0; seconds < 200; seconds += 5) {
        scene.play(seconds);
        for (const node of ['n1', 'n2']) expect(scene.engine.booked(node).memoryBytes).toBeLessThanOrEqual(16 * GIB);
      }
      scene.play(10_000);
      expect(scene.order().filter((uid) => scene.end(uid) !== undefined)).toHaveLength(pods.length);
      expect(scene.engine.outlooks(10_000)).toEqual([]);
      expect([...scene.engine.booked('n1').uids, ...scene.engine.booked('n2').uids]).toEqual([]);
      expect(scene.engine.nextStepSeconds()).toBe(Infinity);
    }),
    { seed: 1, numRuns: 60, endOnFailure: true },
  );
});
