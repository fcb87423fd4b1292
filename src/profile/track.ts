/** A stretch of a run, of which `coveredSeconds` were measured. */
export interface Stretch {
  seconds: number;
  coveredSeconds: number;
  /** The mean over the covered part; 0 if there is none. */
  level: number;
  /** 0 if not measured. */
  peak: number;
}

const [END, COVERED, AREA, PEAK, WIDTH] = [0, 1, 2, 3, 4];
const FIRST_ROWS = 16;
/** The share of its rows that a full track merges down to. */
const MERGED_SHARE = 0.625;
/** Windows that meet can miss each other by rounding. */
const SEAM_SECONDS = 0.01;

/** Measurements over a run's age, in bounded space: as the run goes on, neighbouring ones are merged. */
export class Track {
  /** Rows follow one another from age 0 without gaps; a row that nothing covers stands for a gap in the samples. */
  private rows = new Float32Array(FIRST_ROWS * WIDTH);
  private count = 0;
  /** The last row takes in further windows until it is this long. */
  private grainSeconds = 0;
  private readonly maxRows: number;
  endSeconds = 0;

  constructor(maxRows: number) {
    this.maxRows = maxRows;
  }

  /** The part of a window that lies before the end of an earlier one is dropped, so repeats count once. */
  add(fromSeconds: number, toSeconds: number, level: number | undefined, peak = 0): void {
    if (toSeconds <= this.endSeconds + SEAM_SECONDS) return;
    if (fromSeconds > this.endSeconds + SEAM_SECONDS) this.append(fromSeconds, 0, 0, 0);
    const coveredSeconds = level === undefined ? 0 : toSeconds - this.endSeconds;
    this.append(toSeconds, coveredSeconds, coveredSeconds * (level ?? 0), peak);
  }

  private append(endSeconds: number, coveredSeconds: number, area: number, peak: number): void {
    if (this.count * WIDTH === this.rows.length) this.makeRoom();
    const { rows } = this;
    const lastStartSeconds = this.count > 1 ? rows[(this.count - 2) * WIDTH + END]! : 0;
    if (this.count === 0 || this.endSeconds - lastStartSeconds >= this.grainSeconds) this.count++;
    const row = (this.count - 1) * WIDTH;
    rows[row + END] = this.endSeconds = endSeconds;
    rows[row + COVERED]! += coveredSeconds;
    rows[row + AREA]! += area;
    rows[row + PEAK] = Math.max(rows[row + PEAK]!, peak);
  }

  private makeRoom(): void {
    const old = this.rows;
    this.rows = new Float32Array(Math.min(2 * this.count, this.maxRows) * WIDTH);
    if (this.count < this.maxRows) return this.rows.set(old);
    this.grainSeconds = this.endSeconds / (MERGED_SHARE * this.maxRows);
    this.count = this.endSeconds = 0;
    for (let row = 0; row < old.length; row += WIDTH)
      this.append(old[row + END]!, old[row + COVERED]!, old[row + AREA]!, old[row + PEAK]!);
  }

  /** From age 0 to exactly `untilSeconds`. */
  stretches(untilSeconds: number): Stretch[] {
    const { rows } = this;
    const stretches: Stretch[] = [];
    let fromSeconds = 0;
    for (let row = 0; row < this.count * WIDTH && fromSeconds < untilSeconds; row += WIDTH) {
      const wholeSeconds = rows[row + END]! - fromSeconds;
      if (wholeSeconds <= 0) continue;
      const seconds = Math.min(wholeSeconds, untilSeconds - fromSeconds);
      const coveredSeconds = rows[row + COVERED]!;
      stretches.push({
        seconds,
        coveredSeconds: Math.min(1, coveredSeconds / wholeSeconds) * seconds,
        level: coveredSeconds > 0 ? rows[row + AREA]! / coveredSeconds : 0,
        peak: rows[row + PEAK]!,
      });
      fromSeconds = rows[row + END]!;
    }
    if (fromSeconds < untilSeconds)
      stretches.push({ seconds: untilSeconds - fromSeconds, coveredSeconds: 0, level: 0, peak: 0 });
    return stretches;
  }

  /** The mean level over each of some consecutive spans from age 0, where what is not covered counts as 0. */
  meansOver(spanSeconds: readonly number[]): number[] {
    const stretches = this.stretches(this.endSeconds);
    let index = 0;
    let usedSeconds = 0;
    return spanSeconds.map((span) => {
      let area = 0;
      for (let left = span; left > 0 && index < stretches.length;) {
        const { seconds, coveredSeconds, level } = stretches[index]!;
        const taken = Math.min(left, seconds - usedSeconds);
        area += (taken * level * coveredSeconds) / seconds;
        if (taken < left) [index, usedSeconds] = [index + 1, 0];
        else usedSeconds += taken;
        left -= taken;
      }
      return area / span;
    });
  }
}
