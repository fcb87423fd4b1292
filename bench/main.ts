// Runs one benchmark: a file in this folder whose default export resolves to its figures.
import { readdirSync } from 'node:fs';

export interface Figure {
  name: string;
  value: number;
  unit?: string;
  atMost?: number;
  atLeast?: number;
}

const SUFFIX = '.bench.ts';
const names = readdirSync(import.meta.dirname)
  .filter((file) => file.endsWith(SUFFIX))
  .map((file) => file.slice(0, -SUFFIX.length));
const [name = '', ...args] = process.argv.slice(2);
if (!names.includes(name)) {
  console.error(`Usage: npm run bench -- NAME, where NAME is one of: ${names.join(', ')}`);
  process.exit(2);
}

const { default: run } = await import(`./${name}${SUFFIX}`);
const figures: Figure[] = await run(args);
const met = ({ value, atMost = Infinity, atLeast = -Infinity }: Figure) => value <= atMost && value >= atLeast;
const width = Math.max(...figures.map((figure) => figure.name.length));
for (const figure of figures) {
  const { value, unit = '', atMost, atLeast } = figure;
  const target = [atLeast !== undefined && `at least ${atLeast}`, atMost !== undefined && `at most ${atMost}`]
    .filter(Boolean)
    .join(', ');
  const shown = `${Number.isInteger(value) ? value : Number(value.toPrecision(4))} ${unit}`;
  console.log(
    `${figure.name.padEnd(width)}  ${shown.padEnd(16)} ${target && `${met(figure) ? 'ok  ' : 'MISS'} (${target})`}`.trimEnd(),
  );
}
process.exit(figures.every(met) ? 0 : 1);
