// The chart's dashboard and alert rules, on a real Prometheus.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { ANNOTATIONS, API_VERSION, LABELS } from '../../src/api/names.ts';
import { PODS } from '../../src/kube/resources.ts';
import { pod } from '../support/builders.ts';
import { findManifest, renderChart } from '../support/chart.ts';
import { CHART, parseManifests } from '../support/cluster.ts';
import { type ControlPlane, startControlPlane } from '../support/control-plane.ts';
import { type Past, startPast } from '../support/past.ts';
import { type Prometheus, type Series, startPrometheus } from '../support/prometheus.ts';
import { until } from '../support/wait.ts';

const RULES_FILE = join(CHART, 'files/alerts.yaml');
const alerts = parse(readFileSync(RULES_FILE, 'utf8'));
const rules: { alert: string; expr: string }[] = alerts.groups[0].rules;
const dashboard = JSON.parse(readFileSync(join(CHART, 'files/dashboard.json'), 'utf8'));

async function firing(prometheus: Prometheus): Promise<string[]> {
  const results = await Promise.all(rules.map(({ expr }) => prometheus.query(expr)));
  return rules.filter((_, index) => results[index]!.length > 0).map(({ alert }) => alert);
}

test('the chart installs them as they are', async () => {
  const monitoring = { serviceMonitor: true, alerts: true, dashboard: true, labels: { release: 'prometheus' } };
  const manifests = parseManifests(await renderChart({ monitoring }));
  expect(findManifest(manifests, 'PrometheusRule', 'past-scheduler').spec).toEqual(alerts);
  expect(JSON.parse(findManifest(manifests, 'ConfigMap', 'past-dashboard').data['past.json'])).toEqual(dashboard);
  const monitor = findManifest(manifests, 'ServiceMonitor', 'past-scheduler');
  const service = findManifest(manifests, 'Service', 'past-operator');
  expect(monitor.metadata.labels.release).toBe('prometheus');
  expect(service.metadata.labels).toMatchObject(monitor.spec.selector.matchLabels);
  expect(service.spec.ports.map(({ name }: any) => name)).toContain(monitor.spec.endpoints[0].port);
});

describe('scraping a real operator', () => {
  let cluster: ControlPlane;
  let past: Past;
  let prometheus: Prometheus;
  let namespace: string;

  beforeAll(async () => {
    cluster = await startControlPlane();
    await cluster.addNodes(1, { cpu: 16 });
    // No usage is measured here, and only a run that is out of memory is learned from without any.
    await cluster.startKubelet(({ metadata }) =>
      metadata!.name!.startsWith('job-') ? { seconds: 1, exitCode: 137, reason: 'OOMKilled' } : {},
    );
    past = await startPast(cluster, { metricsServer: { enabled: true } });
    const targets = past.operators.map(({ statusPort }) => `127.0.0.1:${statusPort}`);
    const apiServer = {
      job_name: 'apiserver',
      scheme: 'https',
      scrape_interval: '3s',
      bearer_token: cluster.admin.token,
      tls_config: { ca_file: cluster.admin.caFile },
      static_configs: [{ targets: [new URL(cluster.admin.server).host] }],
      metric_relabel_configs: [{ source_labels: ['__name__'], regex: '.*fail_open.*', action: 'keep' }],
    };
    prometheus = await startPrometheus({
      scrapeConfigs: [{ job_name: 'past', static_configs: [{ targets }] }, apiServer],
    });
    namespace = await cluster.namespace('ci', { [LABELS.mode]: 'enforce' });
    const config = prometheus.daemon.spec.args[0]!.replace('--config.file=', '');
    writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, 'utf8')), rule_files: [RULES_FILE] }));
    await prometheus.daemon.restart();
  });
  afterAll(() => Promise.all([prometheus?.stop(), cluster?.stop()]));

  test('every query of the dashboard gives a number', async () => {
    const tests = [{ name: 'unit', image: 'busybox', command: ['sleep', '3600'] }];
    await cluster.apply(
      { apiVersion: API_VERSION, kind: 'TestRun', metadata: { name: 'run' }, spec: { tests } },
      namespace,
    );
    const queries: string[] = dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
    expect(queries.length).toBeGreaterThan(20);

    let made = 0;
    await until('data for every query', async () => {
      // Rates need counters that keep growing.
      const job = pod(namespace, `job-${made++}`, { annotations: { [ANNOTATIONS.profile]: 'job' } });
      await cluster.client.create(PODS, job);
      const empty: string[] = [];
      for (const query of queries) {
        const result = await prometheus.query(query.replace(/\$__\w+/g, '1m'));
        if (!result.some(({ value }) => Number.isFinite(Number(value[1])))) empty.push(query);
      }
      if (empty.length > 0) throw new Error(empty.join('\n'));
      return true;
    });
  });

  test('Prometheus loads the rules, which name real metrics and find only the faults that there are', async () => {
    const loaded = await (await fetch(`${prometheus.url}/api/v1/rules`)).json();
    expect(loaded.data.groups[0].rules).toHaveLength(rules.length);
    for (const [name] of rules.flatMap(({ expr }) => [...expr.matchAll(/past_\w+/g)])) {
      expect(await prometheus.query(name), name).not.toEqual([]);
    }
    // There is no metrics-server here.
    await until('failed requests', async () => (await firing(prometheus)).includes('PastUsageSourceFailing'));
    expect(await firing(prometheus)).toEqual(['PastUsageSourceFailing', 'PastTestsOutOfMemory']);
  });

  test('they notice a pause, and then a stopped operator', async () => {
    await cluster.past(['pause']);
    await until('the pause', async () => (await firing(prometheus)).includes('PastPaused'));
    expect(await firing(prometheus)).not.toContain('PastSchedulerDown');
    await past.operators[0]!.daemon.kill();
    await until('the loss', async () => (await firing(prometheus)).includes('PastNoPlanner'));
    await until('the missed pods', async () => {
      await cluster.client.create(PODS, pod(namespace, 'missed'), { query: { dryRun: 'All' } });
      return (await firing(prometheus)).includes('PastWebhookMissed');
    });
  });
});

test('each of the other rules fires on a made-up history of its fault', async () => {
  const nowSeconds = Math.floor(Date.now() / 1000);
  const series = (name: string, from: number, to = from, labels = {}): Series => ({
    name,
    labels,
    samples: [
      [nowSeconds - 120, from],
      [nowSeconds - 1, to],
    ],
  });
  const history = [
    series('past_leader', 1),
    series('past_healthy', 0),
    series('past_paused', 0),
    series('past_releases_total', 1, 9, { cause: 'planned' }),
    series('past_oldest_wait_seconds', 4000),
    series('past_runs_learned_total', 1, 1, { outcome: 'oom' }),
    series('past_pod_disruptions_total', 0, 9),
    series('past_profiles', 1, 1, { state: 'unreadable' }),
    series('past_certificate_expiry_timestamp_seconds', nowSeconds + 86_400),
  ];
  const prometheus = await startPrometheus({ history });
  onTestFinished(() => prometheus.stop());
  const shownAbove = ['PastUsageSourceFailing', 'PastPaused', 'PastNoPlanner', 'PastWebhookMissed'];
  expect(await firing(prometheus)).toEqual(
    rules.map(({ alert }) => alert).filter((name) => !shownAbove.includes(name)),
  );
});
