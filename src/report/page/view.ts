import type { Section } from '../model.ts';
import type { Clock } from './chart.ts';

export type SectionOf<Kind extends Section['kind']> = Extract<Section, { kind: Kind }>;

/** A section's body. It outlives refreshes, and so keeps the reader's filter, zoom and choices. */
export interface View<Kind extends Section['kind']> {
  root: HTMLElement;
  show(section: SectionOf<Kind>, clock: Clock): void;
}
