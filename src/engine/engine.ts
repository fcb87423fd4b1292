import { addResources, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import { admit, canHold, eligibleFor, graceEndSeconds } from './admission.ts';
import { filter, PROMPT_AFTER_SECONDS, settle, tryGate } from './binding.ts';
import type {
  Action,
  Advice,
  Bound,
  EngineEvent,
  Filtered,
  Outlook,
  Scheduler,
  Upcoming,
  Workload,
} from './contract.ts';
import type { Entry } from './entry.ts';
import { Learner } from './learning.ts';
import { type EngineOptions, Ledger } from './ledger.ts';
import { outlookOf, outlooksOf, prospectOf, workloadOf } from './outlook.ts';
import { AdvanceReservations } from './reservations.ts';
import { takeInUsage } from './usage.ts';
import { explainQueued } from './waits.ts';

const TOP_SCORE = 10;

/** The scheduler: a function from events and the time to actions. */
export class Engine implements Scheduler {
  private readonly ledger: Ledger;
  private readonly learner: Learner;
  private readonly reservations: AdvanceReservations;
  private nodesChanged = false;

  constructor(options: EngineOptions) {
    this.ledger = new Ledger(options);
    this.learner = new Learner(options.profiles);
    this.reservations = new AdvanceReservations(this.ledger);
  }

  apply(event: EngineEvent, nowSeconds: number): void {
    this.learner.apply(event, nowSeconds);
    switch (event.type) {
      case 'node':
        return this.onNode(event.node.name, event.node);
      case 'nodeGone':
        return this.onNode(event.name, undefined);
      case 'pod':
        return this.onPod(event.pod, nowSeconds);
      case 'podGone':
        this.ledger.cluster.removeNeighbour(event.uid, nowSeconds);
        return this.forget(event.uid, nowSeconds);
      case 'usage':
        return takeInUsage(this.ledger, event.pods, event.nodes, nowSeconds);
      case 'advice':
        return this.onAdvice(event.uid, event.advice, nowSeconds);
      case 'upcoming':
        return this.reservations.announce(event.testRunUid, event.tests, nowSeconds);
      case 'surplus':
        for (const node of this.ledger.cluster.nodes.values()) node.surplus = event.nodes.has(node.name);
        return;
      case 'bindFailed':
        return this.onBindFailed(event.uid, nowSeconds);
    }
  }

  step(nowSeconds: number): Action[] {
    const { ledger } = this;
    const learned = this.learner.step(nowSeconds);
    ledger.cluster.forgetStaleUsage(nowSeconds);
    this.findStranded();
    this.reservations.step(nowSeconds);
    const unexplained: Entry[] = [];
    while ((ledger.timers.peek()?.dueSeconds ?? Infinity) <= nowSeconds)
      this.onTimer(ledger.timers.peek()!, unexplained, nowSeconds);
    admit(ledger, nowSeconds);
    this.reservations.yieldShares();
    for (const entry of unexplained) {
      if (entry.stage === 'queued')
        ledger.move(entry, 'queued', explainQueued(ledger, entry, eligibleFor(ledger, entry), nowSeconds));
    }
    const { actions } = ledger;
    ledger.actions = [];
    return learned.length > 0 ? [...actions, ...learned] : actions;
  }

  nextStepSeconds(): number {
    const { timers, queue, cluster, actions } = this.ledger;
    const undecided =
      actions.length > 0 || this.nodesChanged || queue.untried.size > 0 || (queue.size > 0 && cluster.open.size > 0);
    return Math.min(
      undecided ? 0 : Infinity,
      timers.peek()?.dueSeconds ?? Infinity,
      queue.size > 0 ? cluster.nextRecheckSeconds : Infinity,
      this.reservations.nextSeconds(),
      this.learner.nextStepSeconds(),
    );
  }

  filter(pod: PodView, offered: readonly string[], nowSeconds: number): Filtered {
    if (pod.role !== 'managed') return { nodes: offered, reason: '' };
    const { ledger } = this;
    return filter(ledger, ledger.entries.get(pod.uid) ?? ledger.enter(pod, nowSeconds), offered, nowSeconds);
  }

  prioritize(uid: string, nodes: readonly string[]): number[] {
    const passed = this.ledger.entries.get(uid)?.passed ?? [];
    return nodes.map((name) => (passed.includes(name) ? TOP_SCORE - passed.indexOf(name) : 0));
  }

  bind(uid: string, node: string, nowSeconds: number): Bound {
    const { ledger } = this;
    const entry = ledger.entries.get(uid);
    if (!entry) return { refused: 'PAST does not schedule this pod' };
    if (!entry.passed.includes(node)) return { refused: `PAST did not offer node ${node} for this pod` };
    const repeated = (entry.stage === 'gated' || entry.stage === 'started') && entry.node?.name === node;
    if (!repeated && !settle(ledger, entry, ledger.cluster.node(node), nowSeconds) && entry.stageSeconds <= nowSeconds)
      tryGate(ledger, entry, nowSeconds);
    const go = entry.stage === 'started';
    if (go && !repeated) entry.earliestStartSeconds = entry.booking!.startSeconds = nowSeconds;
    return { plannedStartSeconds: entry.booking!.startSeconds, go };
  }

  outlook(uid: string, nowSeconds: number): Outlook | undefined {
    const entry = this.ledger.entries.get(uid);
    return entry && outlookOf(this.ledger, entry, nowSeconds);
  }

  outlooks(nowSeconds: number): Outlook[] {
    return outlooksOf(this.ledger, nowSeconds);
  }

  workload(nowSeconds: number): Workload {
    return workloadOf(this.ledger, nowSeconds);
  }

  upcoming(): Upcoming[] {
    return this.reservations.all();
  }

  prospect(test: Upcoming): Outlook {
    return prospectOf(this.ledger, test);
  }

  /** Whether the node has run the pod's cache key lately. */
  isWarm(node: string, pod: PodView, nowSeconds: number): boolean {
    return this.learner.isWarm(node, pod, nowSeconds);
  }

  /** What is booked on a node right now. Tests check the engine's invariants by it. */
  booked(node: string): { uids: string[]; requests: Resources; memoryBytes: number } {
    const bookings = [...(this.ledger.cluster.nodes.get(node)?.timeline.bookings ?? [])].filter(
      ({ state }) => state !== 'reserved',
    );
    return {
      uids: bookings.map(({ id }) => id),
      requests: bookings.reduce((sum, { demand }) => addResources(sum, demand.requests), NO_RESOURCES),
      memoryBytes: bookings.reduce((sum, { memoryBytes }) => sum + memoryBytes, 0),
    };
  }

  private onNode(name: string, view: NodeView | undefined): void {
    if (this.ledger.cluster.setNode(name, view)) this.nodesChanged = true;
  }

  /** After a change of nodes, some waiting pods may have none left, or a reservation on one that takes no pods. */
  private findStranded(): void {
    if (!this.nodesChanged) return;
    this.nodesChanged = false;
    const { ledger } = this;
    for (const entry of ledger.reserving)
      if (entry.stage === 'queued' && !eligibleFor(ledger, entry).nodes.has(entry.node!)) ledger.unbook(entry);
    for (const cohort of ledger.queue.cohorts.values()) {
      const entry = cohort.entries.peek()!;
      if (!cohort.nearest?.view) cohort.nearest = undefined;
      if (!canHold(eligibleFor(ledger, entry), entry.pod.requests)) ledger.queue.untried.add(cohort);
    }
  }

  private forget(uid: string, nowSeconds: number): void {
    const entry = this.ledger.entries.get(uid);
    if (entry) this.ledger.drop(entry, nowSeconds);
  }

  private onPod(pod: PodView, nowSeconds: number): void {
    const { ledger } = this;
    if (pod.role !== 'managed') {
      this.forget(pod.uid, nowSeconds);
      return ledger.cluster.setNeighbour(pod, nowSeconds);
    }
    ledger.cluster.removeNeighbour(pod.uid, nowSeconds);
    if (pod.phase === 'ended') return this.forget(pod.uid, nowSeconds);

    let entry = ledger.entries.get(pod.uid);
    const before = entry?.announced ? entry.pod : undefined;
    if (!entry) {
      entry = ledger.enter(pod, nowSeconds);
      entry.urgent = pod.node === undefined && this.reservations.claim(pod);
    }
    const known = entry;
    known.announced = true;
    if (isQueuedAlike(known.pod, pod)) known.pod = pod;
    else ledger.reorder(known, () => (known.pod = pod));

    if (pod.node !== undefined) this.onBound(known, pod.node, before, nowSeconds);
    else this.onUnbound(known, before, nowSeconds);
  }

  private onUnbound(entry: Entry, before: PodView | undefined, nowSeconds: number): void {
    const { ledger } = this;
    const { pod, stage } = entry;
    // An event from before the bind.
    if (stage === 'gated' || stage === 'started') return ledger.move(entry, stage, entry.stageSeconds);
    const lifted = pod.phase === 'released' && before?.phase !== 'released';
    if (pod.terminating || pod.phase === 'held') {
      ledger.unbook(entry);
      ledger.move(entry, 'idle');
    } else if (stage === 'idle' && pod.phase === 'gated' && before?.phase !== 'gated') {
      ledger.move(entry, 'queued', nowSeconds);
    } else if (stage === 'provisional' && lifted) {
      ledger.move(entry, stage, graceEndSeconds(ledger, nowSeconds));
    } else if (stage === 'idle' && lifted && before?.phase !== 'gated') {
      ledger.move(entry, 'idle', nowSeconds + PROMPT_AFTER_SECONDS);
    } else {
      ledger.move(entry, stage, entry.stageSeconds);
    }
  }

  private onBound(entry: Entry, name: string, before: PodView | undefined, nowSeconds: number): void {
    const { ledger } = this;
    const { pod } = entry;
    const node = ledger.cluster.node(name);
    if (entry.node !== node || (entry.stage !== 'gated' && entry.stage !== 'started'))
      settle(ledger, entry, node, nowSeconds);
    const booking = entry.booking!;
    const waits = pod.phase === 'bound' && pod.initGate === 'closed' && !pod.terminating;
    if (waits && entry.stage === 'gated') return ledger.move(entry, 'gated', entry.stageSeconds);
    // kube-scheduler tired of waiting and bound it by itself, ahead of the binding that would have opened its gate.
    if (waits && before?.node === undefined) ledger.actions.push({ type: 'go', pod });

    if (booking.state !== 'running' && (pod.phase === 'running' || entry.stage === 'gated')) {
      node.timeline.charge(nowSeconds);
      ledger.lift(entry);
      booking.state = pod.phase === 'running' ? 'running' : 'held';
      // The node's clock may be off, but the start lies between being let go and being seen to run.
      booking.startSeconds = Math.min(
        nowSeconds,
        Math.max(entry.earliestStartSeconds, pod.startedSeconds ?? nowSeconds),
      );
      if (pod.startedSeconds !== undefined && entry.earliestStartSeconds > -Infinity)
        node.clockBehindSeconds = booking.startSeconds - pod.startedSeconds;
      ledger.book(entry, node, booking);
    }
    ledger.move(entry, 'started');
  }

  private onBindFailed(uid: string, nowSeconds: number): void {
    const { ledger } = this;
    const entry = ledger.entries.get(uid);
    if (!entry || entry.pod.node !== undefined || (entry.stage !== 'gated' && entry.stage !== 'started')) return;
    // The booking stands for now: the write may have gone through, and if not, kube-scheduler binds to the same node.
    ledger.move(entry, 'provisional', graceEndSeconds(ledger, nowSeconds));
  }

  private onAdvice(uid: string, advice: Advice, nowSeconds: number): void {
    const entry = this.ledger.entries.get(uid);
    if (!entry || JSON.stringify(entry.advice) === JSON.stringify(advice)) return;
    if (entry.stage === 'queued') this.ledger.unbook(entry);
    this.ledger.reorder(entry, () => {
      entry.advice = advice;
      entry.pools = nowSeconds < (advice.poolsUntilSeconds ?? Infinity) ? advice.pools : undefined;
    });
  }

  private onTimer(entry: Entry, unexplained: Entry[], nowSeconds: number): void {
    const { ledger } = this;
    const { pod } = entry;
    if (nowSeconds >= ledger.forgottenSeconds(entry)) return ledger.drop(entry, nowSeconds);
    switch (entry.stage) {
      case 'idle':
        return ledger.move(entry, 'queued', nowSeconds);
      case 'provisional':
        ledger.unbook(entry);
        return ledger.move(entry, 'idle');
      case 'gated':
        if (tryGate(ledger, entry, nowSeconds)) ledger.actions.push({ type: 'go', pod });
        return;
      case 'started':
        return ledger.move(entry, 'started');
      case 'queued':
        return this.onQueuedTimer(entry, unexplained, nowSeconds);
    }
  }

  private onQueuedTimer(entry: Entry, unexplained: Entry[], nowSeconds: number): void {
    const { ledger } = this;
    if (!entry.overdue && nowSeconds >= entry.budgetEndSeconds()) {
      ledger.unbook(entry);
      ledger.move(entry, 'idle', nowSeconds + PROMPT_AFTER_SECONDS);
      entry.overdue = true;
      return void ledger.actions.push({ type: 'release', pod: entry.pod, cause: 'budget' });
    }
    const urgent = entry.urgent || nowSeconds >= ledger.urgentSeconds(entry);
    const pools = nowSeconds < (entry.advice?.poolsUntilSeconds ?? Infinity) ? entry.pools : undefined;
    if (urgent !== entry.urgent || pools !== entry.pools)
      ledger.reorder(entry, () => Object.assign(entry, { urgent, pools }));
    if (nowSeconds < entry.stageSeconds) return;
    unexplained.push(entry);
    ledger.move(entry, 'queued');
  }
}

/** Whether a change to a pod leaves its place in the queue as it is. */
function isQueuedAlike(a: PodView, b: PodView): boolean {
  return (
    a.priority === b.priority &&
    a.constraints.key === b.constraints.key &&
    a.profileKey === b.profileKey &&
    a.initGate === b.initGate &&
    a.requests.cpuCores === b.requests.cpuCores &&
    a.requests.memoryBytes === b.requests.memoryBytes
  );
}
