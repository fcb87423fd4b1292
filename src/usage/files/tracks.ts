// From tracks, whose samples come when they come, to runs in even steps.
import type { Run } from '../../profile/run.ts';
import { resample } from '../../profile/series.ts';
import { groupBy, median, sum } from '../../profile/statistics.ts';
import { quote, type Reader, refuse, type Track } from './readings.ts';
import { onSteps } from './steps.ts';

/** A silence of more usual intervals than this may lie between two runs. */
const LONG_GAP_INTERVALS = 10;
/** Finer samples than this show the kernel's clock ticks, not the test. */
const FINEST_STEP_SECONDS = 0.095;
const MAX_STEPS = 20_000_000;

/** Reads a track at rising times, on straight lines between its samples. Beyond its ends, it holds their values. */
function interpolator({ seconds, values }: Track): (atSeconds: number) => number {
  let next = 0;
  return (at) => {
    while (next < seconds.length - 1 && seconds[next]! < at) next++;
    if (next === 0 || seconds[next]! <= at) return values[next]!;
    const share = (at - seconds[next - 1]!) / (seconds[next]! - seconds[next - 1]!);
    return values[next - 1]! + share * (values[next]! - values[next - 1]!);
  };
}

/** The sum of tracks. Each counts from its first sample to its last, as a container does in its pod. */
export function addUp(tracks: readonly Track[]): Track {
  if (tracks.length === 1) return tracks[0]!;
  const seconds = [...new Set(tracks.flatMap((track) => track.seconds))].sort((a, b) => a - b);
  const values = seconds.map(() => 0);
  for (const track of tracks) {
    const valueAt = interpolator(track);
    for (const [index, at] of seconds.entries())
      if (at >= track.seconds[0]! && at <= track.seconds.at(-1)!) values[index]! += valueAt(at);
  }
  return { ...tracks[0]!, seconds, values };
}

/** A counter's growth per second. A query may repeat a value until the next scrape, and a restart resets it. */
export function rateOf(counter: Track): Track {
  const { seconds, values } = counter;
  if (values.length < 2) refuse(counter.source, 'a counter of CPU seconds needs at least two samples');
  const changes = [...values.keys()].filter((index) => index > 0 && values[index] !== values[index - 1]);
  const scrapeSamples = median(changes.slice(1).map((index, place) => index - changes[place]!)) || 1;
  const rates = values.map(() => 0);
  for (const [place, index] of changes.entries()) {
    // The growth belongs to the scrape before it, and not to an idle stretch before that.
    const since = changes[place - 1] ?? 0;
    const from = index - since < 2 * scrapeSamples ? since : index - Math.ceil(scrapeSamples);
    const growth = values[index]! - (values[index]! > values[index - 1]! ? values[index - 1]! : 0);
    rates.fill(growth / (seconds[index]! - seconds[from]!), from + 1, index + 1);
  }
  return { ...counter, seconds: seconds.slice(1), values: rates.slice(1) };
}

function intervalsOf({ seconds }: Track): number[] {
  return seconds.slice(1).map((at, index) => at - seconds[index]!);
}

/** The lower median, so that of two intervals a gap is not the usual one. */
function usualInterval(track: Track): number | undefined {
  return Float64Array.from(intervalsOf(track)).sort()[(track.seconds.length - 2) >> 1];
}

function splitAtGaps(track: Track, intervalSeconds: number, { options }: Reader): Track[] {
  const intervals = intervalsOf(track);
  const longSeconds = Math.max(5, LONG_GAP_INTERVALS * intervalSeconds);
  const cuts = intervals.flatMap((interval, index) => (interval > longSeconds ? [index + 1] : []));
  if (cuts.length === 0 || options.gaps === 'fill') return [track];
  if (!options.gaps) {
    const [gap, age] = [intervals[cuts[0]! - 1]!, track.seconds[cuts[0]! - 1]! - track.seconds[0]!].map(Math.round);
    refuse(
      describe(track),
      `has no samples for ${gap} s, from ${age} s after its first; add --gaps fill if it is one run, or --gaps split`,
    );
  }
  return [0, ...cuts].map((from, part) => ({
    ...track,
    seconds: track.seconds.slice(from, cuts[part]),
    values: track.values.slice(from, cuts[part]),
  }));
}

function describe({ source, label }: Track): string {
  return label === undefined ? source : `${source} (${quote(label)})`;
}

/** The highest memory in each stretch, which ends at one of `ends`. */
function memoryOver(memory: Track, ends: readonly number[], firstSeconds: number): number[] {
  const valueAt = interpolator(memory);
  let next = memory.seconds.findIndex((at) => at > ends[0]! - firstSeconds + 1e-3);
  return ends.map((end) => {
    let peak = valueAt(end);
    for (; next >= 0 && memory.seconds[next]! <= end; next++) peak = Math.max(peak, memory.values[next]!);
    return peak;
  });
}

