import { highest, lowest } from '../../profile/statistics.ts';
import type { Gantt, GanttBar } from '../model.ts';
import { humanDuration } from '../units.ts';
import { Cards, Filter } from './cards.ts';
import * as kit from './chart.ts';
import { element, legend, setContent } from './dom.ts';
import type { SectionOf, View } from './view.ts';

const STATES = ['succeeded', 'running', 'planned', 'failed', 'skipped'] as const;
const MAX_ROWS_PIXELS = 900;

function rowPixels({ bars }: Gantt): number {
  return Math.min(24, MAX_ROWS_PIXELS / bars.length);
}

function spanOf({ bars, marks = [] }: Gantt, { clock, nowSeconds }: kit.Clock): kit.Span {
  const going = bars.some(({ state }) => state === 'running' || state === 'planned');
  const times = [
    ...bars.flatMap((bar) => [bar.waitingSinceSeconds, bar.startSeconds, bar.endSeconds]),
    going || bars.length === 0 ? nowSeconds : undefined,
    clock === 'elapsed' ? 0 : undefined,
  ].filter((seconds) => seconds !== undefined);
  const from = times.length > 0 ? lowest(times) : (nowSeconds ?? 0);
  const lengthSeconds = Math.max(10, highest(times) - from);
  // A deadline that is far off would squeeze the bars out of sight.
  const near = marks.map((mark) => mark.atSeconds - from).filter((seconds) => seconds <= 4 * lengthSeconds);
  return [from, from + highest([lengthSeconds, ...near]) * 1.02];
}

/** A thin line for the wait, then a bar that is solid for what has happened and pale for what is expected. */
function barShape(bar: GanttBar, row: number, heightPixels: number, clock: kit.Clock, plot: kit.Plot): object {
  const { state, waitingSinceSeconds, startSeconds, critical } = bar;
  const rect = (from: number, to: number, height: number, style: object): object => {
    const [[x, y], [right]] = [plot.coord([from, row]), plot.coord([to, row])];
    return { type: 'rect', shape: { x, y: y - height / 2, width: Math.max(1, right - x), height, r: 2 }, style };
  };
  const children: object[] = [];
  const waitEnd = startSeconds ?? clock.nowSeconds;
  if (waitingSinceSeconds !== undefined && waitEnd !== undefined && waitEnd > waitingSinceSeconds)
    children.push(rect(waitingSinceSeconds, waitEnd, Math.min(3, heightPixels), { fill: kit.colour('other') }));
  if (startSeconds !== undefined) {
    const end = bar.endSeconds ?? clock.nowSeconds ?? startSeconds;
    const known = state === 'running' ? Math.min(end, clock.nowSeconds ?? end) : end;
    const fill = kit.colour(critical ? 'warn' : state);
    if (known < end) children.push(rect(known, end, heightPixels, { fill: kit.colour('planned') }));
    children.push(rect(startSeconds, known, heightPixels, { fill }));
  }
  return { type: 'group', children };
}

function describe(bar: GanttBar, clock: kit.Clock): [string, ...(kit.TooltipRow | false)[]] {
  const { startSeconds, endSeconds, waitingSinceSeconds } = bar;
  const started = startSeconds !== undefined;
  return [
    bar.name,
    { label: 'State', value: bar.critical ? `${bar.state}, on the critical path` : bar.state },
    started && { label: 'Start', value: kit.formatTime(clock, startSeconds) },
    started && endSeconds !== undefined && { label: 'Length', value: humanDuration(endSeconds - startSeconds) },
    started &&
      waitingSinceSeconds !== undefined && { label: 'Wait', value: humanDuration(startSeconds - waitingSinceSeconds) },
    bar.detail !== undefined && { label: bar.detail },
  ];
}

function drawGantt(chart: kit.Chart, gantt: Gantt, clock: kit.Clock): void {
  const { bars, marks = [] } = gantt;
  const names = bars.map((bar) => bar.name);
  const labelPixels = kit.labelPixels(chart, names);
  kit.draw(chart, {
    grid: { left: labelPixels + 12, right: 28, top: 20, bottom: 24, outerBoundsMode: 'none' },
    xAxis: kit.timeAxis(clock, spanOf(gantt, clock), chart.getWidth() - labelPixels),
    yAxis: kit.nameAxis(names, labelPixels, rowPixels(gantt)),
    tooltip: kit.tooltip<{ dataIndex: number }>('item', ({ dataIndex }) => describe(bars[dataIndex]!, clock)),
    series: [
      kit.shapes('bars', [...bars.entries()], ([index, bar], plot) =>
        barShape(bar, bars.length - 1 - index, rowPixels(gantt) * 0.66, clock, plot),
      ),
      kit.rules([
        kit.nowRule(clock, 'now'),
        ...marks.map(({ label, atSeconds }) => ({ at: { xAxis: atSeconds }, colour: 'muted', label })),
      ]),
    ],
  });
}

export function ganttsView(): View<'gantts'> {
  let last: [SectionOf<'gantts'>, kit.Clock];
  const cards = new Cards<Gantt>({
    className: 'gantts',
    heightPixels: (gantt) => rowPixels(gantt) * gantt.bars.length + 44,
    draw: (chart, gantt) => drawGantt(chart, gantt, last[1]),
  });
  const filter = new Filter('Filter by TestRun or test', () => show(...last));
  const keys = element('div', 'legend');
  const root = element('div', 'stack', element('div', 'toolbar', filter.root, keys), cards.root);

  function show(section: SectionOf<'gantts'>, clock: kit.Clock): void {
    last = [section, clock];
    root.hidden = section.gantts.length === 0 && !filter.inUse;
    const bars = section.gantts.flatMap((gantt) => gantt.bars);
    const drawn = new Set(bars.filter((bar) => bar.startSeconds !== undefined).map((bar) => bar.state));
    setContent(
      keys,
      legend([
        ...STATES.map((state): [string, string] | false => drawn.has(state) && [state, state]),
        bars.some((bar) => bar.critical) && ['critical', 'critical path'],
        bars.some((bar) => bar.waitingSinceSeconds !== undefined) && ['queued', 'wait'],
      ]),
    );
    cards.show(filter.apply(section.gantts, (gantt) => [gantt.name, ...gantt.bars.map((bar) => bar.name)]));
  }
  return { root, show };
}
