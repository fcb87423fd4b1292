import { describe, expect, test } from 'vitest';
import { plannerSettingsSchema } from '../../../src/api/settings/planner.ts';
import { Engine } from '../../../src/engine/engine.ts';
import { Preferences } from '../../../src/engine/preferences.ts';
import type { NodeView, PodView } from '../../../src/pods/views.ts';
import { ProfileLibrary } from '../../../src/profile/library.ts';
import { VirtualCluster } from '../../../src/simulator/cluster.ts';
import { virtualNode, virtualPod } from '../../../src/simulator/views.ts';
import { GIB, run, times } from '../profile/runs.ts';
import { selecting } from './capacity/world.ts';

const SIZE = { cpuCores: 4, memoryBytes: 16 * GIB };
/** One such test fills a node. */
const requests = { cpuCores: 3, memoryBytes: 2 * GIB };
const runOf = (seconds: number, warm?: boolean) => run(seconds, 3, { declared: requests, warm });

describe('locality', () => {
  /** The warm node is busy for a while, and the other is free. A warm run saves 60 s. */
  function startOfCachedTest(busySeconds: number) {
    const profiles = new ProfileLibrary();
    const preferences: Preferences = new Preferences(profiles, (...query) => engine.isWarm(...query));
    const engine = new Engine({ planner: plannerSettingsSchema.parse({}), profiles, preference: preferences.costs });
    const cluster = new VirtualCluster(engine, { sampleSeconds: Infinity });
    for (const name of ['cold', 'warm']) cluster.addNode(virtualNode(name, SIZE, { labels: { name } }));
    times(4, () => {
      for (const one of [runOf(100, false), runOf(40, true)]) profiles.add({ namespace: 'default', key: 'build' }, one);
      profiles.add({ namespace: 'default', key: 'other' }, runOf(busySeconds));
    });
    const build = { profileKey: 'build', cacheKey: 'modules', requests };
    cluster.submit(virtualPod('first', { ...build, ...selecting({ name: 'warm' }) }), runOf(100));
    cluster.play(200);
    const other = { profileKey: 'other', requests, createdSeconds: 200, ...selecting({ name: 'warm' }) };
    cluster.submit(virtualPod('other', other), runOf(busySeconds));
    cluster.play(200);
    let started: PodView | undefined;
    cluster.submit(virtualPod('second', { ...build, createdSeconds: 200 }), runOf(40), {
      onStart: (pod) => (started = pod),
    });
    cluster.play();
    return { node: started!.node, waitSeconds: started!.startedSeconds! - 200 };
  }

  test('a test waits for a warm node when the saving is greater', () => {
    const { node, waitSeconds } = startOfCachedTest(20);
    expect(node).toBe('warm');
    expect(waitSeconds).toBeLessThanOrEqual(21);
  });

  test('and starts cold at once when it is not', () => {
    expect(startOfCachedTest(120)).toEqual({ node: 'cold', waitSeconds: 0 });
  });
});

describe('node health', () => {
  function health() {
    const preferences = new Preferences(new ProfileLibrary(), () => false);
    return {
      lose(uid: string, seconds: number, more: Partial<PodView> = {}) {
        const lost = { phase: 'ended', node: 'flaky', disrupted: true, endedSeconds: seconds, ...more } as const;
        preferences.apply({ type: 'pod', pod: virtualPod(uid, lost) }, seconds);
      },
      cost: (seconds: number, name = 'flaky') =>
        preferences.costs(virtualPod('next'), seconds)?.({ name } as NodeView) ?? 0,
    };
  }

  test('one loss is forgiven, more rank a node ever lower, and it recovers', () => {
    const { lose, cost } = health();
    lose('a', 0);
    expect(cost(0)).toBe(0);
    lose('b', 60);
    const second = cost(60);
    expect(second).toBeGreaterThan(0);
    expect(cost(60, 'sound')).toBe(0);
    lose('c', 120);
    expect(cost(120)).toBeGreaterThan(second);
    expect(cost(900)).toBeLessThan(cost(120));
    expect(cost(1800)).toBe(0);
  });

  test("a loss counts once, and not if it shares a cause or was the test's own doing", () => {
    const { lose, cost } = health();
    lose('a', 0);
    lose('a', 10);
    lose('same-moment', 0);
    lose('greedy', 20, { outcome: 'oom' });
    lose('failed', 30, { disrupted: false, outcome: 'failed' });
    lose('no-test', 40, { role: 'other' });
    expect(cost(40)).toBe(0);
  });
});
