import { mean, sum } from '../../src/profile/statistics.ts';
import { SCAN_SECONDS } from '../../src/simulator/autoscaler.ts';
import type { Scaling } from '../../src/simulator/simulate.ts';

/** Above 80% or below 20% over the last half minute, resizes the pool so that it would be at `target`. */
export function reactive(target: number, startupSeconds: number): Scaling {
  return (cluster) => {
    const cordoned = new Set<string>();
    const loads: number[] = [];
    cluster.every(SCAN_SECONDS, () => {
      for (const name of cordoned) if (cluster.retire(name)) cordoned.delete(name);
      const open = [...cluster.machines.values()].filter(({ view }) => !cordoned.has(view.name));
      const usedCores = sum(open.flatMap(({ playing }) => playing.map(({ demandCores, rate }) => demandCores * rate)));
      const requestedCores = sum(open.map(({ requests }) => requests.cpuCores));
      // Requests are lowered and peaks need room, so a pool with a queue counts as full whatever those figures say.
      const isFull = cluster.livePods().some(({ node }) => node === undefined);
      loads.push(isFull ? open.length : Math.max(usedCores, requestedCores) / cluster.nodeSize.cpuCores);
      const loadNodes = mean(loads.slice(-3));
      const wanted = Math.max(1, Math.ceil(loadNodes / target));
      if (loadNodes > 0.8 * open.length) cluster.order(wanted - open.length - cluster.starting, startupSeconds);
      if (loadNodes < 0.2 * open.length && loads.length >= 3) {
        for (const { view } of open.sort((a, b) => b.pods - a.pods).slice(wanted)) {
          cordoned.add(view.name);
          cluster.send({ type: 'node', node: { ...view, schedulable: false } });
        }
      }
      return loadNodes > 0 || cluster.machines.size + cluster.starting > 1;
    });
  };
}
