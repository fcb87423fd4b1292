// How much of a node a test takes, what a new node will look like, and what a placeholder requests.
import { addResources, fitsWithin, maxResources, NO_RESOURCES, type Resources } from '../../api/resources.ts';
import type { NodeView } from '../../pods/views.ts';
import { sum } from '../../profile/statistics.ts';
import type { Outlook } from '../contract.ts';

export interface Host {
  view: NodeView;
  /** What other pods leave of it. */
  room: Resources;
  tests: readonly Outlook[];
}

/** Peaks do not interleave perfectly: a test takes its mean, and this share of the way to its peak. */
const BURST_SHARE = 0.15;
/** A test with no profile is taken to last this much longer, as an autoscaler takes every pod to. */
export const UNKNOWN_SECONDS = 3600;
/** A placeholder leaves this margin, so that it fits a new node whose system pods take a little more. */
const PLACEHOLDER_SHARE = 0.75;

export function coresOf({ pod, peak, meanCpuCores }: Outlook): number {
  return Math.max(pod.requests.cpuCores, meanCpuCores + BURST_SHARE * Math.max(0, peak.cpuCores - meanCpuCores));
}

export function durationOf({ startSeconds, endSeconds }: Outlook): number {
  return startSeconds === undefined || endSeconds === undefined ? UNKNOWN_SECONDS : endSeconds - startSeconds;
}

/** How many times `unit` is needed to hold an amount. */
export function timesOver({ cpuCores, memoryBytes }: Resources, unit: Resources): number {
  return Math.max(cpuCores / unit.cpuCores || 0, memoryBytes / unit.memoryBytes || 0);
}

/** How many times `unit` fits into an amount. */
export function timesWithin({ cpuCores, memoryBytes }: Resources, unit: Resources): number {
  return Math.min(cpuCores / unit.cpuCores, memoryBytes / unit.memoryBytes);
}

/** One over the number of such tests that fit a node, so never more than a whole one. */
export function shareOf(test: Outlook, { room, view }: Host): number {
  const times = timesOver({ cpuCores: coresOf(test), memoryBytes: test.peak.memoryBytes }, room);
  return 1 / Math.max(1, Math.min(view.maxPods, Math.floor(1 / times + 1e-6)));
}

/** The node that a new one is expected to resemble: of those large enough, the one that holds the median core. */
export function modelOf(hosts: readonly Host[], requests: Resources): Host | undefined {
  const usable = hosts.filter(({ room }) => room.cpuCores > 0 && room.memoryBytes > 0);
  const large = usable.filter(({ room }) => fitsWithin(requests, room));
  const sorted = (large.length > 0 ? large : usable).sort((a, b) => a.room.cpuCores - b.room.cpuCores);
  let cores = sum(sorted.map(({ room }) => room.cpuCores)) / 2;
  return sorted.find(({ room }) => (cores -= room.cpuCores) <= 0) ?? sorted.at(-1);
}

/** The tests' peaks together, as far as one node holds them. With no node to go by, the largest requests. */
export function placeholderRequests(tests: readonly Outlook[], model: Host | undefined): Resources {
  const largest = tests.reduce((most, { pod }) => maxResources(most, pod.requests), NO_RESOURCES as Resources);
  if (!model) return largest;
  const peaks = tests.reduce((all, { peak }) => addResources(all, peak), NO_RESOURCES as Resources);
  const sized = (resource: keyof Resources): number => {
    const room = model.room[resource];
    return Math.min(room, Math.max(largest[resource], Math.min(peaks[resource], PLACEHOLDER_SHARE * room)));
  };
  return { cpuCores: sized('cpuCores'), memoryBytes: sized('memoryBytes') };
}
