import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fitsWithin } from '../../../../src/api/resources.ts';
import { virtualPod } from '../../../../src/simulator/views.ts';
import { NODE, selecting, world } from './world.ts';

describe('asking', () => {
  test('within 2 s of forecasting a wait longer than a new node takes, for as many nodes as the tests fill', () => {
    const { submit, after } = world();
    submit(2, 1000);
    expect(after(20)).toBe(0);
    submit(6, 1000);
    expect(after(2)).toBe(3);
  });

  test('not for a wait that ends before a node could come', () => {
    const { submit, after } = world();
    submit(6, 40);
    for (let seconds = 0; seconds < 130; seconds++) expect(after(1)).toBe(0);
  });

  test('for the same wait if it would miss a budget', () => {
    const { submit, after } = world();
    submit(6, 40, { budgetSeconds: 60 });
    expect(after(2)).toBe(1);
  });

  test('for fewer nodes where short tests can take turns', () => {
    const { submit, after } = world();
    submit(80, 10);
    expect(after(2)).toBe(3);
    // Nodes that are on their way are no reason to ask for more.
    expect(after(60)).toBe(3);
  });

  test('for tests with no profile, as if they would last', () => {
    const { submit, after } = world();
    submit(6, 40, { profileKey: undefined, requests: { cpuCores: 3, memoryBytes: 0 } });
    expect(after(2)).toBe(5);
  });

  test('ahead of a rising load, while nothing waits yet', () => {
    const { cluster, submit, after } = world({ nodes: 12 });
    let [owed, asked] = [0, 0];
    for (let seconds = 0; asked === 0 && seconds < 2000; seconds++) {
      for (owed += seconds / 1000; owed >= 1; owed--) submit(1, 30);
      asked = after(1);
    }
    // At 0.8 tests a second, the twelve nodes would be full.
    expect(cluster.nowSeconds).toBeLessThan(800 - 150);
    expect(cluster.nowSeconds).toBeGreaterThan(400);
    expect(cluster.livePods().filter(({ node }) => !node)).toEqual([]);
  });

  test('for spare nodes while a load may be rising, and for none once it has proved steady', () => {
    const { cluster, submit, after, autoscale } = world({ nodes: 2 });
    autoscale();
    let owed = 0;
    /** Plays a load, in nodes, and returns the nodes that the pool then has beyond it. */
    function spareAfter(seconds: number, load: (seconds: number) => number) {
      for (let now = 0; now < seconds; now++, after(1)) for (owed += load(now) / 15; owed >= 1; owed--) submit(1, 30);
      return cluster.machines.size - load(seconds);
    }
    expect(spareAfter(1500, (seconds) => 1 + (2.25 * seconds) / 1500)).toBeGreaterThanOrEqual(2);
    expect(spareAfter(7200, () => 3.25)).toBe(0.75);
  });

  test('one start-up ahead of upcoming tests, and holds the nodes for them until they are withdrawn', () => {
    const { cluster, podOf, after, autoscale } = world();
    autoscale(1);
    const tests = Array.from({ length: 6 }, () => ({ pod: podOf(600), startSeconds: 1000, reserved: false }));
    cluster.send({ type: 'upcoming', testRunUid: 'nightly', tests });
    expect(after(800)).toBe(0);
    after(215);
    expect(cluster.machines.size).toBe(3);
    after(100);
    expect(cluster.machines.size).toBe(3);
    cluster.send({ type: 'upcoming', testRunUid: 'nightly', tests: [] });
    expect(after(100)).toBe(0);
    expect(cluster.machines.size).toBe(1);
  });

  test.for([
    [1000, 3],
    [100, 0],
  ])('for upcoming tests that their plan leaves waiting %d s for the present node', ([waitSeconds, placeholders]) => {
    const { cluster, podOf, after } = world();
    const tests = [0, 0, 1, 1, 1, 1].map((late) => ({
      pod: podOf(1000),
      readySeconds: 100,
      startSeconds: 100 + late * waitSeconds!,
      reserved: false,
    }));
    cluster.send({ type: 'upcoming', testRunUid: 'run', tests });
    // One of them holds the empty node.
    expect(after(2)).toBe(placeholders);
  });

  test('for a first node on behalf of upcoming tests, but not of released pods, which ask for themselves', () => {
    const { cluster, podOf, submit, after } = world({ nodes: 0 });
    const tests = ['a', 'b'].map((key) => ({
      pod: podOf(600, selecting({}, key)),
      startSeconds: 100,
      reserved: false,
    }));
    cluster.send({ type: 'upcoming', testRunUid: 'nightly', tests });
    expect(after(2)).toBe(1);
    cluster.send({ type: 'upcoming', testRunUid: 'nightly', tests: [] });
    submit(10, 600);
    expect(after(20)).toBe(0);
  });

  test('only in the pool that lacks room, with a placeholder that fits its nodes beside their other pods', () => {
    const { cluster, capacity, addNode, submit, after } = world({ nodes: 3 });
    addNode('arm', { labels: { arch: 'arm' } });
    const requests = { cpuCores: 0.5, memoryBytes: 0 };
    cluster.send({
      type: 'pod',
      pod: virtualPod('daemon', { role: 'other', phase: 'running', node: 'arm', requests }),
    });
    submit(6, 1000, selecting({ arch: 'arm' }));
    expect(after(2)).toBe(2);
    for (const placeholder of capacity.placeholders()) {
      expect(placeholder.constraints.nodeSelector).toEqual({ arch: 'arm' });
      expect(placeholder.requests.cpuCores).toBeGreaterThan(1.5);
      expect(placeholder.requests.cpuCores).toBeLessThan(3.5);
    }
  });
});

