// What fits on a node, and when.
import { describe, expect, test } from 'vitest';
import { virtualPod } from '../../../src/simulator/views.ts';
import { flat, GIB, run, times } from '../profile/runs.ts';
import { phases, Scene, size } from './scene.ts';

const BLIND = { sampleSeconds: Infinity };

function sampleNode(scene: Scene, cpuCores: number, gib = 0) {
  const toSeconds = scene.cluster.nowSeconds;
  const sample = {
    node: 'n1',
    source: 'agent',
    fromSeconds: toSeconds - 1,
    toSeconds,
    cpuCores,
    memoryBytes: gib * GIB,
  } as const;
  scene.cluster.send({ type: 'usage', pods: [], nodes: [sample] });
}

describe('CPU', () => {
  test('a second run starts when the first goes quiet, not when it ends', () => {
    const scene = new Scene()
      .learn('a', phases([30, 3.5], [70, 0.2]))
      .submit('a-1')
      .submit('a-2')
      .play();
    expect(scene.start('a-2')).toBeGreaterThan(20);
    expect(scene.start('a-2')).toBeLessThan(35);
    expect(Math.max(scene.took('a-1'), scene.took('a-2'))).toBeLessThan(105);
  });

  test('a higher accepted slowdown packs more, and is kept to as well', () => {
    const [strict, loose] = [5, 50].map((acceptedSlowdownPercent) => {
      const scene = new Scene({ planner: { acceptedSlowdownPercent } }).learn('a', run(100, 1.1));
      times(6, (index) => scene.submit(`a-${index}`));
      scene.play();
      expect(Math.max(...scene.order().map(scene.took))).toBeLessThanOrEqual(100 + acceptedSlowdownPercent);
      return scene.order().filter((uid) => scene.start(uid) === 0).length;
    });
    expect([strict, loose]).toEqual([3, 5]);
  });

  test('a burst is booked by forecast before any sample arrives', () => {
    const scene = new Scene({ nodes: 2, conditions: BLIND }).learn('a', run(60, 2));
    times(10, (index) => scene.submit(`a-${index}`));
    expect(scene.play(30).order()).toHaveLength(4);
  });

  test('a long run keeps clear of an overload that only a short one would notice', () => {
    const scene = new Scene().learn('short', run(10, 3)).learn('long', run(1000, 3));
    scene.submit('short').submit('long').play();
    expect(scene.took('short')).toBeLessThan(10.5);
    expect(scene.start('long')).toBeLessThan(20);
  });

  test('a profile larger than any node runs alone', () => {
    const scene = new Scene().learn('make', run(50, 16, { gib: 20 })).learn('a', run(40, 1));
    scene.submit('a-1').submit('make').submit('a-2').submit('a-3').play();
    expect(scene.start('make')).toBeLessThan(60);
    for (const uid of ['a-1', 'a-2', 'a-3'])
      expect(scene.end(uid)! <= scene.start('make')! || scene.start(uid)! >= scene.end('make')!).toBe(true);
  });

  test('it waits for a large node rather than crawl on a small one', () => {
    const scene = new Scene().learn('big', run(50, 12));
    scene.node('large', { allocatable: size(16, 16) });
    scene.submit('big-1').submit('big-2').play();
    expect([scene.pods['big-1']!.node, scene.pods['big-2']!.node]).toEqual(['large', 'large']);
  });

  test('after a long wait it still takes the large node, if that is free', () => {
    const scene = new Scene().learn('big', run(50, 12));
    scene.node('large', { allocatable: size(16, 16) });
    expect(scene.submit('big-1', { createdSeconds: -1000 }).play().pods['big-1']!.node).toBe('large');
  });

  test('a CPU limit caps the forecast', () => {
    const scene = new Scene().learn('a', run(50, 4));
    times(4, (index) => scene.submit(`a-${index}`, { limits: { cpuCores: 1 } }, run(50, 1)));
    expect(scene.play(1).order()).toHaveLength(4);
  });

  test('a test with no profile is packed by its requests, as under stock scheduling', () => {
    const scene = new Scene();
    times(5, (index) => scene.submit(`new-${index}`, { requests: size(1, 1), declared: size(1, 1) }, run(20, 0.1)));
    scene.play();
    expect(scene.order().map(scene.start)).toEqual([0, 0, 0, 0, 20]);
  });

  test('a run that outlives its forecast keeps its booking until its observed end', () => {
    const scene = new Scene().learn('a', run(20, 0.1, { gib: 10 }));
    scene
      .submit('a-1', {}, run(300, 0.1, { gib: 10 }))
      .submit('a-2')
      .play();
    expect(scene.start('a-2')).toBe(300);
  });

  test('a run that is late with its peak holds the next one back', () => {
    const usual = (quiet: number) => phases([quiet, 0.5], [20, 3.5], [40, 0.1]);
    const scene = new Scene().learn('b', run(15, 3));
    for (const quiet of [10, 20, 30, 40, 10, 20, 30, 40])
      scene.profiles.add({ namespace: 'default', key: 'a' }, usual(quiet));
    const startOf = (quiet: number, uid: string) => {
      const from = scene.cluster.nowSeconds;
      scene.submit(`a-${uid}`, {}, usual(quiet)).submit(`b-${uid}`).play();
      expect(scene.took(`b-${uid}`)).toBeLessThan(15 * 1.05);
      return scene.start(`b-${uid}`)! - from;
    };
    expect(startOf(10, 'early')).toBeLessThan(45);
    expect(startOf(40, 'late')).toBeGreaterThan(55);
  });

  test('a run that is hotter than its forecast makes its node admit less at once', () => {
    const startBeside = (cores: number) => {
      const scene = new Scene().learn('a', run(100, 1)).learn('b', run(30, 2));
      return scene.submit('a', {}, run(100, cores)).play(2).submit('b').play().start('b');
    };
    expect(startBeside(1)).toBe(2);
    expect(startBeside(3.5)).toBeGreaterThan(90);
  });
});

