import { Counter, Gauge, type Registry } from 'prom-client';

export interface ProfileMetrics {
  profiles: Gauge<'state'>;
  learned: Counter<'outcome'>;
  dropped: Counter<'reason'>;
  deleted: Counter<'reason'>;
}

export function profileMetrics(registry: Registry): ProfileMetrics {
  const registers = [registry];
  return {
    profiles: new Gauge({
      name: 'past_profiles',
      help: 'TestProfiles, by state: readable, or unreadable if corrupt or from a newer release.',
      labelNames: ['state'],
      registers,
    }),
    learned: new Counter({
      name: 'past_runs_learned_total',
      help: 'Runs learned from, by outcome: complete, failed, deleted, interrupted or oom.',
      labelNames: ['outcome'],
      registers,
    }),
    dropped: new Counter({
      name: 'past_runs_dropped_total',
      help: 'Learned runs that were not stored, by reason: the profile is unreadable, or the write was refused.',
      labelNames: ['reason'],
      registers,
    }),
    deleted: new Counter({
      name: 'past_profiles_deleted_total',
      help: "TestProfiles that PAST deleted, by reason: expired, or past the namespace's cap.",
      labelNames: ['reason'],
      registers,
    }),
  };
}
