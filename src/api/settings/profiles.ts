import { z } from 'zod';
import { durationField } from '../fields.ts';

export const profileSettingsSchema = z.strictObject({
  expireAfter: durationField.default('720h'),
  maxPerNamespace: z.int().positive().default(2000),
});

export type ProfileSettings = z.infer<typeof profileSettingsSchema>;
