import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { compact } from './compact.ts';
import type { PageData, Report } from './model.ts';

/** Made by `scripts/bundle.ts`. The path holds from `src/` and from `dist/` alike. */
function readAsset(name: string): string {
  return readFileSync(new URL(`../../dist/report/page/${name}`, import.meta.url), 'utf8');
}

function hashSource(text: string): string {
  return `'sha256-${createHash('sha256').update(text).digest('base64')}'`;
}

/** One file with everything in it. Its policy lets only its own script run, and only a live page ask for anything. */
export function renderPage(data: PageData): string {
  const style = readAsset('style.css');
  const script = readAsset('main.js');
  const policy = [
    "default-src 'none'",
    `script-src ${hashSource(script)}`,
    `style-src ${hashSource(style)}`,
    'img-src data:',
    `connect-src ${'tabs' in data ? "'self'" : "'none'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ].join('; ');
  // Names reach the page through this JSON alone, and without a `<` it cannot end its element.
  const json = JSON.stringify(data).replaceAll('<', '\\u003c');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<link rel="icon" href="data:,">
<title>PAST</title>
<style>${style}</style>
<body>
<noscript>This page draws its charts with JavaScript.</noscript>
<script type="application/json" id="data">${json}</script>
<script>${script}</script>
</body>
</html>
`;
}

export function renderReport(report: Report): string {
  return renderPage({ report: compact(report) });
}
