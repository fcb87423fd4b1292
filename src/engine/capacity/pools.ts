import type { Constraints } from '../../pods/views.ts';
import { groupBy } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import type { Fleet, Reach } from './fleet.ts';

/** Tests that may use the same nodes, however they word it. */
export interface Pool extends Reach {
  constraints: Map<string, Constraints>;
  /** In the queue's order. */
  waiting: Outlook[];
  upcoming: Outlook[];
  /** Its own placed tests. Other pools' tests may share its nodes. */
  placed: Outlook[];
}

export type Tests = Pick<Pool, 'waiting' | 'upcoming' | 'placed'>;

/** Bounds a review's cost. Namespaces take turns, so that one cannot crowd out the rest. */
const MAX_CONSTRAINTS = 64;
const MAX_CONSTRAINTS_LENGTH = 8192;
const HOSTNAME = 'kubernetes.io/hostname';

/** No new node can help a pod that names its node, and Karpenter ignores any pod that mentions host names. */
function namesHosts({ nodeSelector, requiredAffinity }: Constraints): boolean {
  return (
    nodeSelector?.[HOSTNAME] !== undefined ||
    (requiredAffinity?.nodeSelectorTerms ?? []).some(
      ({ matchFields, matchExpressions }) =>
        matchFields?.length || matchExpressions?.some(({ key }) => key === HOSTNAME),
    )
  );
}

function chooseConstraints({ waiting, upcoming, placed }: Tests): Constraints[] {
  const seen = new Set<string>();
  const turns = new Map<string, number>();
  const ranked: { constraints: Constraints; turn: number }[] = [];
  for (const tests of [waiting, upcoming, placed]) {
    for (const { pod } of tests) {
      const { constraints, namespace } = pod;
      if (seen.has(constraints.key)) continue;
      seen.add(constraints.key);
      if (constraints.key.length > MAX_CONSTRAINTS_LENGTH || namesHosts(constraints)) continue;
      const turn = turns.get(namespace) ?? 0;
      turns.set(namespace, turn + 1);
      ranked.push({ constraints, turn });
    }
  }
  return ranked
    .sort((a, b) => a.turn - b.turn)
    .slice(0, MAX_CONSTRAINTS)
    .map(({ constraints }) => constraints);
}

/** The narrowest first, since its tests have the least choice. */
export function poolsOf(tests: Tests, fleet: Fleet): Pool[] {
  const byKey = new Map<string, Pool>();
  const alike = groupBy(chooseConstraints(tests), (constraints) => fleet.reach(constraints).signature);
  const pools = Array.from(alike.values(), (all) => {
    const constraints = new Map(all.map((one) => [one.key, one]));
    const pool: Pool = { ...fleet.reach(all[0]!), constraints, waiting: [], upcoming: [], placed: [] };
    for (const { key } of all) byKey.set(key, pool);
    return pool;
  });
  for (const kind of ['waiting', 'upcoming', 'placed'] as const)
    for (const test of tests[kind]) byKey.get(test.pod.constraints.key)?.[kind].push(test);
  return pools.sort((a, b) => a.nodes.size - b.nodes.size);
}

/** The share of one pool's nodes that another may use too. */
export function overlap(one: Reach, other: Reach): number {
  let shared = 0;
  for (const name of one.nodes.keys()) if (other.nodes.has(name)) shared++;
  return shared / Math.max(1, one.nodes.size);
}
