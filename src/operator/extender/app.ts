import type { TLSSocket } from 'node:tls';
import express, { type ErrorRequestHandler, type Express, type Request } from 'express';
import type { Logger } from 'pino';
import { messageOf, UserError } from '../../api/errors.ts';
import { parseInput } from '../../api/fields.ts';
import { COMPONENTS } from '../../api/installation.ts';
import { MEBIBYTE } from '../../api/resources.ts';
import { isPlaceholder } from '../../pods/placeholder.ts';
import { isManaged } from '../../pods/pod.ts';
import type { ReplicaMetrics } from '../metrics/replica.ts';
import { bindArgsSchema, MAX_BODY_BYTES, type NodesArgs, nodesArgsSchema, refusal, type Verbs } from './protocol.ts';

export interface ExtenderOptions {
  /** This replica's own answers, while it leads. */
  leader(): Verbs | undefined;
  forwarding: Verbs;
  /** PAST's own. */
  namespace: string;
  schedulerName: string;
  paused(): boolean;
  metrics: ReplicaMetrics;
  log: Logger;
}

const PLACEHOLDER_REASON = 'PAST keeps this node for tests; a placeholder only asks for nodes';

/** Serve it over TLS that demands a client certificate. */
export function extenderApp(options: ExtenderOptions): Express {
  const { metrics, log } = options;
  const app = express().disable('x-powered-by').disable('etag');

  app.use((request, response, next) => {
    // The agents' certificates have the same issuer.
    const caller = callerOf(request);
    if (caller === COMPONENTS.scheduler || caller === COMPONENTS.operator) next();
    else response.status(403).json({ Error: 'only the scheduler may call the extender' });
  });
  app.use(express.json({ limit: MAX_BODY_BYTES }));

  function verbsFor(request: Request): Verbs {
    const verbs = options.leader();
    if (!verbs && callerOf(request) === COMPONENTS.operator) throw new Error('this replica is not the planner');
    return verbs ?? options.forwarding;
  }

  // Other pods are answered by any replica, so that they never depend on the planner.
  const passes = ({ Pod }: NodesArgs): boolean => !isManaged(Pod, options.schedulerName) || options.paused();

  const answers: Record<keyof Verbs, (request: Request) => object | Promise<object>> = {
    filter(request) {
      const args = parseInput(nodesArgsSchema, request.body, 'filter');
      if (isPlaceholder(args.Pod, options.namespace)) return refusal(args.NodeNames, PLACEHOLDER_REASON);
      return passes(args) ? { NodeNames: args.NodeNames } : verbsFor(request).filter(args);
    },
    prioritize(request) {
      const args = parseInput(nodesArgsSchema, request.body, 'prioritize');
      return passes(args) ? [] : verbsFor(request).prioritize(args);
    },
    bind(request) {
      const args = parseInput(bindArgsSchema, request.body, 'bind');
      return verbsFor(request).bind(args);
    },
  };

  for (const [verb, answer] of Object.entries(answers)) {
    const seconds = metrics.extenderSeconds.labels(verb);
    app.post(`/${verb}`, async (request, response) => {
      const stopTimer = seconds.startTimer();
      const reply = JSON.stringify(await answer(request));
      response.setHeader('content-type', 'application/json').end(reply);
      stopTimer();
    });
  }

  app.use((_request, response) => {
    response.status(404).json({ Error: 'the extender takes POST /filter, /prioritize and /bind' });
  });
  app.use(((error: Error & { status?: number; type?: string }, request, response, _next) => {
    const verb = Object.keys(answers).find((known) => request.path === `/${known}`) ?? 'other';
    const message = BODY_FAULTS[error.type ?? ''] ?? messageOf(error);
    metrics.extenderErrors.inc({ verb });
    log.warn({ verb, error: message }, 'extender call failed');
    response.status(error.status ?? (error instanceof UserError ? 400 : 503)).json({ Error: message });
  }) satisfies ErrorRequestHandler);
  return app;
}

/** The parser's own message quotes the body, which may hold a pod's environment. */
const BODY_FAULTS: Record<string, string> = {
  'entity.parse.failed': 'the body is not valid JSON',
  'entity.too.large': `the body is over the limit of ${MAX_BODY_BYTES / MEBIBYTE} MiB`,
};

const callers = new WeakMap<TLSSocket, string | undefined>();

/** The common name in the caller's certificate. Reading one is slow, so it is done once for a connection. */
function callerOf(request: Request): string | undefined {
  const socket = request.socket as TLSSocket;
  if (!callers.has(socket))
    callers.set(socket, socket.authorized ? String(socket.getPeerCertificate().subject.CN) : undefined);
  return callers.get(socket);
}
