// Figures for people to read. `src/api/quantity.ts` writes the ones for Kubernetes to read.

/** Three significant digits, but never fewer than the whole number has. */
export function humanNumber(value: number): string {
  if (Math.abs(value) >= 100) return Math.round(value).toLocaleString('en-US');
  return String(Number(Number(value.toPrecision(3)).toFixed(3)));
}

export function humanCores(cores: number): string {
  const amount = humanNumber(cores);
  return `${amount} ${amount === '1' ? 'core' : 'cores'}`;
}

export function humanBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, Math.abs(bytes))) / 10));
  return `${humanNumber(bytes / 1024 ** power)} ${units[power]}`;
}

/** `share` is from 0 to 1. Small shares keep a decimal. */
export function humanPercent(share: number): string {
  return `${Number((share * 100).toFixed(Math.abs(share) < 0.1 ? 1 : 0))}%`;
}

/** The two largest units, as in 2.5s, 4m10s, 1h5m or 3d2h. */
export function humanDuration(seconds: number): string {
  if (seconds < 10) return `${Number(Math.max(0, seconds).toFixed(1))}s`;
  const pairs = [
    { small: 1, smallName: 's', per: 60, largeName: 'm', below: 60 },
    { small: 60, smallName: 'm', per: 60, largeName: 'h', below: 48 },
    { small: 3600, smallName: 'h', per: 24, largeName: 'd', below: Infinity },
  ];
  for (const { small, smallName, per, largeName, below } of pairs) {
    const count = Math.round(seconds / small);
    const [large, rest] = [Math.floor(count / per), count % per];
    if (large < below) return `${large ? large + largeName : ''}${rest ? rest + smallName : ''}`;
  }
  return 'unknown';
}

/** As in `1 run` and `1,200 runs`. */
export function humanCount(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}
