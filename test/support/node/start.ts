import { Missing } from '../tools.ts';
import type { Backend, NodeClusterOptions, RunningCluster } from './backend.ts';
import { kind } from './kind.ts';
import { local } from './local.ts';

/** The first backend that this machine can run, or the one that PAST_CLUSTER names. Throws `Missing` if none. */
export function chooseBackend(): Backend {
  const wanted = process.env.PAST_CLUSTER;
  const backends = Object.entries({ kind, local }).filter(([name]) => !wanted || name === wanted);
  if (backends.length === 0) throw new Error(`PAST_CLUSTER must be kind or local, not "${wanted}"`);
  const needs: string[] = [];
  for (const [name, backend] of backends) {
    try {
      backend.prepare();
      return backend;
    } catch (error) {
      if (!(error instanceof Missing)) throw error;
      needs.push(`${error.message} (for a ${name} cluster)`);
    }
  }
  throw new Missing(needs.join(', or '));
}

/** Needs an up-to-date dist/. */
export async function startNodeCluster(options: NodeClusterOptions = {}): Promise<RunningCluster> {
  return chooseBackend().start(options);
}
