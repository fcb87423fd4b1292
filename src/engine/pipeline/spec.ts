import { z } from 'zod';
import { DURATION_PATTERN, parseDuration, toSeconds } from '../../api/duration.ts';
import { describeIssues } from '../../api/fields.ts';
import { MAX_PODS } from '../../api/testrun-status.ts';
import {
  resourcesField,
  TEST_CONTAINER,
  testRunSpecSchema,
  type Test,
  type TestRun,
  type TestRunSpec,
} from '../../api/testrun.ts';

/** Leaves room for the largest status in the object that etcd stores. */
const MAX_SPEC_KIB = 512;

const containers = z
  .array(
    z.looseObject({
      name: z.string(),
      env: z.array(z.looseObject({})).nullish(),
      resources: resourcesField.loose().nullish(),
    }),
  )
  .nullish();

/** The API server checks a template only once it is a pod. These parts are read before then. */
const templateSchema = z.looseObject({
  containers,
  initContainers: containers,
  tolerations: z.array(z.looseObject({})).nullish(),
  volumes: z.array(z.looseObject({})).nullish(),
  schedulingGates: z.array(z.looseObject({})).nullish(),
});
const runSchema = z.object({
  spec: testRunSpecSchema.extend({
    podTemplate: testRunSpecSchema.shape.podTemplate.unwrap().extend({ spec: templateSchema.optional() }).optional(),
  }),
});

/** The tests with each after all that it needs. Those on or behind a cycle are left out. */
export function inOrderOfNeeds(tests: readonly Test[]): Test[] {
  const unmet = new Map(tests.map((test) => [test, new Set(test.needs).size]));
  const dependants = new Map(tests.map((test) => [test.name, [] as Test[]]));
  for (const test of tests) for (const need of new Set(test.needs)) dependants.get(need)?.push(test);
  const ordered = tests.filter((test) => unmet.get(test) === 0);
  for (const { name } of ordered) {
    for (const dependant of dependants.get(name)!) {
      unmet.set(dependant, unmet.get(dependant)! - 1);
      if (unmet.get(dependant) === 0) ordered.push(dependant);
    }
  }
  return ordered;
}

function cycleFault(tests: readonly Test[]): string | undefined {
  const ordered = new Set(inOrderOfNeeds(tests));
  const stuck = new Map(tests.filter((test) => !ordered.has(test)).map((test) => [test.name, test]));
  if (stuck.size === 0) return undefined;
  // Every stuck test needs another, so following them must come round.
  const path: string[] = [];
  let name = [...stuck.keys()][0]!;
  while (!path.includes(name)) {
    path.push(name);
    name = stuck.get(name)!.needs!.find((need) => stuck.has(need))!;
  }
  const cycle = [...path.slice(path.indexOf(name)), name].join(' needs ');
  return `spec.tests[${tests.indexOf(stuck.get(name)!)}].needs: forms a cycle: ${cycle}`;
}

function testFault(test: Test, spec: TestRunSpec, names: ReadonlyMap<string, Test>): string | undefined {
  if (names.get(test.name) !== test) return `name: another test is named "${test.name}"`;
  const unknown = test.needs?.find((need) => !names.has(need));
  if (unknown) return `needs: no test is named "${unknown}"`;
  if ((test.shards === 'auto') !== (test.maxShards !== undefined))
    return 'maxShards: is required with shards: auto, and not allowed without it';
  if (test.timeout && parseDuration(test.timeout) === 0) return 'timeout: must be above zero';
  if (!test.image && !spec.podTemplate?.spec?.containers?.some(({ name, image }) => name === TEST_CONTAINER && image))
    return `image: is required, unless the podTemplate has a container named "${TEST_CONTAINER}" with one`;
  return undefined;
}

/** Why the spec cannot run, naming the field. It repeats the CRD's rules, which a file has not been through. */
export function faultOf(spec: TestRunSpec): string | undefined {
  const { error } = runSchema.safeParse({ spec });
  if (error) return describeIssues(error);
  const names = new Map(spec.tests.map((test) => [test.name, test]));
  for (const [index, test] of spec.tests.entries()) {
    const fault = testFault(test, spec, names);
    if (fault) return `spec.tests[${index}].${fault}`;
  }
  if (spec.tests.reduce((sum, test) => sum + mostShardsOf(test), 0) > MAX_PODS)
    return `spec.tests: may have at most ${MAX_PODS} tests and shards in all`;
  if (JSON.stringify(spec).length > MAX_SPEC_KIB * 1024)
    return `spec: is larger than ${MAX_SPEC_KIB} KiB; move what the tests share into the podTemplate`;
  const { deadline, notBefore } = spec;
  if (deadline && notBefore && !DURATION_PATTERN.test(deadline) && toSeconds(deadline) <= toSeconds(notBefore))
    return 'spec.deadline: must be after notBefore';
  if (spec.concurrencyPolicy && !spec.concurrencyGroup) return 'spec.concurrencyPolicy: needs a concurrencyGroup';
  return cycleFault(spec.tests);
}

export function mostShardsOf({ shards = 1, maxShards = 1 }: Test): number {
  return shards === 'auto' ? maxShards : shards;
}

export function profileKeyOf(run: TestRun, test: Test): string {
  return `${suiteOf(run)}/${test.name}`;
}

export function suiteOf({ metadata, spec }: TestRun): string | undefined {
  return spec.suite ?? metadata.generateName?.replace(/[-.]+$/, '') ?? metadata.name;
}

/**
 * Compare this, and never the creation time, with the present: the API server's clock may be ahead of ours. Infinity for a
 * time that the API server takes and that cannot be read.
 */
export function notBeforeSecondsOf({ spec }: TestRun): number {
  if (!spec.notBefore) return -Infinity;
  const seconds = toSeconds(spec.notBefore);
  return Number.isNaN(seconds) ? Infinity : seconds;
}

/** Whether it was made ahead of its time, and so reserves room. */
export function isReserving(run: TestRun): boolean {
  return notBeforeSecondsOf(run) > toSeconds(run.metadata.creationTimestamp!);
}

/** When the run was first free to start. */
export function originSecondsOf(run: TestRun): number {
  return Math.max(toSeconds(run.metadata.creationTimestamp!), notBeforeSecondsOf(run));
}

/** Undefined also for a deadline that cannot be read, which an edit can bring past an older CRD. */
export function deadlineSecondsOf({ metadata, spec }: TestRun): number | undefined {
  if (spec.deadline === undefined) return undefined;
  const seconds = DURATION_PATTERN.test(spec.deadline)
    ? toSeconds(spec.notBefore ?? metadata.creationTimestamp!) + parseDuration(spec.deadline)
    : toSeconds(spec.deadline);
  return Number.isNaN(new Date(1000 * seconds).getTime()) ? undefined : seconds;
}
