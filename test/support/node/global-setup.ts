// Starts the one cluster that all real-node test files share.
import type { TestProject } from 'vitest/node';
import build from '../build.ts';
import { startNodeCluster } from './start.ts';

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  await build();
  const { cluster, stop } = await startNodeCluster({ metricsServer: true });
  project.provide('nodeCluster', cluster.info);
  return stop;
}
