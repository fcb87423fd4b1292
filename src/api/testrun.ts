import type { V1EnvVar, V1ObjectMeta, V1PodSpec } from '@kubernetes/client-node';
import { z } from 'zod';
import { cel, keyedBy, OPAQUE, type Kind, type Rule } from './crd.ts';
import { DURATION_PATTERN, parseDuration } from './duration.ts';
import { durationField } from './fields.ts';
import { GROUP } from './names.ts';
import { QUANTITY_PATTERN } from './quantity.ts';
import { MAX_PODS, testRunStatusSchema, type TestRunStatus } from './testrun-status.ts';

const MAX_SHARDS = 256;
const MAX_RETRIES = 10;

/** Keeps a TestRun's pod readable until its result is in the TestRun's status. */
export const RESULT_FINALIZER = `${GROUP}/result`;
/** The container that runs the test. */
export const TEST_CONTAINER = 'test';

const nameField = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/, 'must be lower-case letters, digits and dashes');

const NOT_A_QUANTITY = 'must be a quantity such as 500m, 2 or 1.5Gi';
const quantityField = z
  .union([z.number(), z.string()], NOT_A_QUANTITY)
  .refine((quantity) => QUANTITY_PATTERN.test(String(quantity)), NOT_A_QUANTITY)
  .meta({ ...OPAQUE, pattern: QUANTITY_PATTERN.source, minimum: 0 });
const quantities = z.record(z.string(), quantityField).optional();
export const resourcesField = z.strictObject({
  requests: quantities.describe('Used as they are until the test has a profile.'),
  limits: quantities.describe('Never changed.'),
});

const strings = z.record(z.string(), z.string());
export const NOT_A_TIME = 'must be a time such as 2030-01-31T22:00:00Z';
const timestampField = z.iso.datetime({ offset: true, error: NOT_A_TIME });

export const NOT_A_DEADLINE = 'must be a duration such as 45m, or a time such as 2030-01-31T22:00:00Z';
const CLOCK = '([01][0-9]|2[0-3]):[0-5][0-9]';
const TIMESTAMP_PATTERN = `^[0-9]{4}-[0-9]{2}-[0-9]{2}T${CLOCK}:[0-9]{2}([.][0-9]+)?(Z|[+-]${CLOCK})$`;
/** The most that Kubernetes takes as a duration: 292 years. */
const MAX_DURATION_SECONDS = 2 ** 63 / 1e9;
const NOT_SHARDS = `must be auto, or a whole number from 1 to ${MAX_SHARDS}`;

const testSchema = z
  .strictObject({
    name: nameField.describe('Unique in the TestRun. With the suite, it names the profile.'),
    image: z
      .string()
      .min(1)
      .optional()
      .describe("The container image. Required, unless the pod template's `test` container has one."),
    command: z.array(z.string()).optional().describe('As in a container.'),
    args: z.array(z.string()).optional().describe('As in a container.'),
    workingDir: z.string().optional().describe('As in a container.'),
    env: z
      .array(
        z.strictObject({
          name: z.string().min(1).describe("The variable's name."),
          value: z.string().optional().describe('Its value.'),
          valueFrom: z.looseObject({}).meta(OPAQUE).optional().describe('As in a container.'),
        }),
      )
      .optional()
      .describe("Added to the pod template's variables, and to `PAST_SHARD_INDEX` and `PAST_SHARD_COUNT`."),
    resources: resourcesField
      .optional()
      .describe("As in a container, for each shard. They override the pod template's, resource by resource."),
    nodeSelector: strings.optional().describe("Added to the pod template's, to require a platform or a pool."),
    needs: z
      .array(nameField)
      .max(MAX_PODS)
      .optional()
      .describe('Tests that must succeed first. If one does not, this test is skipped.'),
    shards: z
      .union([z.int().min(1, NOT_SHARDS).max(MAX_SHARDS, NOT_SHARDS), z.literal('auto')], NOT_SHARDS)
      .meta({ 'x-kubernetes-int-or-string': true, minimum: 1, maximum: MAX_SHARDS, pattern: '^auto$', maxLength: 4 })
      .optional()
      .describe(`How many pods share the test, from 1 to ${MAX_SHARDS}, or \`auto\` for PAST to choose.`),
    maxShards: z.int().min(1).max(MAX_SHARDS).optional().describe('The most that `shards: auto` may choose.'),
    retries: z.int().min(0).max(MAX_RETRIES).optional().describe('How many more times each shard runs if it fails.'),
    timeout: durationField
      .max(32)
      .meta(cel({ rule: "duration(self) > duration('0s')", message: 'must be a duration above zero, such as 10m' }))
      .optional()
      .describe('The longest that one attempt may run, from its start. Waiting does not count.'),
    cacheKey: z
      .string()
      .min(1)
      .max(253)
      .optional()
      .describe('Names what the test caches on its node. It prefers a node that ran this key lately.'),
  })
  .meta(
    cel({
      rule: 'has(self.maxShards) == (has(self.shards) && type(self.shards) == string)',
      message: 'is required with shards: auto, and not allowed without it',
      fieldPath: '.maxShards',
    }),
  );

function immutable(field: string): Rule {
  return {
    rule: `has(self.${field}) == has(oldSelf.${field}) && (!has(self.${field}) || self.${field} == oldSelf.${field})`,
    message: 'cannot be changed; create another TestRun',
    fieldPath: `.${field}`,
  };
}

