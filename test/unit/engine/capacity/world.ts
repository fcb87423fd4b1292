// The engine and the capacity forecast on a simulated cluster, with tests whose profiles are known.
import { plannerSettingsSchema } from '../../../../src/api/settings/planner.ts';
import { Engine } from '../../../../src/engine/engine.ts';
import { constraintsOf } from '../../../../src/pods/eligibility.ts';
import type { NodeView, PodView } from '../../../../src/pods/views.ts';
import { ProfileLibrary } from '../../../../src/profile/library.ts';
import { autoscale } from '../../../../src/simulator/autoscaler.ts';
import { ElasticCluster } from '../../../../src/simulator/elastic.ts';
import { virtualNode, virtualPod } from '../../../../src/simulator/views.ts';
import { GIB, run } from '../../profile/runs.ts';

export const NODE = { cpuCores: 4, memoryBytes: 16 * GIB };
/** Two such tests fit a node. */
const REQUESTS = { cpuCores: 1.5, memoryBytes: 2 * GIB };

export const selecting = (nodeSelector: Record<string, string>, tolerated?: string) => ({
  constraints: constraintsOf({
    containers: [],
    nodeSelector,
    tolerations: tolerated ? [{ key: tolerated, operator: 'Exists' }] : [],
  }),
});

export function world({ nodes = 1, startupSeconds = 150, ...settings }: Record<string, any> = {}) {
  const profiles = new ProfileLibrary();
  const engine = new Engine({ planner: plannerSettingsSchema.parse({}), profiles });
  const cluster = new ElasticCluster(engine, NODE, { sampleSeconds: Infinity });
  const capacity = cluster.forecast(engine, settings);
  cluster.order(nodes, 0);
  cluster.play(1);

  const runOf = (seconds: number) => run(10, REQUESTS.cpuCores, { stepSeconds: seconds / 10, declared: REQUESTS });
  let count = 0;
  function podOf(seconds: number, more: Partial<PodView> = {}): PodView {
    const profileKey = `${seconds}s`;
    const pod = virtualPod(`pod-${count++}`, {
      profileKey,
      requests: REQUESTS,
      createdSeconds: cluster.nowSeconds,
      ...more,
    });
    const { namespace } = pod;
    if (pod.profileKey && !profiles.get(namespace, profileKey))
      for (let index = 0; index < 6; index++) profiles.add({ namespace, key: profileKey }, runOf(seconds));
    return pod;
  }
  return {
    cluster,
    capacity,
    engine,
    podOf,
    autoscale: (leastNodes = 0) =>
      autoscale(cluster, { leastNodes, mostNodes: Infinity, startupSeconds, unneededSeconds: 60 }),
    submit(tests: number, seconds: number, more: Partial<PodView> | ((index: number) => Partial<PodView>) = {}) {
      for (let index = 0; index < tests; index++)
        cluster.submit(podOf(seconds, typeof more === 'function' ? more(index) : more), runOf(seconds));
    },
    addNode: (name: string, more: Partial<NodeView> = {}) =>
      cluster.addNode(virtualNode(name, NODE, { createdSeconds: cluster.nowSeconds, ...more })),
    /** Plays on, and returns how many placeholders there are then. */
    after(seconds: number) {
      cluster.play(cluster.nowSeconds + seconds);
      return capacity.count;
    },
  };
}
