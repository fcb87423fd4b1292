// `past run`, `status`, `profiles` and `why` as built, for a user who has the `edit` role in one namespace.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { ANNOTATIONS, API_VERSION, LABELS } from '../../src/api/names.ts';
import { EVENTS, PODS, refOf } from '../../src/kube/resources.ts';
import { TEST_RUNS } from '../../src/kube/testruns.ts';
import { pod, type PodOptions } from '../support/builders.ts';
import { storeProfile } from '../support/ci-profiles.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { kubeconfigOf } from '../support/components.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { byCommand, type FakeKubelet } from '../support/fake-kubelet.ts';
import { Link } from '../support/link.ts';
import { type Past, startPast } from '../support/past.ts';
import { attempt } from '../support/processes.ts';
import { until } from '../support/wait.ts';

let cluster: ControlPlane;
let kubelet: FakeKubelet;
let past: Past;
let withoutCrds: { code: number | null; stderr: string }[];

const STUCK: Record<string, object> = {
  missing: { stuck: { reason: 'ErrImagePull', message: 'no such image' } },
  unmounted: { stuck: { reason: 'ContainerCreating' } },
};
const UNTIL_TOLD = { command: ['wait'] };

function manifest(tests: object[], spec: object = {}, metadata: object = { generateName: 'ci-' }): string {
  const full = tests.map((one) => ({ name: 'unit', image: 'busybox', command: ['true'], ...one }));
  return JSON.stringify({ apiVersion: API_VERSION, kind: 'TestRun', metadata, spec: { tests: full, ...spec } });
}

function asAdmin(args: string[], input?: string) {
  return attempt(process.execPath, [PAST_CLI, ...args], { input, env: cluster.env });
}

beforeAll(async () => {
  cluster = await startControlPlane({ controllerManager: true, scheduler: true });
  withoutCrds = await Promise.all(
    [['run', '-f', '-'], ['status'], ['profiles']].map((args) => asAdmin(args, manifest([{}]))),
  );
  await cluster.addNodes(1, { cpu: 64 });
  await cluster.addNodes(1, {
    memory: '4Gi',
    labels: { size: 'small' },
    taints: [{ key: 'small', effect: 'NoSchedule' }],
  });
  kubelet = await cluster.startKubelet((one) => STUCK[one.spec!.containers[0]!.image!] ?? byCommand(one));
  past = await startPast(cluster, { capacity: { enabled: false } });
});
afterAll(() => cluster?.stop());

async function tenant(mode?: string, server?: string) {
  const namespace = await cluster.namespace('team', mode ? { [LABELS.mode]: mode } : {});
  const binding = ['--clusterrole=edit', `--serviceaccount=${namespace}:default`, `--namespace=${namespace}`];
  await cluster.kubectl(['create', 'rolebinding', 'edit', ...binding]);
  const KUBECONFIG = await cluster.kubeconfigFor(namespace, 'default', server);
  const line = (args: string[]) => [PAST_CLI, ...args, '-n', namespace];
  const call = (args: string[], input?: string) =>
    attempt(process.execPath, line(args), { input, env: { KUBECONFIG } });
  const runs = () => cluster.client.list(TEST_RUNS, { namespace });

  /** A `past run` that is still going. */
  function begin(input: string, ...args: string[]) {
    const child = spawn(process.execPath, line(['run', '-f', '-', ...args]), { env: { ...process.env, KUBECONFIG } });
    cluster.sandbox.signal.addEventListener('abort', () => child.kill('SIGKILL'));
    child.stdin.end(input);
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (piece) => (output += piece));
    const ended = once(child, 'close').then(([code]) => ({ code, output }));
    return { child, ended, says: (text: string) => until(`"${text}"`, () => output.includes(text)) };
  }

  const create = (name: string, options: PodOptions = {}) =>
    cluster.client.create(PODS, pod(namespace, name, { annotations: { [ANNOTATIONS.profile]: 'job' }, ...options }));
  const reaches = (name: string, holds: (one: any) => unknown) =>
    until(`the pod ${name}`, async () => holds(await cluster.client.get(PODS, { namespace, name })));
  const run = (input: string, ...args: string[]) => call(['run', '-f', '-', ...args], input);
  const why = async (name: string) => (await call(['why', name])).stdout;
  return { namespace, call, run, runs, begin, create, reaches, why };
}

const inPhase = (phase: string) => (one: any) => one.status.phase === phase;
const isExplained = (one: any) => one.metadata.annotations[ANNOTATIONS.waiting];

