import { groupBy, highest } from '../../profile/statistics.ts';
import { edgesFor, endOf, evenEdges, meansOver, type Resource, slotAt, totalOver } from '../curves.ts';
import type { Booking, NodeTimeline } from '../model.ts';
import { humanDuration } from '../units.ts';
import * as kit from './chart.ts';

export interface Viewport {
  clock: kit.Clock;
  span: kit.Span;
  resource: Resource;
  unit: kit.Unit;
}

/** A booking's place in the stack, in each slot from `first` on. */
interface Layer {
  booking: Booking;
  first: number;
  bottoms: number[];
  amounts: number[];
}

const WAIT_LANES = 4;
const WAIT_LANE_PIXELS = 5;
const TOOLTIP_ROWS = 12;
/** With more runs than this in sight, single ones are slivers, and each test gets one band. */
const MAX_BANDS = 80;
const MAX_WAITS = 40;

/** Pods of no test lie at the bottom, and the rest in the order of their starts. */
function stack(bookings: readonly Booking[], edges: number[], resource: Resource): [Layer[], totals: number[]] {
  const totals = edges.slice(1).map(() => 0);
  const layers = bookings
    .toSorted(
      (a, b) => Number(Boolean(a.test)) - Number(Boolean(b.test)) || a.curve.startSeconds - b.curve.startSeconds,
    )
    .map((booking) => {
      const { first, means: amounts } = meansOver(edges, booking.curve, resource);
      const bottoms = totals.slice(first, first + amounts.length);
      amounts.forEach((amount, index) => (totals[first + index]! += amount));
      return { booking, first, bottoms, amounts };
    });
  return [layers.filter((layer) => layer.amounts.length > 0), totals];
}

function byTest(bookings: readonly Booking[], [from, to]: kit.Span, slots: number): Booking[] {
  const edges = evenEdges(from, to, slots);
  const tests = [...groupBy(bookings, (booking) => booking.test)].sort(([a = ''], [b = '']) => a.localeCompare(b));
  return tests.map(([test, own]) => {
    const curves = own.map((booking) => booking.curve);
    const [cpuCores, memoryBytes] = [totalOver(edges, curves, 'cpuCores'), totalOver(edges, curves, 'memoryBytes')];
    const curve = { startSeconds: from, stepSeconds: (to - from) / slots, cpuCores, memoryBytes };
    return { name: test ?? 'other pods', test, curve };
  });
}

function layerShape({ booking, first, bottoms, amounts }: Layer, edges: number[], plot: kit.Plot): object {
  const outline = (heights: number[]): number[][] =>
    heights.flatMap((height, index) => [0, 1].map((side) => plot.coord([edges[first + index + side]!, height])));
  const points = [...outline(bottoms.map((bottom, index) => bottom + amounts[index]!)), ...outline(bottoms).reverse()];
  const style = { fill: kit.colourOfTest(booking.test), opacity: 0.85, stroke: kit.colour('card'), lineWidth: 0.5 };
  return { type: 'polygon', silent: true, shape: { points }, style };
}

/** A dotted line above the plot, which ends in a dot where the test starts. */
function waitShape(booking: Booking, lane: number, [from, to]: kit.Span, plot: kit.Plot): object {
  const [x1] = plot.coord([Math.max(from, booking.waitingSinceSeconds!), 0]);
  const [x2] = plot.coord([Math.min(to, booking.curve.startSeconds), 0]);
  const y = 7 + lane * WAIT_LANE_PIXELS;
  const paint = kit.colourOfTest(booking.test);
  const children = [
    { type: 'line', shape: { x1, x2, y1: y, y2: y }, style: { stroke: paint, lineWidth: 2, lineDash: [2, 2] } },
    { type: 'circle', shape: { cx: x2, cy: y, r: 2.5 }, style: { fill: paint } },
  ];
  return { type: 'group', silent: true, children };
}

export function hasWaited({ waitingSinceSeconds, curve }: Booking): boolean {
  return waitingSinceSeconds !== undefined && waitingSinceSeconds < curve.startSeconds;
}

function capped(rows: kit.TooltipRow[], limit: number, what: string): kit.TooltipRow[] {
  return rows.length > limit ? [...rows.slice(0, limit), { label: `and ${rows.length - limit} more ${what}` }] : rows;
}

