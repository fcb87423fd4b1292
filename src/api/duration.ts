import { UserError } from './errors.ts';

/** A non-negative Go duration. Valid in both JavaScript and RE2, so that CRDs can use it. */
export const DURATION_PATTERN = /^(0|([0-9]+(\.[0-9]+)?(ms|s|m|h))+)$/;

export const DAY_SECONDS = 86_400;
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600 };

/** The duration in seconds. */
export function parseDuration(duration: string): number {
  if (!DURATION_PATTERN.test(duration))
    throw new UserError(`"${duration}" is not a duration such as 90s, 10m or 1h30m`);
  let seconds = 0;
  for (const [, amount, unit] of duration.matchAll(/([0-9.]+)(ms|s|m|h)/g))
    seconds += Number(amount) * UNIT_SECONDS[unit!]!;
  return seconds;
}

/** To the nearest second, as in 1h2m3s. */
export function formatDuration(seconds: number): string {
  const whole = Math.max(0, Math.round(seconds));
  const parts = { h: Math.floor(whole / 3600), m: Math.floor(whole / 60) % 60, s: whole % 60 };
  return (
    Object.entries(parts)
      .map(([unit, amount]) => (amount ? `${amount}${unit}` : ''))
      .join('') || '0s'
  );
}

/** Seconds since the epoch. client-node types timestamps as dates, but they arrive as strings. */
export function toSeconds(timestamp: string | Date): number {
  return new Date(timestamp).getTime() / 1000;
}

export function toTimestamp(seconds: number): string {
  return new Date(Math.round(seconds * 1000)).toISOString();
}
