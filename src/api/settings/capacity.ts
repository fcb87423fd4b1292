import { z } from 'zod';

export const capacitySettingsSchema = z.strictObject({
  enabled: z.boolean().default(true),
  maxPlaceholders: z.int().nonnegative().default(50),
});

export type CapacitySettings = z.infer<typeof capacitySettingsSchema>;
