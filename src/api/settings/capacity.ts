import { z } from 'zod';
import { durationField } from '../fields.ts';

export const capacitySettingsSchema = z.strictObject({
  enabled: z
    .boolean()
    .default(true)
    .describe("Whether to ask the cluster's autoscaler for nodes, with placeholder pods."),
  maxPlaceholders: z
    .int()
    .nonnegative()
    .default(50)
    .describe('The most placeholders at one time. Each stands for one node.'),
  nodeStartup: durationField
    .default('150s')
    .describe('How long a new node is taken to need, until PAST has measured it.'),
  maxNodesAhead: z
    .int()
    .nonnegative()
    .default(4)
    .describe(
      "The most nodes' worth of room that an idle namespace gets in a pool for tests whose pods do not exist yet.",
    ),
});

export type CapacitySettings = z.infer<typeof capacitySettingsSchema>;
