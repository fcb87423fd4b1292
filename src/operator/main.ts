import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Server } from 'node:http';
import { pino } from 'pino';
import { collectDefaultMetrics, Registry } from 'prom-client';
import type { Settings } from '../api/settings/operator.ts';
import { type Connection, KubeClient } from '../kube/client.ts';
import { Election, type Term } from '../kube/election.ts';
import { aborted, sleep } from '../kube/time.ts';
import { hostAndPort } from '../usage/http.ts';
import { runAdoption } from './adoption/reports.ts';
import { runCapacity } from './capacity.ts';
import { startCertificates } from './certificates.ts';
import { onlyAt } from './certificates/webhook.ts';
import { extenderApp } from './extender/app.ts';
import { forwardingVerbs } from './extender/forward.ts';
import { replicaMetrics } from './metrics/replica.ts';
import { drainWhilePaused } from './pause.ts';
import { watchProfiles } from './profiles.ts';
import { remindKubelets } from './reminders.ts';
import { startReplica } from './replica.ts';
import { runScheduling } from './scheduling.ts';
import { runTestRuns } from './testruns.ts';
import { close, listen, statusServer, tlsServer } from './servers.ts';
import { type Leadership, startTerm } from './term.ts';
import { runUsage } from './usage.ts';
import { webhook } from './webhook.ts';

export interface OperatorOptions {
  settings: Settings;
  connection: Connection;
  version: string;
  podName: string;
  /** Where the other replicas reach this one. */
  podIp: string;
}

/** After a stop, Services still send calls here for a moment. */
const LINGER_SECONDS = 1;

/** Runs one replica until the signal is aborted. */
export async function runOperator(options: OperatorOptions, stop: AbortSignal): Promise<void> {
  const { settings, connection, version } = options;
  const { host, extenderPort, webhookPort, statusPort } = settings.listen;
  const log = pino({
    level: settings.logLevel,
    base: undefined,
    formatters: { level: (level) => ({ level }) },
    timestamp: pino.stdTimeFunctions.isoTime,
  });
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: 100 });
  const metrics = replicaMetrics(registry);
  metrics.build.set({ version }, 1);
  const onAnswer = (method: string, code: number): void => metrics.apiRequests.inc({ method, code });
  const client = new KubeClient(connection, { onAnswer });

  // Caches and certificates outlast `stop`, so that the last calls are still answered.
  const exit = new AbortController();
  setMaxListeners(0, exit.signal);
  const servers: Server[] = [];
  const serve = (server: Server, port: number): Promise<void> => {
    servers.push(server);
    return listen(server, host, port);
  };
  let ready = false;
  let leadership: (Leadership & Term) | undefined;

  try {
    const registries = (): Registry => Registry.merge(leadership ? [registry, leadership.registry] : [registry]);
    await serve(statusServer({ ready: () => ready && !stop.aborted, registry: registries }), statusPort);
    const certificates = await Promise.race([
      startCertificates({ client, settings, log, registry }, exit.signal),
      aborted(stop),
    ]);
    if (!certificates) return;
    const started = startReplica({ settings, client, log, registry, metrics, certificates }, exit.signal);
    const { replica, plannerLease } = started;
    Object.assign(metrics.leader, {
      collect() {
        metrics.leader.set(Number(leadership !== undefined));
        metrics.healthy.set(Number(replica.healthy()));
        metrics.paused.set(Number(replica.paused()));
      },
    });
    // In the order in which they see each change.
    const controllers = [
      runScheduling,
      remindKubelets,
      watchProfiles(replica),
      runUsage,
      runAdoption,
      drainWhilePaused,
      runTestRuns,
      runCapacity,
    ];
    const extender = extenderApp({
      leader: () => (leadership?.held() ? leadership.verbs : undefined),
      forwarding: forwardingVerbs(replica, () =>
        plannerLease.free ? undefined : plannerLease.lease?.spec?.holderIdentity?.split('@')[1],
      ),
      namespace: settings.namespace,
      schedulerName: settings.schedulerName,
      paused: () => replica.paused(),
      metrics,
      log,
    });

    await Promise.race([started.synced(), aborted(stop)]);
    if (stop.aborted) return;
    await serve(tlsServer(extender, certificates, { requestCert: true, rejectUnauthorized: true }), extenderPort);
    const admission = onlyAt(() => certificates.webhookPath(), webhook(replica, replica.adoption));
    await serve(tlsServer(admission, certificates), webhookPort);
    ready = true;
    log.info({ version, nodes: replica.nodes.size, pods: replica.pods.size }, 'ready');

    await new Election(client, plannerLease, { identity: identityOf(options), log }).run(async (term) => {
      // Bookings are rebuilt from pods, so the last leader's bindings must all be in.
      await Promise.race([Promise.all([replica.pods.catchUp(), replica.nodes.catchUp()]), aborted(term.signal)]);
      if (term.signal.aborted) return;
      log.info('leading');
      const fenced = new KubeClient(connection, { onAnswer, mayWrite: () => term.held() });
      leadership = { ...term, ...startTerm(replica, fenced, controllers, term.signal) };
      await leadership.done;
      leadership = undefined;
      log.info('no longer leading');
    }, stop);
    await sleep(LINGER_SECONDS);
  } finally {
    await Promise.all(servers.map(close));
    exit.abort();
  }
}

/** As the Lease's holder, it also tells a standby where to forward to. */
function identityOf({ podName, podIp, settings }: OperatorOptions): string {
  return `${podName}_${randomUUID().slice(0, 8)}@${hostAndPort(podIp, settings.listen.extenderPort)}`;
}
