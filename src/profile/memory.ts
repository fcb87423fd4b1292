import { MEBIBYTE } from '../api/resources.ts';
import type { ContainerUsage, Run } from './run.ts';
import { peakMemoryBytes } from './series.ts';
import { highest } from './statistics.ts';

const BASE_MARGIN = 0.05;
/** Samples miss short peaks. */
const SAMPLED_MARGIN = 0.1;
const LEAST_MARGIN_BYTES = 32 * MEBIBYTE;
/** A few runs that agree say little, so the spread of the peaks is taken to be at least this share of the highest. */
const LEAST_SPREAD = 0.3;
const OOM_GROWTH = 1.5;

/** One run's memory, of a pod or of one container. */
export type MemoryUse = Omit<ContainerUsage, 'meanCpuCores'>;

export function memoryUseOf(run: Run): MemoryUse {
  return { peakMemoryBytes: peakMemoryBytes(run), kernelPeakBytes: run.kernelPeakBytes, oomBytes: run.oomBytes };
}

/**
 * The highest peak plus a margin; undefined if never measured. The margin shrinks with the number of whole runs seen,
 * since of n runs a new record beats the old by about their spread over n.
 */
export function memoryNeedBytes(uses: readonly MemoryUse[], wholeRuns: number): number | undefined {
  const peaks = uses.map((use) => Math.max(use.peakMemoryBytes, use.kernelPeakBytes ?? 0)).filter((bytes) => bytes > 0);
  const afterOomBytes = OOM_GROWTH * highest(uses.map((use) => use.oomBytes ?? 0));
  if (peaks.length === 0) return afterOomBytes > 0 ? roundUpToMebibytes(afterOomBytes) : undefined;

  const peakBytes = highest(peaks);
  const spread = Math.max(LEAST_SPREAD, 1 - Math.min(...peaks) / peakBytes);
  const sampledOnly = uses.every((use) => use.kernelPeakBytes === undefined);
  const margin = BASE_MARGIN + spread / Math.max(1, wholeRuns) + (sampledOnly ? SAMPLED_MARGIN : 0);
  return roundUpToMebibytes(Math.max(peakBytes + Math.max(peakBytes * margin, LEAST_MARGIN_BYTES), afterOomBytes));
}

export function roundUpToMebibytes(bytes: number): number {
  return Math.ceil(bytes / MEBIBYTE) * MEBIBYTE;
}
