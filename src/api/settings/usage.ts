import { z } from 'zod';

export const usageSettingsSchema = z.strictObject({
  metricsServer: z.strictObject({ enabled: z.boolean().default(true) }).prefault({}),
  agent: z.strictObject({ enabled: z.boolean().default(false), port: z.int().default(9445) }).prefault({}),
  prometheus: z
    .strictObject({
      url: z.url({ protocol: /^https?$/ }),
      bearerTokenFile: z.string().optional(),
      basicAuth: z.strictObject({ username: z.string(), passwordFile: z.string() }).optional(),
      caFile: z.string().optional(),
      headers: z.record(z.string(), z.string()).default({}),
      /** Extra labels that series must have, such as `cluster: ci`. */
      labels: z.record(z.string(), z.string()).default({}),
    })
    .optional(),
});

export type UsageSettings = z.infer<typeof usageSettingsSchema>;
