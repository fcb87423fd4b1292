import type { V1ObjectMeta } from '@kubernetes/client-node';
import { OPTIONS } from '../api/adoption.ts';
import { UserError } from '../api/errors.ts';
import { LABELS } from '../api/names.ts';

/** From the most cautious to the least. */
const MODES = ['off', 'observe', 'enforce'] as const;
export type Mode = (typeof MODES)[number];

export interface OptIns {
  lowerMemory: boolean;
  lowerGuaranteed: boolean;
  lowerDocker: boolean;
  initGate: boolean;
}

type Meta = V1ObjectMeta | undefined;

/** Where namespace and pod both have a mode the more cautious one holds, so that either can go back with one label. */
export function modeOf(namespace: Meta, pod?: Meta): Mode {
  const ranks = [namespace?.labels?.[LABELS.mode], pod?.labels?.[LABELS.mode]]
    .filter((label) => label !== undefined)
    .map((label) => MODES.indexOf(label as Mode));
  return MODES[Math.min(...ranks)] ?? 'off';
}

function option(meta: Meta, name: string): string | undefined {
  return meta?.labels?.[name] ?? meta?.annotations?.[name];
}

/** A pod's own word comes before its namespace's. Without either, `byDefault` holds for memory and the init gate. */
export function optInsOf(namespace: Meta, pod: Meta, byDefault: boolean): OptIns {
  const flag = (name: string, otherwise: boolean): boolean => {
    const value = option(pod, name) ?? option(namespace, name);
    return value === undefined ? otherwise : value.toLowerCase() === 'true';
  };
  return {
    lowerMemory: flag(OPTIONS.lowerMemory, byDefault),
    initGate: flag(OPTIONS.initGate, byDefault),
    lowerGuaranteed: flag(OPTIONS.lowerGuaranteed, false),
    lowerDocker: flag(OPTIONS.lowerDocker, false),
  };
}

export function enforcedPercentOf(namespace: Meta): number {
  const text = option(namespace, OPTIONS.percent) ?? '100';
  const percent = /^\d+(\.\d+)?%?$/.test(text) ? Number.parseFloat(text) : NaN;
  if (percent <= 100) return percent;
  throw new UserError(`the namespace's ${OPTIONS.percent} must be a number from 0 to 100`);
}

export function nodePoolOf(namespace: Meta): string | undefined {
  return option(namespace, OPTIONS.nodePool) || undefined;
}
