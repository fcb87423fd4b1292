// The Nodes tab: each node's forecasts, stacked.
import type { Booking as Claim } from '../../planner/booking.ts';
import type { Shifted } from '../../planner/shift.ts';
import { clamp, groupBy, median, sum } from '../../profile/statistics.ts';
import { evenEdges, totalOver } from '../curves.ts';
import type { Booking, Curve, Figure, NodeTimeline, Section } from '../model.ts';
import { byName } from '../search.ts';
import { humanBytes, humanCores, humanCount, humanNumber, humanPercent } from '../units.ts';
import { scopedName, MEMORY_SECONDS, type Scene, type Tracked } from './picture.ts';
import { isWaiting } from './queue.ts';

type Span = [fromSeconds: number, toSeconds: number];

/** How far the charts reach either side of now: the first of these that holds a typical test. */
const REACH_SECONDS = [60, 120, 300, 600, 1200, 1800, MEMORY_SECONDS];
const MAX_STEPS = 240;
const SAMPLE_BUDGET = 200_000;

function spanOf(pods: readonly Tracked[], nowSeconds: number): Span {
  const lengths = pods.flatMap(({ booking }) =>
    booking?.demand.forecast.learned ? booking.demand.forecast.durationSeconds : [],
  );
  const wantedSeconds = lengths.length > 0 ? 1.2 * median(lengths) : 300;
  const reachSeconds = REACH_SECONDS.find((seconds) => seconds >= wantedSeconds) ?? MEMORY_SECONDS;
  return [nowSeconds - reachSeconds, nowSeconds + reachSeconds];
}

/** Reads a forecast at rising times, counted from now. */
function readerOf({ curve, offsetSeconds }: Shifted): (seconds: number) => number | undefined {
  let step = 0;
  return (seconds) => {
    while (step < curve.mean.length && curve.edges[step + 1]! + offsetSeconds <= seconds) step++;
    return curve.mean[step];
  };
}

/** Up to now, the forecast that the test started with; from now on, what is expected of it at present. */
function curveOf(
  { view }: Tracked,
  claim: Claim,
  [from, to]: Span,
  steps: number,
  nowSeconds: number,
): Curve | undefined {
  const ended = view.phase === 'ended';
  if (ended && view.startedSeconds === undefined) return undefined;
  const { forecast, limitCores, peakMemoryBytes } = claim.demand;
  const zeroSeconds = view.startedSeconds ?? nowSeconds - claim.ageSeconds(nowSeconds);
  const endSeconds = ended ? (view.endedSeconds ?? zeroSeconds) : forecast.learned ? claim.endSeconds(nowSeconds) : to;
  const [startSeconds, stopSeconds] = [Math.max(from, zeroSeconds), Math.min(to, endSeconds)];
  if (stopSeconds <= startSeconds) return undefined;

  const past = readerOf({ curve: forecast.curve, offsetSeconds: zeroSeconds - nowSeconds });
  const future = ended ? past : readerOf(claim.future(nowSeconds));
  const count = Math.ceil((steps * (stopSeconds - startSeconds)) / (to - from));
  const stepSeconds = (stopSeconds - startSeconds) / count;
  const cpuCores = Array.from({ length: count }, (_, step) => {
    const seconds = startSeconds + (step + 0.5) * stepSeconds - nowSeconds;
    return Math.min(limitCores, (seconds < 0 ? past(seconds) : future(seconds)) ?? forecast.meanCores);
  });
  const memoryBytes = cpuCores.map(() => Math.max(peakMemoryBytes, claim.memoryBytes));
  return { startSeconds, stepSeconds, cpuCores, memoryBytes };
}

/** Pods that are no tests count at their requests, as one grey layer. */
function othersOf(pods: readonly Tracked[], [from, to]: Span): Booking[] {
  const curves = pods.flatMap(({ view, booking }): Curve[] => {
    const startSeconds = Math.max(from, view.boundSeconds ?? from);
    const stepSeconds = (view.phase === 'ended' ? (view.endedSeconds ?? from) : to) - startSeconds;
    if (booking || view.node === undefined || stepSeconds <= 0) return [];
    return [
      { startSeconds, stepSeconds, cpuCores: [view.requests.cpuCores], memoryBytes: [view.requests.memoryBytes] },
    ];
  });
  if (curves.length === 0) return [];
  const edges = evenEdges(from, to, curves.every((curve) => curve.stepSeconds === to - from) ? 1 : MAX_STEPS / 4);
  const [cpuCores, memoryBytes] = [totalOver(edges, curves, 'cpuCores'), totalOver(edges, curves, 'memoryBytes')];
  const curve = { startSeconds: from, stepSeconds: edges[1]! - from, cpuCores, memoryBytes };
  return [{ name: `${humanCount(curves.length, 'other pod')}, by requests`, curve }];
}

