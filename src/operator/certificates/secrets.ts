import type { V1Secret } from '@kubernetes/client-node';
import { UserError } from '../../api/errors.ts';
import { AUTHORITY_SECRET, componentSelector, TLS_SECRETS } from '../../api/installation.ts';
import { GROUP } from '../../api/names.ts';
import type { KubeClient } from '../../kube/client.ts';
import { PODS, refOf, SECRETS } from '../../kube/resources.ts';
import type { TlsKeys } from '../context.ts';
import { expiryOf, type Holder, identities, isCurrent, type KeyPair, needsSuccessor, signerOf } from './policy.ts';

/** On the scheduler's Secret: pods that started with a CA which is gone, and have yet to be restarted. */
const STALE_PODS = `${GROUP}/stale-pods`;

export async function readSecret(client: KubeClient, namespace: string, name: string): Promise<V1Secret> {
  const secret = await client.get(SECRETS, { namespace, name });
  if (!secret) throw new UserError(`the Secret ${namespace}/${name} is missing; apply the chart again to restore it`);
  return secret;
}

export function keysOf(secret: V1Secret): TlsKeys {
  const read = (key: string): string => Buffer.from(secret.data?.[key] ?? '', 'base64').toString();
  return { ca: read('ca.crt'), cert: read('tls.crt'), key: read('tls.key') };
}

/**
 * Brings the chart's Secrets up to date, and returns the operator's keys. Each write is conditional on the version that
 * was read, so when replicas race, one wins and the others reject with a conflict.
 */
export async function renewSecrets(client: KubeClient, namespace: string, nowSeconds: number): Promise<TlsKeys> {
  const read = (name: string): Promise<V1Secret> => readSecret(client, namespace, name);
  // These are read before the authorities, so that none is ever judged against a bundle older than itself.
  const [operator, scheduler, agent] = await Promise.all([
    read(TLS_SECRETS.operator),
    read(TLS_SECRETS.scheduler),
    read(TLS_SECRETS.agent),
  ]);
  const authorities = await renewAuthorities(client, await read(AUTHORITY_SECRET), nowSeconds);
  const ca = authorities.map(({ cert }) => cert).join('');
  const signer = signerOf(authorities, nowSeconds);

  async function renew(holder: Holder, secret: V1Secret, annotations?: object): Promise<V1Secret> {
    const identity = identities(namespace)[holder];
    const held = keysOf(secret);
    if (isCurrent(held, identity, authorities, nowSeconds)) return write(client, secret, { ...held, ca }, annotations);
    const { issueCertificate } = await import('./issue.ts');
    return write(client, secret, { ...(await issueCertificate(identity, signer, nowSeconds)), ca }, annotations);
  }

  const stale = keysOf(scheduler).ca.includes(signer.cert)
    ? []
    : await client.list(PODS, { namespace, labelSelector: componentSelector('scheduler') });
  const note = stale.length > 0 ? { [STALE_PODS]: stale.map((pod) => refOf(pod).name).join(',') } : undefined;
  await restartStalePods(client, await renew('scheduler', scheduler, note));
  await renew('agent', agent);
  return keysOf(await renew('operator', operator));
}

async function renewAuthorities(client: KubeClient, secret: V1Secret, nowSeconds: number): Promise<KeyPair[]> {
  const held = keysOf(secret);
  const keys = splitPems(held.key);
  const authorities = splitPems(held.cert)
    .map((cert, index) => ({ cert, key: keys[index] ?? '' }))
    .filter((authority) => expiryOf(authority) > nowSeconds);
  if (needsSuccessor(authorities, nowSeconds)) {
    const { issueAuthority } = await import('./issue.ts');
    authorities.push(await issueAuthority(nowSeconds));
  }
  const cert = authorities.map((authority) => authority.cert).join('');
  await write(client, secret, { ca: cert, cert, key: authorities.map(({ key }) => key).join('') });
  return authorities;
}

function splitPems(text: string): string[] {
  return text.split(/(?=-----BEGIN )/);
}

async function write(client: KubeClient, secret: V1Secret, keys: TlsKeys, annotations?: object): Promise<V1Secret> {
  const held = keysOf(secret);
  if (held.ca === keys.ca && held.cert === keys.cert && held.key === keys.key) return secret;
  return client.patch(SECRETS, refOf(secret), {
    metadata: { resourceVersion: secret.metadata?.resourceVersion, annotations },
    stringData: { 'ca.crt': keys.ca, 'tls.crt': keys.cert, 'tls.key': keys.key },
  });
}

/** A scheduler that cannot verify the extender would skip it in silence. The note outlives a crash at this point. */
async function restartStalePods(client: KubeClient, secret: V1Secret): Promise<void> {
  const names = secret.metadata?.annotations?.[STALE_PODS];
  if (!names) return;
  for (const name of names.split(',')) await client.delete(PODS, { namespace: secret.metadata?.namespace, name });
  const metadata = { resourceVersion: secret.metadata?.resourceVersion, annotations: { [STALE_PODS]: null } };
  await client.patch(SECRETS, refOf(secret), { metadata });
}
