import { highest } from '../../profile/statistics.ts';
import { evenEdges, totalOver } from '../curves.ts';
import type { NodeTimeline } from '../model.ts';
import { humanPercent } from '../units.ts';
import * as kit from './chart.ts';
import { element } from './dom.ts';
import type { Viewport } from './node-chart.ts';

const MAX_CELLS = 16_000;
const MAX_HEIGHT_PIXELS = 400;

/** Every node's load at a glance: a row for each node, darker where it is fuller. */
export class Heatmap {
  readonly root = element('div', 'chart heatmap');
  #chart?: kit.Chart;
  #names: string[] = [];
  readonly #onPick: (node: string) => void;

  constructor(onPick: (node: string) => void) {
    this.#onPick = onPick;
  }

  show(nodes: readonly NodeTimeline[], { clock, span, resource, unit }: Viewport): void {
    const rowPixels = Math.min(14, MAX_HEIGHT_PIXELS / nodes.length);
    this.root.style.height = `${rowPixels * nodes.length + 44}px`;
    if (!this.#chart) {
      this.#chart = kit.createChart(this.root);
      this.#chart.on('click', ({ value }) => this.#onPick(this.#names[(value as number[])[1]!]!));
    }
    this.#names = nodes.map((node) => node.name);

    const edges = evenEdges(...span, Math.max(30, Math.min(160, Math.floor(MAX_CELLS / nodes.length))));
    const loads = nodes.map(({ bookings }) =>
      totalOver(
        edges,
        bookings.map((booking) => booking.curve),
        resource,
      ),
    );
    const fullest = highest(loads.flat()) || 1;
    const cells = loads.flatMap((load, row) =>
      load.map((amount, slot) => [slot, row, amount / (nodes[row]!.capacity?.[resource] || fullest)]),
    );
    kit.draw(this.#chart, {
      grid: { left: 150, right: 16, top: 20, bottom: 24, outerBoundsMode: 'none' },
      xAxis: [
        { ...kit.timeAxis(clock, span, this.#chart.getWidth()), position: 'bottom' },
        { type: 'category', show: false, data: edges.slice(1) },
      ],
      yAxis: {
        type: 'category',
        inverse: true,
        data: this.#names,
        axisLine: { show: false },
        axisTick: { show: false },
        axisLabel: { color: kit.colour('muted'), fontSize: 11, width: 138, overflow: 'truncate' },
      },
      visualMap: {
        show: false,
        seriesIndex: 0,
        min: 0,
        max: 1,
        inRange: { color: ['grid', 'heat-middle', 'heat-full'].map(kit.colour) },
      },
      tooltip: kit.tooltip<{ value: [number, number, number] }>('item', ({ value: [slot, row, share] }) => [
        nodes[row]!.name,
        {
          label: kit.formatTime(clock, edges[slot]!),
          value: `${kit.formatAmount(unit, loads[row]![slot]!)}${nodes[row]!.capacity ? `, ${humanPercent(share)}` : ''}`,
        },
      ]),
      series: [
        { id: 'load', type: 'heatmap', xAxisIndex: 1, progressive: 0, emphasis: { disabled: true }, data: cells },
        kit.rules([kit.nowRule(clock, 'now')]),
      ],
    });
  }
}

/** A slider over the whole span, which shows all nodes' load and picks the part that the charts show. */
export class Zoom {
  readonly root = element('div', 'chart zoom');
  #chart?: kit.Chart;
  #percents = { start: 0, end: 100 };
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  /** Returns the part of `span` that the reader has picked. */
  show(nodes: readonly NodeTimeline[], { clock, span, resource }: Viewport): kit.Span {
    if (!this.#chart) {
      this.#chart = kit.createChart(this.root);
      this.#chart.on('datazoom', (event) => {
        const { start, end } = event as { start: number; end: number };
        this.#percents = { start, end };
        this.#onChange();
      });
    }
    const edges = evenEdges(...span, 200);
    const curves = nodes.flatMap((node) => node.bookings.map((booking) => booking.curve));
    const data = totalOver(edges, curves, resource).map((total, slot) => [edges[slot], total]);
    const shadow = (name: string): object => ({
      lineStyle: { opacity: 0 },
      areaStyle: { color: kit.colour(name), opacity: 0.35 },
    });
    kit.draw(this.#chart, {
      xAxis: { show: false, min: span[0], max: span[1] },
      yAxis: { show: false },
      series: [{ id: 'total', type: 'line', symbol: 'none', lineStyle: { opacity: 0 }, data }],
      dataZoom: {
        type: 'slider',
        ...this.#percents,
        left: 6,
        right: 10,
        top: 2,
        height: 24,
        minSpan: 0.1,
        realtime: false,
        brushSelect: false,
        borderColor: kit.colour('line'),
        fillerColor: 'transparent',
        dataBackground: shadow('muted'),
        selectedDataBackground: shadow('accent'),
        handleStyle: { color: kit.colour('card'), borderColor: kit.colour('muted') },
        textStyle: { color: kit.colour('muted') },
        labelFormatter: (seconds: number) => kit.formatTime(clock, seconds),
      },
    });
    const at = (percent: number): number => span[0] + ((span[1] - span[0]) * percent) / 100;
    return [at(this.#percents.start), at(this.#percents.end)];
  }
}
