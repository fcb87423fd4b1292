import { takeAlone } from './alone.ts';
import { Booking } from './booking.ts';
import type { Demand } from './demand.ts';
import type { Obstacle, Timeline } from './timeline.ts';

/** A place where tests can run. */
export interface Site {
  timeline: Timeline;
  /** It gets a test only when no other site has room for it now. */
  readonly draining: boolean;
}

/** A test that looks for a place. */
export interface Seeker<S extends Site> {
  id: string;
  /** What it asks of a site. Without one: of any site, which differs only in its forecast. */
  demand(site?: S): Demand;
  /** What running there costs it, against other sites. */
  costSeconds?(site: S): number;
  /** Whether it may have this site to itself although its forecast does not fit. */
  mayRunAlone(site: S): boolean;
}

export interface Placement<S extends Site> {
  site: S;
  /** Not yet on the site's timeline. */
  booking: Booking;
  costSeconds: number;
}

export interface Attempt<S extends Site> {
  /** Best first. */
  placements: Placement<S>[];
  /** What was in the way, on the most promising site where something was. */
  obstacle?: Obstacle;
  site?: S;
  /** The sites whose timelines were consulted. */
  checked: S[];
}

/** How many sites of each kind have their timelines consulted. This is what keeps a large cluster cheap. */
const SHORTLIST = 3;
/** Up to this strain a busy node costs no speed worth spreading out for. */
const EASY_STRAIN = 0.2;
/** The share of a test's length that a full strain is taken to cost. */
const STRAIN_COST = 0.05;
/** A site is likely to fit a test if the test's peak does, beside this multiple of the others' mean. */
const SNUG_MARGIN = 1.2;
const OVERSIZE = 1.25;

function spareCores({ timeline }: Site): number {
  return timeline.capacity.allocatable.cpuCores - timeline.summary().meanCores;
}

/** A timeline counts no run above its node's cores, so it cannot tell that a test needs a larger node. */
export function outgrows(peakCores: number, nodeCores: number): boolean {
  return peakCores > OVERSIZE * nodeCores;
}

function wouldCrawl({ demand }: Booking, { timeline }: Site): boolean {
  return outgrows(Math.min(demand.forecast.peakCores, demand.limitCores), timeline.capacity.allocatable.cpuCores);
}

/** Keeps the few sites with the lowest scores, the lowest first. */
class Lowest<S> {
  readonly sites: S[] = [];
  private readonly scores: number[] = [];
  private readonly count: number;

  constructor(count = SHORTLIST) {
    this.count = count;
  }

  offer(site: S, score: number): void {
    const { sites, scores, count } = this;
    if (scores.length === count && score >= scores[count - 1]!) return;
    let index = Math.min(scores.length, count - 1);
    for (; index > 0 && scores[index - 1]! > score; index--) {
      scores[index] = scores[index - 1]!;
      sites[index] = sites[index - 1]!;
    }
    scores[index] = score;
    sites[index] = site;
  }
}

/** Puts a draining site behind all others in a shortlist. */
const DRAINING_CORES = 1e6;

/** From totals alone: the emptiest sites, the busiest that clearly have room, and those that the test prefers. */
function shortlist<S extends Site>(seeker: Seeker<S>, sites: Iterable<S>, attempt: Attempt<S>): Set<S> {
  const probe = new Booking(seeker.id, seeker.demand(), 'held', 0);
  const { peakCores } = probe.demand.forecast;
  const emptiest = new Lowest<S>(2 * SHORTLIST);
  const [snuggest, cheapest] = [new Lowest<S>(), new Lowest<S>()];
  let mostSpare = -Infinity;
  for (const site of sites) {
    const { timeline } = site;
    const spare = spareCores(site);
    const shortage = timeline.shortage(probe);
    if (shortage && !(timeline.summary().heldBookings === 0 && seeker.mayRunAlone(site))) {
      if (spare > mostSpare) [mostSpare, attempt.obstacle, attempt.site] = [spare, shortage, site];
      continue;
    }
    if (wouldCrawl(probe, site) && !seeker.mayRunAlone(site)) continue;
    const { meanCores } = timeline.summary();
    emptiest.offer(site, -spare);
    if (spare - (SNUG_MARGIN - 1) * meanCores >= peakCores)
      snuggest.offer(site, spare + (site.draining ? DRAINING_CORES : 0));
    if (seeker.costSeconds) cheapest.offer(site, seeker.costSeconds(site) - spare / DRAINING_CORES);
  }
  return new Set([
    ...emptiest.sites.slice(0, 2 * SHORTLIST - snuggest.sites.length),
    ...snuggest.sites,
    ...cheapest.sites,
  ]);
}

