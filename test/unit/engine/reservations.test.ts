import { expect, test } from 'vitest';
import { run, times } from '../profile/runs.ts';
import { Scene } from './scene.ts';

/** Four nodes, for all of which each TestRun of `default` asks, a minute ahead, again and again. It never makes a pod. */
function hoarded(runs: number, mostNodes?: number) {
  const scene = new Scene({ nodes: 4 }).learn('nightly', run(500, 4)).learn('long', run(200, 3));
  const announce = () =>
    times(runs, (index) => {
      const startSeconds = scene.cluster.nowSeconds + 60;
      const pods = times(4, (shard) => scene.pod(`nightly-${index}-${shard}`));
      const tests = pods.map((pod) => ({ pod, startSeconds, reserved: true, mostNodes }));
      scene.cluster.send({ type: 'upcoming', testRunUid: `run-${index}`, tests });
    });
  times(6, (turn) => scene.cluster.at(30 * turn, announce));
  return scene.play(10);
}

function startedAtOnce(scene: Scene, namespace: string) {
  times(4, (index) => scene.submit(`long-${index}`, { namespace }));
  return scene.play(190).order().length;
}

test.each([1, 3])('a namespace that keeps putting off %i reservations holds only its share against another', (runs) => {
  expect(startedAtOnce(hoarded(runs), 'other')).toBe(2);
});

test('against its own work it holds every node, and keeps its place as it slips', () => {
  expect(startedAtOnce(hoarded(1), 'default')).toBe(0);
});

test('it holds no more nodes than its quota could fill', () => {
  expect([1, 0].map((mostNodes) => startedAtOnce(hoarded(3, mostNodes), 'other'))).toEqual([3, 4]);
});

test('a pod takes up its reservation even if that was announced anew a moment before', () => {
  const scene = new Scene().learn('nightly', run(500, 3)).learn('long', run(2000, 3));
  const announce = (startSeconds: number) => {
    const pod = scene.pod('nightly-1', { uid: 'upcoming' });
    scene.cluster.send({ type: 'upcoming', testRunUid: 'run', tests: [{ pod, startSeconds, reserved: true }] });
  };
  announce(60);
  scene.play(1).submit('long-1', { namespace: 'other' }).play(60);
  announce(60.01);
  expect(scene.submit('nightly-1', { testRunUid: 'run' }).play(70).order()).toEqual(['nightly-1']);
});
