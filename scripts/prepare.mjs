// npm's `prepare`: builds dist/. Plain JavaScript, since the build's tools may not be installed yet.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

// npm passes --global on to the install that it runs in its temporary clone of a git URL. That one links the clone in
// place of the package, and leaves commands that point at nothing once the clone is removed.
const { _PACOTE_NO_PREPARE_: isGitClone, npm_config_global: global, npm_config_install_links: copies } = process.env;
if (isGitClone && global === 'true' && copies !== 'true') {
  console.error('npm cannot build a git URL under --global. Use: npm install --global "$(npm pack GIT_URL)"');
  process.exit(1);
}

// Standard output is left to npm, which prints the archive's name there.
const npm = (command) => execSync(`npm ${command}`, { stdio: ['ignore', 2, 2] });
if (!existsSync('node_modules/typescript'))
  npm('ci --global=false --dry-run=false --include=dev --ignore-scripts --no-audit');
npm('run --silent build');
