/** A mistake of the user's, or a refusal by a system they named. Shown as its message alone, with no stack trace. */
export class UserError extends Error {}

export function messageOf(error: unknown): string {
  // A host name with several addresses fails with an AggregateError, which has no message of its own.
  if (error instanceof AggregateError) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}
