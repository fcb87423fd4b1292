import type { PodView } from '../../pods/views.ts';
import { sum } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';
import { remember } from './asks.ts';
import { coresOf, durationOf } from './sizes.ts';
import { type Flow, Trend } from './trend.ts';

interface Counted {
  key: string;
  cores: number;
  horizonSeconds: number;
  countedSeconds: number;
  startedSeconds?: number;
}

/** A pod that is older when first seen was there before this leader. */
const FRESH_SECONDS = 30;

/** The rate at which work arrives, by constraints. A test counts as forecast, and is put right when it ends. */
export class Arrivals {
  private readonly trends = new Map<string, Trend>();
  private readonly tests = new Map<string, Counted>();

  /** How many tests exist. */
  get size(): number {
    return this.tests.size;
  }

  /** True for a test that was not known. What it does after `horizonSeconds` is left to its booking. */
  see(pod: PodView, outlook: () => Outlook, horizonSeconds: number, nowSeconds: number): boolean {
    const known = this.tests.get(pod.uid);
    if (known) {
      if (pod.phase === 'running') known.startedSeconds ??= nowSeconds;
      return false;
    }
    const test = nowSeconds - pod.createdSeconds < FRESH_SECONDS ? outlook() : undefined;
    const counted = {
      key: pod.constraints.key,
      cores: test ? coresOf(test) : 0,
      horizonSeconds,
      countedSeconds: test ? Math.min(horizonSeconds, durationOf(test)) : 0,
    };
    this.tests.set(pod.uid, counted);
    this.add(counted, counted.countedSeconds, nowSeconds);
    return true;
  }

  /** Tests that are deleted unstarted, or that end early, leave no trend behind. */
  end(uid: string, nowSeconds: number): void {
    const test = this.tests.get(uid);
    if (!test) return;
    this.tests.delete(uid);
    const ranSeconds = Math.min(test.horizonSeconds, nowSeconds - (test.startedSeconds ?? nowSeconds));
    this.add(test, ranSeconds - test.countedSeconds, nowSeconds);
  }

  /** In core-seconds, for several constraints together. */
  flow(keys: Iterable<string>, nowSeconds: number): Flow {
    const flows = [...keys].flatMap((key) => this.trends.get(key)?.flow(nowSeconds) ?? []);
    const rate = (aheadSeconds: number): number => sum(flows.map((flow) => flow.rate(aheadSeconds)));
    const weighted = (of: 'clump' | 'riseChance'): number =>
      sum(flows.map((flow) => flow[of] * flow.rate(0))) / rate(0) || 0;
    return { rate, clump: weighted('clump'), riseChance: weighted('riseChance') };
  }

  private add({ key, cores }: Counted, seconds: number, nowSeconds: number): void {
    if (cores * seconds === 0) return;
    const known = this.trends.get(key);
    const trend = known && !known.isIdle(nowSeconds) ? known : new Trend(nowSeconds);
    remember(this.trends, key, trend).add(cores * seconds, nowSeconds);
  }
}
