import { toTimestamp } from '../api/duration.ts';
import { formatCpu, formatMemory } from '../api/quantity.ts';
import type { Resources } from '../api/resources.ts';
import { profileName } from '../api/testprofile.ts';
import { trustInWords, weightedMean } from '../profile/evidence.ts';
import { shapedRuns } from '../profile/history.ts';
import type { Evidence, Profile } from '../profile/run.ts';
import { durationSeconds, meanCpuCores, peakCpuCores, resample } from '../profile/series.ts';
import { sum, variance } from '../profile/statistics.ts';
import { ageOf, type Layout, tableOf } from './columns.ts';
import { latestEvidence } from './profile-chart.ts';
import { sparkline, type Table } from './terminal.ts';
import { humanDuration, humanPercent } from './units.ts';

const SHAPE_STEPS = 20;

interface Learned {
  durationSeconds: number;
  /** The standard deviation of the runs' durations. Absent for one run. */
  durationSpreadSeconds?: number;
  meanCpuCores: number;
  peakCpuCores: number;
  /** The highest peak plus a margin. */
  memoryBytes?: number;
  /** The usual CPU in even steps from start to end. */
  cpuCores: number[];
}

export interface ProfileRow {
  namespace: string;
  key: string;
  /** Those that show the shape. */
  runs: number;
  confidence: 'Trusted' | 'Changed' | 'Learning';
  lastRun?: string;
  declared?: Resources;
  learned?: Learned;
}

function learnedFrom(evidence: Evidence): Learned {
  const { runs, weights, memoryBytes } = evidence;
  const shapes = runs.map(({ cpuCores }) => {
    const evenly = cpuCores.map(() => 1);
    return resample({ cpuCores, memoryBytes: [] }, evenly, SHAPE_STEPS).cpuCores;
  });
  return {
    durationSeconds: weightedMean(evidence, durationSeconds),
    durationSpreadSeconds: runs.length > 1 ? Math.sqrt(variance(runs.map(durationSeconds))) : undefined,
    meanCpuCores: weightedMean(evidence, meanCpuCores),
    peakCpuCores: weightedMean(evidence, peakCpuCores),
    memoryBytes,
    cpuCores: shapes[0]!.map((_, step) => sum(shapes.map((shape, run) => weights[run]! * shape[step]!))),
  };
}

export function summariseProfile(profile: Profile): ProfileRow {
  const { namespace, key, declared, runs } = profile;
  const evidence = latestEvidence(profile);
  const endedSeconds = runs.at(-1)?.endedSeconds;
  return {
    namespace,
    key,
    runs: shapedRuns(runs).length,
    confidence: trustInWords(evidence),
    lastRun: endedSeconds === undefined ? undefined : toTimestamp(endedSeconds),
    declared,
    learned: evidence && learnedFrom(evidence),
  };
}

function durationText({ durationSeconds: seconds, durationSpreadSeconds: spread }: Learned): string {
  return humanDuration(seconds) + (spread === undefined ? '' : ` ±${humanPercent(spread / seconds)}`);
}

export function profileTable(rows: readonly ProfileRow[], layout: Layout): Table {
  const cpu = (cores?: number): string | undefined =>
    cores === undefined ? undefined : formatCpu(Math.round(100 * cores) / 100);
  const memory = (bytes?: number): string | undefined => (bytes === undefined ? undefined : formatMemory(bytes));
  return tableOf(
    rows,
    layout,
    {
      PROFILE: ({ key }) => key,
      RUNS: ({ runs }) => runs,
      CONFIDENCE: ({ confidence }) => confidence,
      DURATION: ({ learned }) => learned && durationText(learned),
      SHAPE: ({ learned }) => learned && sparkline(learned.cpuCores, SHAPE_STEPS),
      'CPU-DECLARED': ({ declared }) => declared && formatCpu(declared.cpuCores),
      'CPU-MEAN': ({ learned }) => cpu(learned?.meanCpuCores),
      'CPU-PEAK': ({ learned }) => cpu(learned?.peakCpuCores),
      'MEMORY-DECLARED': ({ declared }) => memory(declared?.memoryBytes),
      'MEMORY-NEEDED': ({ learned }) => memory(learned?.memoryBytes),
    },
    { 'LAST-RUN': ({ lastRun }) => ageOf(lastRun, layout.nowSeconds), NAME: ({ key }) => profileName(key) },
  );
}
