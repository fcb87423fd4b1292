// The agent's process and the operator's source, over real TLS.
import { expect, onTestFinished, test } from 'vitest';
import { AGENT_PATH } from '../../../src/api/agent.ts';
import { AGENT_SERVER_NAME } from '../../../src/api/installation.ts';
import { AgentSource } from '../../../src/usage/agent.ts';
import { post, readBody } from '../../../src/usage/http.ts';
import { issueKeys, startAgent } from '../../support/agent.ts';
import { Sandbox } from '../../support/processes.ts';
import { until } from '../../support/wait.ts';
import { cgroupTree } from './tree.ts';

const [UID, OTHER_UID] = ['3f2b8c1e-7a4d-4e9b-8c55-0d1e2f3a4b5c', '00000000-7a4d-4e9b-8c55-0d1e2f3a4b5c'];
const ID = 'ab12'.repeat(16);
const keys = await issueKeys();

async function setUp() {
  const tree = cgroupTree(2);
  for (const path of ['', `kubepods/pod${UID}`, `kubepods/pod${UID}/${ID}`, `kubepods/pod${OTHER_UID}`])
    tree.set(path, { used: 500, watermark: 900 });
  const sandbox = new Sandbox();
  onTestFinished(() => sandbox.close());
  const agent = await startAgent(sandbox, ['--import', 'tsx', 'src/agent/main.ts'], tree.root);
  const call = async (tls: object, body = '{"node":0,"pods":{}}', path = AGENT_PATH) => {
    const options = { ...tls, servername: AGENT_SERVER_NAME, agent: false };
    const response = await post(new URL(`https://${agent.address}${path}`), options, body);
    return `${response.statusCode} ${await readBody(response, 1)}`;
  };
  return { ...agent, call };
}

test('answers the operator alone, from when its certificates arrive and after they rotate', async () => {
  const { call, mount, daemon } = await setUp();
  await expect(call({ ...keys.operator, rejectUnauthorized: false })).rejects.toThrow(/alert|socket/i);
  mount(keys.agent);
  expect(await until('an answer', () => call(keys.operator))).toMatch(/^200 /);

  const other = await issueKeys();
  expect(await call(keys.scheduler)).toBe('403 only past-operator may read the agent\n');
  for (const stranger of [{}, keys.agent, other.operator])
    await expect(call({ ...stranger, ca: keys.operator.ca })).rejects.toThrow(/alert|socket|ECONNRESET/i);

  expect(await call(keys.operator, '{"pods":7}')).toMatch(/^400 the body must be/);
  expect(await call(keys.operator, '', '/other')).toMatch(/^404 /);
  expect(await call({ ...keys.operator, headers: { 'content-length': 1e6 } }, '')).toMatch(/^413 /);

  mount(other.agent);
  expect(await until('an answer with the new keys', () => call(other.operator))).toMatch(/^200 /);
  await expect(call({ ...keys.operator, ca: other.operator.ca })).rejects.toThrow(/alert|socket|ECONNRESET/i);
  expect(daemon.logs()).not.toContain('PRIVATE');
  expect(await daemon.stop()).toBe(0);
});

test('the source gets each second once, by container name, and a new leader gets the backlog', async () => {
  const { address, mount, call } = await setUp();
  mount(keys.agent);
  await until('the agent', () => call(keys.operator));
  const pod = { uid: UID, namespace: 'ci', name: 'unit', node: 'n1', containers: [{ name: 'test', id: ID }] };
  const leader = () => {
    const source = new AgentSource({ addressOf: () => address, credentials: () => keys.operator });
    onTestFinished(() => source.close());
    return () => source.reads({ pods: [pod], nodes: ['n1'], ending: new Set() })[0].run(AbortSignal.timeout(30_000));
  };

  const read = leader();
  const seen = [];
  await until('three samples', async () => seen.push(...(await read()).pods) >= 3);
  const usage = { cpuCores: 0, memoryBytes: 500, kernelPeakBytes: 900, oomKills: 0 };
  seen.forEach((sample, index) => {
    expect(sample).toMatchObject({ uid: UID, source: 'agent', ...usage, containers: { test: usage } });
    if (index > 0) expect(sample.fromSeconds).toBeCloseTo(seen[index - 1].toSeconds, 0);
  });
  expect(Math.abs(seen.at(-1).toSeconds - Date.now() / 1000)).toBeLessThan(30);

  const backlog = await leader()();
  expect(backlog.pods[0].toSeconds).toBeCloseTo(seen[0].toSeconds, 0);
  expect(backlog.nodes.length).toBeGreaterThanOrEqual(3);
  expect(backlog.nodes[0]).toMatchObject({ node: 'n1', cpuCores: 0, memoryBytes: 500 });
});

test('in a large cluster agents take turns, idle nodes are asked less, and an ending pod does not wait', () => {
  const source = new AgentSource({ addressOf: (node) => (node === 'n0' ? undefined : node), credentials: () => ({}) });
  const nodes = Array.from({ length: 1000 }, (_, index) => `n${index}`);
  const pods = nodes.slice(0, 500).map((node) => ({ uid: `on-${node}`, namespace: 'ci', name: node, node }));
  const rounds = Array.from({ length: 60 }, () => source.reads({ pods, nodes, ending: new Set(['on-n7']) }));
  const timesAsked = (node: string) => rounds.filter((reads) => reads.some(({ key }) => key === node)).length;
  expect(Math.max(...rounds.map((reads) => reads.length))).toBeLessThanOrEqual(251);
  expect([timesAsked('n0'), timesAsked('n7')]).toEqual([0, 60]);
  expect(Math.min(...nodes.slice(1, 500).map(timesAsked))).toBeGreaterThanOrEqual(20);
  expect(new Set(nodes.slice(500).map(timesAsked))).toEqual(new Set([6]));
});
