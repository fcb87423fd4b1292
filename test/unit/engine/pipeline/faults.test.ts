import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LABELS } from '../../../../src/api/names.ts';
import { isFinal } from '../../../../src/api/testrun-status.ts';
import type { Step } from '../../../../src/engine/pipeline/facts.ts';
import { podNameOf } from '../../../../src/engine/pipeline/pod.ts';
import { testRun, World } from './world.ts';

const tests = fc
  .array(
    fc.record({
      needs: fc.uniqueArray(fc.nat(4), { maxLength: 2 }),
      shards: fc.constantFrom(undefined, undefined, 2, 'auto' as const),
      retries: fc.nat(1),
    }),
    { minLength: 1, maxLength: 5 },
  )
  .map((drawn) =>
    drawn.map(({ needs, shards, retries }, index) => ({
      name: `t${index}`,
      needs: needs.filter((need) => need < index).map((need) => `t${need}`),
      retries,
      ...(shards && { shards }),
      ...(shards === 'auto' && { maxShards: 3 }),
    })),
  );

const KINDS = ['pass', 'pass', 'pass', 'stale', 'crash', 'pause', 'resume', 'start', 'start', 'start'] as const;
const MORE = ['succeed', 'succeed', 'fail', 'evict', 'delete', 'delete', 'suspend'] as const;
const moves = fc.array(fc.tuple(fc.constantFrom(...KINDS, ...MORE), fc.nat(50), fc.nat(50)), {
  minLength: 30,
  maxLength: 150,
});
type Moves = typeof moves extends fc.Arbitrary<infer T> ? T : never;

/** Plays the moves, lets the run finish, and returns every way in which what happened broke a promise. */
function breaches(world: World, played: Moves, { pinning = true, conditional = true } = {}): string[] {
  const found: string[] = [];
  const runs = [world.run];
  const podLists = [world.pods];
  const verdicts = new Map<string, number[]>();
  let paused: Step[] = [];

  const testOf = (pod: any) => pod.metadata.labels[LABELS.test];
  const shardOf = (pod: any) => `${testOf(pod)}/${pod.spec.containers[0].env[0].value}`;
  const having = (phase: string) => [...world.pods.values()].filter((pod) => pod.status.phase === phase);
  const start = (pod: any) => {
    if (!pod || pod.metadata.deletionTimestamp) return;
    if (verdicts.get(shardOf(pod))?.includes(0)) found.push(`${shardOf(pod)} ran again after it had passed`);
    if (having('Running').some((other) => shardOf(other) === shardOf(pod) && !other.metadata.deletionTimestamp))
      found.push(`${shardOf(pod)} ran twice at once`);
    for (const need of world.run.spec.tests.find(({ name }) => name === testOf(pod))!.needs!) {
      for (const { shard = 0 } of world.run.status!.tests!.filter(({ name }) => name === need))
        if (!verdicts.get(`${need}/${shard}`)?.includes(0)) found.push(`${shardOf(pod)} ran before ${need}`);
    }
    world.start(pod.metadata.name);
  };
  const end = (pod: any, exitCode: number, reason?: string) => {
    if (!pod) return;
    // The exit code of a test that was told to stop is no verdict.
    if (!pod.metadata.deletionTimestamp && !reason)
      verdicts.set(shardOf(pod), [...(verdicts.get(shardOf(pod)) ?? []), exitCode]);
    world.end(pod.metadata.name, exitCode, reason);
  };
  const take = (steps: Step[]) => {
    for (const step of steps) world.take(step);
    if (!pinning) for (const name of world.pods.keys()) world.change(name, (pod) => (pod.metadata.finalizers = []));
  };
  const decide = (run = world.run, pods = world.pods): Step[] => {
    const decision = world.decide(run, pods);
    return world.store(conditional ? run : world.run, decision) ? decision.steps : [];
  };
  // The one write that the design cannot take: a create still under way after its pod has been made and deleted. A
  // deposed leader's client refuses to send any, so it would have to be stopped between that check and the socket.
  const outlivedItsPod = (step: Step) => {
    const name = step.type === 'create' && podNameOf(world.run, step.entry);
    return name && !world.pods.has(name) && podLists.some((pods) => pods.has(name));
  };

  for (const [kind, a, b] of played) {
    const pick = <T>(items: T[], index = a): T => items[index % items.length]!;
    world.nowSeconds++;
    if (kind === 'pass') take(decide());
    if (kind === 'stale') take(decide(b % 2 ? pick(runs) : world.run, pick(podLists, b)));
    if (kind === 'crash') take(decide().filter((_, index) => (a >> index) % 2));
    if (kind === 'pause') paused = decide();
    if (kind === 'resume') take(paused.splice(0).filter((step) => !outlivedItsPod(step)));
    if (kind === 'start') start(pick(having('Pending')));
    if (kind === 'succeed') end(pick(having('Running')), 0);
    if (kind === 'fail') end(pick(having('Running')), 1);
    if (kind === 'evict') end(pick(having('Running')), 137, 'Evicted');
    if (kind === 'delete' && world.pods.size > 0) world.delete(pick([...world.pods.keys()]));
    if (kind === 'suspend') world.edit({ suspend: !world.run.spec.suspend });
    runs.push(world.run);
    podLists.push(world.pods);
  }

  world.edit({ suspend: false });
  for (let round = 0; round < 30 && !isFinal(world.run.status?.phase); round++) {
    world.nowSeconds += 100;
    for (const pod of having('Running')) end(pod, 0);
    world.settle();
    for (const pod of having('Pending')) start(pod);
  }
  world.settle();

  for (const { name, shard = 0, phase, disruptions } of world.run.status!.tests!) {
    const { retries = 0, needs = [] } = world.run.spec.tests.find((test) => test.name === name)!;
    const exitCodes = verdicts.get(`${name}/${shard}`) ?? [];
    const blocked = world.run.status!.tests!.some((other) => needs.includes(other.name) && other.phase !== 'Succeeded');
    const failed = exitCodes.length === retries + 1 || disruptions === 10;
    const expected = exitCodes.includes(0) ? 'Succeeded' : blocked ? 'Skipped' : failed ? 'Failed' : 'run once more';
    if (phase !== expected) found.push(`${name}/${shard} is ${phase} after [${exitCodes}], and should be ${expected}`);
  }
  for (const { metadata } of world.pods.values())
    if (metadata.finalizers.length > 0) found.push(`${metadata.name} keeps its finalizer`);
  return found;
}

const property = (options = {}) =>
  fc.property(tests, moves, (drawn, played) => {
    expect(breaches(new World(testRun(drawn)), played, options)).toEqual([]);
  });

test('no test is lost or run twice, through crashes, stale caches, a deposed leader and deleted pods', () => {
  fc.assert(property(), { seed: 1, numRuns: Number(process.env.PROPERTY_RUNS ?? 300) });
});

test.each([{ pinning: false }, { conditional: false }])('the same check fails with %o', (options) => {
  expect(fc.check(property(options), { seed: 1, numRuns: 300, endOnFailure: true }).errorInstance).toMatchObject({
    name: 'AssertionError',
  });
});
