/** Profiles as TestProfile objects, and back. */
import { formatDuration, toSeconds, toTimestamp } from '../api/duration.ts';
import { UserError } from '../api/errors.ts';
import { parseInput } from '../api/fields.ts';
import { API_VERSION } from '../api/names.ts';
import { formatCpu, formatMemory } from '../api/quantity.ts';
import { NO_RESOURCES } from '../api/resources.ts';
import {
  PROFILE_FORMAT,
  PROFILE_LIMITS,
  profileName,
  type ProfileSummary,
  type StoredRun,
  type TestProfile,
  type TestProfileSpec,
  testProfileSpecSchema,
} from '../api/testprofile.ts';
import { ownEvidence, trustInWords, weightedMean } from './evidence.ts';
import { MAX_RUNS, retain, shapedRuns } from './history.ts';
import { type MemoryUse, memoryUseOf } from './memory.ts';
import type { Profile, Run } from './run.ts';
import { compact, durationSeconds, meanCpuCores, peakCpuCores } from './series.ts';
import { clamp } from './statistics.ts';

const FULL_SCALE = 255;

/** Keeps as many of the runs as fit the size limit. An empty namespace is left out. */
export function toTestProfile(profile: Profile): TestProfile {
  const { namespace, key, traits } = profile;
  if (key.length === 0 || key.length > PROFILE_LIMITS.keyLength)
    throw new UserError(`a profile key must have 1 to ${PROFILE_LIMITS.keyLength} characters`);
  const stored = new Map(profile.runs.map((run) => [run, storeRun(compact(run))]));
  for (let runs = retain(profile.runs, MAX_RUNS); ; runs = retain(runs, runs.length - 1)) {
    const summary = summarize({ ...profile, runs });
    const spec = { formatVersion: PROFILE_FORMAT, key, traits, summary, runs: runs.map((run) => stored.get(run)!) };
    if (sizeBytes(spec) > PROFILE_LIMITS.specBytes) continue;
    const metadata = { name: profileName(key), namespace: namespace || undefined };
    // Through JSON, so that no absent field is written as null.
    return JSON.parse(JSON.stringify({ apiVersion: API_VERSION, kind: 'TestProfile', metadata, spec })) as TestProfile;
  }
}

/** Throws a `UserError` that names the fault of a profile that is corrupt or from a newer release. */
export function fromTestProfile(object: { metadata?: { name?: string; namespace?: string }; spec?: unknown }): Profile {
  const source = `TestProfile ${object.metadata?.name ?? 'without a name'}`;
  const format = (object.spec as Partial<TestProfileSpec> | null | undefined)?.formatVersion;
  if (typeof format === 'number' && format > PROFILE_FORMAT)
    throw new UserError(`${source}: its format is ${format}, and this release reads up to ${PROFILE_FORMAT}`);
  const spec = parseInput(testProfileSpecSchema, object.spec, `${source}: spec`);
  const fault = faultOf(spec, object.metadata?.name);
  if (fault) throw new UserError(`${source}: ${fault}`);

  // Most of a cluster's profiles are not in use at any time, and as text they take a fraction of the memory.
  let runs: string | Run[] = JSON.stringify(spec.runs);
  return {
    namespace: object.metadata?.namespace ?? '',
    key: spec.key,
    traits: spec.traits,
    declared: spec.runs.findLast((run) => run.declared)?.declared,
    get runs(): Run[] {
      if (typeof runs === 'string') runs = (JSON.parse(runs) as StoredRun[]).map(loadRun);
      return runs;
    },
  };
}

function sizeBytes(spec: TestProfileSpec): number {
  return Buffer.byteLength(JSON.stringify(spec));
}

/** What the schema cannot tell. */
function faultOf(spec: TestProfileSpec, name: string | undefined): string | undefined {
  if (name !== profileName(spec.key)) return `with this spec.key it must be named ${profileName(spec.key)}`;
  if (sizeBytes(spec) > PROFILE_LIMITS.specBytes) return `spec is larger than ${PROFILE_LIMITS.specBytes} bytes`;
  for (const [index, { cpu = '', memory = '', peakCpuCores, peakMemoryBytes }] of spec.runs.entries()) {
    const steps = Buffer.byteLength(cpu, 'base64');
    const field = `spec.runs[${index}]`;
    if (steps > PROFILE_LIMITS.steps) return `${field}.cpu has more than ${PROFILE_LIMITS.steps} steps`;
    if (cpu && peakCpuCores === undefined) return `${field}.peakCpuCores is missing`;
    if (memory && peakMemoryBytes === undefined) return `${field}.peakMemoryBytes is missing`;
    if (memory && Buffer.byteLength(memory, 'base64') !== steps) return `${field}.memory is not as long as its cpu`;
  }
  return undefined;
}

