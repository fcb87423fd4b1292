import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { DEFAULT_NAMESPACE, TLS_SECRETS } from '../../../src/api/installation.ts';
import { sleep } from '../../../src/kube/time.ts';
import { keysOf, readSecret } from '../../../src/operator/certificates/secrets.ts';
import type { ControlPlane } from '../control-plane.ts';
import { extenderClient, readKeys } from '../extender-client.ts';
import { isReady, type Past } from '../past.ts';

/**
 * Stands in for the operator's Service, between kube-scheduler and the extender. It sends each call to a ready replica
 * in turn, so that the standby forwards half of them, and it can hold a bind back while something else happens.
 */
export class Switchboard {
  /** Runs once, when the next bind arrives: its pod has been filtered, and no replica has heard of the bind. */
  beforeBind?: () => Promise<unknown>;
  private turn = 0;

  async listen(cluster: ControlPlane, past: Past, port: number): Promise<void> {
    const { signal } = cluster.sandbox;
    const endpoints = past.operators.map((operator) => {
      const endpoint = { ready: true, call: extenderClient(operator.extenderPort, readKeys(past.schedulerTls)) };
      const probe = async () => {
        for (; !signal.aborted; await sleep(0.5, signal)) endpoint.ready = await isReady(operator);
      };
      void probe();
      return endpoint;
    });
    const answer = async (verb: string, body: string) => {
      if (verb === 'bind') {
        const act = this.beforeBind;
        this.beforeBind = undefined;
        await act?.();
      }
      const ready = endpoints.filter((endpoint) => endpoint.ready);
      return ready[this.turn++ % ready.length].call(verb, body);
    };
    const keys = keysOf(await readSecret(cluster.client, DEFAULT_NAMESPACE, TLS_SECRETS.operator));
    const server = createServer({ ...keys, requestCert: true }, (request, response) => {
      text(request)
        .then((body) => answer(request.url!.slice(1), body))
        .then(({ status, body }) => response.writeHead(status).end(JSON.stringify(body)))
        .catch(() => response.destroy());
    });
    server.keepAliveTimeout = 120_000;
    await once(server.listen({ host: '127.0.0.1', port, signal }), 'listening');
    signal.addEventListener('abort', () => server.closeAllConnections());
  }
}
