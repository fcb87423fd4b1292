import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer, type ServerOptions } from 'node:https';
import express from 'express';
import type { Registry } from 'prom-client';
import type { Certificates } from './certificates.ts';

/** Go keeps an idle connection for 90 s. Closing it first would reset a POST, which is not retried. */
const KEEP_ALIVE_SECONDS = 120;

export function tlsServer(app: RequestListener, certificates: Certificates, options: ServerOptions = {}): Server {
  const server = createTlsServer({ ...certificates.current(), ...options }, app);
  certificates.onChange((credentials) => server.setSecureContext(credentials));
  return server;
}

export function statusServer(status: { ready(): boolean; registry(): Registry }): Server {
  const app = express().disable('x-powered-by');
  app.get('/healthz', (_request, response) => void response.send('ok\n'));
  app.get('/readyz', (_request, response) => {
    if (status.ready()) response.send('ok\n');
    else response.status(503).send('starting or stopping\n');
  });
  app.get('/metrics', async (_request, response) => {
    const registry = status.registry();
    response.type(registry.contentType).send(await registry.metrics());
  });
  return createServer(app);
}

export async function listen(server: Server, host: string | undefined, port: number): Promise<void> {
  server.keepAliveTimeout = KEEP_ALIVE_SECONDS * 1000;
  await once(server.listen(port, host), 'listening');
}

/** Lets the requests under way finish, for a second at most. */
export async function close(server: Server): Promise<void> {
  const timer = setTimeout(() => server.closeAllConnections(), 1000);
  await new Promise((resolve) => server.close(resolve));
  clearTimeout(timer);
}
