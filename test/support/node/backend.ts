import type { NodeCluster } from './cluster.ts';

export interface NodeClusterOptions {
  /** Installs the real metrics-server, on a backend that can pull it. */
  metricsServer?: boolean;
  /** The share of a local node to keep from pods for its control plane. On kind, that has requests of its own. */
  reservedShare?: number;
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
