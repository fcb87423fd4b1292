// Who goes first, and what those who wait are told.
import { describe, expect, test } from 'vitest';
import { toSeconds } from '../../../src/api/duration.ts';
import { run, times } from '../profile/runs.ts';
import { Scene, size } from './scene.ts';

/** Each run takes the whole node for 10 s. */
const serial = () => new Scene().learn('a', run(10, 4));

describe('order', () => {
  test('is by priority, then arrival', () => {
    const scene = serial().submit('a-first').submit('a-second').submit('a-vip', { priority: 5 });
    expect(scene.play().order()).toEqual(['a-vip', 'a-first', 'a-second']);
  });

  test('a namespace that came later gets its fair share at once', () => {
    const scene = new Scene().learn('a', run(20, 1));
    times(40, (index) => scene.submit(`a-${index}`));
    scene.play(5);
    times(6, (index) => scene.submit(`a-other${index}`, { namespace: 'other' }));
    const second = scene.play().order().slice(4, 8);
    expect(second.filter((uid) => uid.includes('other'))).toHaveLength(2);
  });

  test('within a namespace the least slack goes first, and within a TestRun the critical path', () => {
    const scene = serial();
    const advise = (uid: string, testRunUid: string, advice: object) => {
      scene.submit(uid, { testRunUid });
      scene.cluster.send({ type: 'advice', uid, advice: { remainingPathSeconds: 10, ...advice } });
    };
    advise('a-leaf', 'one', {});
    advise('a-critical', 'one', { remainingPathSeconds: 50 });
    advise('a-later', 'two', { remainingPathSeconds: 99 });
    advise('a-slack', 'three', { latestStartSeconds: 500 });
    advise('a-tight', 'four', { latestStartSeconds: 100 });
    expect(scene.play().order()).toEqual(['a-tight', 'a-slack', 'a-critical', 'a-leaf', 'a-later']);
  });

  test("one namespace's deadline does not pass another's pods", () => {
    const scene = serial().submit('a-first').submit('a-pushy', { namespace: 'other' });
    scene.cluster.send({
      type: 'advice',
      uid: 'a-pushy',
      advice: { remainingPathSeconds: 1e6, latestStartSeconds: 0 },
    });
    expect(scene.play().order()).toEqual(['a-first', 'a-pushy']);
  });
});

describe('reservations', () => {
  /** A node that small runs keep full for ever, one ending every 10 s. */
  function busy() {
    const scene = new Scene().learn('small', run(40, 1));
    times(4, (index) => scene.submit(`small-early${index}`).play(10 * index + 10));
    return scene;
  }

  test('a large test is not starved by small ones, which backfill only where they do not delay it', () => {
    const scene = busy().learn('large', run(30, 4)).learn('tiny', run(5, 1)).submit('large');
    times(30, (index) => scene.submit(`small-${index}`));
    scene.submit('tiny').play();
    expect(scene.start('large')).toBeLessThan(75);
    expect(scene.end('tiny')).toBeLessThanOrEqual(scene.start('large')!);
    expect(scene.start('small-0')).toBeGreaterThan(scene.start('large')!);
  });

  test.each([
    ['of their priority, in the end', 0, 130],
    ['of a lower priority, at once', 1, 55],
  ])('a medium test gets room from small ones %s', (_, priority, latest) => {
    const scene = busy().learn('medium', run(30, 2)).submit('medium', { priority });
    times(60, (index) => scene.submit(`small-${index}`));
    expect(scene.play().start('medium')).toBeLessThan(latest);
  });

  test('a large test is not starved by tests with no profile', () => {
    const scene = new Scene();
    const sized = (cores: number) => ({ profileKey: undefined, requests: size(cores), declared: size(cores) });
    times(4, (index) => scene.submit(`early-${index}`, sized(1), run(10 + 10 * index, 1)));
    scene.submit('large', sized(4), run(10, 4));
    times(40, (index) => scene.submit(`small-${index}`, sized(1), run(40, 1)));
    expect(scene.play().start('large')).toBe(40);
  });

  test('other work flows around an advance reservation, and its pod takes it up', () => {
    const scene = new Scene().learn('nightly', run(50, 4)).learn('long', run(200, 3)).learn('short', run(20, 3));
    const pod = scene.pod('nightly-planned', { name: 'nightly', testRunUid: 'run' });
    scene.cluster.send({ type: 'upcoming', testRunUid: 'run', tests: [{ pod, startSeconds: 100, reserved: true }] });
    scene.submit('long').play(1).submit('short').play(100).submit('nightly', { testRunUid: 'run' }).play();
    expect([scene.start('short'), scene.start('nightly')]).toEqual([1, 100]);
    expect(scene.start('long')).toBeGreaterThan(140);
    expect(scene.of('explain', 'long')[0]!.wait.reason).toBe('Reservation');
    expect(scene.engine.upcoming()).toEqual([]);
  });

  test('a withdrawn advance reservation frees its room', () => {
    const scene = new Scene().learn('a', run(200, 4));
    const announce = (tests: never[]) => scene.cluster.send({ type: 'upcoming', testRunUid: 'run', tests });
    announce([{ pod: scene.pod('a-planned'), startSeconds: 100, reserved: true }] as never[]);
    scene.submit('a').play(20);
    announce([]);
    expect(scene.play().start('a')).toBe(20);
  });
});

