const CALLS_AT_ONCE = 16;

/** Takes every item, a few at a time, and only then throws the first failure: one bad pod must not hold up the rest. */
export async function forEachOf<T>(items: readonly T[], act: (item: T) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  const remaining = items.values();
  const work = async (): Promise<void> => {
    for (const item of remaining) await act(item).catch((error: unknown) => failures.push(error));
  };
  await Promise.all(Array.from({ length: Math.min(items.length, CALLS_AT_ONCE) }, work));
  if (failures.length > 0) throw failures[0];
}
