// What the two sides of the local cluster's isolation agree on.
import { join } from 'node:path';

export const NODE_NAME = 'node-1';
export const NODE_ADDRESS = '10.244.0.1';
export const POD_RANGE = '10.244.0.0/24';
export const CNI_FOLDER = '/usr/lib/cni';
export const PAUSE_IMAGE = 'localhost/past-test-pause:test';
/** Ports of the node that lead out to the test process. */
export const EXPOSED_PORTS = Array.from({ length: 16 }, (_, index) => 18_000 + index);

export const filesIn = (dir: string) => ({
  /** Written last, with the administrator's `Access`. */
  ready: join(dir, 'ready.json'),
  apiSocket: join(dir, 'api.sock'),
  containerdSocket: join(dir, 'containerd.sock'),
  exposedSocket: (port: number) => join(dir, `exposed-${port}.sock`),
});
