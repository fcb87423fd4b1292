import { setMaxListeners } from 'node:events';
import type { V1Lease, V1LeaseSpec } from '@kubernetes/client-node';
import { messageOf } from '../api/errors.ts';
import type { KubeClient } from './client.ts';
import { hasCode, type Log } from './errors.ts';
import type { LeaseObserver } from './lease.ts';
import { LEASES } from './resources.ts';
import { monotonicSeconds, sleep } from './time.ts';

export interface ElectionOptions {
  /** Unique to this process. */
  identity: string;
  /** How long others wait for a silent leader. It stops leading after two thirds of that. Default: 15. */
  leaseSeconds?: number;
  log: Log;
}

export interface Term {
  /** Aborted when the term ends. */
  signal: AbortSignal;
  /** Ask before each write: a process that was frozen runs other callbacks before the one that aborts the signal. */
  held(): boolean;
}

const POLL_SECONDS = 0.2;

/** Leads whenever this process holds the Lease, until the signal is aborted; then hands the Lease over at once. */
export class Election {
  private readonly client: KubeClient;
  private readonly observer: LeaseObserver;
  private readonly options: Required<ElectionOptions>;
  private heldUntilSeconds = -Infinity;

  constructor(client: KubeClient, observer: LeaseObserver, options: ElectionOptions) {
    this.client = client;
    this.observer = observer;
    this.options = { leaseSeconds: 15, ...options };
  }

  /** Call it once the observer has synced. It rejects, after handing over, if `lead` does. */
  async run(lead: (term: Term) => Promise<void>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const seen = this.observer.lease;
      if (this.observer.free || this.isOurs(seen)) {
        const lease = await this.claim(seen);
        if (lease) await this.serve(lease, lead, signal);
        else await sleep(1, signal);
      }
      await sleep(POLL_SECONDS, signal);
    }
  }

  private async serve(acquired: V1Lease, lead: (term: Term) => Promise<void>, stop: AbortSignal): Promise<void> {
    const ended = new AbortController();
    const signal = AbortSignal.any([stop, ended.signal]);
    setMaxListeners(0, signal);
    const held = (): boolean => !ended.signal.aborted && monotonicSeconds() < this.heldUntilSeconds;
    const led = lead({ signal, held }).finally(() => ended.abort());
    led.catch(() => undefined);

    // Renewal outlasts `stop`, so that the leader can finish its last writes.
    let lease = acquired;
    while (held()) {
      await sleep(this.options.leaseSeconds / 7.5, ended.signal);
      if (!held()) break;
      const renewed = await this.claim(lease);
      // A renewal whose answer was lost has still changed the version.
      lease = renewed ?? (this.isOurs(this.observer.lease) ? this.observer.lease! : lease);
      if (!renewed && !this.isOurs(this.observer.lease)) break;
    }
    ended.abort();
    try {
      await led;
    } finally {
      await this.write(lease, { ...lease.spec, holderIdentity: '' });
    }
  }

  private async claim(seen: V1Lease | undefined): Promise<V1Lease | undefined> {
    const { identity, leaseSeconds } = this.options;
    // Leases take exactly six fraction digits.
    const now = new Date().toISOString().replace('Z', '000Z') as unknown as Date;
    const taken = { acquireTime: now, leaseTransitions: (seen?.spec?.leaseTransitions ?? -1) + 1 };
    const spec = {
      ...(this.isOurs(seen) ? seen?.spec : taken),
      holderIdentity: identity,
      leaseDurationSeconds: leaseSeconds,
      renewTime: now,
    };
    const begunSeconds = monotonicSeconds();
    const lease = await this.write(seen, spec);
    if (lease) this.heldUntilSeconds = begunSeconds + (leaseSeconds * 2) / 3;
    return lease;
  }

  private async write(seen: V1Lease | undefined, spec: V1LeaseSpec): Promise<V1Lease | undefined> {
    const options = { retries: 0, timeoutSeconds: this.options.leaseSeconds / 5 };
    try {
      return seen
        ? await this.client.replace(LEASES, { ...seen, spec }, options)
        : await this.client.create(LEASES, { metadata: this.observer.ref, spec }, options);
    } catch (error) {
      if (!hasCode(error, 409)) this.options.log.warn({ error: messageOf(error) }, 'could not write the Lease');
      return undefined;
    }
  }

  private isOurs(lease: V1Lease | undefined): boolean {
    return lease?.spec?.holderIdentity === this.options.identity;
  }
}