function toRun(cpu: Track, memory: Track | undefined, intervalSeconds: number, reader: Reader): Run {
  const { step } = reader.options;
  const stepSeconds = step ?? (intervalSeconds < FINEST_STEP_SECONDS ? 1 : intervalSeconds);
  const lengthSeconds = cpu.seconds.at(-1)! - cpu.seconds[0]! + intervalSeconds;
  if (lengthSeconds / Math.min(stepSeconds, intervalSeconds) > MAX_STEPS)
    refuse(describe(cpu), `spans more than ${MAX_STEPS.toLocaleString('en-US')} samples; check its times`);

  // A missing sample is not a zero: it lies on the line between its neighbours.
  const ends = [cpu.seconds[0]!];
  for (const [index, interval] of intervalsOf(cpu).entries()) {
    const pieces = Math.max(1, Math.round(interval / intervalSeconds));
    for (let piece = pieces - 1; piece >= 0; piece--) ends.push(cpu.seconds[index + 1]! - (interval * piece) / pieces);
  }
  const filled = ends.length - cpu.seconds.length;
  if (filled > 0)
    reader.tell(`${describe(cpu)}: ${filled} of ${ends.length} samples were missing, and are interpolated`);

  const stretchSeconds = ends.map((end, index) => (index === 0 ? intervalSeconds : end - ends[index - 1]!));
  const stretches = {
    cpuCores: ends.map(interpolator(cpu)),
    memoryBytes: memory ? memoryOver(memory, ends, intervalSeconds) : [],
  };
  if (stepSeconds !== intervalSeconds)
    return { ...onSteps(stretches, stretchSeconds, stepSeconds), outcome: 'complete' };
  // A sampler's jitter is not worth blurring its figures for.
  const steady = stretchSeconds.every((seconds) => Math.abs(seconds / intervalSeconds - 1) < 0.05);
  const curves = steady
    ? { ...stretches, stepSeconds: sum(stretchSeconds) / ends.length }
    : resample(stretches, stretchSeconds, Math.round(lengthSeconds / stepSeconds));
  return { ...curves, outcome: 'complete' };
}

function overlaps(a: Track, b: Track): boolean {
  return a.seconds[0]! <= b.seconds.at(-1)! && b.seconds[0]! <= a.seconds.at(-1)!;
}

/** The one of `memories` that was measured at the same time, and of the same pod where both name theirs. */
function memoryOf(cpu: Track, memories: Map<string | undefined, Track[]>): Track | undefined {
  const labels = cpu.label === undefined ? [...memories.keys()] : [cpu.label, undefined];
  const alike = labels.flatMap((label) => memories.get(label) ?? []).filter((track) => overlaps(track, cpu));
  if (alike.length > 1)
    refuse(
      describe(cpu),
      `its memory may be ${alike.slice(0, 3).map(describe).join(' or ')}; import one run at a time`,
    );
  return alike[0];
}

/** `files` holds each file's tracks. The runs keep the files' order. */
export function toRuns(files: readonly (readonly Track[])[], reader: Reader): Run[] {
  const ofKind = (tracks: readonly Track[], kind: string): Track[] => tracks.filter((track) => track.kind === kind);
  const byLabel = (tracks: readonly Track[]): Map<string | undefined, Track[]> =>
    groupBy(ofKind(tracks, 'memory'), (track) => track.label);
  const loose = byLabel(files.filter((tracks) => ofKind(tracks, 'cpu').length === 0).flat());
  const unused = new Set(ofKind(files.flat(), 'memory'));
  const runs = files.flatMap((tracks) => {
    const cpus = ofKind(tracks, 'cpu').sort((a, b) => a.seconds[0]! - b.seconds[0]!);
    // A run's memory is in its own file, or else in one that has memory alone.
    const own = byLabel(tracks);
    return cpus.flatMap((whole) => {
      const intervalSeconds = usualInterval(whole) ?? reader.options.step ?? 1;
      return splitAtGaps(whole, intervalSeconds, reader).map((cpu) => {
        const memory = memoryOf(cpu, own.size > 0 ? own : loose);
        if (memory) unused.delete(memory);
        return toRun(cpu, memory, intervalSeconds, reader);
      });
    });
  });
  const noneUsed = unused.size === ofKind(files.flat(), 'memory').length;
  for (const track of unused) {
    const cause = 'holds memory for which there is no CPU at the same time';
    if (noneUsed) refuse(describe(track), `${cause}; name the CPU file too`);
    reader.tell(`${describe(track)}: ${cause}, and is left out`);
  }
  return runs;
}
