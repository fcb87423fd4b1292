import { highest } from '../../profile/statistics.ts';
import type { Resource } from '../curves.ts';
import type { ProfileChart } from '../model.ts';
import { humanDuration } from '../units.ts';
import { Cards, Filter } from './cards.ts';
import * as kit from './chart.ts';
import { element, legend, setContent } from './dom.ts';
import type { SectionOf, View } from './view.ts';

/** Each sample stands at the middle of its step, and the line reaches both ends of the run. */
function pointsOf(stepSeconds: number, samples: readonly number[]): number[][] {
  if (samples.length === 0) return [];
  const middles = samples.map((sample, index) => [(index + 0.5) * stepSeconds, sample]);
  return [[0, samples[0]!], ...middles, [samples.length * stepSeconds, samples.at(-1)!]];
}

function bandSeries(band: NonNullable<ProfileChart['band']>): object[] {
  const line = (key: 'lowCores' | 'meanCores' | 'highCores'): number[][] => [
    [0, band[0]![key]],
    ...band.slice(0, -1).map((point, step) => [(point.seconds + band[step + 1]!.seconds) / 2, point[key]]),
  ];
  return [
    kit.shapes('band', [[...line('highCores'), ...line('lowCores').reverse()]], (outline, plot) => ({
      type: 'polygon',
      silent: true,
      shape: { points: outline.map((point) => plot.coord(point)) },
      style: { fill: kit.colour('accent'), opacity: 0.2 },
    })),
    {
      id: 'mean',
      type: 'line',
      z: 4,
      symbol: 'none',
      color: kit.colour('accent'),
      data: line('meanCores'),
    },
  ];
}

function drawProfile(chart: kit.Chart, profile: ProfileChart, resource: Resource): void {
  const { runs } = profile;
  const band = resource === 'cpuCores' ? profile.band : undefined;
  const booked = resource === 'memoryBytes' ? profile.bookedMemoryBytes : undefined;
  const declared = profile.declared?.[resource];
  const format = (amount: number): string => kit.formatAmount(resource, amount);
  const lengthSeconds = highest(runs.map((run) => run.stepSeconds * run.cpuCores.length)) || 1;
  const bandTops = band?.map((point) => point.highCores) ?? [];
  const top = highest([declared ?? 0, booked ?? 0, ...bandTops, ...runs.map((run) => highest(run[resource]))]);

  const describe = (seconds: number): [string, ...(kit.TooltipRow | false)[]] => {
    const mean = band?.findLast((point) => point.seconds <= seconds)?.meanCores;
    const amounts = runs.flatMap((run) => run[resource][Math.floor(seconds / run.stepSeconds)] ?? []);
    return [
      `${humanDuration(seconds)} into a run`,
      mean !== undefined && { label: 'Forecast', value: format(mean), colour: kit.colour('accent') },
      amounts.length > 0 && { label: 'Highest run', value: format(highest(amounts)) },
      { label: 'Runs this long', value: `${amounts.length} of ${runs.length}` },
    ];
  };

  kit.draw(chart, {
    grid: { left: resource === 'cpuCores' ? 34 : 58, right: 16, top: 8, bottom: 24 },
    xAxis: kit.timeAxis({ clock: 'elapsed' }, [0, lengthSeconds], chart.getWidth()),
    yAxis: kit.amountAxis(resource, top),
    tooltip: kit.tooltip<{ axisValue: number }[]>('axis', ([point]) => describe(point!.axisValue)),
    series: [
      ...runs.map((run) => ({
        type: 'line',
        symbol: 'none',
        emphasis: { disabled: true },
        lineStyle: { width: 1, opacity: 0.55, color: kit.colour(run.outcome === 'complete' ? 'muted' : 'warn') },
        data: pointsOf(run.stepSeconds, run[resource]),
      })),
      ...(band ? bandSeries(band).map((series) => ({ ...series, clip: true })) : []),
      kit.rules([
        declared ? { at: { yAxis: declared }, colour: 'bad' } : false,
        booked ? { at: { yAxis: booked }, colour: 'accent', type: 'solid' } : false,
      ]),
    ],
  });
}

export function profilesView(): View<'profiles'> {
  let last: SectionOf<'profiles'>;
  let resource: Resource = 'cpuCores';
  const cards = new Cards<ProfileChart>({
    className: 'profiles',
    heightPixels: () => 170,
    draw: (chart, profile) => drawProfile(chart, profile, resource),
  });
  const filter = new Filter('Filter by test', () => show(last));
  const resources = kit.resourceSwitcher((chosen) => {
    resource = chosen;
    show(last);
  });
  const keys = element('div', 'legend');
  const root = element('div', 'stack', element('div', 'toolbar', resources, filter.root, keys), cards.root);

  function show(section: SectionOf<'profiles'>): void {
    last = section;
    const runs = section.profiles.flatMap((profile) => profile.runs);
    root.hidden = section.profiles.length === 0 && !filter.inUse;
    resources.hidden = !runs.some((run) => run.memoryBytes.length > 0);
    const has = (key: keyof ProfileChart): boolean => section.profiles.some((profile) => profile[key]);
    setContent(
      keys,
      legend([
        ['run', 'past run'],
        runs.some((run) => run.outcome !== 'complete') && ['cut', 'run cut short'],
        resource === 'cpuCores' && has('band') && ['band', 'forecast, 10th to 90th percentile'],
        resource === 'memoryBytes' && has('bookedMemoryBytes') && ['booked', 'booked'],
        has('declared') && ['capacity', 'declared request'],
      ]),
    );
    cards.show(filter.apply(section.profiles, (profile) => [profile.name]));
  }
  return { root, show };
}
