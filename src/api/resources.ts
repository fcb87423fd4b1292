export interface Resources {
  cpuCores: number;
  memoryBytes: number;
}

export const MEBIBYTE = 2 ** 20;
export const NO_RESOURCES: Readonly<Resources> = Object.freeze({ cpuCores: 0, memoryBytes: 0 });

export function addResources(a: Resources, b: Resources): Resources {
  return { cpuCores: a.cpuCores + b.cpuCores, memoryBytes: a.memoryBytes + b.memoryBytes };
}

export function maxResources(a: Resources, b: Resources): Resources {
  return { cpuCores: Math.max(a.cpuCores, b.cpuCores), memoryBytes: Math.max(a.memoryBytes, b.memoryBytes) };
}

/** Kubernetes counts whole millicores; the tolerance absorbs the rounding of summing them as cores. */
export function fitsWithin(need: Resources, room: Resources): boolean {
  return need.cpuCores <= room.cpuCores + 1e-6 && need.memoryBytes <= room.memoryBytes;
}
