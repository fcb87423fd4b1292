// How a file in test/node/ reaches the cluster that they all share.
import { afterAll, inject } from 'vitest';
import { NodeCluster, type NodeClusterInfo } from './cluster.ts';

declare module 'vitest' {
  interface ProvidedContext {
    nodeCluster: NodeClusterInfo;
  }
}

/**
 * Call at the top of a test file. Files run one at a time, and find PAST as the last one left it, so each calls
 * `installPast` with the values that it needs. Namespaces made through the result are deleted after the file.
 */
export function sharedCluster(): NodeCluster {
  const cluster = new NodeCluster(inject('nodeCluster'));
  afterAll(async () => {
    if (cluster.namespaces.length > 0) {
      await cluster.kubectl(['delete', 'namespace', '--wait=false', '--ignore-not-found', ...cluster.namespaces]);
    }
    // The namespace controller would take seconds, and the next file needs the room now.
    for (const namespace of cluster.namespaces) {
      await cluster.kubectl(['delete', 'pods', '--all', '--now', '--wait=false', `--namespace=${namespace}`]);
    }
  });
  return cluster;
}
