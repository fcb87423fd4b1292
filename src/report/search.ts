/** Whether any of the words holds what the reader typed, in either case. */
export function matches(typed: string, words: readonly (string | undefined)[]): boolean {
  const sought = typed.trim().toLowerCase();
  return sought === '' || words.some((word) => word?.toLowerCase().includes(sought));
}

/** Orders names as people do: `node-2` before `node-10`. */
export const byName = new Intl.Collator('en', { numeric: true }).compare;