describe.concurrent('past run', () => {
  test('tells of each test in plain lines, exits with 2 if one fails, and writes JUnit', async ({ expect }) => {
    const { run, namespace } = await tenant();
    const junit = join(cluster.dir, namespace, 'new-folder/junit.xml');
    const tests = [{ shards: 2 }, { name: 'lint', command: ['false'], retries: 1 }, { name: 'e2e', needs: ['lint'] }];
    const { code, stdout } = await run(manifest(tests), '--junit', junit);
    expect(code, stdout).toBe(2);
    expect(stdout).toMatch(/unit\[1\] succeeded after/);
    expect(stdout).toMatch(/lint failed after .*: Container test exited with code 1/);
    expect(stdout).toContain('e2e was skipped: It needs lint');
    // No kubelet serves logs here, and that changes no result.
    expect(stdout).toContain('  | [The log cannot be read');
    expect(stdout).toMatch(/lint failed.*\(2 succeeded, 1 failed, 1 skipped\)\n$/);
    expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expect(readFileSync(junit, 'utf8')).toMatch(/<testsuite name="ci" tests="4" failures="1" errors="0" .*skipped="1"/);
  });

  test('refuses a name that is taken unless told to replace it, and prints the result as JSON', async ({ expect }) => {
    const { run, runs } = await tenant();
    const named = manifest([{}], {}, { name: 'nightly' });
    const first = JSON.parse((await run(named, '-o', 'json')).stdout);
    expect(first.status.phase).toBe('Succeeded');
    expect(await run(named)).toMatchObject({ code: 1, stderr: expect.stringMatching(/already exists.*--replace/) });
    expect((await runs())[0].metadata.uid).toBe(first.metadata.uid);
    expect((await run(named, '--replace')).code).toBe(0);
    expect((await runs())[0].metadata.uid).not.toBe(first.metadata.uid);
  });

  test('a TTL of 0 takes effect only once the result has been read', async ({ expect }) => {
    const { run, runs } = await tenant();
    const { code, stdout } = await run(manifest([{ command: ['false'] }], { ttlSecondsAfterFinished: 0 }));
    expect(code).toBe(2);
    expect(stdout).not.toMatch(/pods ".*" not found/);
    await until('the TestRun to expire', async () => (await runs()).length === 0);
  });

  test.for([
    ['SIGTERM', [], 143, 0],
    ['SIGINT', ['--keep'], 130, 1],
  ] as const)('%s with %j exits with %d and leaves %d TestRuns', async ([signal, args, code, left], { expect }) => {
    const { begin, runs, namespace } = await tenant();
    const junit = join(cluster.dir, `${namespace}.xml`);
    const job = begin(manifest([UNTIL_TOLD]), '--junit', junit, ...args);
    await job.says('unit started on node-1');
    job.child.kill(signal);
    expect((await job.ended).code).toBe(code);
    expect(await runs()).toHaveLength(left);
    expect(readFileSync(junit, 'utf8')).toContain(`<error message="Stopped by ${signal}."/>`);
  });

  test('withdraws its TestRun, and does not pass, when its reader goes', async ({ expect }) => {
    const { begin, runs } = await tenant();
    const job = begin(manifest([UNTIL_TOLD]));
    job.child.stdout.destroy();
    expect((await job.ended).code).toBe(1);
    expect(await runs()).toEqual([]);
  });

  test('exits with 3 when its TestRun is superseded or deleted', async ({ expect }) => {
    const { begin, runs } = await tenant();
    const grouped = manifest([UNTIL_TOLD], { concurrencyGroup: 'pr' });
    const older = begin(grouped);
    await older.says('started');
    const newer = begin(grouped);
    expect(await older.ended).toMatchObject({ code: 3, output: expect.stringContaining('is newer') });
    for (const one of await runs()) await cluster.client.delete(TEST_RUNS, refOf(one));
    expect(await newer.ended).toMatchObject({ code: 3, output: expect.stringContaining('was deleted') });
  });

  test('gives up on a stall and at its timeout, and withdraws the TestRun', async ({ expect }) => {
    const { run, runs } = await tenant();
    const stalled = await run(manifest([{ image: 'missing' }]), '--stall-timeout', '8s');
    expect(stalled).toMatchObject({
      code: 4,
      stdout: expect.stringMatching(/Gave up.*ImagePullFailed.*no such image/),
    });
    const late = await run(manifest([UNTIL_TOLD]), '--timeout', '2s');
    expect(late).toMatchObject({ code: 4, stdout: expect.stringContaining('Timed out after 2s') });
    expect(await runs()).toEqual([]);
  });

  test('outlasts a lost API server, both before it submits and while it follows', async ({ expect }) => {
    const link = new Link(cluster.admin.server);
    const { begin, runs, namespace } = await tenant(undefined, await link.open(cluster.sandbox.signal));
    link.down = true;
    const job = begin(manifest([UNTIL_TOLD]));
    await job.says('Trying again');
    link.down = false;
    await job.says('started');
    link.down = true;
    link.reset();
    await job.says('Cannot read the TestRun');
    kubelet.finish({ namespace, name: (await runs())[0].status!.tests![0].pod! });
    await until('the result', async () => (await runs())[0].status!.phase === 'Succeeded');
    link.down = false;
    expect(await job.ended).toMatchObject({ code: 0 });
    expect(await runs()).toHaveLength(1);
  });
});

