import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { define } from '../../../src/cli/commands/plan.ts';
import { readTestRun } from '../../../src/cli/manifests.ts';
import { withRun } from '../../../src/profile/history.ts';
import { toTestProfile } from '../../../src/profile/stored.ts';
import { outputOf } from './output.ts';

const dir = mkdtempSync(join(tmpdir(), 'past-plan-'));
afterAll(() => rmSync(dir, { recursive: true }));

function file(name: string, text: string): string {
  writeFileSync(join(dir, name), text);
  return join(dir, name);
}

const RUN = `apiVersion: past-scheduler.io/v1alpha1
kind: TestRun
metadata: { generateName: shop- }
spec:
  deadline: 1m
  tests:
    - { name: build, image: node, nodeSelector: { os: linux } }
    - { name: unit, image: node, needs: [build] }
`;
const line = (job: string, step: number) => `${JSON.stringify({ job, step, cpu: Array(10).fill(2) })}\n`;
const history = file('history.jsonl', (line('build', 10) + line('shop/unit', 5)).repeat(3));

const plan = (run: string, ...args: string[]) => outputOf(define, [file('run.yaml', run), ...args]);

test('prints when and where, the critical path, the cost, a bound and the verdict on the deadline', async () => {
  expect(await plan(RUN, '--profiles', history, '--pool', 'name=spot,nodes=1,cpu=2,price=36')).toMatchInlineSnapshot(`
    "TEST    NODE     WAIT   START     END   CRITICAL
    build   spot-1     0s      0s   1m40s   yes
    unit    spot-1     0s   1m40s   2m30s   yes

    Finish:        2m30s
    Lower bound:   2m30s (on these nodes, under any plan)
    Cost:          1.49
    Deadline:      1m (cannot be met, so this is the fastest plan found)
    Critical path: build > unit
    "
  `);
});

test('plans past scheduling gates, and warns of them and of a timeout that is too short', async () => {
  const warnings = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  const run = `${RUN.replace('unit,', 'unit, timeout: 10s,')}  podTemplate: { spec: { schedulingGates: [{ name: a }] } }`;
  expect(await plan(run, '--profiles', history)).toMatch(/Finish: +2m30s/);
  expect(warnings.mock.calls.join('')).toMatch(/timeout of unit is shorter.*scheduling gates/s);
  warnings.mockRestore();
});

test('takes TestProfiles, as kubectl lists them', async () => {
  const run = { stepSeconds: 7, cpuCores: Array(10).fill(1), memoryBytes: [], outcome: 'complete' as const };
  const items = ['shop/build', 'shop/unit'].map((key) =>
    toTestProfile(withRun(undefined, { namespace: 'x', key }, run)),
  );
  const profiles = file('profiles.yaml', stringify({ kind: 'List', items }));
  expect(JSON.parse(await plan(RUN, '--profiles', profiles, '-o', 'json'))).toMatchObject({
    finishSeconds: 140,
    unprofiled: [],
  });
});

test('reads YAML as kubectl does', async () => {
  const more =
    '  notBefore: 2030-01-31T22:00:00Z\n  suspend:\n  podTemplate: { spec: { volumes: [{ mode: 0644 }] } }\n';
  const { spec } = await readTestRun(file('run.yaml', `\uFEFF---\n${RUN}${more}---\n`.replaceAll('\n', '\r\n')));
  expect(spec).toMatchObject({
    notBefore: '2030-01-31T22:00:00Z',
    podTemplate: { spec: { volumes: [{ mode: 0o644 }] } },
  });
});

test.each([
  [RUN.replace('    - { name: unit', '\t- { name: unit'), [], /run.yaml:8: /],
  ['kind: Job', [], /must hold one object of the kind "TestRun", but holds "Job"/],
  [RUN.replace('needs', 'need'), [], /spec.tests\[1\]: Unrecognized key: "need"/],
  [RUN.replace('[build]', '[biuld]'), [], /spec.tests\[1\].needs: no test is named "biuld"/],
  [RUN.replace('1m', 'soon'), [], /spec.deadline: must be a duration/],
  [RUN.replace('unit,', 'new, resources: { requests: { cpu: 99 } },'), [], /spec.tests\[1\] \(new\) needs cpu 99/],
  [`${RUN}  podTemplate: { spec: { nodeName: a } }`, [], /spec.podTemplate.spec.nodeName: /],
  [RUN, ['--profiles', file('history.json', line('a', 1).repeat(2))], /not valid YAML.*ends in .jsonl/],
  [RUN, ['--pool', 'name=a,price=-1'], /price: It must be a number from 0/],
])('refusal %#: $2', async (run, args, message) => {
  await expect(plan(run, '--profiles', history, ...args)).rejects.toThrow(message);
});