export function drawNode(chart: kit.Chart, node: NodeTimeline, { clock, span, resource, unit }: Viewport): void {
  const [from, to] = span;
  const slots = Math.max(50, Math.round(chart.getWidth() / 2));
  const inSight = node.bookings.filter(({ curve }) => curve.startSeconds < to && endOf(curve) > from);
  const crowded = inSight.length > MAX_BANDS;
  const bands = crowded ? byTest(inSight, span, Math.round(slots / 3)) : inSight;
  const edges = edgesFor(
    bands.map((band) => band.curve),
    span,
    slots,
  );
  const [layers, totals] = stack(bands, edges, resource);
  const waits = node.bookings.filter(
    (booking) => hasWaited(booking) && booking.waitingSinceSeconds! < to && booking.curve.startSeconds > from,
  );
  const observed = (node.observed ?? []).filter(({ atSeconds }) => atSeconds >= from && atSeconds <= to);
  const capacity = node.capacity?.[resource];
  const format = (amount: number): string => kit.formatAmount(unit, amount);

  const describe = (seconds: number): [string, ...(kit.TooltipRow | false)[]] => {
    const slot = slotAt(edges, seconds);
    const running = layers.toReversed().flatMap(({ booking, first, amounts }) => {
      const amount = amounts[slot - first];
      if (amount === undefined || (crowded && amount === 0)) return [];
      return [{ label: booking.name, value: format(amount), colour: kit.colourOfTest(booking.test) }];
    });
    const waiting = waits
      .filter(({ waitingSinceSeconds, curve }) => waitingSinceSeconds! <= seconds && seconds < curve.startSeconds)
      .map(({ name, waitingSinceSeconds, curve }) => ({
        label: name,
        value: `waits ${humanDuration(curve.startSeconds - waitingSinceSeconds!)}`,
      }));
    const seen = observed.some((sample) => sample.atSeconds <= seconds)
      ? observed.find((sample) => sample.atSeconds >= seconds)?.[resource]
      : undefined;
    return [
      kit.formatTime(clock, seconds),
      { label: 'Total', value: format(totals[slot]!) + (capacity ? ` of ${format(capacity)}` : '') },
      typeof seen === 'number' && { label: 'Observed', value: format(seen) },
      ...capped(running, TOOLTIP_ROWS, 'running'),
      ...capped(waiting, WAIT_LANES, 'waiting'),
    ];
  };

  const top = highest([capacity ?? 0, ...totals, ...observed.map((sample) => sample[resource] ?? 0)]);
  kit.draw(chart, {
    grid: { left: unit === 'memoryBytes' ? 58 : 38, right: 16, top: 7 + WAIT_LANES * WAIT_LANE_PIXELS, bottom: 24 },
    xAxis: kit.timeAxis(clock, span, chart.getWidth()),
    yAxis: kit.amountAxis(unit, top),
    tooltip: kit.tooltip<{ axisValue: number }[]>('axis', ([point]) => describe(point!.axisValue)),
    series: [
      kit.shapes('bookings', layers, (layer, plot) => layerShape(layer, edges, plot)),
      kit.shapes('waits', waits.length > MAX_WAITS ? [] : [...waits.entries()], ([index, wait], plot) =>
        waitShape(wait, index % WAIT_LANES, span, plot),
      ),
      // Unseen: it gives the tooltip a point in every slot.
      {
        id: 'slots',
        type: 'line',
        symbol: 'none',
        lineStyle: { opacity: 0 },
        data: totals.map((total, slot) => [(edges[slot]! + edges[slot + 1]!) / 2, total]),
      },
      {
        id: 'observed',
        type: 'line',
        z: 4,
        symbol: 'circle',
        symbolSize: 4,
        showSymbol: observed.length < 3,
        color: kit.colour('text'),
        lineStyle: { width: 1.6 },
        data: observed.map((sample) => [sample.atSeconds, sample[resource]]),
      },
      kit.rules([
        capacity !== undefined && {
          at: { yAxis: capacity },
          colour: 'bad',
          label: unit === 'percent' ? undefined : format(capacity),
        },
        capacity !== undefined &&
          node.thresholdShare !== undefined && {
            at: { yAxis: capacity * node.thresholdShare },
            colour: 'muted',
            type: 'dotted',
          },
        kit.nowRule(clock),
      ]),
    ],
  });
}
