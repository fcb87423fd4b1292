import { z } from 'zod';

export const plannerSettingsSchema = z.strictObject({
  acceptedSlowdownPercent: z.number().min(0.1).max(100).default(5),
  aggregate: z.enum(['Forecast', 'Max', 'Mean']).default('Forecast'),
  /** The share of a node that the `Max` and `Mean` aggregates may fill. */
  thresholdPercent: z.number().min(1).max(100).default(90),
  memory: z.enum(['Peak', 'Shared']).default('Peak'),
});

export type PlannerSettings = z.infer<typeof plannerSettingsSchema>;
