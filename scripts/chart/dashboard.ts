// The Grafana dashboard.

interface Panel {
  title: string;
  unit: string;
  /** By legend. */
  queries: Record<string, string>;
  description?: string;
  mappings?: Record<number, { text: string; color: string }>;
}

const rate = (counter: string, by = '') => `sum${by && ` by (${by}) `}(rate(${counter}[$__rate_interval]))`;
const perMinute = (counter: string, by?: string) => `60 * ${rate(counter, by)}`;
const total = (counter: string) => `sum(increase(${counter}[$__range]))`;
const quantile = (share: number, histogram: string, by?: string) =>
  `histogram_quantile(${share}, ${rate(`${histogram}_bucket`, by ? `le, ${by}` : 'le')})`;
const percentiles = (histogram: string) => ({ median: quantile(0.5, histogram), p99: quantile(0.99, histogram) });
const coreSeconds = (basis: string) => `past_adopted_core_seconds_total{mode="enforce", basis="${basis}"}`;

const STATS: Panel[] = [
  {
    title: 'State',
    unit: 'none',
    queries: { state: 'max(past_healthy + 2 * past_paused) or vector(0)' },
    mappings: {
      0: { text: 'Down', color: 'red' },
      1: { text: 'Planning', color: 'green' },
      2: { text: 'Paused', color: 'orange' },
    },
  },
  { title: 'Running', unit: 'none', queries: { pods: 'max(past_pods{phase="running"})' } },
  { title: 'Waiting', unit: 'none', queries: { pods: 'sum(max by (phase) (past_pods{phase!="running"}))' } },
  { title: 'Oldest wait', unit: 's', queries: { age: 'max(past_oldest_wait_seconds)' } },
  { title: 'Profiles', unit: 'none', queries: { profiles: 'max(past_profiles{state="readable"})' } },
  {
    title: 'Reserved CPU saved',
    unit: 'percentunit',
    queries: { saved: `1 - ${total(coreSeconds('reserved'))} / ${total(coreSeconds('declared'))}` },
    description: 'For pods that finished in enforced namespaces: core-hours reserved, against those declared.',
  },
];

const ROWS: Record<string, Panel[]> = {
  Tests: [
    { title: 'Pods', unit: 'none', queries: { '{{phase}}': 'max by (phase) (past_pods)' } },
    { title: 'From creation to start', unit: 's', queries: percentiles('past_pod_wait_seconds') },
    {
      title: 'Gates lifted a minute',
      unit: 'none',
      queries: { '{{cause}}': perMinute('past_releases_total', 'cause') },
      description: 'planned: its turn came. noNode: no node suits it. budget: it could wait no longer.',
    },
    { title: 'TestRuns', unit: 'none', queries: { '{{phase}}': 'max by (phase) (past_testruns)' } },
    { title: 'From planned start to start', unit: 's', queries: percentiles('past_start_lateness_seconds') },
    {
      title: 'Runs ended a minute',
      unit: 'none',
      queries: {
        '{{outcome}}': perMinute('past_runs_learned_total', 'outcome'),
        'evicted or lost': perMinute('past_pod_disruptions_total'),
      },
    },
  ],
  'Adopted CI: enforced against observed': [
    {
      title: 'From creation to finish, mean',
      unit: 's',
      queries: {
        '{{mode}}': `${rate('past_adopted_pod_duration_seconds_sum', 'mode')} / ${rate('past_adopted_pod_duration_seconds_count', 'mode')}`,
      },
    },
    {
      title: 'Failed pods',
      unit: 'percentunit',
      queries: {
        '{{mode}}': `${rate('past_adopted_pod_failures_total', 'mode')} / ${rate('past_adopted_pod_duration_seconds_count', 'mode')}`,
      },
    },
    {
      title: 'Cores',
      unit: 'none',
      queries: { '{{mode}}: {{basis}}': rate('past_adopted_core_seconds_total', 'mode, basis') },
      description: 'Counted when a pod finishes: as declared, as reserved, and as needed under PAST.',
    },
  ],
  Operator: [
    {
      title: 'Time to decide, p99',
      unit: 's',
      queries: {
        '{{verb}}': quantile(0.99, 'past_extender_request_duration_seconds', 'verb'),
        webhook: quantile(0.99, 'past_webhook_duration_seconds'),
        'planning step': quantile(0.99, 'past_planning_step_duration_seconds'),
      },
    },
    {
      title: 'Pods at the webhook a minute',
      unit: 'none',
      queries: { '{{result}}': perMinute('past_webhook_pods_total', 'result') },
    },
    {
      title: 'Requests to usage sources',
      unit: 'reqps',
      queries: { '{{source}}: {{outcome}}': rate('past_usage_requests_total', 'source, outcome') },
    },
    {
      title: 'Requests to the API server',
      unit: 'reqps',
      queries: { '{{method}} {{code}}': rate('past_api_requests_total', 'method, code') },
    },
    {
      title: 'CPU',
      unit: 'none',
      queries: {
        '{{instance}}': 'rate(process_cpu_seconds_total[$__rate_interval]) and on (instance) past_build_info',
      },
    },
    {
      title: 'Memory',
      unit: 'bytes',
      queries: { '{{instance}}': 'process_resident_memory_bytes and on (instance) past_build_info' },
    },
  ],
};

const GRID_WIDTH = 24;
const datasource = { type: 'prometheus', uid: '${datasource}' };

function panel(type: 'stat' | 'timeseries', { title, description, unit, queries, mappings }: Panel): object {
  const isStat = type === 'stat';
  return {
    type,
    title,
    description,
    datasource,
    fieldConfig: {
      defaults: {
        unit,
        min: 0,
        color: isStat ? { mode: 'fixed', fixedColor: 'text' } : { mode: 'palette-classic' },
        mappings: mappings && [{ type: 'value', options: mappings }],
      },
      overrides: [],
    },
    targets: Object.entries(queries).map(([legendFormat, expr], index) => ({
      refId: String.fromCharCode(65 + index),
      datasource,
      expr,
      legendFormat,
      instant: isStat,
      range: !isStat,
    })),
  };
}

function layOut(): object[] {
  const placed: object[] = [];
  let y = 0;
  function place(panels: object[], w: number, h: number): void {
    const perLine = GRID_WIDTH / w;
    for (const [index, each] of panels.entries()) {
      const gridPos = { x: (index % perLine) * w, y: y + Math.floor(index / perLine) * h, w, h };
      placed.push({ id: placed.length + 1, ...each, gridPos });
    }
    y += Math.ceil(panels.length / perLine) * h;
  }
  const drawn = (type: 'stat' | 'timeseries', panels: Panel[]) => panels.map((each) => panel(type, each));
  place(drawn('stat', STATS), 4, 4);
  for (const [title, panels] of Object.entries(ROWS)) {
    place([{ type: 'row', title, collapsed: false }], GRID_WIDTH, 1);
    place(drawn('timeseries', panels), 8, 8);
  }
  return placed;
}

export const DASHBOARD = {
  uid: 'past-scheduler',
  title: 'PAST',
  tags: ['kubernetes', 'ci'],
  schemaVersion: 39,
  graphTooltip: 1,
  refresh: '30s',
  time: { from: 'now-6h', to: 'now' },
  templating: { list: [{ type: 'datasource', name: 'datasource', label: 'Data source', query: 'prometheus' }] },
  panels: layOut(),
};