describe.concurrent('past why', () => {
  test('names the resource, the node, who is ahead and until when; status lists the same', async ({ expect }) => {
    const { create, reaches, why, call, namespace } = await tenant('enforce');
    const spec = { nodeSelector: { size: 'small' }, tolerations: [{ key: 'small', operator: 'Exists' }] };
    await create('first', { memory: '3Gi', spec });
    await reaches('first', inPhase('Running'));
    await create('second', { memory: '3Gi', spec });
    await reaches('second', isExplained);
    const text = await why('pod/second');
    expect(text).toMatch(/State: +Waiting at PAST's scheduling gate/);
    expect(text).toMatch(/Reason: +Memory\. .*\nNode: +node-2.*\nBehind: +first\nUntil: +about 2/);
    expect(await why('first')).toMatch(/Running for[^]*PAST schedules it/);
    expect(JSON.parse((await call(['why', 'second', '-o', 'json'])).stdout)).toMatchObject({ behind: ['first'] });
    const table = /second +enforce +Waiting +node-2 .* Memory\n.*first +enforce +Running +node-2/;
    expect(await call(['status'])).toMatchObject({ code: 0, stdout: expect.stringMatching(table), stderr: '' });
    expect((await asAdmin(['-n', namespace, '--context=test', 'status'])).stdout).toMatch(table);
    expect((await asAdmin(['status', '-A'])).stdout).toMatch(new RegExp(`${namespace} +second`));
  });

  test("passes on another gate's, kube-scheduler's and the kubelet's own causes", async ({ expect }) => {
    const { create, reaches, why, namespace } = await tenant('enforce');
    await create('queued', { spec: { schedulingGates: [{ name: 'kueue.x-k8s.io/admission' }] } });
    await create('nowhere', { spec: { nodeSelector: { gpu: 'yes' } } });
    await create('unpulled', { image: 'missing' });
    const { metadata } = await create('unmounted', { image: 'unmounted' });
    await cluster.client.create(EVENTS, {
      metadata: { namespace, name: 'mount' },
      involvedObject: { kind: 'Pod', namespace, name: 'unmounted', uid: metadata!.uid },
      source: { component: 'kubelet' },
      type: 'Warning',
      reason: 'FailedMount',
      message: 'secret "\u001B[2Jkeys" not found',
    });
    await reaches('nowhere', (one) => one.status.conditions[0].reason === 'Unschedulable');
    for (const name of ['unpulled', 'unmounted']) await reaches(name, (one) => one.status.containerStatuses);
    expect(await why('queued')).toContain('lift kueue.x-k8s.io/admission. PAST plans it after that');
    expect(await why('nowhere')).toMatch(/Waiting at kube-scheduler[^]*Unschedulable\. 0\/2 nodes are available/);
    expect(await why('unpulled')).toContain('ErrImagePull. Container test: no such image');
    expect(await why('unmounted')).toContain('FailedMount: secret "\uFFFD[2Jkeys" not found');
  });

  test('says why PAST left a pod alone', async ({ expect }) => {
    const [enforced, plain] = await Promise.all([tenant('enforce'), tenant()]);
    await enforced.create('theirs', { spec: { schedulerName: 'volcano' } });
    await enforced.create('service', { spec: { restartPolicy: 'Always' } });
    await plain.create('job');
    expect(await enforced.why('theirs')).toMatch(/"volcano" has not tried[^]*learns from it.*names another scheduler/);
    expect(await enforced.why('service')).toContain('leaves it alone, because it is a service');
    expect(await plain.why('job')).toContain(`its namespace has no ${LABELS.mode} label`);
  });
});

test('status compares enforced and observed pods, and profiles shows what they were sized from', async ({ expect }) => {
  const { create, reaches, call, why, namespace } = await tenant('enforce');
  await storeProfile(cluster.client, pod(namespace, 'job', { cpu: 4 }), 'job', { test: [0.5, 100] });
  expect((await call(['profiles', 'JO'])).stdout).toMatch(
    /job +6 +Trusted +1m ±0% +█{20} +4 +500m +500m +256Mi +1\d\dMi/,
  );
  expect(await call(['profiles', 'other'])).toMatchObject({ code: 0, stdout: '' });
  await create('enforced', { cpu: 4, seconds: 2 });
  await create('observed', { cpu: 4, labels: { [LABELS.mode]: 'observe' } });
  await reaches('enforced', inPhase('Succeeded'));
  await reaches('observed', inPhase('Running'));
  kubelet.finish({ namespace, name: 'observed' }, { exitCode: 137, reason: 'OOMKilled' });
  await reaches('observed', inPhase('Failed'));

  const { modes } = JSON.parse((await call(['status', '-o', 'json'])).stdout);
  expect(modes).toMatchObject([
    { mode: 'enforce', pods: 1, failures: 0 },
    { mode: 'observe', pods: 1, failures: 1 },
  ]);
  expect(modes[1].savedCoreHours / modes[1].declaredCoreHours).toBeCloseTo(3.5 / 4, 1);
  expect((await call(['status', '-l', `${LABELS.mode}=observe`])).stdout).toMatch(/SAVED\nobserve +1 +1 \(100%\).*\n$/);
  expect(await why('observed')).toMatch(/OOMKilled\. Container test ran out of memory[^]*mode=observe/);
});

test('a mistake gets one line that names it, and no stack trace', async ({ expect }) => {
  for (const result of withoutCrds)
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('not installed') });
  const { call, namespace } = await tenant();
  const kubeconfigWith = (name: string, access: object, user?: object) => {
    const config: any = kubeconfigOf({ ...cluster.admin, ...access });
    config.users[0].user = user ?? config.users[0].user;
    return ['profiles', '--kubeconfig', cluster.sandbox.write(name, config)];
  };
  const notPem = { 'client-certificate-data': 'YWJj', 'client-key-data': 'YWJj' };
  const mistakes: [string[], RegExp, string?][] = [
    [['status', '-A'], /forbidden/],
    [['status', '-l', 'a in ('], /unable to parse/],
    [kubeconfigWith('stranger', { token: 'wrong' }), /did not accept your credentials/],
    [kubeconfigWith('line-break', { token: 'a\n' }), /credentials cannot be loaded/],
    [kubeconfigWith('not-pem', {}, notPem), /credentials cannot be loaded/],
    [kubeconfigWith('no-scheme', { server: new URL(cluster.admin.server).host }), /must be a URL/],
    [['profiles', '--context', 'other'], /no usable context/],
    [['why', 'nobody'], /no pod nobody/],
    [['why', '..'], /must be a name/],
    [['run', '-f', 'absent.yaml'], /absent.yaml: no such file/],
    [['run', '-f', '-', '--junit', cluster.dir], /is a folder/, manifest([{}])],
    [['run', '-f', '-'], /is for namespace other/, manifest([{}], {}, { name: 'a', namespace: 'other' })],
    [['run', '-f', '-'], /metadata.name: must be/, manifest([{}], {}, { name: 'Not A Name' })],
    [['run', '-f', '-'], /metadata.labels: Invalid/, manifest([{}], {}, { name: 'a', labels: { 'a b': 'c' } })],
  ];
  for (const [args, message, input] of mistakes) {
    const { code, stderr } = await call(args, input);
    expect([code, stderr], args.join(' ')).toEqual([1, expect.stringMatching(message)]);
    expect(stderr).not.toMatch(/\n +at /);
  }
  expect((await asAdmin(['run', '-f', '-', '-n', 'absent'], manifest([{}]))).stderr).toContain('"absent" not found');
  expect(await cluster.client.list(TEST_RUNS, { namespace })).toEqual([]);
});

test('run gives up when no operator takes up the TestRun', async ({ expect }) => {
  await past.operators[0].daemon.kill();
  const { run, runs } = await tenant();
  const { code, stdout } = await run(manifest([{}]), '--stall-timeout', '1s');
  expect([code, stdout]).toEqual([4, expect.stringContaining('No operator has taken up the TestRun')]);
  expect(await runs()).toEqual([]);
});
