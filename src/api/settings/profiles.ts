import { z } from 'zod';
import { durationField } from '../fields.ts';

export const profileSettingsSchema = z.strictObject({
  expireAfter: durationField
    .default('720h')
    .describe('A TestProfile whose test has not run for this long is deleted. 0 keeps it for good.'),
  maxPerNamespace: z
    .int()
    .positive()
    .default(2000)
    .describe('The most TestProfiles in one namespace. Past it, the longest unused are deleted.'),
});