describe('wait budgets', () => {
  test('a pod near the end of its budget goes to the front', () => {
    const scene = serial();
    times(30, (index) => scene.submit(`a-${index}`));
    scene.submit('a-hurried', { budgetSeconds: 100 }).play();
    expect(scene.start('a-hurried')).toBeGreaterThanOrEqual(70);
    expect(scene.start('a-hurried')).toBeLessThan(100);
    expect(scene.of('release', 'a-hurried').map(({ cause }) => cause)).toEqual(['planned']);
  });

  test.each([
    ['starts where its declared requests would have fitted', size(1, 1), 1, true],
    ['stays pending where they would not have', size(3, 1), 1, false],
    ['never overbooks memory', size(1, 1), 9, false],
  ])('at the end of its budget a pod is released, and %s', (_, declared, gib, starts) => {
    const scene = new Scene().learn('a', run(500, 4, { declared, gib }));
    scene.submit('a-1', { declared }).submit('a-2', { declared, budgetSeconds: 60 }).play();
    expect(scene.of('release', 'a-2')[0]).toMatchObject({ cause: 'budget', seconds: 60 });
    expect(scene.start('a-2') === 60).toBe(starts);
    expect(scene.end('a-2')).toBeDefined();
  });
});

describe('explanations', () => {
  test('name the resource, the node, pods of the same namespace only, and a rough end', () => {
    const scene = new Scene().learn('a', run(100, 2));
    scene.submit('a-mine').submit('a-theirs', { namespace: 'other' }).play(1).submit('a-waiting').play();
    const [{ wait }] = scene.of('explain', 'a-waiting') as [ReturnType<typeof scene.of<'explain'>>[0]];
    expect(wait).toMatchObject({ reason: 'Cpu', node: 'n1', behind: ['a-mine'] });
    expect(Math.abs(toSeconds(wait.until!) - scene.start('a-waiting')!)).toBeLessThan(15);
    expect(scene.of('explain')).toHaveLength(1);
  });

  test('are rewritten only a few times, however long the wait', () => {
    const scene = new Scene({ conditions: { sampleSeconds: 60 } }).learn('a', run(10, 1, { gib: 10 }));
    scene
      .submit('a-1', {}, { ...run(100, 1, { gib: 10 }), stepSeconds: 50 })
      .submit('a-2')
      .play();
    const waits = scene.of('explain', 'a-2').map(({ wait }) => wait.reason);
    expect(waits).toEqual(['Memory', 'Memory', 'Memory', 'Memory']);
  });

  test('a pod deep in the queue is expected after the work ahead of it', () => {
    const scene = serial();
    times(50, (index) => scene.submit(`a-${index}`));
    const expected = scene.play(1).engine.outlook('a-49', 1)!.startSeconds!;
    const listed = scene.engine.outlooks(1).at(-1)!.startSeconds!;
    for (const seconds of [expected, listed, toSeconds(scene.of('explain', 'a-49')[0]!.wait.until!)])
      expect(Math.abs(seconds / scene.play().start('a-49')! - 1)).toBeLessThan(0.35);
  });

  test("a running pod's outlook gives its progress and end", () => {
    const outlook = new Scene().learn('a', run(100, 2)).submit('a').play(25).engine.outlook('a', 25)!;
    expect(outlook.progress).toBeCloseTo(0.25, 1);
    expect(outlook.endSeconds).toBeCloseTo(100, -1);
  });
});

describe('a pod with no node', () => {
  test('is released at once, and runs when a node comes', () => {
    const scene = new Scene({ nodes: 0 }).learn('a', run(10, 1)).submit('a').play(50);
    expect(scene.of('release')).toMatchObject([{ cause: 'noNode', seconds: 0 }]);
    expect(scene.of('explain')[0]!.wait.reason).toBe('NoNode');
    scene.node('n1');
    expect(scene.play().start('a')).toBe(50);
  });

  test('is told if it is too large for every node', () => {
    const scene = serial()
      .submit('a', { requests: size(64, 1) })
      .play();
    expect(scene.of('release')).toMatchObject([{ cause: 'noNode' }]);
    expect(scene.of('explain')[0]!.wait.message).toContain('too large for every eligible node');
  });

  test('is released when its last node goes while it waits', () => {
    const scene = serial().submit('a-1').submit('a-2').play(2);
    scene.cluster.send({ type: 'nodeGone', name: 'n1' });
    expect(scene.play(3).of('release', 'a-2')).toMatchObject([{ cause: 'noNode', seconds: 2 }]);
  });
});
