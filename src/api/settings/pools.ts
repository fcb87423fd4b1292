import { z } from 'zod';

export const poolSchema = z.strictObject({
  name: z.string().min(1).describe("The pool's name."),
  nodeSelector: z.record(z.string(), z.string()).describe("The labels of the pool's nodes."),
  pricePerNodeHour: z
    .number()
    .nonnegative('must not be negative')
    .optional()
    .describe('What one of its nodes costs for an hour, in any one currency.'),
});

export type Pool = z.infer<typeof poolSchema>;
