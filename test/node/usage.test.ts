// The installed operator learns a profile from each usage source, and it matches what the program says that it used.
// The kubelet's figures need pods that live a minute, so the tests share their time and must run in order.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { componentSelector, DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { ANNOTATIONS, LABELS } from '../../src/api/names.ts';
import { MEBIBYTE } from '../../src/api/resources.ts';
import { profileName } from '../../src/api/testprofile.ts';
import { PODS } from '../../src/kube/resources.ts';
import { TEST_PROFILES } from '../../src/kube/testprofiles.ts';
import type { Run } from '../../src/profile/run.ts';
import { durationSeconds, meanCpuCores, peakMemoryBytes } from '../../src/profile/series.ts';
import { fromTestProfile } from '../../src/profile/stored.ts';
import { ensureMetricsApi } from '../support/metrics-api.ts';
import { IMAGES } from '../support/node/cluster.ts';
import { sharedCluster } from '../support/node/shared.ts';
import { Sandbox } from '../support/processes.ts';
import { type Prometheus, startPrometheus } from '../support/prometheus.ts';
import { tool } from '../support/tools.ts';
import { until } from '../support/wait.ts';

const cluster = sharedCluster();
const cleanUps: (() => unknown)[] = [];
let namespace: string;
let prometheus: Prometheus;
let prometheusUrl: string;

/** Holds 150 MiB and uses 0.06 cores, which even a loaded machine can spare. It makes up for any time that it is kept off the CPU. */
const steady = (until: string) => `
  const held = Buffer.alloc(150 * 2 ** 20, 1);
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
  const timer = setInterval(() => {
    const due = 0.06 * process.uptime();
    while (used() < due);
    if (!(${until})) return;
    clearInterval(timer);
    console.log(JSON.stringify({ seconds: process.uptime(), cpuCores: used() / process.uptime(), held: held.length }));
  }, 100);`;

/** Leaves 400 MiB in the page cache, then has a child hold 150 MiB for a moment. */
const SPIKY = `
  const { appendFileSync } = require('fs');
  const sleep = require('timers/promises').setTimeout;
  (async () => {
    const chunk = Buffer.alloc(4 * 2 ** 20, 1);
    for (let count = 0; count < 100; count++) appendFileSync('/tmp/output', chunk), await sleep(80);
    await sleep(2500);
    require('child_process').execSync('dd if=/dev/zero of=/dev/null bs=150M count=1');
  })();`;

async function start(name: string, script: string, resources: object = { requests: { cpu: '200m' } }): Promise<void> {
  await cluster.client.create(PODS, {
    metadata: { namespace, name, annotations: { [ANNOTATIONS.profile]: name } },
    spec: {
      restartPolicy: 'Never',
      containers: [{ name: 'test', image: IMAGES.node, command: ['node', '-e', script], resources }],
    },
  });
}

/** Once no operator with the earlier settings is left to learn in their stead. */
async function install(values: object): Promise<void> {
  await cluster.installPast(values);
  const operators = { namespace: DEFAULT_NAMESPACE, labelSelector: componentSelector('operator') };
  await until('the earlier operators to go', async () =>
    (await cluster.client.list(PODS, operators)).every(({ metadata }) => !metadata?.deletionTimestamp),
  );
}

async function learned(name: string): Promise<Run> {
  const find = () => cluster.client.get(TEST_PROFILES, { namespace, name: profileName(name) });
  const profile = await until(`the profile of ${name}`, find, { timeoutSeconds: 150 }).catch(async (cause) => {
    throw new Error(await cluster.describe(DEFAULT_NAMESPACE), { cause });
  });
  return fromTestProfile(profile).runs[0];
}

async function expectSteady(name: string): Promise<Run> {
  const run = await learned(name);
  const own = JSON.parse(await cluster.kubectl(['logs', `--namespace=${namespace}`, name]));
  expect(run.outcome).toBe('complete');
  expect(Math.abs(durationSeconds(run) - own.seconds)).toBeLessThan(5);
  expect(Math.abs(meanCpuCores(run) / own.cpuCores - 1)).toBeLessThan(0.2);
  expect(peakMemoryBytes(run)).toBeGreaterThan(own.held);
  expect(peakMemoryBytes(run)).toBeLessThan(own.held + 80 * MEBIBYTE);
  // Only the agent has these, so the figures did not come from it.
  expect(run.kernelPeakBytes).toBeUndefined();
  return run;
}

async function scrapeKubelet(): Promise<string> {
  const sandbox = new Sandbox();
  cleanUps.push(() => sandbox.close());
  const port = await sandbox.port();
  await sandbox
    .daemon('proxy', { command: tool('kubectl'), args: ['proxy', `--port=${port}`], env: cluster.env })
    .start();
  const { nodeName } = cluster.info;
  const job = {
    job_name: 'kubelet',
    scrape_interval: '5s',
    metrics_path: `/api/v1/nodes/${nodeName}/proxy/metrics/cadvisor`,
    static_configs: [{ targets: [`127.0.0.1:${port}`], labels: { node: nodeName, cluster: 'ci' } }],
  };
  prometheus = await startPrometheus({ scrapeConfigs: [job] });
  const exposed = await cluster.expose(Number(new URL(prometheus.url).port));
  cleanUps.push(prometheus.stop, exposed.close);
  return `http://${exposed.host}:${exposed.port}`;
}

beforeAll(async () => {
  cleanUps.push(await ensureMetricsApi(cluster));
  [prometheusUrl] = await Promise.all([scrapeKubelet(), install({})]);
  namespace = await cluster.namespace('usage', { [LABELS.mode]: 'observe' });
  await start('by-metrics-api', steady('process.uptime() > 55'));
  await start('by-prometheus', steady('require("fs").existsSync("/tmp/stop")'));
});

afterAll(async () => {
  for (const cleanUp of cleanUps) await cleanUp();
});

test('with no settings, a profile is learned from metrics.k8s.io', async () => {
  await expectSteady('by-metrics-api');
});

test('a profile is learned from Prometheus, which also has the part from before the operator started', async () => {
  const series = await prometheus.query(`container_cpu_usage_seconds_total{pod="by-prometheus"}`);
  expect(series.map(({ metric }) => metric.container)).toContain('test');
  await install({
    metricsServer: { enabled: false },
    prometheus: { url: prometheusUrl, labels: { cluster: 'ci' } },
  });
  await cluster.kubectl(['exec', `--namespace=${namespace}`, 'by-prometheus', '--', 'touch', '/tmp/stop']);
  const run = await expectSteady('by-prometheus');
  expect(run.cpuCores.length).toBeGreaterThanOrEqual(3);
});

test("the agent sees a spike in a test's last moment, leaves out page cache, and sees a child killed", async () => {
  await install({ agent: { enabled: true } });
  await start('spiky', SPIKY);
  const swallow = 'require("child_process").spawnSync("dd", ["if=/dev/zero", "of=/dev/null", "bs=300M", "count=1"])';
  await start('killed', `${swallow}; setTimeout(() => {}, 3000)`, { limits: { memory: '128Mi' } });

  const spiky = await learned('spiky');
  expect(spiky.stepSeconds).toBeLessThan(1.5);
  expect(spiky.kernelPeakBytes).toBeGreaterThan(150 * MEBIBYTE);
  expect(spiky.kernelPeakBytes).toBeLessThan(330 * MEBIBYTE);
  expect((await learned('killed')).outcome).toBe('oom');
});
