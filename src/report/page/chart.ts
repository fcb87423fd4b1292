// What all charts share: colours, axes, tooltips and reference lines.
import { CustomChart, LineChart } from 'echarts/charts';
import { DataZoomSliderComponent, GridComponent, MarkLineComponent, TooltipComponent } from 'echarts/components';
import * as echarts from 'echarts/core';
import { CanvasRenderer } from 'echarts/renderers';
import { highest } from '../../profile/statistics.ts';
import type { Resource } from '../curves.ts';
import type { Report } from '../model.ts';
import { humanBytes, humanCores, humanDuration, humanNumber } from '../units.ts';
import { element, swatch, switcher } from './dom.ts';

echarts.use([
  CanvasRenderer,
  CustomChart,
  LineChart,
  DataZoomSliderComponent,
  GridComponent,
  MarkLineComponent,
  TooltipComponent,
]);

export type Chart = echarts.ECharts;
export type Option = echarts.EChartsCoreOption;
export type Span = readonly [fromSeconds: number, toSeconds: number];
export type Unit = Resource | 'percent';
export type Clock = Pick<Report, 'clock' | 'nowSeconds'>;

/** The part of a custom series' API that turns data into pixels. */
export interface Plot {
  coord(point: number[]): [number, number];
}

const pointer = { x: 0, y: 0 };
for (const type of ['pointermove', 'pointerdown'] as const)
  addEventListener(type, ({ clientX, clientY }) => Object.assign(pointer, { x: clientX, y: clientY }), true);

export function createChart(host: HTMLElement): Chart {
  const chart = echarts.init(host);
  const observer = new ResizeObserver(() => {
    if (chart.isDisposed()) observer.disconnect();
    else if (chart.getWidth() !== host.clientWidth || chart.getHeight() !== host.clientHeight) chart.resize();
  });
  observer.observe(host);
  return chart;
}

/** Merges all but the series, so that an open tooltip and a zoom survive a refresh. */
export function draw(chart: Chart, option: Option): void {
  const textStyle = { fontFamily: getComputedStyle(document.body).fontFamily };
  chart.setOption({ animation: false, textStyle, ...option }, { replaceMerge: ['series'] });
  if (!chart.getDom().matches(':hover')) return;
  // Left alone, an open tooltip would keep its old figures.
  const { left, top } = chart.getDom().getBoundingClientRect();
  chart.dispatchAction({ type: 'hideTip' });
  chart.dispatchAction({ type: 'showTip', x: pointer.x - left, y: pointer.y - top });
}

/** A colour of the present theme, by its name in style.css. */
export function colour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

const PALETTE = '#4c8df6 #f59e42 #34b38a #b07cf0 #ef6f7b #2fb7d3 #d9b526 #e879c0 #86b94a #7c86e8 #c98a5e #5fa8a0'.split(
  ' ',
);
const testColours = new Map<string, string>();

/** A test keeps the colour that it was first given for as long as the page is open. */
export function colourOfTest(test: string | undefined): string {
  if (test === undefined) return colour('other');
  if (!testColours.has(test)) testColours.set(test, PALETTE[testColours.size % PALETTE.length]!);
  return testColours.get(test)!;
}

export function formatAmount(unit: Unit, amount: number): string {
  if (unit === 'percent') return `${humanNumber(amount)}%`;
  return unit === 'cpuCores' ? humanCores(amount) : humanBytes(amount);
}

export function resourceSwitcher(onChoose: (resource: Resource) => void): HTMLElement {
  return switcher(['CPU', 'Memory'], 'CPU', (label) => onChoose(label === 'CPU' ? 'cpuCores' : 'memoryBytes'));
}

export function formatTime({ clock }: Clock, seconds: number, precisionSeconds = 1): string {
  if (clock === 'elapsed') return humanDuration(seconds);
  const date = new Date(seconds * 1000);
  if (precisionSeconds >= 86_400) return date.toLocaleDateString(undefined, { month: 'short', day: 'numeric' });
  return date.toTimeString().slice(0, precisionSeconds >= 60 ? 5 : 8);
}

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];

export function timeAxis(clock: Clock, [from, to]: Span, widthPixels: number): object {
  const leastSeconds = (to - from) / Math.max(2, widthPixels / 100);
  const tickSeconds = TICK_SECONDS.find((tick) => tick >= leastSeconds) ?? Math.ceil(leastSeconds / 86_400) * 86_400;
  const zoneSeconds = clock.clock === 'wall' ? new Date(from * 1000).getTimezoneOffset() * 60 : 0;
  const ticks: number[] = [];
  const firstTick = Math.ceil((from - zoneSeconds) / tickSeconds) * tickSeconds + zoneSeconds;
  for (let tick = firstTick; tick <= to; tick += tickSeconds) ticks.push(tick);
  return {
    type: 'value',
    min: from,
    max: to,
    splitLine: { show: false },
    axisLine: { show: true, onZero: false, lineStyle: { color: colour('line') } },
    axisTick: { show: true, customValues: ticks, lineStyle: { color: colour('line') } },
    axisLabel: {
      customValues: ticks,
      color: colour('muted'),
      fontSize: 11,
      formatter: (seconds: number) => formatTime(clock, seconds, tickSeconds),
    },
  };
}

