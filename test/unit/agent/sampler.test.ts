import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { Sampler } from '../../../src/agent/sampler.ts';
import { cgroupTree, type Counters } from './tree.ts';

const UID = '3f2b8c1e-7a4d-4e9b-8c55-0d1e2f3a4b5c';
const ID = 'ab12'.repeat(16);
const POD = `kubepods/burstable/pod${UID}`;
const [CPU, WORKING_SET, PEAK, OOM_KILLS] = [2, 3, 4, 5];

function node(version: 1 | 2, podPath = POD) {
  const tree = cgroupTree(version);
  tree.set('');
  tree.set(podPath.replace(/\/[^/]+$/, ''));
  const sampler = new Sampler(tree.root);
  let tick = 5000;
  sampler.sample(tick);
  const second = () => sampler.sample((tick += 1000));
  const ask = (after = 0) => sampler.reply({ node: after, pods: { [UID]: after } }, { tick, epochMilliseconds: 0 });
  /** Plays one state of the pod a second, with its CPU busy, and gives a column of its readings. */
  const play = (states: Counters[], column: number) => {
    states.forEach((state, index) => (tree.set(podPath, { cpuSeconds: index + 1, ...state }), second()));
    return ask().pods[UID].total.map((reading) => reading[column]);
  };
  return { tree, second, ask, play };
}

describe.each([1, 2] as const)('cgroup v%i', (version) => {
  const slice = `pod${UID.replaceAll('-', '_')}.slice`;
  test.each([
    ['cgroupfs', POD, ID],
    ['cgroupfs, Guaranteed, CRI-O', `kubepods/pod${UID}`, `crio-${ID}`],
    ['systemd', `kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-${slice}`, `cri-containerd-${ID}.scope`],
    [
      'systemd under a cgroupRoot',
      `kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-${slice}`,
      `crio-${ID}.scope`,
    ],
  ])('reads a pod and its container from their first second: %s', (_, pod, container) => {
    const { tree, second, ask } = node(version, pod);
    tree.set('', { cpuSeconds: 3, used: 9000, cache: 1000 });
    tree.set(pod, { cpuSeconds: 1.5, used: 700, cache: 200 });
    tree.set(`${pod}/${container}`, { cpuSeconds: 1.25, used: 600, cache: 200 });
    tree.set(`${pod}/crio-conmon-${'cd'.repeat(32)}.scope`, { cpuSeconds: 0.25 });
    second();
    expect(ask().node.map((reading) => reading.slice(0, 4))).toEqual([[6000, 1000, 3000, 8000]]);
    expect(ask().pods[UID]).toEqual({
      total: [[6000, 1000, 1500, 500, 700, 0]],
      containers: { [ID]: [[6000, 1000, 1250, 400, 600, 0]] },
    });
  });

  test('a spike between two readings is in the peak, and page cache is not', () => {
    const states = [
      { used: 100 },
      { used: 150, cache: 50 },
      { used: 200, cache: 100 },
      { used: 250, cache: 150 },
      { used: 250, cache: 150, watermark: 650 },
      // Its files were deleted; the old watermark says nothing new.
      { used: 100, cache: 0, watermark: 650 },
    ];
    expect(node(version).play(states, PEAK)).toEqual([100, 150, 150, 150, 500, 500]);
    expect(node(version).play(states, WORKING_SET)).toEqual([100, 100, 100, 100, 100, 100]);
  });

  test('a spike that pushes cache out at the limit is in the peak, though the watermark stays', () => {
    const filling = Array.from({ length: 10 }, (_, step) => ({ used: 100 + step * 100, cache: step * 100 }));
    const spike = { used: 300, cache: 200, watermark: 1000, limitHits: 40 };
    expect(
      node(version)
        .play([...filling, spike], PEAK)
        .slice(-2),
    ).toEqual([200, 800]);
  });

  test("a container's OOM kills and peak count for its pod, long after the container is gone", () => {
    const { tree, second, ask } = node(version);
    tree.set(POD, { cpuSeconds: 1, used: 10 });
    tree.set(`${POD}/${ID}`, { cpuSeconds: 1, watermark: 900, oomKills: 2 });
    second();
    tree.remove(`${POD}/${ID}`);
    for (let count = 0; count < 200; count++) {
      tree.set(POD, { cpuSeconds: 2 + count, used: 10 });
      second();
    }
    tree.set(POD, { cpuSeconds: 999 });
    tree.set(`${POD}/${'ef'.repeat(32)}`, { oomKills: 1 });
    second();
    const last = ask().pods[UID].total.at(-1)!;
    expect([last[PEAK], last[OOM_KILLS]]).toEqual([900, 3]);
    expect(ask().pods[UID].containers).not.toHaveProperty(ID);
  });
});

