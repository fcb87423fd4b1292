// What PAST costs on a large cluster and over time: `-- scale [PART] [NUMBER]`. Needs Linux, and root for `agent`.
// The API server, kube-scheduler and the operator are real, and the operator has the chart's Node flags and RBAC. Nodes
// are plain objects. Kubelets and, but for the last part, agents are played. Writes are counted by the operator's client,
// and leave out its Lease.
//
// full, tenth: 1,000 or 100 nodes, each with an agent, 10 running pods and 5 that wait for memory, and a profile for
// every 50 running pods. The operator starts on that cluster, and is timed until /readyz. Once it has explained every
// wait it is left for a minute, reading usage. Memory is its highest resident set from start to end.
//
// writes: TestRuns of 50 two-second tests go through 5 nodes, 200 tests at once and then 2,000.
//
// growth: the same TestRuns go through 40 nodes, 500 tests at a time, and are then deleted. The heap is measured after
// a full collection: once 2,500 tests have filled the profiles, and after 50,000 more (or NUMBER).
//
// agent: the real agent on real cgroups, for 130 s (or NUMBER). scale/agent.ts has the method.
import { type ControlPlane, startControlPlane } from '../test/support/control-plane.ts';
import type { Figure } from './main.ts';
import { agent } from './scale/agent.ts';
import { size } from './scale/size.ts';
import { growth, writes } from './scale/testruns.ts';

async function onCluster(measure: (cluster: ControlPlane) => Promise<Figure[]>): Promise<Figure[]> {
  const cluster = await startControlPlane();
  try {
    return await measure(cluster);
  } finally {
    await cluster.stop();
  }
}

const PARTS: Record<string, (number?: number) => Promise<Figure[]>> = {
  tenth: () => onCluster((cluster) => size(cluster, 100, 150)),
  full: () => onCluster((cluster) => size(cluster, 1000, 500)),
  writes: () => onCluster(writes),
  growth: (tests = 50_000) => onCluster((cluster) => growth(cluster, tests)),
  agent: (seconds = 130) => agent(seconds),
};

export default async function scaleFigures([only, number]: string[]): Promise<Figure[]> {
  if (only && !(only in PARTS)) throw new Error(`The parts are ${Object.keys(PARTS).join(', ')}`);
  const figures = [];
  for (const part of only ? [only] : Object.keys(PARTS))
    figures.push(...(await PARTS[part](number ? Number(number) : undefined)));
  return figures;
}