/** From zero to a little over `top`, with ticks at round amounts of the resource's own units. */
export function amountAxis(unit: Unit, top: number): object {
  const max = (top || 1) * 1.06;
  // Nodes come in powers of two, of cores as of bytes.
  const base = unit === 'percent' ? 25 : 1;
  const interval = base * 2 ** Math.ceil(Math.log2(max / base / 5));
  return {
    type: 'value',
    min: 0,
    max,
    interval,
    axisLine: { show: false },
    axisTick: { show: false },
    splitLine: { showMaxLine: false, lineStyle: { color: colour('grid') } },
    axisLabel: {
      showMaxLabel: false,
      color: colour('muted'),
      fontSize: 11,
      formatter: (amount: number) => (unit === 'cpuCores' ? humanNumber(amount) : formatAmount(unit, amount)),
    },
  };
}

/** The height that a row needs for its name. */
export const LABEL_PIXELS = 16;

export function labelPixels(chart: Chart, names: readonly string[]): number {
  return Math.min(220, chart.getWidth() / 3, 16 + 7 * highest(names.map((name) => name.length)));
}

/** The first name is at the top, so its coordinate is the highest. Where rows are thin, only some are named. */
export function nameAxis(names: readonly string[], widthPixels: number, rowPixels: number): object {
  const every = Math.ceil(LABEL_PIXELS / rowPixels);
  return {
    type: 'category',
    data: names.toReversed(),
    axisLine: { show: false },
    axisTick: { show: false },
    axisLabel: {
      interval: (index: number) => (names.length - 1 - index) % every === 0,
      color: colour('text'),
      fontSize: 12,
      width: widthPixels,
      overflow: 'truncate',
    },
  };
}

export interface Rule {
  at: { xAxis: number } | { yAxis: number };
  colour: string;
  type?: 'solid' | 'dashed' | 'dotted';
  label?: string;
}

/** A series of straight reference lines. */
export function rules(lines: readonly (Rule | false)[]): object {
  const data = lines
    .filter((line) => line !== false)
    .map(({ at, colour: name, type = 'dashed', label }) => ({
      ...at,
      lineStyle: { color: colour(name), type, width: 1.2 },
      label: {
        position: 'yAxis' in at ? 'insideEndTop' : 'end',
        show: Boolean(label),
        formatter: () => label,
        color: colour(name),
        fontSize: 11,
        distance: 2,
      },
    }));
  return { id: 'rules', type: 'line', data: [], markLine: { silent: true, symbol: 'none', precision: 6, data } };
}

export function nowRule({ nowSeconds }: Clock, label?: string): Rule | false {
  return nowSeconds !== undefined && { at: { xAxis: nowSeconds }, colour: 'accent', type: 'solid', label };
}

/** A series of shapes that the caller draws in pixels, one for each item. */
export function shapes<Item>(id: string, items: readonly Item[], render: (item: Item, plot: Plot) => object): object {
  return {
    id,
    type: 'custom',
    progressive: 0,
    data: items.map(() => [NaN, NaN]),
    renderItem: ({ dataIndex }: { dataIndex: number }, plot: Plot) => ({
      emphasisDisabled: true,
      ...render(items[dataIndex]!, plot),
    }),
  };
}

export interface TooltipRow {
  label: string;
  value?: string;
  colour?: string;
}

/** Beside the pointer and within the window. The library would keep to the chart, which is smaller than the tooltip. */
function placeTooltip(point: [number, number], _params: unknown, box: HTMLElement): [number, number] {
  const [gap, { clientWidth, clientHeight }] = [16, document.documentElement];
  const right = pointer.x + gap;
  const x = Math.max(0, right + box.offsetWidth <= clientWidth ? right : pointer.x - gap - box.offsetWidth);
  const y = Math.max(0, Math.min(pointer.y + gap, clientHeight - box.offsetHeight));
  return [point[0] + x - pointer.x, point[1] + y - pointer.y];
}

/** The formatter returns elements: the library would parse a string as HTML. */
export function tooltip<Params>(
  trigger: 'axis' | 'item',
  describe: (params: Params) => [heading: string, ...rows: (TooltipRow | false)[]],
): object {
  const formatter = (params: Params): HTMLElement => {
    const [heading, ...rows] = describe(params);
    const line = ({ label, value, colour: key }: TooltipRow): HTMLElement =>
      element('div', '', element('span', '', key && swatch(key), label), value && element('b', '', value));
    return element('div', 'tooltip', element('strong', '', heading), ...rows.map((row) => row && line(row)));
  };
  return {
    trigger,
    formatter,
    appendTo: 'body',
    position: placeTooltip,
    transitionDuration: 0,
    backgroundColor: colour('card'),
    borderColor: colour('line'),
    textStyle: { color: colour('text'), fontSize: 12 },
    axisPointer: { lineStyle: { color: colour('muted') } },
  };
}
