// Puts a TestRun on the cluster exactly once, and takes it off again.
import { randomBytes, randomUUID } from 'node:crypto';
import { UserError } from '../../api/errors.ts';
import { GROUP } from '../../api/names.ts';
import type { TestRun } from '../../api/testrun.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode, isPassing } from '../../kube/errors.ts';
import { refOf } from '../../kube/resources.ts';
import { TEST_RUNS } from '../../kube/testruns.ts';
import { backoffSeconds, monotonicSeconds, sleep } from '../../kube/time.ts';
import { explainAbsence } from '../cluster.ts';
import { notice } from '../output.ts';

/** Tells our TestRun from another's of the same name, when the answer to its creation was lost. */
const SUBMISSION_ANNOTATION = `${GROUP}/submission`;
const MAX_NAME_LENGTH = 63;
const SUBMIT_SECONDS = 20;
/** The least `ttlSecondsAfterFinished` while a run is followed, so that its result and logs can be read. */
const LINGER_SECONDS = 600;
/** CI systems kill a cancelled step after about ten seconds. */
const BRIEF = { timeoutSeconds: 3, retries: 1 };

/** The TestRun to create. Its name is made here, not by the API server, so that a second try makes no second run. */
export function toSubmission(given: TestRun, namespace: string): TestRun {
  const { metadata, spec } = given;
  const suffix = randomBytes(4).toString('hex');
  const name = metadata.name ?? metadata.generateName!.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
  const annotations = { ...metadata.annotations, [SUBMISSION_ANNOTATION]: randomUUID() };
  const ttl = spec.ttlSecondsAfterFinished;
  return {
    ...given,
    metadata: { ...metadata, name, namespace, annotations },
    spec: { ...spec, ttlSecondsAfterFinished: ttl === undefined ? undefined : Math.max(ttl, LINGER_SECONDS) },
  };
}

function isSame(stored: TestRun, submission: TestRun): boolean {
  const [theirs, ours] = [stored, submission].map(({ metadata }) => metadata.annotations?.[SUBMISSION_ANNOTATION]);
  return theirs === ours;
}

/** Undefined if it is worth trying again at once. */
async function create(client: KubeClient, submission: TestRun, replace: boolean): Promise<TestRun | undefined> {
  try {
    return await client.create(TEST_RUNS, submission, { query: { fieldValidation: 'Strict' } });
  } catch (error) {
    if (!hasCode(error, 409)) return explainAbsence(error);
  }
  const ref = refOf(submission);
  const existing = await client.get(TEST_RUNS, ref);
  if (!existing || isSame(existing, submission)) return existing;
  if (!replace) {
    throw new UserError(
      `TestRun ${ref.name} already exists in namespace ${ref.namespace}; ` +
        'use metadata.generateName for a new name each time, or --replace to delete that one',
    );
  }
  await client.delete(TEST_RUNS, { ...ref, uid: existing.metadata.uid });
  return undefined;
}

/** Resolves to the stored TestRun, or to undefined if the signal came first. Outlasts a short outage. */
export async function submit(
  client: KubeClient,
  submission: TestRun,
  replace: boolean,
  signal: AbortSignal,
): Promise<TestRun | undefined> {
  const untilSeconds = monotonicSeconds() + SUBMIT_SECONDS;
  for (let tries = 1; !signal.aborted; tries++) {
    const isLast = monotonicSeconds() > untilSeconds;
    try {
      const stored = await create(client, submission, replace);
      if (stored) return stored;
    } catch (error) {
      if (isLast || !isPassing(error)) throw error;
      if (tries === 1) notice(`Trying again for ${SUBMIT_SECONDS} s: ${error.message}`);
    }
    if (isLast) throw new UserError(`the earlier TestRun ${submission.metadata.name} is still being deleted`);
    await sleep(backoffSeconds(tries, 2), signal);
  }
  return undefined;
}

/** Deletes the TestRun and so its pods. Without a uid it may never have been stored, or the name may be another's. */
export async function withdraw(client: KubeClient, run: TestRun): Promise<void> {
  const stored = run.metadata.uid ? run : await client.get(TEST_RUNS, refOf(run), BRIEF);
  if (!stored || !isSame(stored, run)) return;
  await client.delete(TEST_RUNS, { ...refOf(run), uid: stored.metadata.uid }, BRIEF);
}

/** Gives the TestRun the `ttlSecondsAfterFinished` that its author wrote. */
export async function restoreTtl(client: KubeClient, run: TestRun, { spec }: TestRun): Promise<void> {
  const { ttlSecondsAfterFinished = Infinity } = spec;
  if (ttlSecondsAfterFinished >= LINGER_SECONDS || run.spec.ttlSecondsAfterFinished !== LINGER_SECONDS) return;
  const patch = { metadata: { uid: run.metadata.uid }, spec: { ttlSecondsAfterFinished } };
  await client.patch(TEST_RUNS, refOf(run), patch, BRIEF);
}
