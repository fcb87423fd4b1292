// Writes the generated files or, with --check, fails if any is out of date.
// Each module in generators/ has a default export that resolves to { path from the project's root: content }.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const root = join(import.meta.dirname, '..');
const check = process.argv.includes('--check');
const only = process.argv.slice(2).filter((arg) => !arg.startsWith('--'));

// In name order, because later generators read what earlier ones write.
for (const file of readdirSync(join(import.meta.dirname, 'generators')).sort()) {
  if (only.length > 0 && !only.some((name) => file.includes(name))) continue;
  const { default: generate } = await import(`./generators/${file}`);
  for (const [path, content] of Object.entries<string>(await generate())) {
    const target = join(root, path);
    if (existsSync(target) && readFileSync(target, 'utf8') === content) continue;
    if (check) {
      console.error(`${path} is out of date: run "npm run generate"`);
      process.exitCode = 1;
    } else {
      mkdirSync(dirname(target), { recursive: true });
      writeFileSync(target, content);
    }
  }
}
