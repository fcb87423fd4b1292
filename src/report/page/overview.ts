import { color } from 'echarts/core';
import { highest, mean } from '../../profile/statistics.ts';
import { evenEdges, totalOver } from '../curves.ts';
import type { NodeTimeline } from '../model.ts';
import * as kit from './chart.ts';
import { element } from './dom.ts';
import type { Viewport } from './node-chart.ts';

const SLOTS = 120;
const SHADES = 32;
const MAX_HEIGHT_PIXELS = 400;

/** Every node's load at a glance: a row for each node, stronger in colour where it is fuller. */
export class Heatmap {
  readonly root = element('div', 'chart heatmap');
  private chart?: kit.Chart;
  private names: string[] = [];
  private readonly onPick: (node: string) => void;

  constructor(onPick: (node: string) => void) {
    this.onPick = onPick;
  }

  show(nodes: readonly NodeTimeline[], { clock, span, resource, unit }: Viewport): void {
    const rowPixels = Math.min(kit.LABEL_PIXELS, MAX_HEIGHT_PIXELS / nodes.length);
    this.root.style.height = `${rowPixels * nodes.length + 44}px`;
    if (!this.chart) {
      this.chart = kit.createChart(this.root);
      this.chart.on('click', ({ dataIndex }) => this.onPick(this.names[dataIndex]!));
    }
    this.names = nodes.map((node) => node.name);

    const edges = evenEdges(...span, SLOTS);
    const loads = nodes.map(({ bookings }) =>
      totalOver(
        edges,
        bookings.map((booking) => booking.curve),
        resource,
      ),
    );
    const fullest = highest(loads.map(highest)) || 1;
    const scale = ['grid', 'heat-middle', 'heat-full'].map(kit.colour);
    const shades = Array.from({ length: SHADES + 1 }, (_, shade) => color.lerp(shade / SHADES, scale));

    // A row is one rectangle with a gradient, which costs far less than a cell for each slot.
    const rowShape = (row: number, plot: kit.Plot): object => {
      const capacity = nodes[row]!.capacity?.[resource] || fullest;
      const colorStops = loads[row]!.map((amount, slot) => ({
        offset: (slot + 0.5) / SLOTS,
        color: shades[Math.round(SHADES * Math.min(1, amount / capacity))],
      }));
      const [[x, y], [right]] = [plot.coord([span[0], nodes.length - 1 - row]), plot.coord([span[1], 0])];
      const shape = { x, y: y - rowPixels / 2, width: right - x, height: rowPixels - (rowPixels > 6 ? 1 : 0) };
      return { type: 'rect', shape, style: { fill: { type: 'linear', x: 0, y: 0, x2: 1, y2: 0, colorStops } } };
    };
    const describe = (row: number): [string, ...kit.TooltipRow[]] => [
      nodes[row]!.name,
      { label: nodes[row]!.detail ?? '' },
      { label: 'Mean', value: kit.formatAmount(unit, mean(loads[row]!)) },
      { label: 'Highest', value: kit.formatAmount(unit, highest(loads[row]!)) },
    ];

    const labelPixels = kit.labelPixels(this.chart, this.names);
    kit.draw(this.chart, {
      grid: { left: labelPixels + 12, right: 16, top: 20, bottom: 24, outerBoundsMode: 'none' },
      xAxis: kit.timeAxis(clock, span, this.chart.getWidth() - labelPixels),
      yAxis: kit.nameAxis(this.names, labelPixels, rowPixels),
      tooltip: kit.tooltip<{ dataIndex: number }>('item', ({ dataIndex }) => describe(dataIndex)),
      series: [kit.shapes('rows', [...nodes.keys()], rowShape), kit.rules([kit.nowRule(clock, 'now')])],
    });
  }
}

/** A slider over the whole span, which shows all nodes' load and picks the part that the charts show. */
export class Zoom {
  readonly root = element('div', 'chart zoom');
  private chart?: kit.Chart;
  private percents = { start: 0, end: 100 };
  private readonly onChange: () => void;

  constructor(onChange: () => void) {
    this.onChange = onChange;
  }

  /** Returns the part of `span` that the reader has picked. */
  show(nodes: readonly NodeTimeline[], { clock, span, resource }: Viewport): kit.Span {
    if (!this.chart) {
      this.chart = kit.createChart(this.root);
      this.chart.on('datazoom', (event) => {
        const { start, end } = event as { start: number; end: number };
        this.percents = { start, end };
        this.onChange();
      });
    }
    const at = (percent: number): number => span[0] + ((span[1] - span[0]) * percent) / 100;
    const picked: kit.Span = [at(this.percents.start), at(this.percents.end)];
    // Drawing would take the handle out of the reader's hand.
    if (this.root.matches(':active')) return picked;
    const edges = evenEdges(...span, 200);
    const curves = nodes.flatMap((node) => node.bookings.map((booking) => booking.curve));
    const data = totalOver(edges, curves, resource).map((total, slot) => [edges[slot], total]);
    const shadow = (name: string): object => ({
      lineStyle: { opacity: 0 },
      areaStyle: { color: kit.colour(name), opacity: 0.35 },
    });
    kit.draw(this.chart, {
      xAxis: { show: false, min: span[0], max: span[1] },
      yAxis: { show: false },
      series: [{ id: 'total', type: 'line', symbol: 'none', lineStyle: { opacity: 0 }, data }],
      dataZoom: {
        type: 'slider',
        ...this.percents,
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
    return picked;
  }
}
