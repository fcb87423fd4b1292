import { z } from 'zod';
import { durationField } from '../fields.ts';

const ruleSchema = z
  .strictObject({
    name: z
      .string()
      .regex(/^[a-z0-9][-a-z0-9]{0,30}$/, 'must be at most 31 lower-case letters, digits and dashes')
      .describe('The first part of the profile key.'),
    labels: z.array(z.string().min(1)).default([]).describe('Labels that a pod must have. Their values make the key.'),
    annotations: z.array(z.string().min(1)).default([]).describe('Annotations that it must have, likewise.'),
    waitBudget: durationField.optional().describe('The longest that PAST may hold such a pod.'),
    endsByDeletion: z.boolean().optional().describe('Whether a pod that is deleted while Running has done its work.'),
  })
  .refine((rule) => rule.labels.length + rule.annotations.length > 0, 'must name at least one label or annotation');

export const adoptionSettingsSchema = z.strictObject({
  rules: z.array(ruleSchema).default([]).describe('Your own identity rules, tried before the presets.'),
});

export type IdentityRule = z.infer<typeof ruleSchema>;
