// `npm test [-- vitest's arguments]`: runs every tier that this machine can, and names the others.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { chooseBackend } from '../test/support/node/start.ts';
import { chromium, Missing, ROOT, tool } from '../test/support/tools.ts';

/** Each installs what its tier needs, or throws `Missing`. */
const TIERS: Record<string, () => unknown> = {
  unit: () => {},
  browser: chromium,
  'control-plane': () => (['etcd', 'kube-apiserver', 'kubectl', 'helm', 'prometheus'] as const).forEach(tool),
  node: () => [chooseBackend(), tool('prometheus')],
};

const args = process.argv.slice(2);
const asked = args.flatMap((arg, index) =>
  args[index - 1] === '--project' ? arg : (/^--project=(.*)/.exec(arg)?.[1] ?? []),
);
const runnable: string[] = [];
const notices: string[] = [];
for (const [tier, prepare] of Object.entries(TIERS)) {
  if (asked.length > 0 && !asked.includes(tier)) continue;
  try {
    prepare();
    runnable.push(tier);
  } catch (error) {
    if (!(error instanceof Missing)) throw error;
    notices.push(`NOT RUN: the ${tier} tier needs ${error.message}`);
  }
}

if (notices.length > 0 && (asked.length > 0 || process.env.CI === 'true')) {
  console.error(`${notices.join('\n')}\nThat is a failure under CI=true, or when the tier is asked for by name.`);
  process.exit(1);
}
const projects = asked.length > 0 ? [] : runnable.map((tier) => `--project=${tier}`);
const vitest = join(ROOT, 'node_modules/vitest/vitest.mjs');
const { status } = spawnSync(process.execPath, [vitest, 'run', ...projects, ...args], { cwd: ROOT, stdio: 'inherit' });
for (const notice of notices) console.error(notice);
process.exit(status ?? 1);
