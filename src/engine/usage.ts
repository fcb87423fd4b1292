import type { NodeSample, PodSample } from '../api/usage.ts';
import type { Ledger } from './ledger.ts';

/** Feeds samples to the nodes' timelines and to the runs' forecasts. Their times are on their node's clock. */
export function takeInUsage(
  { cluster, entries }: Ledger,
  pods: readonly PodSample[],
  nodes: readonly NodeSample[],
  nowSeconds: number,
): void {
  for (const { node: name, cpuCores, fromSeconds, toSeconds } of nodes) {
    const node = cluster.nodes.get(name);
    if (!node || cpuCores === undefined) continue;
    const endSeconds = Math.min(nowSeconds, toSeconds + node.clockBehindSeconds);
    node.overload = node.timeline.measured(cpuCores, endSeconds - (toSeconds - fromSeconds), endSeconds, nowSeconds);
  }
  for (const sample of pods) {
    const { uid, cpuCores, memoryBytes, fromSeconds, toSeconds } = sample;
    const entry = entries.get(uid);
    const node = entry?.node ?? cluster.nodeOf(uid);
    if (!node) continue;
    const isNeighbour = node.neighbours.has(uid);
    node.samplePod(sample, !entry && !isNeighbour, nowSeconds);
    if (isNeighbour) node.recount();
    const [booking, startedSeconds] = [entry?.booking, entry?.pod.startedSeconds];
    if (!booking || startedSeconds === undefined) continue;
    if (cpuCores !== undefined) {
      const lostSince = node.timeline.lostSince(toSeconds + node.clockBehindSeconds);
      booking.observe(fromSeconds - startedSeconds, toSeconds - startedSeconds, cpuCores * node.overload, lostSince);
    }
    if (memoryBytes !== undefined) booking.observeMemory(memoryBytes);
    node.timeline.changed();
  }
  for (const sample of nodes) cluster.nodes.get(sample.node)?.sampleNode(sample, nowSeconds);
}
