/** A mistake of the user's, or a refusal by a system they named. Shown as its message alone, with no stack trace. */
export class UserError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
