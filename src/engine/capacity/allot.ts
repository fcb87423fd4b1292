// Turns what each pool lacks into placeholders, within the allowance.
import { fitsWithin } from '../../api/resources.ts';
import { groupBy, sum } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import type { Ask, Placeholder } from './asks.ts';
import type { Pool } from './pools.ts';
import { coresOf, type Host, placeholderRequests } from './sizes.ts';

/** One pool's part in a review. */
export interface Verdict {
  pool: Pool;
  hosts: readonly Host[];
  model?: Host;
  asks: Ask[];
  /** How many asks it may have, how many it wants, and how many of those it has are worth keeping. */
  limit: number;
  wanted: number;
  retained: number;
  demandCores: number;
  /** What it will take of its present nodes besides what runs there. Negative where its asks leave room over. */
  claimedCores: number;
}

export interface Standing {
  /** The placeholders that empty nodes have, by node. */
  holds: ReadonlyMap<string, Placeholder>;
  /** The nodes that the forecast needs. */
  kept: ReadonlySet<string>;
  maxPlaceholders: number;
}

/** An ask outlasts its need by about an autoscaler's scan, so that a wavering forecast does not churn pods. */
const LINGER_SECONDS = 10;

/** An autoscaler puts released pods on the empty nodes, and would add one more for each placeholder that held one. */
export function hasReleased({ waiting }: Pool): boolean {
  return waiting.some(({ pod }) => pod.phase === 'released');
}

/** Pools take turns. A pool's empty nodes come before its asks, which an autoscaler would otherwise put on them. */
export function allot(
  verdicts: readonly Verdict[],
  before: Standing,
  nowSeconds: number,
): { asks: Ask[]; holds: Map<string, Placeholder> } {
  const asks: Ask[] = [];
  const holds = new Map<string, Placeholder>();
  const hasAllowance = (): boolean => asks.length + holds.size < before.maxPlaceholders;
  const hold = (node: string, placeholder: Placeholder | undefined): void => {
    if (placeholder && hasAllowance() && !holds.has(node)) holds.set(node, placeholder);
  };
  const emptyOf = ({ pool, hosts }: Verdict): Host[] =>
    hasReleased(pool) ? [] : hosts.filter(({ tests }) => tests.every(({ pod }) => pod.node === undefined));

  const turns = verdicts.map((verdict) => ({ line: lineOf(verdict, nowSeconds), empty: emptyOf(verdict) }));
  for (let turn = turns.shift(); turn && hasAllowance(); turn = turns.shift()) {
    const next = turn.line.next();
    if (next.done) continue;
    for (const { view, room } of turn.empty)
      if (fitsWithin(next.value.requests, room)) hold(view.name, before.holds.get(view.name) ?? next.value);
    if (hasAllowance()) asks.push(next.value);
    turns.push({ line: turn.line, empty: [] });
  }
  // A node that came ahead of its tests is held for them.
  for (const { view } of verdicts.filter(({ limit }) => limit > 0).flatMap(emptyOf))
    if (before.kept.has(view.name)) hold(view.name, before.holds.get(view.name));
  return { asks: asks.sort((a, b) => a.askedSeconds - b.askedSeconds), holds };
}

/** A pool's asks: those that stand, then new ones, shared among its constraints in proportion to their load. */
function* lineOf({ pool, model, asks, wanted, retained, limit }: Verdict, nowSeconds: number): Generator<Ask> {
  for (const ask of asks.slice(0, Math.max(wanted, retained))) ask.neededSeconds = nowSeconds;
  const line = asks.filter(({ neededSeconds }) => nowSeconds - neededSeconds < LINGER_SECONDS).slice(0, limit);
  yield* line;
  if (line.length >= Math.min(wanted, limit)) return;

  const tests = [...pool.waiting, ...pool.upcoming, ...pool.placed];
  const shares = Array.from(
    groupBy(tests, ({ pod }) => pod.constraints.key),
    ([key, own]) => ({
      constraints: pool.constraints.get(key)!,
      requests: placeholderRequests(own, model),
      cores: sum(own.map(weightOf)),
      asks: line.filter(({ constraints }) => constraints.key === key).length,
    }),
  );
  for (let count = line.length; count < Math.min(wanted, limit); count++) {
    const next = shares.reduce((a, b) => (b.cores / (b.asks + 1) > a.cores / (a.asks + 1) ? b : a));
    next.asks++;
    yield {
      constraints: next.constraints,
      requests: next.requests,
      askedSeconds: nowSeconds,
      neededSeconds: nowSeconds,
    };
  }
}

/** Tests that have a node decide only where nothing else does. */
function weightOf(test: Outlook): number {
  return coresOf(test) * (test.pod.node === undefined ? 1 : 1e-6);
}
