// When certificates are replaced.
//
// kube-scheduler rereads its client certificate at each handshake, but reads the CA file only when it starts. So a new
// authority joins the trusted bundle years before it signs anything, and no replica has to wait for another's step.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { DAY_SECONDS, toSeconds } from '../../api/duration.ts';
import { AGENT_SERVER_NAME, COMPONENTS, operatorServerName, type TLS_SECRETS } from '../../api/installation.ts';

export const AUTHORITY_SECONDS = 3650 * DAY_SECONDS;
export const CERTIFICATE_SECONDS = 90 * DAY_SECONDS;

/** PEMs. */
export interface KeyPair {
  cert: string;
  key: string;
}

export interface Identity {
  commonName: string;
  dnsName: string;
  usages: ('serverAuth' | 'clientAuth')[];
}

export type Holder = keyof typeof TLS_SECRETS;

export function identities(namespace: string): Record<Holder, Identity> {
  return {
    operator: {
      commonName: COMPONENTS.operator,
      dnsName: operatorServerName(namespace),
      usages: ['serverAuth', 'clientAuth'],
    },
    scheduler: { commonName: COMPONENTS.scheduler, dnsName: COMPONENTS.scheduler, usages: ['clientAuth'] },
    // An agent runs on every node, so its key is the most exposed. It cannot call anything.
    agent: { commonName: COMPONENTS.agent, dnsName: AGENT_SERVER_NAME, usages: ['serverAuth'] },
  };
}

/** In seconds since the epoch. It is 0 if the pair is damaged, or the key is not the certificate's. */
export function expiryOf({ cert, key }: KeyPair): number {
  try {
    const certificate = new X509Certificate(cert);
    return certificate.checkPrivateKey(createPrivateKey(key)) ? toSeconds(certificate.validTo) : 0;
  } catch {
    return 0;
  }
}

export function needsSuccessor(authorities: KeyPair[], nowSeconds: number): boolean {
  return authorities.every((authority) => expiryOf(authority) - nowSeconds < AUTHORITY_SECONDS / 2);
}

/** The oldest authority that outlasts a new certificate. The list is oldest first, and needs no successor. */
export function signerOf(authorities: KeyPair[], nowSeconds: number): KeyPair {
  return authorities.find((authority) => expiryOf(authority) - nowSeconds > CERTIFICATE_SECONDS)!;
}

/** Any trusted issuer will do, so that replicas whose clocks differ never undo each other's work. */
export function isCurrent(pair: KeyPair, identity: Identity, authorities: KeyPair[], nowSeconds: number): boolean {
  if (expiryOf(pair) - nowSeconds < CERTIFICATE_SECONDS / 3) return false;
  const certificate = new X509Certificate(pair.cert);
  return (
    certificate.checkHost(identity.dnsName) !== undefined &&
    authorities.some(({ cert }) => certificate.verify(new X509Certificate(cert).publicKey))
  );
}
