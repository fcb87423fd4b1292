// PAST fails open, so its faults cost capacity and not jobs. That is why none of these is critical.

/** A labelled counter first appears with its first event counted, which `increase` alone would miss. */
const grew = (counter: string) => `sum(increase(${counter}[30m]) > 0 or (${counter} unless ${counter} offset 30m))`;
const rate = (counter: string, by = '') => `sum${by && ` by (${by}) `}(rate(${counter}[10m]))`;

export const ALERTS = [
  {
    alert: 'PastNoPlanner',
    expr: 'absent(past_leader == 1)',
    for: '2m',
    summary: 'No replica of the operator is planning, or none is scraped.',
    description: 'New pods run under the default scheduler, and TestRuns make no progress. Run past doctor.',
  },
  {
    alert: 'PastSchedulerDown',
    expr: 'max(past_healthy) == 0 and max(past_paused) == 0 and max(past_leader) == 1',
    for: '2m',
    summary: "The scheduler's Lease is not being renewed.",
    description: 'Pods that PAST has prepared wait until it is back. Run past doctor.',
  },
  {
    alert: 'PastExtenderBypassed',
    expr: `${rate('past_releases_total{cause="planned"}')} > 0 unless ${rate('past_extender_request_duration_seconds_count{verb="filter"}')} > 0`,
    for: '5m',
    summary: 'kube-scheduler does not reach the extender.',
    description: "Pods are placed by their lowered requests alone. Run past pause, then read the scheduler's log.",
  },
  {
    alert: 'PastWebhookMissed',
    expr: `${rate('apiserver_admission_webhook_fail_open_count{name=~".+[.]past-scheduler[.]io"}')} > 0`,
    for: '15m',
    summary: 'The API server cannot reach the webhook, by its own metrics.',
    description: 'Pods in enforced namespaces run under the default scheduler. Run past doctor.',
  },
  {
    alert: 'PastUsageSourceFailing',
    expr: `${rate('past_usage_requests_total{outcome="error"}', 'source')} / ${rate('past_usage_requests_total', 'source')} > 0.5`,
    for: '15m',
    summary: 'Most requests to a usage source fail.',
    description: "PAST learns nothing from {{ $labels.source }}. The operator's log has the cause.",
  },
  {
    alert: 'PastLongWait',
    expr: 'max(past_oldest_wait_seconds) > 3600',
    for: '5m',
    summary: 'A pod has waited for over an hour.',
    description: 'Find it with past status -A, and ask past why. The cluster may need more nodes.',
  },
  {
    alert: 'PastTestsOutOfMemory',
    expr: grew('past_runs_learned_total{outcome="oom"}'),
    for: '1m',
    summary: 'Tests were killed for lack of memory.',
    description:
      'A test that reached its own limit needs a higher one. If none did, check that planner.memory is Peak.',
  },
  {
    alert: 'PastPodsDisrupted',
    expr: 'sum(increase(past_pod_disruptions_total[30m])) > 5',
    for: '1m',
    summary: 'Test pods are being evicted, refused by kubelets or lost with their nodes.',
    description: 'Run past doctor, which finds nodes that are shared with other pods.',
  },
  {
    alert: 'PastProfilesUnreadable',
    expr: 'max(past_profiles{state="unreadable"}) > 0',
    for: '15m',
    summary: 'Some TestProfiles are corrupt, or from a newer release.',
    description: 'Their tests run with declared requests. Upgrade PAST, or delete those profiles to learn them again.',
  },
  {
    alert: 'PastCertificateExpiring',
    expr: 'min(past_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400',
    for: '15m',
    summary: "The operator's certificate was not renewed, and expires within two weeks.",
    description: "Read the operator's log, or cert-manager's.",
  },
  {
    alert: 'PastPaused',
    expr: 'max(past_paused) == 1',
    for: '24h',
    summary: 'PAST has been paused for a day.',
    description: 'Run past resume.',
  },
];

export const ALERT_GROUPS = [
  {
    name: 'past-scheduler',
    rules: ALERTS.map(({ summary, description, ...rule }) => ({
      ...rule,
      labels: { severity: 'warning' },
      annotations: { summary, description },
    })),
  },
];
