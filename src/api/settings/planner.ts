import { z } from 'zod';

export const plannerSettingsSchema = z.strictObject({
  acceptedSlowdownPercent: z
    .number()
    .min(0.1)
    .max(100)
    .default(5)
    .describe('How much longer than it would take alone a run may take, at the 99th percentile.'),
  aggregate: z
    .enum(['Forecast', 'Max', 'Mean'])
    .default('Forecast')
    .describe(
      '`Forecast` plans by expected slowdown. `Max` and `Mean` keep the sum of per-second aggregates under a threshold.',
    ),
  thresholdPercent: z
    .number()
    .min(1)
    .max(100)
    .default(90)
    .describe('The share of a node that the `Max` and `Mean` aggregates may fill.'),
  memory: z
    .enum(['Peak', 'Shared'])
    .default('Peak')
    .describe(
      "`Peak` books each test's peak memory for its whole run. `Shared` lets peaks take turns, and risks OOM kills.",
    ),
});

export type PlannerSettings = z.infer<typeof plannerSettingsSchema>;
