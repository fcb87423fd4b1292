import type { Test, TestRun } from '../../api/testrun.ts';
import { chooseShards, coresPerShard, openingsOf } from '../../planner/pipeline/shards.ts';
import { sketch } from '../../planner/pipeline/sketch.ts';
import { podsWithinQuota } from '../../pods/namespace-limits.ts';
import type { NodeView } from '../../pods/views.ts';
import { clamp } from '../../profile/statistics.ts';
import { mostShardsOf } from './spec.ts';
import { demandOn, type NodeKind, optionsOf, type Planning, sampleOf } from './sample.ts';

/** `rivals` tests, this one included, choose their counts for the same room and the same quota. */
export function autoShardsOf(
  run: TestRun,
  test: Test,
  kinds: readonly NodeKind[],
  planning: Planning,
  { readySeconds, rivals }: { readySeconds: number; rivals: number },
): number {
  const { admitting, settings, demands } = planning;
  const { library } = admitting;
  const sample = sampleOf(run, test, undefined, planning);
  const { query, demand } = sample;
  const usable = optionsOf(sample, kinds, planning).flatMap((option, kind) => (option ? kinds[kind]! : []));
  const most = clamp(
    Math.floor(podsWithinQuota(admitting.limits(query.namespace), sample.pod) / rivals),
    1,
    mostShardsOf(test),
  );
  if (usable.length === 0) return most;
  const { durationSeconds } = demand.forecast;
  const guess = { setupSeconds: 0.1 * durationSeconds, divisibleSeconds: 0.9 * durationSeconds, measured: false };
  const fit = library.shardFit(query) ?? guess;
  function choose(leastCoresOn: (node: NodeView) => number, lastShards?: number): number {
    const berths = usable.flatMap(({ node, machines }) => {
      const leastCores = leastCoresOn(node);
      return machines.map((machine) => ({ machine, leastCores }));
    });
    const openings = openingsOf(berths, sketch(demand, 1, settings), readySeconds, most * rivals);
    return chooseShards(
      fit,
      openings.filter((_, index) => index % rivals === 0),
      lastShards,
    );
  }
  // Short shards can bear less delay, so the engine packs them more loosely than a sketch suggests.
  const { pod } = sampleOf(
    run,
    test,
    choose(() => 0),
    planning,
  );
  const last = library.get(query.namespace, query.key)?.runs.at(-1);
  return choose(
    (node) => coresPerShard(demandOn(pod, node, library, demands).demand, node, settings, most * rivals),
    last && (last.shards ?? 1),
  );
}
