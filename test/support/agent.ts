// A node agent as a process on loopback, with certificates as the operator issues them.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { issueAuthority, issueCertificate } from '../../src/operator/certificates/issue.ts';
import { type Holder, identities } from '../../src/operator/certificates/policy.ts';
import type { TlsKeys } from '../../src/operator/context.ts';
import type { Daemon, Sandbox } from './processes.ts';

/** The keys of one installation. */
export async function issueKeys(): Promise<Record<Holder, TlsKeys>> {
  const nowSeconds = Date.now() / 1000;
  const authority = await issueAuthority(nowSeconds);
  const entries = Object.entries(identities('past-system')).map(async ([holder, identity]) => [
    holder,
    { ca: authority.cert, ...(await issueCertificate(identity, authority, nowSeconds)) },
  ]);
  return Object.fromEntries(await Promise.all(entries));
}

export interface RunningAgent {
  daemon: Daemon;
  address: string;
  /** As the kubelet updates a mounted Secret. */
  mount(keys: TlsKeys): void;
}

/** `nodeArgs` end with the agent's entry point. It has no certificates until `mount` is called. */
export async function startAgent(sandbox: Sandbox, nodeArgs: string[], cgroupRoot: string): Promise<RunningAgent> {
  const port = await sandbox.port();
  const folder = join(sandbox.dir, `tls-${port}`);
  mkdirSync(folder);
  const daemon: Daemon = sandbox.daemon('agent', {
    command: process.execPath,
    args: [...nodeArgs, '--host=127.0.0.1', `--port=${port}`, `--cgroup-root=${cgroupRoot}`, `--tls-dir=${folder}`],
    ready: () => daemon.logs().includes('listening'),
  });
  const mount = ({ ca, cert, key }: TlsKeys) => {
    for (const [file, pem] of Object.entries({ 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key }))
      writeFileSync(join(folder, file), pem);
  };
  return { daemon: await daemon.start(), address: `127.0.0.1:${port}`, mount };
}
