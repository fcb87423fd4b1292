// The three programs that let pods go when the operator cannot. None of them runs in the operator's pods.
import type { Logger } from 'pino';
import { messageOf } from '../api/errors.ts';
import { COMPONENTS, LEASES, NO_HOOKS_CONFIG_MAP, WEBHOOK_CONFIGURATION } from '../api/installation.ts';
import type { KubeClient } from '../kube/client.ts';
import { DEPLOYMENTS, WEBHOOK_CONFIGURATIONS } from '../kube/installation.ts';
import { LeaseObserver } from '../kube/lease.ts';
import { CONFIG_MAPS } from '../kube/resources.ts';
import { monotonicSeconds, sleep } from '../kube/time.ts';
import { countHeld, release, type ReleaseOptions } from './release.ts';
import {
  type Installation,
  isDeployed,
  isDrained,
  isOperatorGone,
  type Manifest,
  removeDrain,
  StandbyDrain,
  TOKEN_SECONDS,
} from './release/drain.ts';

export interface Guard extends Installation {
  client: KubeClient;
  log: Logger;
}

export interface Watchdog extends Guard {
  patienceSeconds: number;
  drainManifests: Manifest[];
}

const MAX_CHECK_SECONDS = 10;
/** A result is lost with its finalizer, so a pod that is being deleted keeps it for this many times the patience. */
const FINALIZER_PATIENCE = 10;

/** Releases pods while there is no planner. When it is stopped by an uninstall, it starts the drain. */
export async function watch(watchdog: Watchdog, signal: AbortSignal): Promise<void> {
  const [standby] = await Promise.all([keepDrainReady(watchdog, signal), watchPlanner(watchdog, signal)]);
  if (!standby || (await isDeployed(standby.client, watchdog.namespace, COMPONENTS.watchdog))) return;
  await handOver(watchdog, standby);
}

async function watchPlanner(watchdog: Watchdog, signal: AbortSignal): Promise<void> {
  const { client, log, namespace, patienceSeconds } = watchdog;
  const planner = new LeaseObserver(client, { namespace, name: LEASES.planner }, log);
  void planner.cache.run(signal);
  let reachableSinceSeconds = monotonicSeconds();
  while (!signal.aborted) {
    // Nobody can renew a Lease while the API server is down, so that time does not count.
    await client.call('GET', '/version', undefined, { retries: 0, signal }).catch(() => {
      reachableSinceSeconds = monotonicSeconds();
    });
    const silentSeconds = Math.min(planner.unchangedSeconds, monotonicSeconds() - reachableSinceSeconds);
    if (silentSeconds >= patienceSeconds) {
      const finalizers = silentSeconds >= FINALIZER_PATIENCE * patienceSeconds ? 'deleted' : 'none';
      await releaseAll(watchdog, finalizers).catch(warning(log, 'could not release the waiting pods'));
    }
    const dueSeconds = patienceSeconds - silentSeconds;
    await sleep(Math.min(checkSeconds(watchdog), dueSeconds > 0 ? dueSeconds : Infinity), signal);
  }
}

async function keepDrainReady(watchdog: Watchdog, signal: AbortSignal): Promise<StandbyDrain | undefined> {
  const { client, log, namespace, drainManifests } = watchdog;
  const startSeconds = monotonicSeconds();
  let standby: StandbyDrain | undefined;
  let renewSeconds = 0;
  while (!signal.aborted) {
    const nowSeconds = monotonicSeconds();
    if (nowSeconds >= renewSeconds || !(await standby?.isIntact())) {
      try {
        const prepared = await StandbyDrain.prepare(client, namespace, drainManifests);
        if (!standby) log.info('the drain is ready for an uninstall');
        standby = prepared;
        // Often at first: an earlier installation's drain may still be removing objects of the same names.
        renewSeconds = nowSeconds + Math.min(nowSeconds - startSeconds, TOKEN_SECONDS / 3);
      } catch (error) {
        warning(log, 'could not prepare the drain')(error);
      }
    }
    await sleep(checkSeconds(watchdog), signal);
  }
  return standby;
}

/** Helm's pre-delete hook: stops the webhook and the operator, and releases the pods while the scheduler still runs. */
export async function uninstall(watchdog: Watchdog, signal: AbortSignal): Promise<void> {
  const { client, log, namespace, patienceSeconds, drainManifests } = watchdog;
  if (await client.get(CONFIG_MAPS, { namespace, name: NO_HOOKS_CONFIG_MAP })) {
    return log.info('this hook was applied as an ordinary object, so there is nothing to do');
  }
  await client.delete(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION });
  await client.delete(DEPLOYMENTS, { namespace, name: COMPONENTS.operator });
  while (!signal.aborted && !(await isOperatorGone(client, namespace))) await sleep(0.5, signal);
  // A pod that cannot be released now is left to the drain, which keeps trying.
  await releaseAll(watchdog, 'all').catch(warning(log, 'could not release the waiting pods'));

  const deadlineSeconds = monotonicSeconds() + patienceSeconds / 4;
  while (!(await isDrained(client, watchdog))) {
    if (signal.aborted || monotonicSeconds() > deadlineSeconds) {
      // The watchdog would do this too, if it runs.
      await (await StandbyDrain.prepare(client, namespace, drainManifests)).start();
      return log.info('some pods do not fit yet, so the drain stays to schedule them');
    }
    await sleep(1, signal);
  }
}

async function handOver(watchdog: Watchdog, standby: StandbyDrain): Promise<void> {
  const { client } = standby;
  if (await isDrained(client, watchdog)) return removeDrain(client);
  await standby.start();
  watchdog.log.info('PAST is being removed, so the drain takes over');
}

/** Runs beside the drain's scheduler until no pod needs it, or until PAST is installed again. */
export async function drain(guard: Guard, signal: AbortSignal): Promise<void> {
  const { client, log, namespace } = guard;
  async function step(): Promise<void> {
    if (!(await isDeployed(client, namespace, COMPONENTS.operator))) {
      await releaseAll(guard, 'all');
      if (await isDrained(client, guard)) await removeDrain(client);
    } else if (await isDeployed(client, namespace, COMPONENTS.watchdog)) {
      // The drain's rights stay, since the new watchdog holds them ready.
      await client.delete(DEPLOYMENTS, { namespace, name: COMPONENTS.drain });
    }
  }
  // It never exits by itself, or its Deployment would start it again.
  for (let pauseSeconds = 1; !signal.aborted; pauseSeconds = Math.min(pauseSeconds + 0.2, MAX_CHECK_SECONDS)) {
    await step().catch(warning(log, 'could not drain'));
    await sleep(pauseSeconds, signal);
  }
}

async function releaseAll({ client, log, namespace }: Guard, finalizers: ReleaseOptions['finalizers']): Promise<void> {
  const held = await release(client, { namespace, finalizers });
  if (countHeld(held) === 0) return;
  log.warn({ gated: held.gated.length, placeholders: held.placeholders.length }, 'no planner: released the pods');
}

function checkSeconds({ patienceSeconds }: Watchdog): number {
  return Math.min(MAX_CHECK_SECONDS, Math.max(0.5, patienceSeconds / 6));
}

function warning(log: Logger, message: string): (error: unknown) => void {
  return (error) => log.warn({ error: messageOf(error) }, message);
}
