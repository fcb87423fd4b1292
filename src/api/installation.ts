// A cluster has one installation, so its objects have fixed names. The chart uses the same ones.
import { GROUP } from './names.ts';

export const DEFAULT_NAMESPACE = 'past-system';

/** Each names a workload, its ServiceAccount, and the common name in its certificate. */
export const COMPONENTS = {
  operator: 'past-operator',
  scheduler: 'past-scheduler',
  agent: 'past-agent',
  watchdog: 'past-watchdog',
  /** Outlives an uninstall until the last waiting pod has a node. */
  drain: 'past-drain',
} as const;

export type Component = keyof typeof COMPONENTS;

/** Selects the installation's workloads and pods: all of them, or one component's. */
export function componentSelector(component?: Component): string {
  return `app.kubernetes.io/name=past-scheduler${component ? `,app.kubernetes.io/component=${component}` : ''}`;
}

export const OPERATOR_SERVICE = COMPONENTS.operator;

export const LEASES = { planner: 'past-planner', scheduler: 'past-scheduler' } as const;

/** The ConfigMap that holds the operator's settings, and the key that they are under. */
export const SETTINGS_CONFIG_MAP = { name: 'past-operator', key: 'config.yaml' } as const;

/** PAST is paused while a ConfigMap of this name exists. No manifest holds it, so GitOps has nothing to revert. */
export const PAUSE_CONFIG_MAP = 'past-pause';

/** When a pause, the watchdog, an uninstall or `past release` let the pod go without a plan. */
export const UNPLANNED_ANNOTATION = `${GROUP}/unplanned`;

/** Exists before an uninstall only if the chart's hooks were applied as ordinary objects. */
export const NO_HOOKS_CONFIG_MAP = 'past-no-hooks';

export const WEBHOOK_CONFIGURATION = 'past-scheduler';
export const WEBHOOK_PATH = '/mutate';

/** The priority class of placeholder pods. */
export const PLACEHOLDER_PRIORITY_CLASS = 'past-placeholder';

export const AUTHORITY_SECRET = 'past-ca';

/** Each holds `tls.crt`, `tls.key` and `ca.crt`. */
export const TLS_SECRETS = {
  operator: 'past-operator-tls',
  scheduler: 'past-scheduler-tls',
  agent: 'past-agent-tls',
} as const;

/** The name that clients verify in the operator's certificate, whatever address they reach it at. */
export function operatorServerName(namespace: string): string {
  return `${OPERATOR_SERVICE}.${namespace}.svc`;
}

/** The name that the operator verifies in an agent's certificate. */
export const AGENT_SERVER_NAME = COMPONENTS.agent;