function comparePlacements<S extends Site>(a: Placement<S>, b: Placement<S>): number {
  const busier = spareCores(a.site) - spareCores(b.site);
  // Spreading over draining sites would keep them all alive.
  if (a.site.draining && b.site.draining) return busier;
  return a.booking.startSeconds + a.costSeconds - (b.booking.startSeconds + b.costSeconds) || busier;
}

/** Where a test can start at once. Draining sites are a last resort, and the empty ones among them the very last. */
export function placeNow<S extends Site>(seeker: Seeker<S>, sites: Iterable<S>, nowSeconds: number): Attempt<S> {
  const [kept, draining, drained]: [S[], S[], S[]] = [[], [], []];
  for (const site of sites) (!site.draining ? kept : site.timeline.bookings.size > 0 ? draining : drained).push(site);
  let attempt = placeAmong(seeker, kept, nowSeconds);
  for (const others of [draining, drained]) {
    if (attempt.placements.length > 0 || others.length === 0) continue;
    const { checked } = attempt;
    attempt = placeAmong(seeker, others, nowSeconds);
    attempt.checked.push(...checked);
  }
  return attempt;
}

/** Among sites that cost the test no speed, the busiest comes first. */
function placeAmong<S extends Site>(seeker: Seeker<S>, sites: Iterable<S>, nowSeconds: number): Attempt<S> {
  const attempt: Attempt<S> = { placements: [], checked: [] };
  let blocked = false;
  for (const site of shortlist(seeker, sites, attempt)) {
    const booking = new Booking(seeker.id, seeker.demand(site), 'held', nowSeconds);
    const { durationSeconds } = booking.demand.forecast;
    // After a long wait it may take a node that is too small for it, but not while a larger one has room.
    const preference = (seeker.costSeconds?.(site) ?? 0) + (wouldCrawl(booking, site) ? durationSeconds : 0);
    const fit = site.timeline.check(booking, nowSeconds);
    attempt.checked.push(site);
    if (typeof fit === 'number') {
      const slowing = Math.max(0, fit - EASY_STRAIN) * STRAIN_COST * durationSeconds;
      attempt.placements.push({ site, booking, costSeconds: preference + slowing });
    } else if (
      site.timeline.isVacantFor(booking, nowSeconds) &&
      seeker.mayRunAlone(site) &&
      takeAlone(site.timeline, booking)
    ) {
      attempt.placements.push({
        site,
        booking,
        costSeconds: preference + durationSeconds / Math.max(1, spareCores(site)),
      });
    } else if (!blocked) {
      [blocked, attempt.obstacle, attempt.site] = [true, fit, site];
    }
  }
  attempt.placements.sort(comparePlacements);
  return attempt;
}

export interface Window {
  /** A `held` booking needs its requests and memory from now on, a `reserved` one only from its start. */
  state: 'held' | 'reserved';
  fromSeconds: number;
  latestSeconds: number;
}

/** The soonest start within a window, on the few sites that look best and on `favourite`. */
export function placeLater<S extends Site>(
  seeker: Seeker<S>,
  sites: Iterable<S>,
  { state, fromSeconds, latestSeconds }: Window,
  nowSeconds: number,
  favourite?: S,
): Placement<S> | undefined {
  const probe = new Booking(seeker.id, seeker.demand(), state, fromSeconds);
  const promising = new Lowest<S>();
  for (const site of sites) {
    if (state === 'held' && site.timeline.shortage(probe)) continue;
    if ((site.timeline.isTooSmallFor(probe) || wouldCrawl(probe, site)) && !seeker.mayRunAlone(site)) continue;
    const taken = state === 'reserved' ? site.timeline.summary().reservedCores : 0;
    promising.offer(site, site === favourite ? -Infinity : taken - spareCores(site));
  }
  let best: Placement<S> | undefined;
  for (const site of promising.sites) {
    const booking = new Booking(seeker.id, seeker.demand(site), state, fromSeconds);
    const costSeconds = seeker.costSeconds?.(site) ?? 0;
    const toBeat = best ? best.booking.startSeconds + best.costSeconds - costSeconds : Infinity;
    if (!site.timeline.postpone(booking, nowSeconds, Math.min(latestSeconds, toBeat))) {
      // It fits nowhere on this timeline, so it has to wait until the node has drained.
      booking.startSeconds = Math.max(fromSeconds, site.timeline.drainedSeconds(nowSeconds));
      const drains = state === 'reserved' && booking.startSeconds <= latestSeconds;
      const guessed = [...site.timeline.bookings].some(({ demand }) => !demand.forecast.learned);
      if (!drains || !(guessed || seeker.mayRunAlone(site)) || !takeAlone(site.timeline, booking)) continue;
    }
    if (booking.startSeconds < toBeat) best = { site, booking, costSeconds };
  }
  return best;
}
