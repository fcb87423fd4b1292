import { NO_RESOURCES } from '../api/resources.ts';
import { ownEvidence, weightedMean } from '../profile/evidence.ts';
import { type Aggregate, forecastBand } from '../profile/forecast.ts';
import type { Evidence, Profile } from '../profile/run.ts';
import { durationSeconds, meanCpuCores } from '../profile/series.ts';
import type { ProfileChart } from './model.ts';
import { humanCores, humanCount, humanDuration } from './units.ts';

/** What the profile says of a run like its latest one, or of one with that many shards. */
export function latestEvidence(profile: Profile, shards = profile.runs.at(-1)?.shards ?? 1): Evidence | undefined {
  return ownEvidence(profile, profile.declared ?? NO_RESOURCES, shards);
}

export function profileChart(name: string, profile: Profile, aggregate?: Aggregate): ProfileChart {
  const evidence = latestEvidence(profile);
  const runs = profile.runs.filter((run) => run.cpuCores.length > 0);
  const facts = evidence
    ? [
        humanDuration(weightedMean(evidence, durationSeconds)),
        `mean ${humanCores(weightedMean(evidence, meanCpuCores))}`,
        ...(evidence.trust === 'changed' ? ['changed lately'] : []),
      ]
    : ['no forecast yet'];
  return {
    name,
    detail: [humanCount(runs.length, 'run'), ...facts].join(' · '),
    runs,
    band: evidence && forecastBand(evidence, aggregate),
    declared: profile.declared,
    bookedMemoryBytes: evidence?.memoryBytes,
  };
}
