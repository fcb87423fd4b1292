import type { NodeCluster } from './cluster.ts';

export interface NodeClusterOptions {
  /** Cores kept from pods for the cluster's own processes. Default: 0. */
  reservedCpu?: number;
}

export interface RunningCluster {
  cluster: NodeCluster;
  stop(): Promise<void>;
}

/** A way to get a cluster with a real node, with `IMAGES` loaded. */
export interface Backend {
  /** Installs what it can, and throws `Missing` for what it cannot. */
  prepare(): void;
  start(options: NodeClusterOptions): Promise<RunningCluster>;
}