function summarize(profile: Profile): ProfileSummary {
  const latest = profile.runs.at(-1);
  const shaped = shapedRuns(profile.runs);
  const evidence = ownEvidence(
    profile,
    latest?.declared ?? profile.declared ?? NO_RESOURCES,
    shaped.at(-1)?.shards ?? 1,
  );
  const lastRun = timestampOf(latest?.endedSeconds);
  if (!evidence) return { runs: 0, trust: trustInWords(evidence), lastRun };
  return {
    runs: shaped.length,
    trust: trustInWords(evidence),
    duration: formatDuration(weightedMean(evidence, durationSeconds)),
    meanCpu: formatCpu(Math.round(100 * weightedMean(evidence, meanCpuCores)) / 100),
    peakCpu: formatCpu(Math.round(100 * weightedMean(evidence, peakCpuCores)) / 100),
    memory: evidence.memoryBytes === undefined ? undefined : formatMemory(evidence.memoryBytes),
    lastRun,
  };
}

function storeRun(run: Run): StoredRun {
  const memory = storeMemory(memoryUseOf(run));
  const peakCores = storeCores(peakCpuCores(run));
  const containers = run.containers && Object.entries(run.containers).slice(0, PROFILE_LIMITS.containers);
  return {
    id: run.id?.slice(0, PROFILE_LIMITS.nameLength),
    outcome: run.outcome,
    endedAt: timestampOf(run.endedSeconds),
    stepSeconds: rounded(run.stepSeconds, 0.001, PROFILE_LIMITS.stepSeconds),
    cpu: encodeCpu(run.cpuCores, peakCores),
    peakCpuCores: run.cpuCores.length > 0 ? peakCores : undefined,
    memory: memory.peakMemoryBytes ? encodeMemory(run.memoryBytes, memory.peakMemoryBytes) : undefined,
    ...memory,
    containers: containers?.map(([name, usage]) => ({
      name: name.slice(0, PROFILE_LIMITS.nameLength),
      meanCpuCores: storeCores(usage.meanCpuCores),
      ...storeMemory(usage),
    })),
    declared: run.declared && {
      cpuCores: storeCores(run.declared.cpuCores),
      memoryBytes: storeBytes(run.declared.memoryBytes) ?? 0,
    },
    nodeClass: run.nodeClass?.slice(0, 253),
    shards: run.shards && clamp(run.shards, 1, PROFILE_LIMITS.shards),
    warm: run.warm,
    saturatedShare: run.saturatedShare && rounded(run.saturatedShare, 0, 1),
    startLagSeconds: run.startLagSeconds && rounded(run.startLagSeconds, 0, PROFILE_LIMITS.startLagSeconds),
  };
}

function loadRun(stored: StoredRun): Run {
  const { endedAt, cpu, peakCpuCores = 0, memory, peakMemoryBytes = 0, containers, ...same } = stored;
  let memoryBytes: number[] | undefined;
  return {
    ...same,
    cpuCores: decode(cpu, peakCpuCores),
    // Most planning needs only the peak.
    get memoryBytes(): number[] {
      return (memoryBytes ??= decode(memory, peakMemoryBytes));
    },
    sampledPeakBytes: peakMemoryBytes || undefined,
    containers:
      containers &&
      Object.fromEntries(containers.map(({ name, ...usage }) => [name, { peakMemoryBytes: 0, ...usage }])),
    endedSeconds: endedAt === undefined ? undefined : toSeconds(endedAt),
  };
}

function storeMemory(use: MemoryUse): Partial<MemoryUse> {
  return {
    peakMemoryBytes: storeBytes(use.peakMemoryBytes),
    kernelPeakBytes: storeBytes(use.kernelPeakBytes),
    oomBytes: storeBytes(use.oomBytes),
  };
}

function storeBytes(bytes: number | undefined): number | undefined {
  return bytes ? Math.min(Math.ceil(bytes), PROFILE_LIMITS.memoryBytes) : undefined;
}

function storeCores(cores: number): number {
  return rounded(cores, 0, PROFILE_LIMITS.cpuCores);
}

function rounded(value: number, least: number, most: number): number {
  return clamp(Math.round(value * 1000) / 1000, least, most);
}

function timestampOf(seconds: number | undefined): string | undefined {
  return seconds === undefined ? undefined : toTimestamp(Math.floor(seconds)).replace('.000', '');
}

/** Each step's rounding error is carried into the next, so that a long quiet phase keeps its level. */
function encodeCpu(cpuCores: readonly number[], peakCores: number): string | undefined {
  let carried = 0;
  return encode(cpuCores, (cores) => {
    const exact = carried + (peakCores > 0 ? Math.min(1, cores / peakCores) * FULL_SCALE : 0);
    const level = clamp(Math.round(exact), 0, FULL_SCALE);
    carried = exact - level;
    return level;
  });
}

/** Rounds up, but not again each time that the profile is rewritten. */
function encodeMemory(memoryBytes: readonly number[], peakBytes: number): string | undefined {
  return encode(memoryBytes, (bytes) => clamp(Math.ceil((bytes / peakBytes) * FULL_SCALE - 1e-6), 0, FULL_SCALE));
}

function encode(values: readonly number[], levelOf: (value: number) => number): string | undefined {
  return values.length > 0 ? Buffer.from(values.map(levelOf)).toString('base64') : undefined;
}

function decode(text: string | undefined, peak: number): number[] {
  // The webhook waits for this, and `Array.from` with a mapping takes several times as long.
  const levels = Buffer.from(text ?? '', 'base64');
  const values: number[] = [];
  for (let step = 0; step < levels.length; step++) values.push((levels[step]! / FULL_SCALE) * peak);
  return values;
}
