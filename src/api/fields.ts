import { z } from 'zod';
import { DURATION_PATTERN } from './duration.ts';
import { UserError } from './errors.ts';

export const durationField = z.string().regex(DURATION_PATTERN, 'must be a duration such as 90s, 10m or 1h30m');

/** One line that names each faulty field, as in `spec.tests[0].timeout: must be a duration`. */
export function describeIssues(error: z.ZodError): string {
  return error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message))
    .join('; ');
}

/** Parses what a user wrote; `source` says where, such as a file and line. */
export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown, source: string): z.output<Schema> {
  const result = schema.safeParse(input);
  if (!result.success) throw new UserError(`${source}: ${describeIssues(result.error)}`);
  return result.data;
}
