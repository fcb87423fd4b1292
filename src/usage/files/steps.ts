import { type Curves, resample } from '../../profile/series.ts';
import { sum } from '../../profile/statistics.ts';

/** Lays stretches of any lengths onto steps of exactly `stepSeconds`. Idle time fills the last, so no work is added. */
export function onSteps(
  { cpuCores, memoryBytes }: Omit<Curves, 'stepSeconds'>,
  stretchSeconds: readonly number[],
  stepSeconds: number,
): Curves {
  const totalSeconds = sum(stretchSeconds);
  const steps = Math.max(1, Math.ceil(totalSeconds / stepSeconds - 1e-6));
  const padded = { cpuCores: [...cpuCores, 0], memoryBytes: memoryBytes.length > 0 ? [...memoryBytes, 0] : [] };
  const paddingSeconds = Math.max(0, steps * stepSeconds - totalSeconds);
  return { ...resample(padded, [...stretchSeconds, paddingSeconds], steps), stepSeconds };
}
