import { z } from 'zod';
import { adoptionSettingsSchema } from './adoption.ts';
import { capacitySettingsSchema } from './capacity.ts';
import { plannerSettingsSchema } from './planner.ts';
import { poolSchema } from './pools.ts';
import { profileSettingsSchema } from './profiles.ts';
import { usageSettingsSchema } from './usage.ts';

const port = z.int().min(1).max(65_535);

/** The operator's configuration file, which the chart renders into a ConfigMap. */
export const settingsSchema = z.strictObject({
  /** The namespace that PAST is installed in. */
  namespace: z.string().min(1),
  /** PAST's own image, for init gates and placeholders. */
  image: z.string().min(1),
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent'),
  schedulerName: z.string().min(1).default('past'),
  /** The Lease that shows the scheduler to be alive. By default, that of the chart's own scheduler. */
  schedulerLease: z.strictObject({ namespace: z.string(), name: z.string() }).optional(),
  listen: z
    .strictObject({
      host: z.string().optional(),
      extenderPort: port.default(8443),
      webhookPort: port.default(9443),
      /** Plain HTTP: /metrics, /healthz and /readyz. */
      statusPort: port.default(8080),
    })
    .prefault({}),
  /** Whether cert-manager fills the certificate Secrets, in place of the operator. */
  certManager: z.boolean().default(false),
  logLevel: z.enum(['debug', 'info', 'warn', 'error']).default('info'),
  planner: plannerSettingsSchema.prefault({}),
  profiles: profileSettingsSchema.prefault({}),
  usage: usageSettingsSchema.prefault({}),
  adoption: adoptionSettingsSchema.prefault({}),
  capacity: capacitySettingsSchema.prefault({}),
  pools: z.array(poolSchema).default([]),
});

export type Settings = z.infer<typeof settingsSchema>;
