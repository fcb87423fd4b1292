import type { Resources } from '../../api/resources.ts';
import { isEligible } from '../../pods/eligibility.ts';
import type { Constraints, NodeView } from '../../pods/views.ts';
import { clamp, highest, quantile } from '../../profile/statistics.ts';
import type { Pool } from './pools.ts';

/** A pod that stands for one node's worth of tests. Equal ones are interchangeable. */
export interface Placeholder {
  constraints: Constraints;
  requests: Resources;
}

/** A request for a node that has not come yet. */
export interface Ask extends Placeholder {
  askedSeconds: number;
  neededSeconds: number;
}

const SAMPLES_KEPT = 9;
/** A node that was already on its way, or that came for somebody else, gives too short a time. */
const STARTUP_QUANTILE = 0.75;
const STARTUP_RANGE_SECONDS = [1, 1800] as const;
/** Cluster Autoscaler itself gives up on a node after this long. */
const MIN_PATIENCE_SECONDS = 900;
const MAX_REST_SECONDS = 3600;
const RECORDS_KEPT = 256;

/** Keeps the most recently set. */
export function remember<Value>(records: Map<string, Value>, key: string, value: Value): Value {
  records.delete(key);
  records.set(key, value);
  if (records.size > RECORDS_KEPT) records.delete(records.keys().next().value!);
  return value;
}

/** The time from an ask to a node that takes pods, by node pool. */
export class Startups {
  private readonly assumedSeconds: number;
  private readonly samples = new Map<string, number[]>();

  constructor(assumedSeconds: number) {
    this.assumedSeconds = assumedSeconds;
  }

  seconds(pool: string | undefined): number {
    const samples = this.samples.get(pool ?? '') ?? this.samples.get('') ?? [this.assumedSeconds];
    return clamp(quantile(samples, STARTUP_QUANTILE), ...STARTUP_RANGE_SECONDS);
  }

  longestSeconds(): number {
    return highest([undefined, ...this.samples.keys()].map((pool) => this.seconds(pool)));
  }

  /** The oldest of the asks that a new node answers, if any. */
  answered(asks: readonly Ask[], node: NodeView, nowSeconds: number): Ask | undefined {
    const ask = asks.find(({ constraints }) => isEligible(node, constraints));
    // A node that is older than the ask has only come back. Timestamps are whole seconds.
    if (!ask || node.createdSeconds < Math.floor(ask.askedSeconds)) return ask;
    // The empty name stands for all pools, and serves those that have no samples yet.
    for (const pool of [node.pool, '']) {
      const samples = this.samples.get(pool) ?? [this.assumedSeconds];
      remember(this.samples, pool, [...samples, nowSeconds - ask.askedSeconds].slice(-SAMPLES_KEPT));
    }
    return ask;
  }
}

interface Refusal {
  constraints: readonly Constraints[];
  unansweredSeconds: number;
  rests: number;
  restEndSeconds: number;
}

/** Stops asking where no node comes. A record is kept by the pool's nodes, so one that goes clears it too. */
export class Backoff {
  private readonly refusals = new Map<string, Refusal>();

  /** The most that a pool may ask for: any number, then none while it rests, and one between rests. */
  limit({ signature }: Pool, nowSeconds: number): number {
    const { rests = 0, restEndSeconds = 0 } = this.refusals.get(signature) ?? {};
    if (rests === 0) return Infinity;
    return nowSeconds < restEndSeconds ? 0 : 1;
  }

  unanswered(pool: Pool, seconds: number, startupSeconds: number, nowSeconds: number): void {
    const { signature } = pool;
    const fresh = { constraints: [...pool.constraints.values()], unansweredSeconds: 0, rests: 0, restEndSeconds: 0 };
    const refusal = remember(this.refusals, signature, this.refusals.get(signature) ?? fresh);
    const patienceSeconds = Math.max(MIN_PATIENCE_SECONDS, 3 * startupSeconds);
    refusal.unansweredSeconds += seconds;
    if (refusal.unansweredSeconds < patienceSeconds) return;
    refusal.unansweredSeconds = 0;
    refusal.restEndSeconds = nowSeconds + Math.min(MAX_REST_SECONDS, patienceSeconds * 2 ** refusal.rests++);
  }

  /** The same nodes may be left once a pool has grown and shrunk again, and it must then start afresh. */
  forgive(node: NodeView): void {
    for (const [signature, { constraints }] of this.refusals)
      if (constraints.some((one) => isEligible(node, one))) this.refusals.delete(signature);
  }
}
