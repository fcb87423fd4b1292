import { addResources, maxResources, NO_RESOURCES, type Resources } from '../api/resources.ts';
import type { PlannerSettings } from '../api/settings/planner.ts';
import type { NodeSample, PodSample } from '../api/usage.ts';
import type { Site } from '../planner/placement.ts';
import { Timeline } from '../planner/timeline.ts';
import type { NodeView } from '../pods/views.ts';

/** A pod that PAST counts but does not schedule. */
export interface Neighbour {
  node: NodeState;
  requests: Resources;
}

interface Reading extends Resources {
  expiresSeconds: number;
}

interface PodReading extends Reading {
  /** On the node's clock. */
  toSeconds: number;
  left: boolean;
}

/** Until its node is known, nothing is placed on a timeline, and nothing that is there is held back. */
const UNKNOWN_CAPACITY = { allocatable: { cpuCores: 1e6, memoryBytes: Infinity }, maxPods: Infinity };
const MIN_FRESH_SECONDS = 30;
/** Samples of pods and of their node cover different windows, so their difference is smoothed over this long. */
const SMOOTHING_SECONDS = 5;

/** A node, its timeline, and what runs on it besides PAST's bookings. */
export class NodeState implements Site {
  readonly name: string;
  readonly timeline: Timeline;
  readonly neighbours = new Map<string, Neighbour>();
  view: NodeView | undefined;
  /** The capacity forecast does not need it. */
  surplus = false;
  /** When the waiting pods should next try it, if nothing frees room before. */
  recheckSeconds = 0;
  /** How far its clock is behind ours, as the start of its latest run showed. */
  clockBehindSeconds = 0;
  /** Demand over use at the last sample. */
  overload = 1;
  /** The latest usage of each sampled pod. That of an ended pod stays a while, as it does in the node's own samples. */
  private readonly readings = new Map<string, PodReading>();
  /** The node's usage that no sampled pod accounts for. */
  private unexplained: Reading | undefined;

  constructor(name: string, settings: PlannerSettings) {
    this.name = name;
    this.timeline = new Timeline(UNKNOWN_CAPACITY, settings);
  }

  get draining(): boolean {
    return this.surplus || (this.view?.removalCandidate ?? false);
  }

  show(view: NodeView | undefined): void {
    this.view = view;
    this.timeline.capacity = view ?? UNKNOWN_CAPACITY;
    this.timeline.changed();
  }

  samplePod(
    { uid, cpuCores, memoryBytes, fromSeconds, toSeconds }: PodSample,
    left: boolean,
    nowSeconds: number,
  ): void {
    const last = this.readings.get(uid);
    this.readings.set(uid, {
      cpuCores: cpuCores ?? last?.cpuCores ?? 0,
      memoryBytes: memoryBytes ?? last?.memoryBytes ?? 0,
      toSeconds,
      left,
      expiresSeconds: nowSeconds + freshSeconds(toSeconds - fromSeconds),
    });
  }

  podLeft(uid: string): void {
    const reading = this.readings.get(uid);
    if (reading) reading.left = true;
  }

  /** Call after the samples of its pods that came with it. */
  sampleNode({ cpuCores, memoryBytes, fromSeconds, toSeconds }: NodeSample, nowSeconds: number): void {
    let [knownCores, knownBytes] = [0, 0];
    for (const [uid, reading] of this.readings) {
      if (reading.left && reading.toSeconds <= fromSeconds) {
        this.readings.delete(uid);
        continue;
      }
      knownCores += reading.cpuCores;
      knownBytes += reading.memoryBytes;
    }
    // A run too new to have been sampled is in the node's figure already, and must not count twice.
    for (const { id, state, demand, memoryBytes: bookedBytes } of this.timeline.bookings) {
      if (state === 'reserved' || this.readings.has(id)) continue;
      knownCores += demand.forecast.peakCores;
      knownBytes += bookedBytes;
    }
    const last = this.unexplained;
    const kept = Math.exp((fromSeconds - toSeconds) / SMOOTHING_SECONDS);
    const blend = (before: number | undefined, total: number | undefined, known: number): number => {
      if (total === undefined) return before ?? 0;
      const rest = Math.max(0, total - known);
      return before === undefined ? rest : kept * before + (1 - kept) * rest;
    };
    this.unexplained = {
      cpuCores: blend(last?.cpuCores, cpuCores, knownCores),
      memoryBytes: blend(last?.memoryBytes, memoryBytes, knownBytes),
      expiresSeconds: nowSeconds + freshSeconds(toSeconds - fromSeconds),
    };
    this.forgetStale(nowSeconds);
    this.recount();
  }

  /** Drops usage that is too old to go by, which leaves requests and forecasts. True if there was any. */
  forgetStale(nowSeconds: number): boolean {
    const before = this.readings.size + Number(this.unexplained !== undefined);
    for (const [uid, { expiresSeconds }] of this.readings) if (expiresSeconds < nowSeconds) this.readings.delete(uid);
    if (this.unexplained && this.unexplained.expiresSeconds < nowSeconds) this.unexplained = undefined;
    return this.readings.size + Number(this.unexplained !== undefined) < before;
  }

  /** Counts the neighbours at the larger of their requests and their usage. */
  recount(): void {
    let [requests, sampled, unsampled]: [Resources, Resources, Resources] = [NO_RESOURCES, NO_RESOURCES, NO_RESOURCES];
    for (const [uid, neighbour] of this.neighbours) {
      const reading = this.readings.get(uid);
      requests = addResources(requests, neighbour.requests);
      if (reading) sampled = addResources(sampled, maxResources(neighbour.requests, reading));
      else unsampled = addResources(unsampled, neighbour.requests);
    }
    // The node's own figure includes the system, whose cores are outside allocatable already.
    const { allocatable, capacityCpuCores = allocatable.cpuCores } = this.timeline.capacity;
    const { cpuCores, memoryBytes } = this.unexplained ?? NO_RESOURCES;
    const rest = { cpuCores: cpuCores - (capacityCpuCores - allocatable.cpuCores), memoryBytes };
    const use = addResources(sampled, maxResources(unsampled, rest));
    this.timeline.background = { pods: this.neighbours.size, requests, use };
    this.timeline.changed();
  }
}

function freshSeconds(windowSeconds: number): number {
  return Math.max(MIN_FRESH_SECONDS, 2.5 * windowSeconds);
}