describe('bounds', () => {
  test('wording the same nodes in many ways gets no more of them', () => {
    const { submit, after } = world();
    submit(12, 1000, (index) => selecting({}, `taint-${index}`));
    expect(after(2)).toBe(5);
  });

  test('nor do tests that are only announced, or pods that name a host', () => {
    const { cluster, addNode, podOf, submit, after } = world();
    const tests = Array.from({ length: 200 }, () => ({ pod: podOf(600), startSeconds: 100, reserved: false }));
    cluster.send({ type: 'upcoming', testRunUid: 'bluff', tests });
    expect(after(2)).toBe(4);
    cluster.send({ type: 'upcoming', testRunUid: 'bluff', tests: [] });
    const host = { 'kubernetes.io/hostname': 'pet' };
    addNode('pet', { labels: host });
    submit(10, 1000, selecting(host));
    expect(after(20)).toBe(0);
  });

  test('nor pods that are deleted before they start', () => {
    const { cluster, podOf, submit, after } = world({ nodes: 2 });
    submit(3, 5000);
    for (let seconds = 0; seconds < 300; seconds++) {
      const pod = podOf(100);
      cluster.send({ type: 'pod', pod });
      cluster.send({ type: 'podGone', uid: pod.uid });
      expect(after(1)).toBe(0);
    }
  });

  test('pools share the allowance', () => {
    const { capacity, addNode, submit, after } = world({ nodes: 0, maxPlaceholders: 6 });
    for (const team of ['a', 'b']) addNode(team, { labels: { team } });
    submit(200, 1000, selecting({ team: 'a' }));
    submit(6, 1000, selecting({ team: 'b' }));
    expect(after(2)).toBe(6);
    expect(capacity.placeholders().filter(({ constraints }) => constraints.nodeSelector!.team === 'b')).toHaveLength(2);
  });

  test('a cluster that never grows is asked less and less, until a node comes', () => {
    const { capacity, addNode, submit, after } = world();
    submit(22, 100_000);
    const minutes = Array.from({ length: 240 }, () => after(60));
    const changes = minutes.filter((count, index) => count !== minutes[index - 1]);
    expect(changes).toEqual([10, 0, 1, 0, 1, 0, 1, 0, 1]);
    expect(capacity.restingPools).toBe(1);
    addNode('late');
    expect(after(5)).toBe(9);
  });

  test('an idle cluster is not even reviewed', () => {
    const { capacity, submit, after } = world();
    submit(8, 200);
    expect(after(1000)).toBe(0);
    expect(capacity.nextReviewSeconds()).toBe(Infinity);
  });

  test('whatever the burst, every test runs, the nodes are about what it fills, and all go afterwards', () => {
    const batch = fc.record({ tests: fc.integer({ min: 1, max: 20 }), seconds: fc.constantFrom(10, 100, 1000) });
    const holds = fc.property(fc.nat(3), fc.array(batch, { minLength: 1, maxLength: 3 }), (nodes, batches) => {
      const { cluster, capacity, submit, after, autoscale } = world({ nodes });
      autoscale();
      for (const { tests, seconds } of batches) submit(tests, seconds);
      after(2);
      for (const { requests } of capacity.placeholders()) expect(fitsWithin(requests, NODE)).toBe(true);
      expect(after(1700)).toBe(0);
      expect(cluster.livePods()).toEqual([]);
      expect(cluster.machines.size).toBe(0);
      const tests = batches.reduce((all, one) => all + one.tests, 0);
      expect(cluster.mostNodes).toBeLessThanOrEqual(Math.max(nodes, Math.ceil(tests / 2) + 1));
    });
    fc.assert(holds, { seed: 5, numRuns: 12 });
  });
});

describe('nodes that come and go', () => {
  test('the start-up time is learned', () => {
    const { capacity, submit, after, autoscale } = world({ startupSeconds: 40 });
    autoscale();
    submit(12, 1000);
    after(100);
    expect(capacity.startupSeconds()).toBeGreaterThanOrEqual(40);
    expect(capacity.startupSeconds()).toBeLessThanOrEqual(50);
  });

  test('a new node is left to its DaemonSet pods for a moment', () => {
    const { cluster, addNode, submit, after } = world();
    submit(4, 1000);
    after(10);
    addNode('new');
    after(1);
    expect(cluster.machines.get('new')!.pods).toBe(0);
    expect(after(3)).toBe(0);
    expect(cluster.machines.get('new')!.pods).toBe(2);
  });

  test('surplus nodes get a test only when no other has room, and nodes marked for removal none', () => {
    const { cluster, addNode, submit, after } = world({ nodes: 2 });
    addNode('marked', { schedulable: false });
    const podsByNode = () => Array.from(cluster.machines.values(), ({ pods }) => pods);
    cluster.send({ type: 'surplus', nodes: new Set(['n1']) });
    submit(2, 1000);
    after(0);
    expect(podsByNode()).toEqual([0, 2, 0]);
    submit(3, 1000);
    after(0);
    expect(podsByNode()).toEqual([2, 2, 0]);
  });

  test('a pool shrinks under a steady stream that could keep every node in use', () => {
    const { cluster, submit, after, autoscale } = world({ nodes: 9 });
    autoscale();
    submit(16, 30);
    for (let round = 0; round < 60; round++) {
      after(10);
      submit(1, 30);
    }
    // A node and a half of load.
    expect(cluster.machines.size).toBe(2);
  });

  test('a node drains even if it came after its placeholder was withdrawn', () => {
    const { capacity, addNode, submit, after } = world();
    submit(1, 1000);
    after(10);
    addNode('late');
    after(10);
    expect(capacity.surplusNodes).toBe(1);
  });
});
