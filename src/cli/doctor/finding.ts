import type { Settings } from '../../api/settings/operator.ts';
import type { KubeClient } from '../../kube/client.ts';

export interface Finding {
  /** `fault`: PAST does not do its job. `skipped`: the check could not be made. */
  status: 'ok' | 'warning' | 'fault' | 'skipped';
  message: string;
  /** How to mend it. */
  remedy?: string;
}

export interface Patient {
  client: KubeClient;
  namespace: string;
  settings: Settings;
}

export type Check = (patient: Patient) => Promise<Finding>;

export function ok(message: string): Finding {
  return { status: 'ok', message };
}

export function warning(message: string, remedy: string): Finding {
  return { status: 'warning', message, remedy };
}

export function fault(message: string, remedy: string): Finding {
  return { status: 'fault', message, remedy };
}
