import type { V1Lease } from '@kubernetes/client-node';
import { toSeconds } from '../api/duration.ts';
import { Cache } from './cache.ts';
import type { KubeClient } from './client.ts';
import type { Log } from './errors.ts';
import { LEASES, type Ref } from './resources.ts';
import { monotonicSeconds } from './time.ts';

/** Follows one Lease and judges it by when it was seen to change, so that the holder's clock does not matter. */
export class LeaseObserver {
  readonly ref: Ref;
  readonly cache: Cache<V1Lease>;
  private changedSeconds = monotonicSeconds();
  private ageWhenFirstSeenSeconds = 0;

  constructor(client: KubeClient, ref: Ref, log?: Log) {
    this.ref = ref;
    // A live Lease changes every few seconds, so a dead link can be noticed soon.
    const options = { namespace: ref.namespace, fieldSelector: `metadata.name=${ref.name}`, watchSeconds: 5, log };
    this.cache = new Cache(client, LEASES, options);
    this.cache.subscribe((current, previous) => {
      const renewTime = current?.spec?.renewTime;
      if (renewTime && renewTime === previous?.spec?.renewTime) return;
      this.changedSeconds = monotonicSeconds();
      this.ageWhenFirstSeenSeconds = renewTime && !previous ? Math.max(0, Date.now() / 1000 - toSeconds(renewTime)) : 0;
    });
  }

  get lease(): V1Lease | undefined {
    return this.cache.get(this.ref);
  }

  /** How long it has been watched without a renewal. */
  get unchangedSeconds(): number {
    return monotonicSeconds() - this.changedSeconds;
  }

  /** Nobody can still believe that they hold it. */
  get free(): boolean {
    return this.lapsedAfter(this.unchangedSeconds);
  }

  /** Somebody holds it and renews it. One that has only just been seen may be neither fresh nor free. */
  get fresh(): boolean {
    return !this.lapsedAfter(this.unchangedSeconds + this.ageWhenFirstSeenSeconds);
  }

  private lapsedAfter(seconds: number): boolean {
    const spec = this.lease?.spec;
    return !spec?.holderIdentity || seconds >= (spec.leaseDurationSeconds ?? 0);
  }
}
