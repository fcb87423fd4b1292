import type { NodeSample, PodSample } from '../api/usage.ts';
import { queryOf } from '../pods/query.ts';
import type { NodeView, PodView } from '../pods/views.ts';
import { saturationOf } from '../profile/contention.ts';
import type { ProfileLibrary } from '../profile/library.ts';
import type { Action, EngineEvent } from './contract.ts';
import { Lesson } from './lesson.ts';

/** A pod that ended this long before it was first seen can still have samples on their way, after a failover. */
export const CATCH_UP_SECONDS = 120;
const WARM_SECONDS = 6 * 3600;
const CACHE_KEYS_PER_NODE = 64;

interface Host {
  node: NodeView;
  /** When each cache key last ran here, least recent first. */
  cacheKeys: Map<string, number>;
}

/**
 * Turns the usage of managed and observed pods into runs, and adds each to the library once. The collector has already
 * dropped implausible samples and chosen the finest source.
 */
export class Learner {
  private readonly library: ProfileLibrary;
  private readonly hosts = new Map<string, Host>();
  private readonly lessons = new Map<string, Lesson>();
  private readonly lessonsByNode = new Map<string, Set<Lesson>>();
  /** Lessons whose pods have ended, and which wait for their last samples. */
  private readonly closing = new Set<Lesson>();
  /** Pods that still exist and have nothing more to teach. */
  private readonly done = new Set<string>();

  constructor(library: ProfileLibrary) {
    this.library = library;
  }

  apply(event: EngineEvent, nowSeconds: number): void {
    switch (event.type) {
      case 'node': {
        const cacheKeys = this.hosts.get(event.node.name)?.cacheKeys ?? new Map<string, number>();
        this.hosts.set(event.node.name, { node: event.node, cacheKeys });
        return;
      }
      case 'nodeGone':
        this.hosts.delete(event.name);
        return;
      case 'pod':
        return this.seePod(event.pod, nowSeconds);
      case 'podGone':
        return this.losePod(event.uid, nowSeconds);
      case 'usage':
        for (const sample of event.pods) this.samplePod(sample, nowSeconds);
        for (const sample of event.nodes) this.sampleNode(sample);
        return;
      default:
        return;
    }
  }

  step(nowSeconds: number): Action[] {
    const actions: Action[] = [];
    for (const lesson of this.closing) {
      if (lesson.dueSeconds() > nowSeconds) continue;
      this.forget(lesson);
      const { pod } = lesson;
      if (!lesson.gone) this.done.add(pod.uid);
      const query = queryOf(pod, lesson.node?.nodeClass)!;
      const evidence = this.library.evidence(query);
      const run = lesson.toRun(evidence?.trust === 'borrowed' ? [] : (evidence?.runs ?? []));
      if (run && this.library.add(query, run)) actions.push({ type: 'learned', pod, run });
    }
    return actions;
  }

  /** Infinity when no run waits for its last samples. */
  nextStepSeconds(): number {
    let nextSeconds = Infinity;
    for (const lesson of this.closing) nextSeconds = Math.min(nextSeconds, lesson.dueSeconds());
    return nextSeconds;
  }

  /** Whether the node has run the pod's cache key lately. */
  isWarm(node: string, pod: PodView, nowSeconds: number): boolean {
    const ranSeconds = this.hosts.get(node)?.cacheKeys.get(cacheKeyOf(pod));
    return ranSeconds !== undefined && nowSeconds - ranSeconds < WARM_SECONDS;
  }

  private seePod(pod: PodView, nowSeconds: number): void {
    if (this.done.has(pod.uid)) return;
    let lesson = this.lessons.get(pod.uid);
    if (lesson && this.closing.has(lesson)) return lesson.revise(pod);
    const teaches = pod.role !== 'other' && pod.profileKey !== undefined;
    // A runner's key changes when it is given its job, and its time zero with it.
    if (lesson && (!teaches || pod.profileKey !== lesson.pod.profileKey)) {
      this.forget(lesson);
      lesson = undefined;
    }
    if (!teaches || pod.node === undefined || (!lesson && pod.startedSeconds === undefined)) return;
    if (!lesson && this.wasMissed(pod, nowSeconds)) return void this.done.add(pod.uid);

    lesson ??= this.begin(pod, pod.node, nowSeconds);
    lesson.pod = pod;
    if (pod.outcome !== undefined || pod.phase === 'ended') this.close(lesson, nowSeconds);
  }

  /** An earlier leader may have learned the run, and the profile may since have dropped it for newer ones. */
  private wasMissed({ namespace, profileKey, endedSeconds }: PodView, nowSeconds: number): boolean {
    if (endedSeconds === undefined) return false;
    const runs = this.library.get(namespace, profileKey!)?.runs ?? [];
    return endedSeconds < Math.max(nowSeconds - CATCH_UP_SECONDS, runs.at(-1)?.endedSeconds ?? -Infinity);
  }

  private begin(pod: PodView, node: string, nowSeconds: number): Lesson {
    const warm = pod.cacheKey === undefined ? undefined : this.isWarm(node, pod, nowSeconds);
    const lesson = new Lesson(pod, this.hosts.get(node)?.node, warm, nowSeconds);
    this.lessons.set(pod.uid, lesson);
    this.lessonsByNode.set(node, (this.lessonsByNode.get(node) ?? new Set<Lesson>()).add(lesson));
    return lesson;
  }

  private losePod(uid: string, nowSeconds: number): void {
    this.done.delete(uid);
    const lesson = this.lessons.get(uid);
    if (!lesson) return;
    lesson.gone = true;
    if (!this.closing.has(lesson)) this.close(lesson, nowSeconds);
  }

  private close(lesson: Lesson, nowSeconds: number): void {
    lesson.end(nowSeconds);
    this.closing.add(lesson);
    const { pod } = lesson;
    const cacheKeys = this.hosts.get(pod.node!)?.cacheKeys;
    if (!cacheKeys || pod.cacheKey === undefined) return;
    cacheKeys.delete(cacheKeyOf(pod));
    cacheKeys.set(cacheKeyOf(pod), nowSeconds);
    if (cacheKeys.size > CACHE_KEYS_PER_NODE) cacheKeys.delete(cacheKeys.keys().next().value!);
  }

  private forget(lesson: Lesson): void {
    const { uid, node } = lesson.pod;
    this.lessons.delete(uid);
    this.closing.delete(lesson);
    const neighbours = this.lessonsByNode.get(node!);
    neighbours?.delete(lesson);
    if (neighbours?.size === 0) this.lessonsByNode.delete(node!);
  }

  private samplePod(sample: PodSample, nowSeconds: number): void {
    const lesson = this.lessons.get(sample.uid);
    if (!lesson) return;
    lesson.node ??= this.hosts.get(lesson.pod.node!)?.node;
    lesson.add(sample, nowSeconds);
  }

  private sampleNode(sample: NodeSample): void {
    const node = this.hosts.get(sample.node)?.node;
    if (!node || sample.cpuCores === undefined) return;
    const saturation = saturationOf(sample.cpuCores, node.capacityCpuCores ?? node.allocatable.cpuCores);
    if (saturation > 0) for (const lesson of this.lessonsByNode.get(node.name) ?? []) lesson.suffer(sample, saturation);
  }
}

function cacheKeyOf({ namespace, cacheKey }: PodView): string {
  return `${namespace}/${cacheKey}`;
}
