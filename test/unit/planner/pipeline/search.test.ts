import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Occupancy } from '../../../../src/planner/pipeline/occupancy.ts';
import { finish, secondsOf, type Machine, type Problem, type Shape } from '../../../../src/planner/pipeline/problem.ts';
import { seededRandom } from '../../../../src/planner/random.ts';
import { search } from '../../../../src/planner/pipeline/search.ts';
import { chooseShards } from '../../../../src/planner/pipeline/shards.ts';
import { sum } from '../../../../src/profile/statistics.ts';

const ROOM = { cores: 4, requestCores: 4, memoryBytes: 8, pods: 3 };

const shapes = fc
  .record({
    parts: fc.array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.nat(4)), { minLength: 1, maxLength: 3 }),
    requestCores: fc.nat(3),
    memoryBytes: fc.nat(6),
  })
  .map(({ parts, ...held }): Shape => {
    const edges = parts.reduce((all, [seconds]) => [...all, all.at(-1)! + seconds], [0]);
    return { edges, cores: parts.map(([, cores]) => cores), coreSeconds: sum(parts.map(([a, b]) => a * b)), ...held };
  });

/** Whether the machine has room at each second of a stretch. */
function fits(placed: Machine['busy'], from: number, to: number): boolean {
  for (let second = from; second < to; second++) {
    const live = placed.flatMap(({ shape, startSeconds }) => {
      const part = shape.edges.findLastIndex((edge) => edge <= second - startSeconds);
      return part in shape.cores ? { ...shape, cores: shape.cores[part]!, pods: 1 } : [];
    });
    if (Object.entries(ROOM).some(([key, most]) => sum(live.map((one: any) => one[key])) > most)) return false;
  }
  return true;
}

test('the earliest start on a machine is the one that brute force finds', () => {
  const requests = fc.array(fc.tuple(shapes, fc.nat(15)), { maxLength: 12 });
  const property = fc.property(requests, (drawn) => {
    const occupancy = new Occupancy({ name: 'a', room: ROOM, busy: [] });
    const placed: Machine['busy'][number][] = [];
    for (const [shape, from] of drawn) {
      let startSeconds = from;
      while (!fits([...placed, { shape, startSeconds }], startSeconds, startSeconds + secondsOf(shape))) startSeconds++;
      expect(occupancy.earliest(shape, from, Infinity)).toBe(startSeconds);
      occupancy.add(shape, startSeconds);
      placed.push({ shape, startSeconds });
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

const problems = fc
  .array(fc.record({ shape: shapes, needs: fc.uniqueArray(fc.nat(6), { maxLength: 2 }), jobs: fc.nat(2) }), {
    minLength: 1,
    maxLength: 7,
  })
  .map((drawn): Problem => {
    const slowed = (shape: Shape) => ({
      ...shape,
      edges: shape.edges.map((e) => 2 * e),
      coreSeconds: 2 * shape.coreSeconds,
    });
    return {
      releaseSeconds: 3,
      kinds: [0, 1].map((pool) => ({ pool, machines: [{ name: `m${pool}`, room: ROOM, busy: [] }] })),
      tasks: drawn.map(({ shape, needs, jobs }, index) => ({
        needs: needs.filter((need) => need < index),
        jobs,
        busyUntilSeconds: jobs === 0 ? 5 : 0,
        options: [
          { shape, cost: 3 * secondsOf(shape) },
          { shape: slowed(shape), cost: secondsOf(shape) },
        ],
      })),
    };
  });

const solve = (problem: Problem, targetSeconds?: number) =>
  finish(search(problem, { random: seededRandom(1), expired: () => false, targetSeconds }));

test('schedules keep to needs, room and the lower bound, meet any target that the fastest one does, and are cheapest given time', () => {
  const property = fc.property(problems, fc.nat(30), (problem, slackSeconds) => {
    const fastest = solve(problem);
    const thrifty = solve(problem, fastest.schedule.finishSeconds + slackSeconds);
    expect(thrifty.schedule.finishSeconds).toBeLessThanOrEqual(fastest.schedule.finishSeconds + slackSeconds);
    for (const { schedule, taskOf, lowerBoundSeconds } of [fastest, thrifty]) {
      const jobs = schedule.placements.map((placement, job) => ({
        ...placement,
        task: taskOf[job]!,
        shape: problem.tasks[taskOf[job]!]!.options[placement.kind]!.shape,
      }));
      expect(lowerBoundSeconds).toBeLessThanOrEqual(schedule.finishSeconds + 1e-9);
      for (const { task, startSeconds, endSeconds, machine } of jobs) {
        const needed = jobs.filter((other) => problem.tasks[task]!.needs.includes(other.task));
        expect(startSeconds).toBeGreaterThanOrEqual(Math.max(3, ...needed.map((other) => other.endSeconds)));
        expect(
          fits(
            jobs.filter((other) => other.machine === machine),
            startSeconds,
            endSeconds,
          ),
        ).toBe(true);
      }
    }
    const cheapest = sum(problem.tasks.map(({ jobs, options }) => jobs * options[1]!.cost));
    expect(solve(problem, 1e6).schedule.cost).toBe(cheapest);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('a large search pauses often, and with no time left still gives a schedule', () => {
  const shape = { edges: [0, 10], cores: [3], coreSeconds: 30, requestCores: 1, memoryBytes: 1 };
  const machines = Array.from({ length: 100 }, (_, index) => ({ name: `m${index}`, room: ROOM, busy: [] }));
  const tasks = [{ needs: [], jobs: 1000, busyUntilSeconds: 0, options: [{ shape, cost: 0 }] }];
  const work = search(
    { releaseSeconds: 0, kinds: [{ pool: 0, machines }], tasks },
    { random: seededRandom(1), expired: () => true },
  );
  let [step, pauses] = [work.next(), 0];
  for (; !step.done; step = work.next()) pauses++;
  expect(pauses).toBeGreaterThan(20);
  expect(step.value.schedule.finishSeconds).toBe(100);
});

test.each([
  ['all the room there is', 1, [0, 0, 0, 0], true, 4],
  ['fewer where set-up dominates', 5000, [0, 0, 0, 0], true, 2],
  ['room that opens soon, and not room that opens late', 1, [0, 0, 10, 900], true, 3],
  ['another count than last time, until set-up has been measured', 1, [0, 0, 0, 0], false, 2],
])('auto shards take %s', (_, setupSeconds, openings, measured, expected) => {
  expect(chooseShards({ setupSeconds, divisibleSeconds: 1000, measured }, openings, 4)).toBe(expected);
});