describe('other load', () => {
  const other = (requests: ReturnType<typeof size>, role: 'other' | 'observed' = 'other') =>
    virtualPod('other', { role, phase: 'running', node: 'n1', requests, startedSeconds: 0 });

  test('other pods with a nodeName count at their requests, until they end', () => {
    const scene = new Scene({ conditions: BLIND }).learn('a', run(30, 2));
    scene.cluster.send({ type: 'pod', pod: other(size(3)) });
    scene.submit('a').play(100);
    scene.cluster.send({ type: 'podGone', uid: 'other' });
    expect(scene.play().start('a')).toBe(100);
  });

  test('an observed pod counts at its usage where that is larger', () => {
    const scene = new Scene({ conditions: BLIND }).learn('a', run(30, 2));
    scene.cluster.send({ type: 'pod', pod: other(size(0.1), 'observed') });
    scene.cluster.send({
      type: 'usage',
      nodes: [],
      pods: [{ uid: 'other', source: 'agent', fromSeconds: -1, toSeconds: 0, cpuCores: 3 }],
    });
    expect(scene.submit('a').play(10).start('a')).toBeUndefined();
  });

  test.each([
    ['CPU', 3, 0],
    ['memory', 0, 15.5],
  ])('a node that uses more %s than the sum of its pods admits less', (_, cores, gib) => {
    const scene = new Scene({ conditions: BLIND }).learn('a', run(30, 2));
    sampleNode(scene, cores, gib);
    expect(scene.submit('a').play(10).start('a')).toBeUndefined();
  });

  test('stale usage is ignored: it neither blocks a node nor hides its bookings', () => {
    const scene = new Scene({ conditions: BLIND }).learn('a', run(500, 2));
    sampleNode(scene, 3);
    times(3, (index) => scene.submit(`a-${index}`));
    scene.play(400);
    expect(scene.order()).toHaveLength(2);
    expect(scene.start('a-1')).toBeGreaterThan(25);
    expect(scene.start('a-1')).toBeLessThan(60);
  });

  test('a heavy neighbour that never leaves does not strand a test', () => {
    const scene = new Scene({ conditions: BLIND }).learn('a', run(30, 2));
    scene.cluster.send({ type: 'pod', pod: other(size(3)) });
    expect(scene.submit('a').play().start('a')).toBeLessThan(620);
  });
});

