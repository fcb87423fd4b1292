// A test whose forecast fits no node, such as `make -j$(nproc)`, must not wait for ever: it gets a node to itself.
import { addResources, fitsWithin, type Resources } from '../api/resources.ts';
import type { Booking } from './booking.ts';
import type { Demand } from './demand.ts';
import type { Timeline } from './timeline.ts';

/** Other pods that take up to this share of a node are its usual overhead, which no wait will remove. */
const OVERHEAD_SHARE = 0.25;
/** How long a test holds out against heavier neighbours: where stock Kubernetes would start it, and elsewhere. */
const STOCK_PATIENCE_SECONDS = 30;
const LAST_PATIENCE_SECONDS = 600;

/** Whether waiting for a better node than this one, with no other booking on it, is unlikely to pay. */
export function mayRunAlone(
  { capacity: { allocatable }, background: { requests, use } }: Timeline,
  { forecast, limitCores, peakMemoryBytes }: Demand,
  declared: Resources,
  largest: Resources,
  waitedSeconds: number,
): boolean {
  if (allocatable.memoryBytes < Math.min(largest.memoryBytes, peakMemoryBytes)) return false;
  const leavesMemory = ({ memoryBytes }: Resources): boolean =>
    memoryBytes + peakMemoryBytes <= allocatable.memoryBytes || memoryBytes <= OVERHEAD_SHARE * allocatable.memoryBytes;
  if (waitedSeconds >= LAST_PATIENCE_SECONDS) return leavesMemory(requests);
  if (!leavesMemory(use) || allocatable.cpuCores < Math.min(largest.cpuCores, forecast.peakCores, limitCores))
    return false;
  if (use.cpuCores <= OVERHEAD_SHARE * allocatable.cpuCores) return true;
  return waitedSeconds >= STOCK_PATIENCE_SECONDS && fitsWithin(addResources(declared, requests), allocatable);
}

/** False if the kubelet would refuse it even alone. Otherwise it is booked no more memory than there is. */
export function takeAlone({ capacity: { allocatable, maxPods }, background }: Timeline, booking: Booking): boolean {
  const { requests } = booking.demand;
  if (background.pods >= maxPods || !fitsWithin(addResources(requests, background.requests), allocatable)) return false;
  const roomBytes = Math.max(requests.memoryBytes, allocatable.memoryBytes - background.use.memoryBytes);
  booking.memoryBytes = Math.min(booking.memoryBytes, roomBytes);
  return true;
}
