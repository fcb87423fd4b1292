import { describe, expect, test } from 'vitest';
import { adoptionSettingsSchema } from '../../../src/api/settings/adoption.ts';
import { identify, identifyPod, identityFields, MAX_KEY_LENGTH } from '../../../src/pods/identity.ts';
import { readOwner } from '../../../src/pods/owners.ts';
import { stableName } from '../../../src/pods/run-ids.ts';
import { trimPod } from '../../../src/pods/trim.ts';
import { CI_PODS, EXPECTED, RULES, type Shaped } from '../../support/ci-pods.ts';

const identityOf = ({ pod, owner }: Shaped) =>
  identifyPod(pod, RULES, (kind, _, name) =>
    owner?.kind === kind && owner.metadata.name === name ? readOwner(kind, owner) : undefined,
  );
const keyOf = (labels: Record<string, string>, annotations = {}) => identify({ labels, annotations })?.key;

describe.each(Object.entries(CI_PODS))('%s', (system, make) => {
  const [key, budgetSeconds] = EXPECTED[system];

  test('runs of one job share a key, and two jobs do not', () => {
    const keys = new Set(Array.from({ length: 50 }, (_, run) => identityOf(make('unit', run))?.key));
    expect([...keys]).toEqual([expect.stringMatching(key)]);
    expect(keys.has(identityOf(make('lint', 1))!.key)).toBe(false);
    expect(identityOf(make('unit', 1))?.budgetSeconds).toBe(budgetSeconds);
  });

  test('the fields that identity names are enough, and trimming keeps them', () => {
    const shaped: Shaped = make('unit', 1);
    const pod = trimPod(shaped.pod, RULES);
    const { labels } = identityFields(RULES);
    pod.metadata!.labels = Object.fromEntries(
      Object.entries(pod.metadata!.labels ?? {}).filter(([name]) => labels.includes(name)),
    );
    expect(identityOf({ ...shaped, pod })).toEqual(identityOf(shaped));
  });
});

test.each([
  ['nightly-29981520', 'nightly'],
  ['backup-2-29981520', 'backup-2'],
  ['e2e-x7k2p', 'e2e'],
  ['build-3f2a9c1-unit-17', 'build-unit'],
  ['ci-0b6f2d1e-9a3c-4c1d-8e7f-123456789abc', 'ci'],
  ['unit-tests', 'unit-tests'],
  ['cafe-defaced', 'cafe-defaced'],
])('the stable part of %s is %s', (name, stable) => {
  expect(stableName(name)).toBe(stable);
});

test('a name that is only an id gives no key', () => {
  expect(keyOf({ 'job-name': '3f2a9c1d77e0' })).toBeUndefined();
});

test.each([
  ['job/shop/12/', 'jenkins/shop'],
  ['job/team/job/shop/12/', 'jenkins/team/shop'],
  ['job/team/job/shop/job/main/12/', 'jenkins/team/shop'],
  ['job/shop/job/feature%252Fcart/3/', 'jenkins/shop'],
  ['job/shop/view/change-requests/job/PR-7/3/', 'jenkins/shop'],
])('Jenkins: %s', (runUrl, key) => {
  expect(keyOf({ 'jenkins/label': 'any' }, { runUrl })).toBe(key);
});

test('Jenkins without a URL falls back on the label, less its run ids', () => {
  expect(keyOf({ 'jenkins/label': 'team_shop_12-x7k20' })).toBe('jenkins/team_shop');
  expect(keyOf({ 'jenkins/label': 'agent-0b6f2d1e-9a3c-4c1d-8e7f-123456789abc' })).toBe('jenkins/agent');
});

test('Tekton keeps a named pipeline whole, and keys a lone TaskRun by its task', () => {
  const run = { 'tekton.dev/taskRun': 'lint-run-x7k2p' };
  const step = { 'tekton.dev/pipeline': 'node-20', 'tekton.dev/pipelineRun': 'r-1', 'tekton.dev/pipelineTask': 'unit' };
  expect(keyOf({ ...run, ...step })).toBe('tekton/node-20/unit');
  expect(keyOf({ ...run, 'tekton.dev/task': 'lint' })).toBe('tekton/lint');
  expect(keyOf(run)).toBe('tekton/lint-run');
});

test('a key is the same whether or not its owner has reached the cache', () => {
  const subject = { labels: { 'job-name': 'py-311-x7k2p' }, annotations: {} };
  const owner = () => readOwner('Job', { metadata: { generateName: 'py-311-' } });
  expect(identify({ ...subject, owner })?.key).toBe('job/py-311');
  expect(identify(subject)?.key).toBe('job/py-311');
});

test("a Job started by hand from a CronJob is that CronJob's, and its deadline shortens the budget", () => {
  const ownerReferences = [{ apiVersion: 'batch/v1', kind: 'CronJob', name: 'nightly', uid: 'u' }];
  const owner = () => readOwner('Job', { metadata: { ownerReferences }, spec: { activeDeadlineSeconds: 300 } });
  const identity = identify({ labels: { 'job-name': 'try-again' }, annotations: {}, owner });
  expect(identity).toMatchObject({ key: 'job/nightly', budgetSeconds: 30 });
});

test("an explicit name keeps the system's budget and way of ending", () => {
  const { pod } = CI_PODS.gitlab('unit', 1);
  pod.metadata!.annotations!['past-scheduler.io/profile'] = 'mine';
  expect(identifyPod(pod)).toMatchObject({ key: 'mine', budgetSeconds: 90, endsByDeletion: true });
});

test('long keys are bounded and stay apart', () => {
  const [a, b] = ['a', 'b'].map((end) => keyOf({}, { 'past-scheduler.io/profile': 'x'.repeat(1000) + end })!);
  expect(a).toHaveLength(MAX_KEY_LENGTH);
  expect(a).not.toBe(b);
});

test('a rule that would match every pod is refused', () => {
  expect(() => adoptionSettingsSchema.parse({ rules: [{ name: 'all' }] })).toThrow('at least one label or annotation');
});
