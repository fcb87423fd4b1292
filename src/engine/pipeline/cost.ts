import type { Pool } from '../../api/settings/pools.ts';
import type { Shape } from '../../planner/pipeline/problem.ts';
import type { NodeView } from '../../pods/views.ts';

/**
 * A pod pays for the share of its node that it takes, by CPU or by memory, whichever is more. A pool with no price
 * counts as the dearest, never as free. Undefined where no pool has one.
 */
export function costOf(
  { pool, allocatable }: NodeView,
  pools: readonly Pool[],
  use: Pick<Shape, 'coreSeconds' | 'requestCores' | 'memoryBytes'>,
  seconds: number,
): number | undefined {
  const prices = pools.flatMap(({ pricePerNodeHour }) => pricePerNodeHour ?? []);
  if (prices.length === 0) return undefined;
  const pricePerHour = pools.find(({ name }) => name === pool)?.pricePerNodeHour ?? Math.max(...prices);
  const cores = Math.max(use.coreSeconds / seconds, use.requestCores);
  const share = Math.max(cores / allocatable.cpuCores || 0, use.memoryBytes / allocatable.memoryBytes || 0);
  return (pricePerHour * Math.min(1, share) * seconds) / 3600;
}
