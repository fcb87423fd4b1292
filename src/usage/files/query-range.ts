// Reads a saved reply of Prometheus's /api/v1/query_range.
import { z } from 'zod';
import { parseInput } from '../../api/fields.ts';
import { groupBy } from '../../profile/statistics.ts';
import { type Kind, quote, type Reader, refuse, type Track } from './readings.ts';
import { addUp, rateOf } from './tracks.ts';
import { isInRange, scaleOf, unitInName } from './units.ts';

const seriesSchema = z.object({
  metric: z.record(z.string(), z.string()).default({}),
  values: z.array(z.unknown(), 'is missing; save the reply of query_range, not of query'),
});
const replySchema = z.object({
  error: z.string().nullish(),
  data: z.object({ result: z.array(seriesSchema) }).nullish(),
});

type Series = z.infer<typeof seriesSchema>;

/** No test uses this many cores or percent, and none this few bytes. */
const LEAST_BYTES = 100_000;

function samplesOf({ values }: Series, where: string): Pick<Track, 'seconds' | 'values'> {
  const samples = values.flatMap((sample, index) => {
    const pair = Array.isArray(sample) && sample.length === 2 ? (sample as unknown[]) : [];
    if (pair[1] === 'NaN' || pair[1] === null) return [];
    const [at = NaN, value = NaN] = pair.map((part) => (part === '' || part === null ? NaN : Number(part)));
    if (!Number.isFinite(at) || !Number.isFinite(value) || value < 0)
      refuse(`${where}.values[${index}]`, `${quote(JSON.stringify(sample))} is not a time and an amount`);
    return [[at, value] as const];
  });
  const ordered = [...new Map(samples)].sort(([a], [b]) => a - b);
  return { seconds: ordered.map(([at]) => at), values: ordered.map(([, value]) => value) };
}

/** `rate` and `sum` drop a series' name, and with it the word on what it measures. */
function identify({ metric }: Series, values: readonly number[], source: string, reader: Reader): [Kind, string?] {
  const { cpuUnit, memoryUnit } = reader.options;
  const name = metric.__name__ ?? '';
  if (/mem|rss|_bytes/.test(name)) return ['memory', memoryUnit ?? unitInName('memory', name)];
  if (name.endsWith('cpu_usage_seconds_total') || name.endsWith('cpu_seconds_total')) return ['cpu', 'seconds'];
  if (name.includes('cpu')) return ['cpu', cpuUnit ?? unitInName('cpu', name)];
  if (name && !cpuUnit) refuse(source, `${quote(name)} is not known as CPU or memory; add --cpu-unit if it is CPU`);
  if (cpuUnit !== 'seconds' && values.some((value) => value >= LEAST_BYTES)) {
    if (!memoryUnit) reader.tell(`${source}: took the unnamed series for memory in bytes, by its size`);
    return ['memory', memoryUnit ?? 'bytes'];
  }
  if (cpuUnit || metric.cpu !== 'total') return ['cpu', cpuUnit];
  reader.tell(`${source}: took the unnamed series for a rate in cores, by its cpu label (--cpu-unit changes that)`);
  return ['cpu', 'cores'];
}

/** A pod's series are its containers, perhaps beside their total and the sandbox, and perhaps scraped twice. */
function partsOfPod<Part extends { metric: Series['metric'] }>(parts: readonly Part[]): Part[] {
  const containers = parts.filter(({ metric }) => metric.container && metric.container !== 'POD');
  const totals = parts.filter(({ metric }) => !metric.container && !metric.image && !metric.name);
  return containers.length > 0 ? containers : totals.length > 0 ? totals : [...parts];
}

export function readQueryRange(json: unknown, source: string, reader: Reader): Track[] {
  const { options } = reader;
  const { error, data } = parseInput(replySchema, json, source);
  if (error) refuse(source, `holds an error from Prometheus: ${quote(error)}`);
  if (!data) refuse(source, 'is neither a reply of query_range nor a history with one run a line');
  const parts = data.result.flatMap((series, index) => {
    const { metric } = series;
    const { seconds, values } = samplesOf(series, `${source}: data.result[${index}]`);
    if (values.length === 0) return [];
    const [kind, unit] = identify(series, values, source, reader);
    if (kind === 'memory' && options.memory === false) return [];
    const scale = scaleOf(kind, unit, source, options);
    const track: Track = { kind, source, seconds, values: values.map((value) => value * scale) };
    if (!track.values.every((value) => isInRange(kind, value))) refuse(source, `series ${index + 1} is too large`);
    return [{ metric, track: unit === 'seconds' ? rateOf(track) : track }];
  });
  if (!data.result.some((series) => series.values.length > 0))
    refuse(source, 'holds no samples: the query matched nothing');

  const pods = groupBy(parts, ({ metric, track }) => JSON.stringify([track.kind, metric.namespace, metric.pod]));
  return [...pods.values()].flatMap((all) => {
    const { pod } = all[0]!.metric;
    const kept = pod === undefined ? all : partsOfPod(all);
    const distinct = new Set(kept.map(({ metric }) => `${metric.container} ${metric.id}`)).size === kept.length;
    if (kept.length > 1 && options.series !== 'sum' && !(pod !== undefined && distinct)) {
      if (!options.series)
        refuse(
          source,
          `holds ${kept.length} series; add --series sum if they are parts of one run, or --series separate`,
        );
      return kept.map(({ metric, track }) => ({ ...track, label: JSON.stringify({ ...metric, __name__: undefined }) }));
    }
    return [{ ...addUp(kept.map((part) => part.track)), label: pod }];
  });
}
