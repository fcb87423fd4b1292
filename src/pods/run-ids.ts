const UUID = /[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;
/** A time, build number or commit hash, wherever it stands in a name. */
const LONG_ID = /^(\d{5,}|(?=.*\d)[0-9a-f]{7,})$/;
/** At a name's end, also any counter, or the five vowelless characters that `generateName` appends. */
const SHORT_SUFFIX = /-(\d+|[bcdfghjklmnpqrstvwxz2456789]{5})$/;

export function withoutLongIds(name: string): string {
  return name
    .replace(UUID, '')
    .split('-')
    .filter((word) => word && !LONG_ID.test(word))
    .join('-');
}

/** A name without the parts that differ between runs: `nightly-29981520` and `nightly-x7k2p` give `nightly`. */
export function stableName(name: string): string {
  return withoutLongIds(name.replace(UUID, '').replace(SHORT_SUFFIX, ''));
}
