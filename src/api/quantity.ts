import { UserError } from './errors.ts';
import { MEBIBYTE, type Resources } from './resources.ts';

/** Every non-negative quantity that a Pod takes. Valid in both JavaScript and RE2, so that CRDs can use it. */
export const QUANTITY_PATTERN = /^\+?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:([KMGTPE]i)|([numkMGTPE])|[eE]([+-]?[0-9]+))?$/;

const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };

/** The value in base units: cores or bytes. */
export function parseQuantity(quantity: string | number): number {
  const [, digits, binary, decimal, exponent] = QUANTITY_PATTERN.exec(String(quantity)) ?? [];
  const value = binary
    ? Number(digits) * 1024 ** ('KMGTPE'.indexOf(binary.charAt(0)) + 1)
    : Number(`${digits}e${decimal ? DECIMAL_EXPONENTS[decimal] : (exponent ?? 0)}`);
  if (!Number.isFinite(value)) throw new UserError(`"${quantity}" is not a quantity such as 500m, 2 or 1.5Gi`);
  return value;
}

/** Rounds up to a whole millicore. */
export function formatCpu(cores: number): string {
  const millicores = Math.max(0, Math.ceil(cores * 1000 - 1e-6));
  return millicores % 1000 === 0 ? String(millicores / 1000) : `${millicores}m`;
}

/** Rounds up to a whole mebibyte. */
export function formatMemory(bytes: number): string {
  const mebibytes = Math.ceil(bytes / MEBIBYTE);
  return mebibytes > 0 && mebibytes % 1024 === 0 ? `${mebibytes / 1024}Gi` : `${mebibytes}Mi`;
}

/** As in `cpu 500m, memory 1Gi`. */
export function formatResources({ cpuCores, memoryBytes }: Resources): string {
  return `cpu ${formatCpu(cpuCores)}, memory ${formatMemory(memoryBytes)}`;
}
