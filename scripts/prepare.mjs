// npm's `prepare`: builds dist/. Plain JavaScript, since the build's tools may not be installed yet.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const npm = (command) => execSync(`npm ${command}`, { stdio: ['ignore', 2, 2] });
if (!existsSync('node_modules/typescript'))
  npm('ci --global=false --location=project --include=dev --ignore-scripts --no-audit --no-fund');
npm('run --silent build');
