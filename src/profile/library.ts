import { familiesOf, Family } from './borrowing.ts';
import { distinctRuns, fitLogSpeeds, warmSavingSeconds } from './conditions.ts';
import { ownEvidence, recencyWeights } from './evidence.ts';
import { shapedRuns, withRun } from './history.ts';
import type { Evidence, EvidenceQuery, Profile, Run, TestIdentity } from './run.ts';
import { durationSeconds } from './series.ts';
import { fitShards, type ShardFit } from './shards.ts';
import { mean } from './statistics.ts';

/** Pods of one test may ask with different declared resources or shard counts; this many answers are remembered. */
const ANSWERS_KEPT = 16;
/** Class speeds are fitted to this many of a namespace's most recently run tests. */
const TESTS_FOR_SPEEDS = 50;

interface Answer {
  query: EvidenceQuery;
  pooled: Evidence | undefined;
  byClass: Map<string, Evidence>;
}

interface Entry {
  profile: Profile;
  answers: Answer[];
}

/** Nothing is shared between namespaces, so that one tenant's profiles cannot steer another's pods. */
interface Shelf {
  /** In the order of their last change. */
  entries: Map<string, Entry>;
  families: Map<string, Family>;
  logSpeeds?: Map<string, number>;
}

/** Every known profile, and what may be believed on their strength. */
export class ProfileLibrary {
  private readonly shelves = new Map<string, Shelf>();

  get(namespace: string, key: string): Profile | undefined {
    return this.shelves.get(namespace)?.entries.get(key)?.profile;
  }

  set(profile: Profile): void {
    if (this.get(profile.namespace, profile.key) === profile) return;
    this.delete(profile.namespace, profile.key);
    const shelf: Shelf = this.shelves.get(profile.namespace) ?? { entries: new Map(), families: new Map() };
    this.shelves.set(profile.namespace, shelf);
    shelf.entries.set(profile.key, { profile, answers: [] });
    shelf.logSpeeds = undefined;
    for (const name of familiesOf(profile.traits, profile.declared)) {
      const family = shelf.families.get(name) ?? new Family();
      shelf.families.set(name, family);
      family.add(profile);
    }
  }

  delete(namespace: string, key: string): void {
    const shelf = this.shelves.get(namespace);
    const profile = shelf?.entries.get(key)?.profile;
    if (!shelf || !profile) return;
    shelf.entries.delete(key);
    shelf.logSpeeds = undefined;
    for (const name of familiesOf(profile.traits, profile.declared)) {
      const family = shelf.families.get(name)!;
      family.delete(key);
      if (family.size === 0) shelf.families.delete(name);
    }
    if (shelf.entries.size === 0) this.shelves.delete(namespace);
  }

  /** Adds a test's newest run. False if the profile has a run with that id already. */
  add(test: TestIdentity, run: Run): boolean {
    const before = this.get(test.namespace, test.key);
    const after = withRun(before, test, run);
    this.set(after);
    return after !== before;
  }

  /** Cheap, and the same object until the test's profile changes, or while it borrows, that of a similar test. */
  evidence(query: EvidenceQuery): Evidence | undefined {
    const shelf = this.shelves.get(query.namespace);
    if (!shelf) return undefined;
    const entry = shelf.entries.get(query.key);
    const answer = entry && answerTo(query, entry);
    if (answer?.pooled) return onClass(answer, answer.pooled, query.nodeClass);
    for (const name of familiesOf(query.traits, query.declared)) {
      const borrowed = shelf.families.get(name)?.evidence();
      if (borrowed) return borrowed;
    }
    return undefined;
  }

  /** How many times faster the test runs on `query.nodeClass` than its pooled evidence says. 1 where unknown. */
  speed(query: EvidenceQuery): number {
    const pooled = this.evidence({ ...query, nodeClass: undefined });
    if (!pooled || query.nodeClass === undefined) return 1;
    const own = this.evidence(query)!;
    if (own !== pooled) return mean(pooled.runs.map(durationSeconds)) / mean(own.runs.map(durationSeconds));

    const shelf = this.shelves.get(query.namespace)!;
    const logSpeeds = (shelf.logSpeeds ??= fitLogSpeeds(
      [...shelf.entries.values()].slice(-TESTS_FOR_SPEEDS).map(({ profile }) => shapedRuns(profile.runs)),
    ));
    const logSpeed = logSpeeds.get(query.nodeClass);
    if (logSpeed === undefined) return 1;
    return mean(pooled.runs.map((run) => Math.exp(logSpeed - (logSpeeds.get(run.nodeClass ?? '') ?? 0))));
  }

  /** The test's set-up time and divisible work, from its own runs. */
  shardFit({ namespace, key }: TestIdentity): ShardFit | undefined {
    const shaped = shapedRuns(this.get(namespace, key)?.runs ?? []);
    return shaped.length > 0 ? fitShards(shaped) : undefined;
  }

  warmSavingSeconds(query: EvidenceQuery): number {
    const evidence = this.evidence(query);
    return evidence && evidence.trust !== 'borrowed' ? warmSavingSeconds(evidence.runs) : 0;
  }
}

function answerTo(query: EvidenceQuery, { profile, answers }: Entry): Answer {
  const shards = query.shards ?? 1;
  for (const answer of answers) {
    const { declared } = answer.query;
    const sameSize =
      declared.cpuCores === query.declared.cpuCores && declared.memoryBytes === query.declared.memoryBytes;
    if (sameSize && (answer.query.shards ?? 1) === shards) return answer;
  }
  const answer: Answer = {
    query: { ...query },
    pooled: ownEvidence(profile, query.declared, shards),
    byClass: new Map(),
  };
  if (answers.push(answer) > ANSWERS_KEPT) answers.shift();
  return answer;
}

function onClass(answer: Answer, pooled: Evidence, nodeClass: string | undefined): Evidence {
  if (nodeClass === undefined) return pooled;
  let evidence = answer.byClass.get(nodeClass);
  if (!evidence) {
    const runs = distinctRuns(pooled.runs, nodeClass);
    evidence = runs ? { ...pooled, runs, weights: recencyWeights(runs.length) } : pooled;
    answer.byClass.set(nodeClass, evidence);
  }
  return evidence;
}