test('an idle pod and its container read as idle, not as missing', () => {
  const { tree, second, ask } = node(2);
  for (const path of [POD, `${POD}/${ID}`]) tree.set(path, { cpuSeconds: 1, used: 50 });
  for (let count = 0; count < 3; count++) second();
  const { total, containers } = ask().pods[UID];
  expect(total.map((reading) => reading.slice(CPU, PEAK))).toEqual([
    [1000, 50],
    [0, 50],
    [0, 50],
  ]);
  expect(containers[ID]).toEqual(total);
});

test('what a pod used before the agent started is not counted in one second', () => {
  const tree = cgroupTree(2);
  tree.set(POD, { cpuSeconds: 5000, used: 10, watermark: 800 });
  const sampler = new Sampler(tree.root);
  sampler.sample(1000);
  tree.set(POD, { cpuSeconds: 5001, used: 10, watermark: 800 });
  sampler.sample(2000);
  const { pods } = sampler.reply({ node: 0, pods: { [UID]: 0 } }, { tick: 2000, epochMilliseconds: 0 });
  expect(pods[UID].total).toEqual([[2000, 1000, 1000, 10, 800, 0]]);
});

test('figures that the kernel does not give are null, never zero', () => {
  const { tree, second, ask } = node(2);
  tree.set(POD, { cpuSeconds: 1, used: 50 });
  tree.remove(`${POD}/memory.peak`);
  tree.write(POD, { 'memory.stat': 'rubbish' });
  second();
  expect(JSON.stringify(ask().pods[UID].total)).toBe('[[6000,1000,1000,null,null,0]]');
});

test("the root of cgroup v2 has no memory.current, so the node's memory comes from memory.stat", () => {
  const tree = cgroupTree(2);
  tree.set('kubepods');
  tree.write('', { 'cpu.stat': 'usage_usec 5', 'memory.stat': 'anon 400\nfile 900\nfile_mapped 7\ninactive_file 600' });
  const sampler = new Sampler(tree.root);
  for (const tick of [1000, 2000]) sampler.sample(tick);
  expect(sampler.reply({ node: 0, pods: {} }, { tick: 2000, epochMilliseconds: 0 }).node[0][WORKING_SET]).toBe(700);
});

test('keeps two minutes of readings, gives those after a tick, and starts over after a reboot', () => {
  const { play, ask } = node(2);
  expect(
    play(
      Array.from({ length: 300 }, () => ({})),
      0,
    ),
  ).toEqual(Array.from({ length: 120 }, (_, at) => 186_000 + at * 1000));
  expect(ask(303_000).pods[UID].total.map(([tick]) => tick)).toEqual([304_000, 305_000]);
  expect(ask(9e9).pods[UID].total).toHaveLength(120);
});

test("a pod's last readings outlive its cgroup, and then nothing of it is left", () => {
  const { tree, second, ask } = node(2);
  const openFiles = () => readdirSync('/dev/fd').length;
  const before = openFiles();
  for (const path of [POD, `${POD}/${ID}`]) tree.set(path, { cpuSeconds: 1 });
  second();
  expect(openFiles()).toBeGreaterThan(before);
  tree.remove(POD);
  for (let count = 0; count < 100; count++) second();
  expect(ask().pods[UID].total).toHaveLength(1);
  expect(openFiles()).toBe(before);
  for (let count = 0; count < 30; count++) second();
  expect(ask().pods).toEqual({});
});

test('a folder with no pods cgroup is refused with the cause', () => {
  expect(() => new Sampler(cgroupTree(2).root)).toThrow(/no kubepods cgroup.*--cgroup-root/);
});
