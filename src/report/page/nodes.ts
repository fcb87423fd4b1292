import { highest, lowest } from '../../profile/statistics.ts';
import { endOf, type Resource } from '../curves.ts';
import type { NodeTimeline } from '../model.ts';
import { Cards, Filter } from './cards.ts';
import { type Clock, colourOfTest, resourceSwitcher, type Span } from './chart.ts';
import { element, legend, setContent, swatch } from './dom.ts';
import { drawNode, hasWaited, type Viewport } from './node-chart.ts';
import { Heatmap, Zoom } from './overview.ts';
import type { SectionOf, View } from './view.ts';

const HEATMAP_FROM_NODES = 7;
const MAX_TESTS_IN_LEGEND = 12;

function spanOf(nodes: readonly NodeTimeline[]): Span {
  const bookings = nodes.flatMap((node) => node.bookings);
  if (bookings.length === 0) return [0, 60];
  const from = lowest(bookings.map(({ waitingSinceSeconds, curve }) => waitingSinceSeconds ?? curve.startSeconds));
  return [from, Math.max(from + 1, highest(bookings.map(({ curve }) => endOf(curve))))];
}

function legendOf(nodes: readonly NodeTimeline[], { nowSeconds }: Clock): HTMLElement[] {
  const bookings = nodes.flatMap((node) => node.bookings);
  const tests = [...new Set(bookings.flatMap((booking) => booking.test ?? []))].sort();
  const testKeys = tests.map((test) => element('span', '', swatch(colourOfTest(test)), test));
  return [
    ...(tests.length <= MAX_TESTS_IN_LEGEND ? testKeys : legend([['tests', `${tests.length} tests`]])),
    ...legend([
      bookings.some((booking) => booking.test === undefined) && ['other', 'other pods'],
      nodes.some((node) => node.observed?.length) && ['observed', 'observed'],
      nodes.some((node) => node.capacity) && ['capacity', 'capacity'],
      nodes.some((node) => node.thresholdShare) && ['threshold', 'threshold'],
      bookings.some(hasWaited) && ['wait', 'wait'],
      nowSeconds !== undefined && ['now', 'now'],
    ]),
  ];
}

export function nodesView(): View<'nodes'> {
  let last: [SectionOf<'nodes'>, Clock];
  let resource: Resource = 'cpuCores';
  let view: Viewport;
  const redraw = (): void => show(...last);
  const cards = new Cards<NodeTimeline>({
    className: 'nodes',
    heightPixels: () => (last[0].nodes.length <= 2 ? 260 : 190),
    draw: (chart, node) => drawNode(chart, node, view),
  });
  const filter = new Filter('Filter by node, pod or test', redraw);
  const heatmap = new Heatmap((name) => cards.reveal(name));
  const zoom = new Zoom(redraw);
  const keys = element('div', 'legend');
  const resources = resourceSwitcher((chosen) => {
    resource = chosen;
    redraw();
  });
  const overviewHint = element(
    'span',
    'muted',
    'The stronger the colour, the fuller the node. Click a row to go to it.',
  );
  const overview = element('div', 'card', element('header', '', element('h3', '', 'All nodes'), overviewHint));
  overview.append(heatmap.root);
  const root = element(
    'div',
    'stack',
    element('div', 'toolbar', resources, filter.root, element('span', 'muted', 'Zoom'), zoom.root),
  );
  root.append(overview, keys, cards.root);

  function show(section: SectionOf<'nodes'>, clock: Clock): void {
    last = [section, clock];
    root.hidden = section.nodes.length === 0;
    const nodes = filter.apply(section.nodes, (node) => [
      node.name,
      node.detail,
      ...node.bookings.flatMap((booking) => [booking.name, booking.test]),
    ]);
    resources.hidden = !section.nodes.some((node) => node.bookings.some(({ curve }) => curve.memoryBytes.length > 0));
    overview.hidden = nodes.length < HEATMAP_FROM_NODES;
    setContent(keys, legendOf(section.nodes, clock));
    const unit = section.inPercent ? 'percent' : resource;
    const whole: Viewport = { clock, resource, unit, span: section.span ?? spanOf(section.nodes) };
    view = root.hidden ? whole : { ...whole, span: zoom.show(nodes, whole) };
    if (!overview.hidden) heatmap.show(nodes, view);
    cards.show(nodes);
  }
  return { root, show };
}
