import type { V1Pod } from '@kubernetes/client-node';
import type { PlannerSettings } from '../../api/settings/planner.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { PodSample } from '../../api/usage.ts';
import { Booking } from '../../planner/booking.ts';
import { type Demand, Demands } from '../../planner/demand.ts';
import { type Account, type Accounting, accountOf } from '../../pods/accounts.ts';
import { queryOf } from '../../pods/query.ts';
import type { NodeView, PodView } from '../../pods/views.ts';
import { ProfileLibrary } from '../../profile/library.ts';
import type { Profile } from '../../profile/run.ts';
import type { Observation } from '../model.ts';
import { matches } from '../search.ts';

/** How long deleted pods and observations are remembered. */
export const MEMORY_SECONDS = 3600;
const MAX_DELETED_PODS = 20_000;
/** A line is not drawn across a longer silence. */
const MAX_SILENCE_SECONDS = 90;

export interface Tracked {
  pod: V1Pod;
  view: PodView;
  /** For a test with a node: the planner's own forecast of it. */
  booking?: Booking;
  sampledSeconds?: number;
}

/** What the reader may see of a cluster, and has seen of it lately. It decides nothing: the plan is read off the pods. */
export class Picture {
  readonly planner: PlannerSettings;
  readonly nodes = new Map<string, NodeView>();
  /** By uid. */
  readonly pods = new Map<string, Tracked>();
  readonly testRuns = new Map<string, TestRun>();
  /** By namespace and object name. */
  readonly profiles = new Map<string, Profile>();
  readonly library = new ProfileLibrary();
  /** By node, oldest first. */
  readonly observed = new Map<string, Observation[]>();
  /** Tests' pods, in the order of their deletion. */
  private readonly deleted = new Map<string, Tracked & { deletedSeconds: number; account: Account }>();
  private readonly demands: Demands;
  private readonly accounting: Accounting;

  constructor(planner: PlannerSettings, surroundings: Omit<Accounting, 'library'> = {}) {
    this.planner = planner;
    this.demands = new Demands(planner);
    this.accounting = { ...surroundings, library: this.library };
  }

  setProfile(name: string, profile: Profile | undefined): void {
    const before = this.profiles.get(name);
    if (before) this.library.delete(before.namespace, before.key);
    if (!profile) return void this.profiles.delete(name);
    this.profiles.set(name, profile);
    this.library.set(profile);
  }

  demandOf(view: PodView): Demand {
    const query = queryOf(view, this.nodes.get(view.node ?? '')?.nodeClass);
    return this.demands.of(view, query && this.library.evidence(query));
  }

  setPod(pod: V1Pod, view: PodView): void {
    const tracked: Tracked = { ...this.pods.get(view.uid), pod, view };
    this.pods.set(view.uid, tracked);
    if (view.role === 'other' || view.node === undefined) return void (tracked.booking = undefined);
    const booking = (tracked.booking ??= new Booking(view.uid, this.demandOf(view), 'held', 0));
    booking.state = view.startedSeconds === undefined ? 'held' : 'running';
    booking.startSeconds =
      view.startedSeconds ?? view.openedSeconds ?? view.plannedStartSeconds ?? view.boundSeconds ?? 0;
  }

  removePod(uid: string, nowSeconds: number): void {
    const tracked = this.pods.get(uid);
    this.pods.delete(uid);
    if (!tracked || tracked.view.role === 'other') return;
    const view: PodView = { ...tracked.view, phase: 'ended', endedSeconds: tracked.view.endedSeconds ?? nowSeconds };
    const account = accountOf(tracked.pod, view, this.accounting, nowSeconds, true);
    this.deleted.set(uid, { ...tracked, view, account, deletedSeconds: nowSeconds });
    for (const [oldest, { deletedSeconds }] of this.deleted) {
      if (this.deleted.size <= MAX_DELETED_PODS && deletedSeconds > nowSeconds - MEMORY_SECONDS) break;
      this.deleted.delete(oldest);
    }
  }

  /** Those that exist, and the tests among those lately deleted. */
  allPods(): Tracked[] {
    return [...this.deleted.values(), ...this.pods.values()];
  }

  accounts(nowSeconds: number): Account[] {
    const tests = [...this.pods.values()].filter(({ view }) => view.role !== 'other');
    return [
      ...[...this.deleted.values()].map(({ account }) => account),
      ...tests.map(({ pod, view }) => accountOf(pod, view, this.accounting, nowSeconds)),
    ];
  }

  /** Lets a running test's forecast follow its usage, as the planner's does. */
  samplePod({ uid, fromSeconds, toSeconds, cpuCores, memoryBytes }: PodSample): void {
    const tracked = this.pods.get(uid);
    const startedSeconds = tracked?.view.startedSeconds;
    if (!tracked?.booking || startedSeconds === undefined || toSeconds <= (tracked.sampledSeconds ?? 0)) return;
    tracked.sampledSeconds = toSeconds;
    if (cpuCores !== undefined)
      tracked.booking.observe(fromSeconds - startedSeconds, toSeconds - startedSeconds, cpuCores);
    if (memoryBytes !== undefined) tracked.booking.observeMemory(memoryBytes);
  }

  observe(node: string, observation: Observation): void {
    const line = this.observed.get(node) ?? [];
    const lastSeconds = line.at(-1)?.atSeconds ?? -Infinity;
    if (observation.atSeconds <= lastSeconds) return;
    if (line.length > 0 && observation.atSeconds - lastSeconds > MAX_SILENCE_SECONDS)
      line.push({ atSeconds: lastSeconds + 1, cpuCores: null, memoryBytes: null });
    this.observed.set(node, [...line, observation]);
  }

  forgetObservations(nowSeconds: number): void {
    for (const [node, line] of this.observed) {
      const kept = line.filter(({ atSeconds }) => atSeconds > nowSeconds - MEMORY_SECONDS);
      if (kept.length > 0) this.observed.set(node, kept);
      else this.observed.delete(node);
    }
  }
}

/** What every tab is drawn from. */
export interface Scene {
  picture: Picture;
  nowSeconds: number;
  /** Whether the pods of every namespace are in sight. */
  wholeCluster: boolean;
  /** The reader's search, for the tabs that cannot show everything. */
  filter: string;
}

/** With the namespace only where there may be several. */
export function scopedName({ wholeCluster }: Scene, namespace: string | undefined, name: string): string {
  return wholeCluster ? `${namespace}/${name}` : name;
}

/** The first items that match the reader's search, and a note if there are more. */
export function shownOf<Item>(
  { filter }: Scene,
  items: readonly Item[],
  wordsOf: (item: Item) => string[],
  limit: number,
): { shown: Item[]; notes: string[] } {
  const matching = items.filter((item) => matches(filter, wordsOf(item)));
  const notes = matching.length > limit ? [`The first ${limit} of ${matching.length}. Filter to see the others.`] : [];
  return { shown: matching.slice(0, limit), notes };
}