function timelineOf(scene: Scene, name: string, pods: readonly Tracked[], span: Span, steps: number): NodeTimeline {
  const { picture, nowSeconds } = scene;
  const node = picture.nodes.get(name);
  const tests = pods.flatMap((tracked): Booking[] => {
    const { view, booking } = tracked;
    const curve = booking && curveOf(tracked, booking, span, steps, nowSeconds);
    if (!curve) return [];
    const waitingSinceSeconds =
      view.role === 'managed' && curve.startSeconds > span[0] ? view.createdSeconds : undefined;
    const test = scopedName(scene, view.namespace, view.profileKey ?? view.name);
    return [{ name: scopedName(scene, view.namespace, view.name), test, curve, waitingSinceSeconds }];
  });
  const count = (phase: string): number => pods.filter(({ view, booking }) => booking && view.phase === phase).length;
  const queued = pods.filter(({ view }) => view.node === undefined).length;
  const detail = [
    node && `${humanCores(node.allocatable.cpuCores)}, ${humanBytes(node.allocatable.memoryBytes)}`,
    node && node.pool !== 'default' && `pool ${node.pool}`,
    node && !node.schedulable && 'takes no new pods',
    `${count('running')} running`,
    count('bound') > 0 && `${count('bound')} about to start`,
    queued > 0 && `${queued} queued for it`,
  ];
  const { aggregate, thresholdPercent } = picture.planner;
  return {
    name,
    detail: detail.filter(Boolean).join(' · '),
    capacity: node?.allocatable,
    thresholdShare: aggregate === 'Forecast' ? undefined : thresholdPercent / 100,
    bookings: [...othersOf(pods, span), ...tests],
    observed: picture.observed.get(name)?.filter(({ atSeconds }) => atSeconds >= span[0]),
  };
}

function figuresOf(
  { nowSeconds, wholeCluster }: Scene,
  pods: readonly Tracked[],
  nodes: readonly NodeTimeline[],
): Figure[] {
  const running = pods.filter(({ view, booking }) => booking && view.phase === 'running');
  const waiting = pods.filter(({ view }) => isWaiting(view));
  const curves = nodes.flatMap((node) => node.bookings.map((booking) => booking.curve));
  const forecastCores = totalOver([nowSeconds, nowSeconds + 1], curves, 'cpuCores')[0]!;
  const capacityCores = sum(nodes.map((node) => node.capacity?.cpuCores ?? 0));
  const sumOf = (key: 'declared' | 'requests'): number => sum(running.map(({ view }) => view[key].cpuCores));
  const busy = new Set(running.map(({ view }) => view.node)).size;
  return [
    { label: 'Tests running', value: humanNumber(running.length), detail: `on ${humanCount(busy, 'node')}` },
    {
      label: 'Tests waiting',
      value: humanNumber(waiting.length),
      detail: `${waiting.filter(({ view }) => view.initGate === 'closed' && view.node).length} at an init gate`,
    },
    {
      label: 'Forecast now',
      value: humanCores(forecastCores),
      detail:
        wholeCluster && capacityCores > 0
          ? `${humanPercent(forecastCores / capacityCores)} of ${humanNumber(capacityCores)} allocatable`
          : undefined,
    },
    {
      label: 'Running tests declared',
      value: humanCores(sumOf('declared')),
      detail: `and now request ${humanNumber(sumOf('requests'))}`,
    },
  ];
}

export function nodeSections(scene: Scene): Section[] {
  const { picture, nowSeconds, wholeCluster } = scene;
  const all = picture.allPods();
  const span = spanOf(all, nowSeconds);
  const pods = all.filter(({ view }) => view.phase !== 'ended' || (view.endedSeconds ?? 0) > span[0]);
  const byNode = groupBy(pods, ({ view }) => view.node ?? (isWaiting(view) ? view.wait?.node : undefined));
  const names = new Set([...(wholeCluster ? picture.nodes.keys() : []), ...pods.map(({ view }) => view.node)]);
  const steps = clamp(Math.floor(SAMPLE_BUDGET / (pods.length || 1)), 24, MAX_STEPS);
  const nodes = [...names]
    .filter((name) => name !== undefined)
    .sort(byName)
    .map((name) => timelineOf(scene, name, byNode.get(name) ?? [], span, steps));
  return [
    { kind: 'figures', title: '', figures: figuresOf(scene, pods, nodes) },
    {
      kind: 'nodes',
      title: 'Forecasts by node',
      notes: nodes.length > 0 ? [] : ['No pod in sight is on a node.'],
      nodes,
      span,
    },
  ];
}
