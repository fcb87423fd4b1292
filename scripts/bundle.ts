// The build's second step: replaces some of tsc's output with bundles, each beside the licences of what it holds.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type BuildOptions } from 'esbuild';

const BUNDLES: Record<string, BuildOptions> = {
  'kube/client-node': {
    platform: 'node',
    format: 'esm',
    // node-fetch's fallback for URL loads punycode, about which Node 22 and later print a warning.
    alias: { 'whatwg-url': 'node:url' },
    banner: { js: "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);" },
  },
  'report/page/main': { platform: 'browser', format: 'iife', target: 'es2022' },
};

function licenceOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (file) => file.isFile() && /^(licen[cs]e|notice)/i.test(file.name),
  );
  return [
    `# ${name} ${version} (${license})`,
    ...files.map((file) => readFileSync(join(folder, file.name), 'utf8')),
  ].join('\n\n');
}

for (const [module, options] of Object.entries(BUNDLES)) {
  const outfile = `dist/${module}.js`;
  const { metafile } = await build({
    entryPoints: [`src/${module}.ts`],
    outfile,
    bundle: true,
    minify: true,
    metafile: true,
    ...options,
  });
  const folders = Object.keys(metafile.outputs[outfile].inputs).flatMap(
    (input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
  );
  writeFileSync(`dist/${module}.LICENSES.txt`, [...new Set(folders)].sort().map(licenceOf).join('\n\n'));
}

await build({ entryPoints: ['src/report/page/style.css'], outdir: 'dist/report/page', minify: true });
