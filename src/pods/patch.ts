export type PatchOperation = { op: 'add' | 'replace'; path: string; value: unknown } | { op: 'remove'; path: string };

type Tree = Record<string, unknown>;

function isTree(value: unknown): value is Tree {
  return typeof value === 'object' && value !== null;
}

function patchList(before: unknown[], after: unknown[], path: string): PatchOperation[] {
  // Items are only ever added: PAST's init container at the front, anything else at the end.
  const nameOf = (item: unknown): unknown => (item as Tree | undefined)?.name;
  const inFront = nameOf(before[0]) === nameOf(after[0]) ? 0 : after.length - before.length;
  return after.flatMap((value, index): PatchOperation[] => {
    const at = `${path}/${index}`;
    return index < inFront ? [{ op: 'add', path: at, value }] : jsonPatch(before[index - inFront], value, at);
  });
}

/** A JSON Patch that names only what changed. It never looks inside the parts that the two objects share. */
export function jsonPatch(before: unknown, after: unknown, path = ''): PatchOperation[] {
  if (before === after) return [];
  if (after === undefined) return [{ op: 'remove', path }];
  if (before === undefined) return [{ op: 'add', path, value: after }];
  if (!isTree(before) || !isTree(after)) return [{ op: 'replace', path, value: after }];
  if (Array.isArray(before) && Array.isArray(after)) return patchList(before, after, path);
  return Object.keys({ ...before, ...after })
    .filter((key) => before[key] !== after[key])
    .flatMap((key) => jsonPatch(before[key], after[key], `${path}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`));
}
