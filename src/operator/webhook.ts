import type { V1Pod } from '@kubernetes/client-node';
import express, { type ErrorRequestHandler, type Express } from 'express';
import { messageOf, UserError } from '../api/errors.ts';
import { WEBHOOK_PATH } from '../api/installation.ts';
import { MEBIBYTE } from '../api/resources.ts';
import { admit, type Admitting } from '../pods/admit.ts';
import { jsonPatch } from '../pods/patch.ts';
import type { Replica } from './context.ts';
import { webhookMetrics } from './metrics/adoption.ts';

/** The API server takes requests of up to 3 MiB. */
const MAX_BODY_BYTES = 4 * MEBIBYTE;

interface AdmissionRequest {
  uid: string;
  namespace?: string;
  operation?: string;
  object?: V1Pod;
}

interface Verdict {
  patchType?: 'JSONPatch';
  patch?: string;
  warnings?: string[];
}

/** The mutating webhook. It allows every pod, answers from memory, and writes nothing. */
export function webhook({ log, registry }: Pick<Replica, 'log' | 'registry'>, cluster: Admitting): Express {
  const metrics = webhookMetrics(registry);

  function decide({ uid, namespace, operation, object }: AdmissionRequest): Verdict {
    try {
      if (operation !== 'CREATE' || object?.kind !== 'Pod' || !object.spec?.containers?.length) {
        throw new UserError('it is not a new pod with containers');
      }
      const given = { ...object, metadata: { ...object.metadata, namespace } };
      const { pod, result } = admit(given, uid, cluster);
      const patch = jsonPatch(given, pod);
      metrics.pods.inc({ result });
      return patch.length > 0
        ? { patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(patch)).toString('base64') }
        : {};
    } catch (error) {
      metrics.pods.inc({ result: 'NotUnderstood' });
      const cause = error instanceof UserError ? error.message : 'it could not be read';
      log.warn({ namespace, error: messageOf(error) }, 'admitted a pod unchanged');
      return { warnings: [`PAST left this pod unchanged: ${cause}`] };
    }
  }

  // A parser's own message quotes the body, which holds the pod's environment.
  const refuse: ErrorRequestHandler = (error: { status?: number }, _request, response, _next) => {
    metrics.pods.inc({ result: 'NotUnderstood' });
    response
      .status(error.status ?? 400)
      .json({ error: `expected an AdmissionReview of at most ${MAX_BODY_BYTES} bytes` });
  };

  const app = express().disable('x-powered-by');
  app.post(WEBHOOK_PATH, express.json({ limit: MAX_BODY_BYTES, inflate: false }), (request, response, next) => {
    const review = (request.body as { request?: AdmissionRequest } | undefined)?.request;
    if (typeof review?.uid !== 'string') return next(new UserError('no request uid'));
    const stopTimer = metrics.seconds.startTimer();
    const verdict = { uid: review.uid, allowed: true, ...decide(review) };
    // `response.json` would also hash the body for an ETag.
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: verdict }));
    stopTimer();
  });
  app.use(WEBHOOK_PATH, refuse);
  return app;
}
