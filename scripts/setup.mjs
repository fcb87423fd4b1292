// Installs the dependencies of a fresh clone, or of a changed lock file. Plain JavaScript, since tsx is one of them.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');
const changedMs = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedMs('node_modules/.package-lock.json') < changedMs('package-lock.json') || !changedMs('node_modules/tsx')) {
  console.error('Installing dependencies with npm ci');
  const { status } = spawnSync('npm ci --include=dev --no-audit --no-fund', {
    cwd: root,
    stdio: 'inherit',
    shell: true,
  });
  process.exitCode = status ?? 1;
}
