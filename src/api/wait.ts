import { z } from 'zod';

export const waitSchema = z.object({
  reason: z.enum(['Cpu', 'Memory', 'PodLimit', 'Reservation', 'Queue', 'NoNode']),
  /** A sentence for people. It holds no countdown or live figure, so that it is rewritten only a few times. */
  message: z.string(),
  node: z.string().optional(),
  /** Pods in the way, from the waiting pod's own namespace only. */
  behind: z.array(z.string()).optional(),
  /** The rough expected end of the wait, as a timestamp. */
  until: z.string().optional(),
});

export type Wait = z.infer<typeof waitSchema>;
