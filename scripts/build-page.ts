// Puts what `src/report/html.ts` inlines into dist/page: the page's script and style, and the chart library.
import { copyFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');
const outdir = join(root, 'dist/page');
await build({
  entryPoints: ['main.ts', 'style.css'].map((file) => ({ in: join(root, 'src/report/page', file), out: 'page' })),
  outdir,
  bundle: true,
  minify: true,
  target: 'es2022',
});

const echarts = dirname(createRequire(import.meta.url).resolve('echarts/package.json'));
for (const [from, to] of Object.entries({
  'dist/echarts.min.js': 'echarts.min.js',
  LICENSE: 'echarts.LICENSE',
  NOTICE: 'echarts.NOTICE',
  'licenses/LICENSE-d3': 'echarts.LICENSE-d3',
}))
  copyFileSync(join(echarts, from), join(outdir, to));
