// How the API server and the webhook come to trust each other.
//
// The webhook's answer reveals a namespace's profile, and any pod can reach its port. The API server sends no client
// certificate by default, so it proves itself with a random path, kept where tenants cannot read it.
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { WEBHOOK_CONFIGURATION, WEBHOOK_PATH } from '../../api/installation.ts';
import type { KubeClient } from '../../kube/client.ts';
import { WEBHOOK_CONFIGURATIONS } from '../../kube/installation.ts';

/** Fills in what the chart leaves out, and returns the path. Without `ca`, the caBundle is left to cert-manager. */
export async function configureWebhook(client: KubeClient, ca: string | undefined): Promise<string | undefined> {
  const ref = { name: WEBHOOK_CONFIGURATION };
  const configuration = await client.get(WEBHOOK_CONFIGURATIONS, ref);
  if (!configuration?.webhooks) return undefined;
  const { metadata, webhooks } = configuration;
  const path =
    webhooks
      .map(({ clientConfig }) => clientConfig.service?.path)
      .find((each) => each?.startsWith(`${WEBHOOK_PATH}/`)) ?? `${WEBHOOK_PATH}/${randomBytes(16).toString('hex')}`;
  const caBundle = ca && Buffer.from(ca).toString('base64');
  const behind = webhooks.filter(
    ({ clientConfig }) => clientConfig.service?.path !== path || (caBundle && clientConfig.caBundle !== caBundle),
  );
  if (behind.length > 0) {
    const patch = {
      metadata: { resourceVersion: metadata?.resourceVersion },
      webhooks: behind.map(({ name }) => ({ name, clientConfig: { caBundle, service: { path } } })),
    };
    await client.patch(WEBHOOK_CONFIGURATIONS, ref, patch, { type: 'strategic' });
  }
  return path;
}

/** Passes on only the requests for the secret path. */
export function onlyAt(secretPath: () => string | undefined, webhook: RequestListener): RequestListener {
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  return (request, response) => {
    const expected = secretPath();
    const [given = ''] = (request.url ?? '').split('?');
    if (!expected || !timingSafeEqual(digest(given), digest(expected))) return void response.writeHead(404).end();
    request.url = WEBHOOK_PATH;
    webhook(request, response);
  };
}