export const testRunSpecSchema = z
  .strictObject({
    suite: z
      .string()
      .max(63)
      .regex(/^[A-Za-z0-9][-A-Za-z0-9_.]*$/, 'must be letters, digits, dots, dashes and underscores')
      .optional()
      .describe("Runs of one suite share their tests' profiles. By default `generateName`, or else the name."),
    podTemplate: z
      .strictObject({
        metadata: z
          .strictObject({
            labels: strings.optional().describe('Labels for every pod.'),
            annotations: strings.optional().describe('Annotations for every pod.'),
          })
          .optional()
          .describe('Labels and annotations.'),
        spec: z
          .looseObject({})
          .meta(OPAQUE)
          .optional()
          .describe("A Pod's spec. A container named `test` is the base of the test's; others run as sidecars."),
      })
      .optional()
      .describe('The base of every pod: volumes, selectors, service account, priority class, sidecars.'),
    tests: z
      .array(testSchema)
      .min(1)
      .max(MAX_PODS)
      .meta({
        ...keyedBy('name'),
        ...cel({
          rule: `self.map(t, has(t.maxShards) ? t.maxShards : has(t.shards) && type(t.shards) == int ? int(t.shards) : 1).sum() <= ${MAX_PODS}`,
          message: `may have at most ${MAX_PODS} tests and shards in all`,
        }),
      })
      .describe(`The tests. With their shards, at most ${MAX_PODS} in all.`),
    suspend: z.boolean().optional().describe('Holds the tests that have not started, and frees their bookings.'),
    notBefore: timestampField.optional().describe('Starts nothing before this time, and reserves room from then on.'),
    deadline: z
      .string()
      .max(40)
      .refine(
        (text) =>
          DURATION_PATTERN.test(text)
            ? parseDuration(text) < MAX_DURATION_SECONDS
            : timestampField.safeParse(text).success,
        NOT_A_DEADLINE,
      )
      .meta(
        cel({
          rule: `self.matches(r'${DURATION_PATTERN.source}') && duration(self) >= duration('0s') || self.matches('${TIMESTAMP_PATTERN}') && timestamp(self) > timestamp(0)`,
          message: NOT_A_DEADLINE,
        }),
      )
      .optional()
      .describe(
        'When the run should have finished: a time, or a duration from `notBefore` or else from its creation. ' +
          'PAST takes the cheapest plan that meets it. Passing it stops nothing.',
      ),
    concurrencyGroup: z
      .string()
      .min(1)
      .max(253)
      .optional()
      .describe('A newer TestRun with the same group, in the same namespace, supersedes this one.'),
    concurrencyPolicy: z
      .enum(['Cancel', 'Replace'])
      .optional()
      .describe(
        'What this run does to older ones of its group. `Cancel`, the default, stops them all. ' +
          '`Replace` cancels those that have not started, and waits for the others.',
      ),
    ttlSecondsAfterFinished: z
      .int()
      .min(0)
      .optional()
      .describe('Deletes the TestRun and its pods this long after it finishes.'),
  })
  .meta(
    cel(
      ...['suite', 'podTemplate', 'tests', 'concurrencyGroup', 'concurrencyPolicy'].map(immutable),
      {
        rule: "!has(self.deadline) || !has(self.notBefore) || !self.deadline.contains('T') || timestamp(self.deadline) > self.notBefore",
        message: 'must be after notBefore',
        fieldPath: '.deadline',
      },
      {
        rule: '!has(self.concurrencyPolicy) || has(self.concurrencyGroup)',
        message: 'needs a concurrencyGroup',
        fieldPath: '.concurrencyPolicy',
      },
      {
        rule: 'has(self.podTemplate) || self.tests.all(t, has(t.image))',
        message: 'every test needs an image, unless the podTemplate gives one',
        fieldPath: '.tests',
      },
    ),
  )
  .describe('What to run. Only `suspend`, `notBefore`, `deadline` and `ttlSecondsAfterFinished` can be changed.');

type Parsed = z.infer<typeof testRunSpecSchema>;

export interface Test extends Omit<z.infer<typeof testSchema>, 'env'> {
  env?: V1EnvVar[];
}

export interface TestRunSpec extends Omit<Parsed, 'tests' | 'podTemplate'> {
  tests: Test[];
  podTemplate?: { metadata?: Pick<V1ObjectMeta, 'labels' | 'annotations'>; spec?: Partial<V1PodSpec> };
}

export interface TestRun {
  apiVersion?: string;
  kind?: string;
  metadata: V1ObjectMeta;
  spec: TestRunSpec;
  status?: TestRunStatus;
}

export const TEST_RUN_KIND: Kind = {
  kind: 'TestRun',
  plural: 'testruns',
  shortNames: ['ptr'],
  description: 'A set of tests that PAST runs once each, as pods, in the order that their needs allow.',
  spec: testRunSpecSchema,
  status: testRunStatusSchema,
  rules: [{ rule: 'size(self.metadata.name) <= 63', message: 'metadata.name may have at most 63 characters' }],
  columns: [
    { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
    { name: 'Done', type: 'string', jsonPath: '.status.done' },
    { name: 'Reason', type: 'string', jsonPath: '.status.conditions[?(@.type=="Finished")].reason' },
    { name: 'Expected', type: 'string', jsonPath: '.status.predictedFinish' },
    { name: 'Deadline', type: 'string', jsonPath: '.spec.deadline', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: '.status.conditions[?(@.type=="Finished")].message', priority: 1 },
  ],
};
