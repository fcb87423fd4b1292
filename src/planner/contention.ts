import { clamp } from '../profile/statistics.ts';

/** What a plan expected of a stretch of time. */
export interface Expectation {
  /** The time that each run loses in it. */
  lossSeconds: number;
  /** Demand above capacity, given that there is some, and the scatter of demand. Both are shares of the capacity. */
  overloadIfFull: number;
  deviationShare: number;
}

interface Mark extends Expectation {
  fromSeconds: number;
  toSeconds: number;
}

export interface Verdict {
  /** Demand above capacity in the window, as a share of it. */
  overload: number;
  /** How much more time each run lost than it was charged. */
  surpriseSeconds: number;
}

const MAX_MARKS = 128;
const MIN_MARK_SECONDS = 0.5;
/** How near to capacity a window's mean must be to count as partly full: at least, and for a window of one coherence. */
const LEAST_HIDDEN_SHARE = 0.005;
const HIDDEN_DEVIATIONS = 0.45;
/** The least overload assumed of a full node, and what is added if it is full all the time. */
const SELDOM_OVERLOAD = 0.1;
const STEADY_OVERLOAD = 0.15;
/** Per coherence: how much of an unforeseen loss is added to later forecasts, and how much of that fades. */
const BIAS_GAIN = 0.1;
const BIAS_LEAK = 0.02;
const MAX_BIAS = 0.5;

/**
 * The time that runs on a node lose to each other. It cannot be measured, since a full node shows the same use however
 * much more is wanted. So runs are charged what the plan expects, and that is corrected when samples show whether the
 * node was full. Samples may come late, so recent expectations are kept.
 */
export class Contention {
  /** The share of the node by which demand has lately been above the forecasts. */
  biasShare = 0;
  private fullShare = 0;
  private readonly marks: Mark[] = [];

  expected(fromSeconds: number, toSeconds: number, expectation: Expectation): void {
    const last = this.marks.at(-1);
    if (last && toSeconds - last.fromSeconds < MIN_MARK_SECONDS) {
      last.toSeconds = toSeconds;
      last.lossSeconds += expectation.lossSeconds;
      return;
    }
    const { lossSeconds, overloadIfFull, deviationShare } = expectation;
    if (this.marks.push({ fromSeconds, toSeconds, lossSeconds, overloadIfFull, deviationShare }) > MAX_MARKS)
      this.marks.shift();
  }

  chargedSeconds(fromSeconds: number, toSeconds = Infinity): number {
    let seconds = 0;
    for (const mark of this.marks) {
      const overlap = Math.min(toSeconds, mark.toSeconds) - Math.max(fromSeconds, mark.fromSeconds);
      if (overlap > 0) seconds += (mark.lossSeconds * overlap) / (mark.toSeconds - mark.fromSeconds);
    }
    return seconds;
  }

  /** Takes in the share of the node's cores that was used in a window. Load stays alike for about `coherenceSeconds`. */
  judge(usedShare: number, fromSeconds: number, toSeconds: number, coherenceSeconds: number): Verdict {
    const windowSeconds = toSeconds - fromSeconds;
    const mark = this.marks.find((one) => one.toSeconds >= fromSeconds + windowSeconds / 2) ?? this.marks.at(-1);
    const pace = Math.min(1, windowSeconds / coherenceSeconds);
    // A window's mean hides full moments: the more, the longer it is.
    const hiddenShare = Math.max(
      LEAST_HIDDEN_SHARE,
      HIDDEN_DEVIATIONS * (mark?.deviationShare ?? 0) * Math.min(1.5, windowSeconds / coherenceSeconds),
    );
    const full = Math.exp(-Math.max(0, 1 - usedShare) / hiddenShare);
    this.fullShare += pace * (full - this.fullShare);
    // A node that is full all the time is further over than one that only touches its capacity.
    const overload =
      full * Math.max(mark?.overloadIfFull ?? 0, SELDOM_OVERLOAD + STEADY_OVERLOAD * this.fullShare ** 2);
    const surpriseSeconds = (windowSeconds * overload) / (1 + overload) - this.chargedSeconds(fromSeconds, toSeconds);
    this.biasShare = clamp(
      this.biasShare + pace * ((BIAS_GAIN * surpriseSeconds) / windowSeconds - BIAS_LEAK * this.biasShare),
      0,
      MAX_BIAS,
    );
    while (this.marks[0] && this.marks[0].toSeconds <= toSeconds) this.marks.shift();
    return { overload, surpriseSeconds };
  }
}
