import { z } from 'zod';
import { durationField } from '../fields.ts';

const ruleSchema = z
  .strictObject({
    name: z.string().regex(/^[a-z0-9][-a-z0-9]{0,30}$/, 'must be at most 31 lower-case letters, digits and dashes'),
    /** The rule applies to pods that have all of these labels and annotations. Their values make the key. */
    labels: z.array(z.string().min(1)).default([]),
    annotations: z.array(z.string().min(1)).default([]),
    waitBudget: durationField.optional(),
    /** Whether a pod that is deleted while Running has finished its work. */
    endsByDeletion: z.boolean().optional(),
  })
  .refine((rule) => rule.labels.length + rule.annotations.length > 0, 'must name at least one label or annotation');

export const adoptionSettingsSchema = z.strictObject({
  /** Users' own identity rules, tried before the presets. */
  rules: z.array(ruleSchema).default([]),
});

export type IdentityRule = z.infer<typeof ruleSchema>;
export type AdoptionSettings = z.infer<typeof adoptionSettingsSchema>;