describe('requests, pods and memory', () => {
  test('requests must fit allocatable even where forecasts would', () => {
    const scene = new Scene().learn('a', run(10, 0.1));
    times(3, (index) => scene.submit(`a-${index}`, { requests: size(2, 1) }));
    expect(scene.play().order().map(scene.start)).toEqual([0, 0, 10]);
  });

  test("the node's pod limit holds", () => {
    const scene = new Scene({ nodes: 0 }).learn('a', run(10, 0.1));
    scene.node('n1', { maxPods: 2 });
    times(3, (index) => scene.submit(`a-${index}`));
    expect(scene.play().start('a-2')).toBe(10);
    expect(scene.of('explain', 'a-2')[0]!.wait.reason).toBe('PodLimit');
  });

  test('a run that uses more memory than it was booked is booked more', () => {
    const scene = new Scene().learn('a', run(100, 0.1, { gib: 5 }));
    scene
      .submit('a-1', {}, run(100, 0.1, { gib: 12 }))
      .play(2)
      .submit('a-2')
      .play();
    expect(scene.start('a-2')).toBe(100);
  });

  test.each([
    ['Peak', 100, 100],
    ['Shared', 0, 70],
  ])('with memory %s, a 3 GiB and a 4 GiB peak on a 6 GiB node start %d to %d s apart', (memory, least, most) => {
    const peaking = (gib: number) => run(100, 0.5, { memoryBytes: [...flat(30, gib * GIB), ...flat(70, GIB / 2)] });
    const scene = new Scene({ nodes: 0, planner: { memory } }).learn('a', peaking(3)).learn('b', peaking(4));
    scene.node('n1', { allocatable: size(4, 6) });
    scene.submit('a').submit('b').play();
    expect(scene.start('b')).toBeGreaterThanOrEqual(least);
    expect(scene.start('b')).toBeLessThanOrEqual(most);
    expect(scene.cluster.machines.get('n1')!.memoryOverruns).toBe(0);
  });
});

describe('the choice of node', () => {
  const nodesOf = (scene: Scene) => scene.order().map((uid) => scene.pods[uid]!.node);

  test.each([4, 200])('fills a busy node before an idle one, among %d', (nodes) => {
    const scene = new Scene({ nodes }).learn('a', run(50, 0.9));
    times(8, (index) => scene.submit(`a-${index}`));
    expect(nodesOf(scene.play(1))).toHaveLength(8);
    expect(new Set(nodesOf(scene)).size).toBeLessThanOrEqual(3);
  });

  test('leaves a removal candidate for last, and an unschedulable node alone', () => {
    const scene = new Scene({ nodes: 0 }).learn('a', run(50, 3));
    scene.node('cordoned', { schedulable: false });
    scene.node('candidate', { removalCandidate: true });
    scene.node('kept');
    times(3, (index) => scene.submit(`a-${index}`));
    expect(nodesOf(scene.play(1))).toEqual(['kept', 'candidate']);
  });

  test.each([
    [100, 'n1'],
    [5, 'n2'],
  ])('a saving of %d s on a node that is busy for 30 s leads to %s', (saving, node) => {
    const preference = () => (one: { name: string }) => (one.name === 'n1' ? 0 : saving);
    const scene = new Scene({ nodes: 2, preference }).learn('a', run(30, 4));
    expect(nodesOf(scene.submit('a-1').submit('a-2').play())).toEqual(['n1', node]);
  });

  test('advised pools bind until their time, and no longer', () => {
    const scene = new Scene().learn('a', run(100, 4));
    scene.node('cheap', { pool: 'spot' });
    for (const uid of ['a-1', 'a-2']) {
      scene.submit(uid);
      scene.cluster.send({
        type: 'advice',
        uid,
        advice: { remainingPathSeconds: 0, pools: ['spot'], poolsUntilSeconds: 40 },
      });
    }
    expect(nodesOf(scene.play())).toEqual(['cheap', 'n1']);
    expect(scene.start('a-2')).toBe(40);
  });
});

test.each(['Forecast', 'Max', 'Mean'])('the published four tests finish within 251 s under %s', (aggregate) => {
  const scene = new Scene({ planner: { aggregate } });
  scene
    .learn('a', phases([50, 3.2], [50, 0.8]))
    .learn('b', phases([50, 0.8], [50, 3.2]))
    .learn('c', run(100, 1.2));
  const uids = ['a', 'b', 'c-1', 'c-2'];
  for (const uid of uids) scene.submit(uid);
  scene.play();
  expect(Math.max(...uids.map((uid) => scene.end(uid)!))).toBeLessThanOrEqual(251);
  expect(Math.max(...uids.map(scene.took))).toBeLessThanOrEqual(aggregate === 'Forecast' ? 105 : 100);
});
