// Loaded only when a certificate is due, which spares most runs of the operator this library's time and memory.
import 'reflect-metadata';
import { createPrivateKey } from 'node:crypto';
import * as x509 from '@peculiar/x509';
import { AUTHORITY_SECONDS, CERTIFICATE_SECONDS, type Identity, type KeyPair } from './policy.ts';

const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** So that a peer whose clock is behind accepts a new certificate. */
const BACKDATE_SECONDS = 3600;

export async function issueAuthority(nowSeconds: number): Promise<KeyPair> {
  const keys = await generateKeys();
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=past-ca-${Math.floor(nowSeconds)}`,
    keys,
    signingAlgorithm: ALGORITHM,
    ...validity(nowSeconds, AUTHORITY_SECONDS),
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  return toPem(certificate, keys.privateKey);
}

export async function issueCertificate(identity: Identity, authority: KeyPair, nowSeconds: number): Promise<KeyPair> {
  const keys = await generateKeys();
  const issuer = new x509.X509Certificate(authority.cert);
  const issuerKey = createPrivateKey(authority.key).export({ type: 'pkcs8', format: 'der' });
  const certificate = await x509.X509CertificateGenerator.create({
    subject: `CN=${identity.commonName}`,
    issuer: issuer.subject,
    publicKey: keys.publicKey,
    signingKey: await crypto.subtle.importKey('pkcs8', new Uint8Array(issuerKey), ALGORITHM, false, ['sign']),
    signingAlgorithm: ALGORITHM,
    ...validity(nowSeconds, CERTIFICATE_SECONDS),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension(identity.usages.map((usage) => x509.ExtendedKeyUsage[usage])),
      new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: identity.dnsName }]),
      await x509.AuthorityKeyIdentifierExtension.create(issuer.publicKey),
    ],
  });
  return toPem(certificate, keys.privateKey);
}

function generateKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
}

function validity(nowSeconds: number, lifeSeconds: number): { notBefore: Date; notAfter: Date } {
  return {
    notBefore: new Date((nowSeconds - BACKDATE_SECONDS) * 1000),
    notAfter: new Date((nowSeconds + lifeSeconds) * 1000),
  };
}

async function toPem(certificate: x509.X509Certificate, key: CryptoKey): Promise<KeyPair> {
  return {
    cert: `${certificate.toString('pem')}\n`,
    key: `${x509.PemConverter.encode(await crypto.subtle.exportKey('pkcs8', key), 'PRIVATE KEY')}\n`,
  };
}
