import { MAX_FIGURE } from '../../api/history.ts';
import { MEBIBYTE } from '../../api/resources.ts';
import { type ImportOptions, type Kind, quote, refuse } from './readings.ts';

export const CPU_UNITS = ['cores', 'millicores', 'percent', 'core-percent', 'seconds'];
export const MEMORY_UNITS = ['bytes', 'KiB', 'MiB', 'GiB', 'kB', 'MB', 'GB', 'percent'];

const CORES_PER_UNIT: Record<string, number> = {
  cores: 1,
  core: 1,
  vcpu: 1,
  millicores: 1e-3,
  mcores: 1e-3,
  m: 1e-3,
  u: 1e-6,
  n: 1e-9,
  nanocores: 1e-9,
  'core-percent': 0.01,
  // A counter of CPU time, whose rate is in cores.
  seconds: 1,
};

const BYTES_PER_UNIT: Record<string, number> = { b: 1, bytes: 1 };
for (const [index, prefix] of ['k', 'm', 'g', 't'].entries()) {
  BYTES_PER_UNIT[`${prefix}b`] = 1000 ** (index + 1);
  BYTES_PER_UNIT[`${prefix}i`] = BYTES_PER_UNIT[`${prefix}ib`] = 1024 ** (index + 1);
}

const PER_UNIT = { cpu: new Map(Object.entries(CORES_PER_UNIT)), memory: new Map(Object.entries(BYTES_PER_UNIT)) };

export function isPercent(unit: string): boolean {
  return /^(%|percent|percentage|pct)$/i.test(unit);
}

export function isUnitOf(kind: Kind, unit: string): boolean {
  return PER_UNIT[kind].has(unit.toLowerCase());
}

/** The unit that a name such as `CPU (%)` or `memory_bytes` states. */
export function unitInName(kind: Kind, name: string): string | undefined {
  const words = name.match(/%|\p{Lu}?\p{Ll}+(?:B\b)?|\p{Lu}+(?!\p{Ll})/gu) ?? [];
  // A lone letter counts only in brackets, and `5m` in a query is no unit of the result.
  const isUnit = (word: string): boolean =>
    isPercent(word) || (isUnitOf(kind, word) && (word.length > 1 || name.includes(`(${word})`)));
  const unit = words.findLast(isUnit);
  // `cpu_seconds` may be a counter or a rate of one, and `% of cores` is a percentage.
  return words.find(isPercent) ?? (unit?.toLowerCase() === 'seconds' || unit === 'core' ? undefined : unit);
}

/** What one of `unit` is in cores or bytes. `where` names the values, for messages. */
export function scaleOf(kind: Kind, unit: string | undefined, where: string, options: ImportOptions): number {
  const [machine, machineFlag] =
    kind === 'cpu' ? [options.machineCpu, '--machine-cpu CORES'] : [options.machineMemory, '--machine-memory SIZE'];
  const orSkip = kind === 'memory' ? ', or --no-memory' : '';
  if (unit === undefined) {
    const units = (kind === 'cpu' ? CPU_UNITS : MEMORY_UNITS).join(', ');
    refuse(where, `the unit is not stated; add --${kind}-unit with one of ${units}${orSkip}`);
  }
  if (isPercent(unit)) {
    if (options.inPercent) return 1;
    if (machine !== undefined) return machine / 100;
    const other = kind === 'cpu' ? ', or --cpu-unit core-percent if 100% is one core' : orSkip;
    refuse(where, `is in percent, but of what? Add ${machineFlag} for the size of the whole machine${other}`);
  }
  const scale = PER_UNIT[kind].get(unit.toLowerCase());
  if (scale === undefined) refuse(where, `${quote(unit)} is not a unit of ${kind === 'cpu' ? 'CPU' : 'memory'}`);
  if (!options.inPercent) return scale;
  if (machine === undefined) refuse(where, `is not in percent of the machine; add ${machineFlag}${orSkip}`);
  return (100 * scale) / machine;
}

/** Whether the history format can hold this many cores or bytes. */
export function isInRange(kind: Kind, value: number): boolean {
  return value >= 0 && value <= MAX_FIGURE * (kind === 'cpu' ? 1 : MEBIBYTE);
}
