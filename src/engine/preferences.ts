import { queryOf } from '../pods/query.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import { durationSeconds } from '../profile/series.ts';
import { clamp, median } from '../profile/statistics.ts';
import type { EngineEvent } from './contract.ts';
import type { NodePreference } from './ledger.ts';

const HALF_LIFE_SECONDS = 900;
/** Any node loses a test now and then, so losses count only beyond the first. */
const FORGIVEN_LOSSES = 1;
const FORGOTTEN_LOSSES = 0.1;
/** Losses this close together have one cause. */
const SAME_INCIDENT_SECONDS = 1;
/** A lost test wastes half its length on average. This bounds the cost, and so the wait for a healthier node. */
const MAX_LOSS_SECONDS = 60;
const MIN_LOSS_SECONDS = 10;

interface Losses {
  count: number;
  seconds: number;
}

export type IsWarm = (node: string, pod: PodView, nowSeconds: number) => boolean;

/** What sets nodes apart besides their room: a warm cache, and a record of losing tests. */
export class Preferences {
  private readonly profiles: ProfileLibrary;
  private readonly isWarm: IsWarm;
  private readonly losses = new Map<string, Losses>();
  /** Lost tests whose pods still exist, so that each is counted once. */
  private readonly counted = new Set<string>();

  constructor(profiles: ProfileLibrary, isWarm: IsWarm) {
    this.profiles = profiles;
    this.isWarm = isWarm;
  }

  apply(event: EngineEvent, nowSeconds: number): void {
    if (event.type === 'nodeGone') this.losses.delete(event.name);
    if (event.type === 'podGone') this.counted.delete(event.uid);
    if (event.type !== 'pod') return;
    const { uid, node, role, disrupted, outcome, endedSeconds = nowSeconds } = event.pod;
    // A test that was evicted for its own memory would have been on any node.
    if (!disrupted || outcome === 'oom' || role === 'other' || node === undefined || this.counted.has(uid)) return;
    this.counted.add(uid);
    const lostSeconds = Math.min(nowSeconds, endedSeconds);
    if (Math.abs(lostSeconds - (this.losses.get(node)?.seconds ?? -Infinity)) < SAME_INCIDENT_SECONDS) return;
    // A new leader meets old losses, in any order.
    const seconds = Math.max(lostSeconds, this.losses.get(node)?.seconds ?? -Infinity);
    this.losses.set(node, { count: this.lossesOf(node, seconds) + fade(seconds - lostSeconds), seconds });
  }

  /** The nodes that rank lower for now. */
  unhealthy(nowSeconds: number): string[] {
    for (const node of this.losses.keys())
      if (this.lossesOf(node, nowSeconds) < FORGOTTEN_LOSSES) this.losses.delete(node);
    return [...this.losses.keys()].filter((node) => this.riskOf(node, nowSeconds) > 0);
  }

  readonly costs: NodePreference = (pod, nowSeconds) => {
    const query = queryOf(pod);
    const savingSeconds = query && pod.cacheKey !== undefined ? this.profiles.warmSavingSeconds(query) : 0;
    const risky = this.losses.size > 0 && this.unhealthy(nowSeconds).length > 0;
    if (savingSeconds === 0 && !risky) return undefined;

    const runs = (risky && query && this.profiles.evidence(query)?.runs) || [];
    const lossSeconds = clamp(median(runs.map(durationSeconds)) / 2, MIN_LOSS_SECONDS, MAX_LOSS_SECONDS);
    return ({ name }: NodeView) =>
      (savingSeconds > 0 && !this.isWarm(name, pod, nowSeconds) ? savingSeconds : 0) +
      lossSeconds * this.riskOf(name, nowSeconds);
  };

  private lossesOf(node: string, nowSeconds: number): number {
    const losses = this.losses.get(node);
    return losses ? losses.count * fade(nowSeconds - losses.seconds) : 0;
  }

  /** From 0 towards 1. */
  private riskOf(node: string, nowSeconds: number): number {
    const excess = Math.max(0, this.lossesOf(node, nowSeconds) - FORGIVEN_LOSSES);
    return excess / (1 + excess);
  }
}

function fade(seconds: number): number {
  return 0.5 ** (Math.max(0, seconds) / HALF_LIFE_SECONDS);
}
