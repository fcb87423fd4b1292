import type { Curves } from '../profile/series.ts';
import type { NodeTimeline, Report } from './model.ts';
import { humanDuration, humanPercent } from './units.ts';

/** The answer of `past fit`, as its JSON gives it. */
export interface Fit {
  delaySeconds: number;
  /** From A's start until both have ended. */
  togetherSeconds: number;
  sequentialSeconds: number;
  savedSeconds: number;
  /** The highest sums with that delay. */
  peakCpuPercent: number;
  peakMemoryPercent?: number;
  thresholdPercent: number;
  aggregate: 'max' | 'mean';
  stepSeconds: number;
}

/** Its curves are in percent of the machine. */
export interface FittedTest {
  name: string;
  runs: number;
  curves: Curves;
}

export function describeFit(fit: Fit, a: string, b: string): string[] {
  const { delaySeconds, savedSeconds, sequentialSeconds, togetherSeconds, thresholdPercent } = fit;
  // The delay is the answer, so it is exact however long it is.
  const wait = delaySeconds === 0 ? 'can start at once' : `must wait ${delaySeconds}s to run`;
  if (savedSeconds === 0)
    return [`${b} must wait ${delaySeconds}s, until ${a} has ended: any overlap goes above ${thresholdPercent}%.`];
  return [
    `${b} ${wait} beside ${a} within ${thresholdPercent}% of the machine.`,
    `Together they take ${humanDuration(togetherSeconds)}, against ${humanDuration(sequentialSeconds)} in sequence: ` +
      `${humanDuration(savedSeconds)} saved (${humanPercent(savedSeconds / sequentialSeconds)}).`,
  ];
}

export function fitReport(fit: Fit, a: FittedTest, b: FittedTest): Report {
  const machine = (name: string, delaySeconds: number): NodeTimeline => ({
    name,
    capacity: { cpuCores: 100, memoryBytes: 100 },
    thresholdShare: fit.thresholdPercent / 100,
    bookings: [
      { name: a.name, test: `A: ${a.name}`, curve: { ...a.curves, startSeconds: 0 } },
      {
        name: b.name,
        test: `B: ${b.name}`,
        curve: { ...b.curves, startSeconds: delaySeconds },
        waitingSinceSeconds: 0,
      },
    ],
  });
  return {
    title: `${b.name} beside ${a.name}`,
    subtitle: a.runs + b.runs > 2 ? `each step's ${fit.aggregate} over ${a.runs} and ${b.runs} runs` : undefined,
    clock: 'elapsed',
    sections: [
      {
        kind: 'figures',
        title: 'The earliest start',
        notes: [describeFit(fit, a.name, b.name).join(' ')],
        figures: [
          { label: 'Delay', value: humanDuration(fit.delaySeconds) },
          { label: 'Time saved', value: humanDuration(fit.savedSeconds), detail: 'against one after the other' },
          { label: 'Highest CPU', value: humanPercent(fit.peakCpuPercent / 100), detail: 'with the delay' },
        ],
      },
      {
        kind: 'nodes',
        title: 'On one machine',
        inPercent: true,
        nodes: [
          ...(fit.delaySeconds > 0 ? [machine('Started together', 0)] : []),
          machine(`With a delay of ${humanDuration(fit.delaySeconds)}`, fit.delaySeconds),
        ],
      },
    ],
  };
}
