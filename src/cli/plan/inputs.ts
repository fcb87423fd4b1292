/** Where `past plan` gets its profiles and nodes. */
import { InvalidArgumentError } from 'commander';
import { messageOf, UserError } from '../../api/errors.ts';
import { addResources, MEBIBYTE, NO_RESOURCES, type Resources } from '../../api/resources.ts';
import type { Settings } from '../../api/settings/operator.ts';
import type { Pool } from '../../api/settings/pools.ts';
import type { TestRun } from '../../api/testrun.ts';
import { profileKeyOf } from '../../engine/pipeline/spec.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { NODES, PODS } from '../../kube/resources.ts';
import { isBallast, whyNoTest } from '../../pods/exclusions.ts';
import { viewNode } from '../../pods/node.ts';
import { effectiveRequests } from '../../pods/requests.ts';
import type { NodeView } from '../../pods/views.ts';
import type { ProfileLibrary } from '../../profile/library.ts';
import { fromTestProfile } from '../../profile/stored.ts';
import { virtualNode } from '../../simulator/views.ts';
import { readHistory } from '../../usage/files/history.ts';
import { nameOf } from '../../usage/files/lines.ts';
import { cpuArgument, integerArgument, memoryArgument, numberArgument } from '../arguments.ts';
import { readProfiles } from '../inventory.ts';
import { readManifests } from '../manifests.ts';
import { notice } from '../output.ts';
import { findSettings } from '../settings.ts';

const MAX_PROFILES_BYTES = 100 * MEBIBYTE;
const IF_HISTORY = 'If it is a history, give it a name that ends in .jsonl.';
export const nodeCountArgument = integerArgument(1, 5000);

/** Nodes that are described on the command line. What is absent comes from the flags for all nodes. */
export interface PoolFlag {
  name: string;
  nodes?: number;
  cpu?: number;
  memory?: number;
  price?: number;
  class?: string;
}

const POOL_FIELDS = new Map<string, (text: string) => unknown>([
  ['name', String],
  ['nodes', nodeCountArgument],
  ['cpu', cpuArgument],
  ['memory', memoryArgument],
  ['price', numberArgument(0, 1e9)],
  ['class', String],
]);

export function poolArgument(text: string, earlier: PoolFlag[] = []): PoolFlag[] {
  const fields = text.split(',').map((field) => {
    const [key = '', value] = field.split('=').map((part) => part.trim());
    const parse = POOL_FIELDS.get(key);
    if (!parse || !value)
      throw new InvalidArgumentError(
        `"${field}" must be KEY=VALUE, with a key of ${[...POOL_FIELDS.keys()].join(', ')}.`,
      );
    try {
      return [key, parse(value)];
    } catch (error) {
      throw new InvalidArgumentError(`${key}: ${messageOf(error)}`);
    }
  });
  const pool = Object.fromEntries(fields) as PoolFlag;
  if (!pool.name || earlier.some(({ name }) => name === pool.name))
    throw new InvalidArgumentError('Each pool needs a name of its own.');
  return [...earlier, pool];
}

export function describedNodes(
  flags: readonly PoolFlag[],
  defaults: { nodes: number; nodeCpu: number; nodeMemory: number },
): { nodes: NodeView[]; pools: Pool[] } {
  const nodes = flags.flatMap(({ name, nodes = defaults.nodes, cpu, memory, class: nodeClass = name }) => {
    const size = { cpuCores: cpu ?? defaults.nodeCpu, memoryBytes: memory ?? defaults.nodeMemory };
    return Array.from({ length: nodes }, (_, index) =>
      virtualNode(`${name}-${index + 1}`, size, { pool: name, nodeClass }),
    );
  });
  return { nodes, pools: flags.map(({ name, price }) => ({ name, nodeSelector: {}, pricePerNodeHour: price })) };
}

/** A history names a test as `suite/test`, or by its name alone. */
export async function loadProfileFile(path: string, run: TestRun, library: ProfileLibrary): Promise<void> {
  const namespace = run.metadata.namespace!;
  if (/\.(ya?ml|json)$/i.test(path)) {
    const all = await readManifests(path, MAX_PROFILES_BYTES).catch((error: unknown) => {
      throw error instanceof UserError && /\.json$/i.test(path)
        ? new UserError(`${error.message}. ${IF_HISTORY}`)
        : error;
    });
    const manifests = all.filter(({ kind }) => kind === 'TestProfile');
    if (manifests.length === 0)
      throw new UserError(`${nameOf(path)}: holds no object with "kind: TestProfile". ${IF_HISTORY}`);
    for (const manifest of manifests)
      library.set(fromTestProfile({ ...manifest, metadata: { ...manifest.metadata, namespace } }));
    return;
  }
  const keys = new Map(run.spec.tests.map((test) => [test.name, profileKeyOf(run, test)]));
  const wanted = new Set(keys.values());
  for (const { job, run: recorded } of await readHistory(path)) {
    const key = keys.get(job) ?? job;
    // What the recording's author declared says nothing of whether this TestRun has changed the test.
    if (wanted.has(key)) library.add({ namespace, key }, { ...recorded, declared: undefined });
  }
}

export async function loadClusterProfiles(
  client: KubeClient,
  namespace: string,
  library: ProfileLibrary,
): Promise<void> {
  for (const profile of (await readProfiles(client, { namespace }).catch(ignoring(404))) ?? []) library.set(profile);
}

/** By node: what DaemonSets and other lasting pods request. */
async function lastingRequests(client: KubeClient): Promise<Map<string, Resources>> {
  const requests = new Map<string, Resources>();
  for await (const { items } of client.pages(PODS, { fieldSelector: 'status.phase=Running' })) {
    for (const pod of items.filter((one) => whyNoTest(one, undefined) === 'LongRunning' && !isBallast(one))) {
      const node = pod.spec!.nodeName!;
      requests.set(node, addResources(requests.get(node) ?? NO_RESOURCES, effectiveRequests(pod)));
    }
  }
  return requests;
}

/** The cluster's nodes as they would be with no test on them. */
export async function clusterNodes(client: KubeClient): Promise<{ nodes: NodeView[]; settings?: Settings }> {
  const [nodes, settings, lasting] = await Promise.all([
    client.list(NODES),
    findSettings(client),
    lastingRequests(client).catch(ignoring(403)),
  ]);
  if (!settings) notice("PAST's settings could not be read, so the plan uses the defaults and has no prices.");
  if (!lasting) notice('You may not list all pods, so the plan takes the nodes to be empty.');
  const views = nodes.map((node) => {
    const view = viewNode(node, settings?.pools ?? []);
    const taken = lasting?.get(view.name) ?? NO_RESOURCES;
    const { cpuCores, memoryBytes } = view.allocatable;
    return {
      ...view,
      allocatable: { cpuCores: cpuCores - taken.cpuCores, memoryBytes: memoryBytes - taken.memoryBytes },
    };
  });
  return { nodes: views.filter(({ allocatable }) => allocatable.cpuCores > 0), settings };
}
