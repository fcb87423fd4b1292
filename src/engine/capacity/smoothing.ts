// Holt's linear smoothing at several speeds at once. Each is written as the Kalman filter that it is the steady state of, so
// that it knows its own error, and they are weighted by how well they predict (an interacting multiple model filter).
import { sum } from '../../profile/statistics.ts';

/** A way in which a series may move. Variances are shares of a single value's noise, so any scale is followed alike. */
interface Course {
  /** How much the slope wanders in a step. A flat course has no slope. */
  slopeVariance: number;
  /** The chance, in each step, that the course is drawn anew, and its odds in such a draw. */
  drawChance: number;
  odds: number;
}

/** Flat, a ramp, a wave and a swerve. Flat is by far the likeliest, or each chance swing would read as one of the others. */
const COURSES: readonly Course[] = [
  { slopeVariance: 0, drawChance: 0.008, odds: 72 },
  { slopeVariance: 1e-7, drawChance: 0.001, odds: 2 },
  { slopeVariance: 7e-5, drawChance: 0.04, odds: 1 },
  { slopeVariance: 4e-3, drawChance: 0.04, odds: 1 },
];
const ALL_ODDS = sum(COURSES.map(({ odds }) => odds));
/** A series may be on a steep slope when it is first seen, but one that was flat leaves that gently. */
const FIRST_SLOPE_VARIANCE = 0.01;
const NEW_SLOPE_VARIANCE = 0.001;

interface Belief {
  course: Course;
  chance: number;
  level: number;
  slope: number;
  levelVariance: number;
  covariance: number;
  slopeVariance: number;
}

const isFlat = (course: Course): boolean => course.slopeVariance === 0;

function average(beliefs: readonly Belief[], of: (belief: Belief) => number): number {
  return sum(beliefs.map((belief) => belief.chance * of(belief))) / sum(beliefs.map(({ chance }) => chance));
}

/** What is known if the series now takes this course, whichever it was on. */
function enter(course: Course, beliefs: readonly Belief[], noise: number): Belief {
  const sources = beliefs.map((from) => {
    const { drawChance } = from.course;
    const share = (drawChance * course.odds) / ALL_ODDS + (from.course === course ? 1 - drawChance : 0);
    const slopeVariance = isFlat(from.course) ? NEW_SLOPE_VARIANCE * noise : from.slopeVariance;
    return { ...from, chance: from.chance * share, slopeVariance };
  });
  const level = average(sources, (from) => from.level);
  const slope = average(sources, (from) => from.slope);
  const sloped = Number(!isFlat(course));
  return {
    course,
    chance: sum(sources.map(({ chance }) => chance)),
    level,
    slope: sloped * slope,
    levelVariance: average(sources, (from) => from.levelVariance + (from.level - level) ** 2),
    covariance: sloped * average(sources, (from) => from.covariance + (from.level - level) * (from.slope - slope)),
    slopeVariance: sloped * average(sources, (from) => from.slopeVariance + (from.slope - slope) ** 2),
  };
}

/** One step on, and corrected by the value found there. The chance is left as a logarithm, which cannot underflow. */
function correct(belief: Belief, value: number, noise: number): Belief {
  const levelVariance = belief.levelVariance + 2 * belief.covariance + belief.slopeVariance;
  const covariance = belief.covariance + belief.slopeVariance;
  const errorVariance = levelVariance + noise;
  const error = value - belief.level - belief.slope;
  const [levelGain, slopeGain] = [levelVariance / errorVariance, covariance / errorVariance];
  return {
    course: belief.course,
    chance: Math.log(belief.chance) - (error ** 2 / errorVariance + Math.log(errorVariance)) / 2,
    level: belief.level + belief.slope + levelGain * error,
    slope: belief.slope + slopeGain * error,
    levelVariance: (1 - levelGain) * levelVariance,
    covariance: (1 - levelGain) * covariance,
    slopeVariance: belief.slopeVariance + belief.course.slopeVariance * noise - slopeGain * covariance,
  };
}

/** A series' level and slope. `noise` is the variance of a single value, and is above zero. */
export class Smoothing {
  private beliefs: readonly Belief[];

  constructor(value: number, noise: number) {
    this.beliefs = COURSES.map((course) => ({
      course,
      chance: course.odds / ALL_ODDS,
      level: value,
      slope: 0,
      levelVariance: noise,
      covariance: 0,
      slopeVariance: isFlat(course) ? 0 : FIRST_SLOPE_VARIANCE * noise,
    }));
  }

  add(value: number, noise: number): void {
    const next = COURSES.map((course) => correct(enter(course, this.beliefs, noise), value, noise));
    const likeliest = Math.max(...next.map(({ chance }) => chance));
    const all = sum(next.map(({ chance }) => Math.exp(chance - likeliest)));
    this.beliefs = next.map((belief) => ({ ...belief, chance: Math.exp(belief.chance - likeliest) / all }));
  }

  forecast(steps: number): number {
    return average(this.beliefs, ({ level, slope }) => level + slope * steps);
  }

  /** The chance that the slope is above zero. The logistic curve stands for the normal one. */
  riseChance(): number {
    return average(this.beliefs, ({ course, slope, slopeVariance }) =>
      isFlat(course) ? 0 : 1 / (1 + Math.exp((-1.7 * slope) / Math.sqrt(slopeVariance))),
    );
  }
}
