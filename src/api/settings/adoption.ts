import { z } from 'zod';

export const adoptionSettingsSchema = z.strictObject({
  /** Users' own identity rules, tried before the presets. */
  rules: z
    .array(
      z.strictObject({
        name: z.string().min(1),
        labels: z.array(z.string()).default([]),
        annotations: z.array(z.string()).default([]),
      }),
    )
    .default([]),
});

export type AdoptionSettings = z.infer<typeof adoptionSettingsSchema>;
