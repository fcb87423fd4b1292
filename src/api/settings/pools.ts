import { z } from 'zod';

export const poolSchema = z.strictObject({
  name: z.string().min(1),
  /** The labels of the pool's nodes. */
  nodeSelector: z.record(z.string(), z.string()),
  pricePerNodeHour: z.number().nonnegative('must not be negative').optional(),
});

export type Pool = z.infer<typeof poolSchema>;
