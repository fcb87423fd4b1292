// A real Prometheus on loopback, optionally holding a past that the test makes up.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Sandbox, type Daemon } from './processes.ts';
import { tool } from './tools.ts';
import { until } from './wait.ts';

export interface Series {
  name: string;
  labels: Record<string, string>;
  /** Oldest first, within the last year and not in the future. */
  samples: (readonly [unixSeconds: number, value: number])[];
}

export interface PrometheusOptions {
  /** Entries of `scrape_configs`, in Prometheus's own format. */
  scrapeConfigs?: object[];
  /** Stored by the time Prometheus is handed over, with `job="history"` unless a series names its own job. */
  history?: Series[];
  flags?: string[];
}

export interface Prometheus {
  url: string;
  daemon: Daemon;
  /** Runs an instant query and resolves to its `data.result`. */
  query(promql: string): Promise<any[]>;
  stop(): Promise<void>;
}

export async function startPrometheus(options: PrometheusOptions = {}): Promise<Prometheus> {
  const { scrapeConfigs = [], history = [], flags = [] } = options;
  const sandbox = new Sandbox();
  return sandbox.setUp(async () => {
    const address = `127.0.0.1:${await sandbox.port()}`;
    const url = `http://${address}`;
    let page = history.map(exposition).join('');
    const jobs = page ? [await serveHistory(sandbox, () => page), ...scrapeConfigs] : scrapeConfigs;
    const config = { global: { scrape_interval: '1s' }, scrape_configs: jobs };
    const daemon = sandbox.daemon('prometheus', {
      command: tool('prometheus'),
      args: [
        `--config.file=${sandbox.write('prometheus.yml', config)}`,
        `--web.listen-address=${address}`,
        `--storage.tsdb.path=${join(sandbox.dir, 'data')}`,
        // Prometheus takes samples up to half a block older than its newest.
        '--storage.tsdb.min-block-duration=2y',
        '--storage.tsdb.max-block-duration=2y',
        '--storage.tsdb.retention.time=4y',
        ...flags,
      ],
      ready: async () => (await fetch(`${url}/-/ready`)).ok,
    });
    await daemon.start();

    const query = async (promql: string) => {
      const reply = await (await fetch(`${url}/api/v1/query?${new URLSearchParams({ query: promql })}`)).json();
      if (reply.status !== 'success') throw new Error(`Prometheus refused ${promql}: ${reply.error}`);
      return reply.data.result;
    };
    if (page) {
      const scraped = 'max_over_time(up{job="history"}[1h]) > 0';
      await until('Prometheus to store the history', async () => (await query(scraped)).length > 0);
      page = '';
    }
    return { url, daemon, query, stop: () => sandbox.close() };
  });
}

/** Backfills through a scrape whose samples carry their own times, which needs no promtool. Returns its job. */
async function serveHistory(sandbox: Sandbox, page: () => string): Promise<object> {
  const server = createServer((_, reply) => reply.setHeader('content-type', 'text/plain; version=0.0.4').end(page()));
  const port = await sandbox.port();
  await once(server.listen({ port, host: '127.0.0.1', signal: sandbox.signal }), 'listening');
  return {
    job_name: 'history',
    honor_labels: true,
    scrape_interval: '2s',
    static_configs: [{ targets: [`127.0.0.1:${port}`] }],
  };
}

function exposition({ name, labels, samples }: Series): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return samples.map(([seconds, value]) => `${name}{${pairs}} ${value} ${Math.round(seconds * 1000)}\n`).join('');
}
