// The webhook's answer time at 200 pods a second.
//
// The built operator runs on a real control plane with 1,000 nodes and 1,000 profiles of 20 runs each. This process
// plays the API server: it posts AdmissionReviews over up to 16 kept-alive TLS connections at a fixed rate, whether or not earlier
// ones have been answered, and times each from its sending to the reply's last byte. Pods are shaped as GitLab Runner
// makes them, with 150 environment variables in each container; every one is sized and given both gates, and a tenth
// are raised, which takes a look at the nodes. The same requests for a namespace that is not enforced give the floor.
// The first two seconds warm the process up and are not counted, but most profiles are first read after them.
import { readFileSync } from 'node:fs';
import { Agent, request, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { OPTIONS } from '../src/api/adoption.ts';
import { DEFAULT_NAMESPACE, operatorServerName, WEBHOOK_CONFIGURATION } from '../src/api/installation.ts';
import { LABELS } from '../src/api/names.ts';
import { WEBHOOK_CONFIGURATIONS } from '../src/kube/installation.ts';
import { quantile } from '../src/profile/statistics.ts';
import { CI_PODS, inNamespace } from '../test/support/ci-pods.ts';
import { storeProfile } from '../test/support/ci-profiles.ts';
import { inParallel, startControlPlane } from '../test/support/control-plane.ts';
import { startPast } from '../test/support/past.ts';
import type { Figure } from './main.ts';

const PODS_PER_SECOND = 200;
const SECONDS = 20;
const JOBS = Array.from({ length: 1000 }, (_, index) => index);
const ENV = Array.from({ length: 150 }, (_, index) => ({ name: `CI_VARIABLE_${index}`, value: 'v'.repeat(40) }));

function podOf(namespace: string, job: number) {
  const pod = inNamespace(namespace, CI_PODS.gitlab(`job-${job}`, job).pod);
  for (const container of [...pod.spec!.initContainers!, ...pod.spec!.containers]) container.env = ENV;
  return pod;
}

async function load(options: RequestOptions, namespace: string, seconds: number) {
  const bodies = JOBS.map((job) =>
    Buffer.from(
      JSON.stringify({ request: { uid: `${job}`, namespace, operation: 'CREATE', object: podOf(namespace, job) } }),
    ),
  );
  const ask = (body: Buffer) =>
    new Promise<{ ms: number; reply: string }>((resolve, reject) => {
      const sentMs = performance.now();
      request({ ...options, headers: { 'content-type': 'application/json' } }, (response) => {
        text(response).then((reply) => resolve({ ms: performance.now() - sentMs, reply }), reject);
      })
        .on('error', reject)
        .end(body);
    });

  const pending: ReturnType<typeof ask>[] = [];
  const beganMs = performance.now();
  for (let index = 0; index < seconds * PODS_PER_SECOND; index++) {
    await sleep(Math.max(0, beganMs + (index * 1000) / PODS_PER_SECOND - performance.now()));
    pending.push(ask(bodies[index % bodies.length]!));
  }
  const answers = await Promise.all(pending);
  const times = answers.map(({ ms }) => ms);
  const sized = answers.filter(({ reply }) => atob(JSON.parse(reply).response.patch ?? '').includes('requests/cpu'));
  return {
    at: (share: number) => quantile(times, share),
    sizedPercent: (100 * sized.length) / times.length,
  };
}

export default async function run(): Promise<Figure[]> {
  const cluster = await startControlPlane({ crds: true });
  try {
    const optIns = { [OPTIONS.initGate]: 'true', [OPTIONS.lowerMemory]: 'true' };
    const namespace = await cluster.namespace('enforced', { [LABELS.mode]: 'enforce', ...optIns });
    await cluster.addNodes(1000, { cpu: 16, memory: '64Gi' });
    await inParallel(JOBS, (job) => {
      const build: [number, number] = job % 10 === 0 ? [30, 2000] : [0.5, 300];
      return storeProfile(
        cluster.client,
        podOf(namespace, job),
        `gitlab/42/job-${job}`,
        { build, helper: [0.02, 20] },
        20,
      );
    });
    const past = await startPast(cluster);
    const { webhookPort } = past.operators[0]!;
    const ca = readFileSync(join(past.schedulerTls, 'ca.crt'));
    const agent = new Agent({ keepAlive: true, maxSockets: 16, ca, servername: operatorServerName(DEFAULT_NAMESPACE) });
    const { webhooks } = (await cluster.client.get(WEBHOOK_CONFIGURATIONS, { name: WEBHOOK_CONFIGURATION }))!;
    const { path } = webhooks![0]!.clientConfig.service!;
    const options = { agent, host: '127.0.0.1', port: webhookPort, path, method: 'POST' };

    await load(options, namespace, 2);
    const cpuSeconds = () => past.metric('process_cpu_seconds_total');
    const cpuBefore = await cpuSeconds();
    const enforced = await load(options, namespace, SECONDS);
    const cpuMs = (1000 * ((await cpuSeconds()) - cpuBefore)) / (SECONDS * PODS_PER_SECOND);
    const floor = await load(options, 'default', 10);
    agent.destroy();
    return [
      { name: 'pods sized', value: enforced.sizedPercent, unit: '%', atLeast: 100 },
      { name: 'answer, median', value: enforced.at(0.5), unit: 'ms' },
      { name: 'answer, p99', value: enforced.at(0.99), unit: 'ms', atMost: 5 },
      { name: "operator's CPU for each pod", value: cpuMs, unit: 'ms' },
      { name: 'answer that changes nothing, median', value: floor.at(0.5), unit: 'ms' },
      { name: 'answer that changes nothing, p99', value: floor.at(0.99), unit: 'ms' },
    ];
  } finally {
    await cluster.stop();
  }
}
