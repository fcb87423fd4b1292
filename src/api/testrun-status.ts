import { z } from 'zod';
import { keyedBy } from './crd.ts';

/** These keep the status of the largest TestRun under half of what etcd stores. */
export const MAX_PODS = 1000;
export const MAX_MESSAGE_LENGTH = 300;

const timestamp = z.iso.datetime();

const testPhaseSchema = z.enum(['Pending', 'Waiting', 'Running', 'Succeeded', 'Failed', 'Skipped', 'Cancelled']);

const testStatusSchema = z.object({
  name: z.string().describe("The test's name."),
  shard: z.int().optional().describe("The shard's index, from 0. Only for a test with shards."),
  shards: z.int().optional().describe('The number of shards. For `shards: auto`, absent until it is chosen.'),
  phase: testPhaseSchema.describe(
    '`Pending` has no live pod, and `Waiting` has one that has not started. The last four are final.',
  ),
  reason: z.string().optional().describe('Why it waits, or why it ended as it did, in one word.'),
  message: z.string().optional().describe('The reason, as a sentence.'),
  pod: z.string().optional().describe('The name of its latest pod.'),
  node: z.string().optional().describe('The node that it is booked on, or ran on.'),
  plannedStart: timestamp.optional().describe('When it is, or last was, planned to start.'),
  startedAt: timestamp.optional().describe('When its first container started.'),
  expectedEnd: timestamp.optional().describe('When it is expected to end, once it runs.'),
  progressPercent: z.int().optional().describe('How far along its profile it is, in steps of 10.'),
  finishedAt: timestamp.optional().describe('When its latest pod ended.'),
  exitCode: z.int().optional().describe('The exit code of the container that failed.'),
  attempt: z.int().optional().describe('How many pods came before the present one. Absent for none.'),
  retried: z.int().optional().describe('How many of its `retries` it has used.'),
  disruptions: z.int().optional().describe('How many of its pods were evicted, deleted or lost with their node.'),
});

const conditionSchema = z.object({
  type: z.string().describe('`Finished`, `Succeeded`, `Stalled`, `Suspended` or `DeadlineMet`.'),
  status: z.enum(['True', 'False', 'Unknown']).describe('Whether the condition holds.'),
  reason: z.string().describe('Why, in one word.'),
  message: z.string().describe('Why, as a sentence.'),
  observedGeneration: z.int().describe('The generation that it was worked out from.'),
  lastTransitionTime: timestamp.describe('When `status` last changed.'),
});

export const testRunStatusSchema = z
  .object({
    observedGeneration: z.int().default(-1).describe('The generation that the operator last acted on.'),
    phase: z
      .enum(['Pending', 'Suspended', 'Running', 'Succeeded', 'Failed', 'Cancelled'])
      .optional()
      .describe('The state of the whole run. The last three are final.'),
    done: z.string().optional().describe('Tests and shards that have ended, out of all, as in `3/5`.'),
    arrival: z.string().optional().describe('Orders the runs of a concurrency group that were made in one second.'),
    startedAt: timestamp.optional().describe('When its first test started.'),
    predictedFinish: timestamp.optional().describe('When it is expected to finish, once its tests have profiles.'),
    finishedAt: timestamp.optional().describe('When it finished.'),
    conditions: z.array(conditionSchema).max(8).meta(keyedBy('type')).optional().describe('The usual conditions.'),
    tests: z.array(testStatusSchema).max(MAX_PODS).optional().describe('One entry for each test, or for each shard.'),
  })
  .default({ observedGeneration: -1 })
  .describe('What has happened so far. It is the only record of which tests have finished.');

export type TestPhase = z.infer<typeof testPhaseSchema>;
export type TestStatus = z.infer<typeof testStatusSchema>;
export type Condition = z.infer<typeof conditionSchema>;
export type TestRunStatus = z.infer<typeof testRunStatusSchema>;

/** Whether a test's or a run's phase is one that never changes again. */
export function isFinal(phase: TestPhase | TestRunStatus['phase']): boolean {
  return phase === 'Succeeded' || phase === 'Failed' || phase === 'Skipped' || phase === 'Cancelled';
}
