import { expect, test } from 'vitest';
import { define } from '../../../src/cli/commands/simulate.ts';
import { outputOf } from './output.ts';

const simulate = (args: string) => outputOf(define, ['--runs', '80', ...args.split(' ')]);

test('--max-nodes grows the pool, and nodes that start sooner end the runs sooner', async () => {
  const measures = async (startup: string) =>
    JSON.parse(await simulate(`--nodes 1 --max-nodes 3 --node-startup ${startup} -o json`)).measures;
  const [quick, slow] = [await measures('10s'), await measures('2m')];
  expect([quick.mostNodes, slow.mostNodes]).toEqual([3, 3]);
  expect(quick.makespanSeconds).toBeLessThan(slow.makespanSeconds - 30);
  expect(await simulate('--nodes 0 --max-nodes 3')).toMatch(/on 0 to 3 nodes.*Most nodes.*PAST .* 3\n$/s);
});

test('a node that has just come is not removed, however short --node-idle is', async () => {
  expect(JSON.parse(await simulate('--nodes 0 --max-nodes 3 --node-idle 0s -o json')).runs).toHaveLength(80);
});

test.for([
  ['--nodes 0', 'need --max-nodes'],
  ['--node-idle 1m', 'need --max-nodes'],
  ['--max-nodes 2', '--max-nodes must be at least --nodes, which is 4'],
  ['--max-nodes 9 --node-startup 25h', 'at most 24h'],
])('refuses %s', async ([args, message]) => {
  await expect(simulate(args!)).rejects.toThrow(message);
});
