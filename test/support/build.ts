import { run } from './processes.ts';
import { ROOT } from './tools.ts';

/** Brings dist/ up to date, since the cluster tiers run the built program. Serves as a vitest global set-up. */
export default async function build(): Promise<void> {
  await run('npm', ['run', '--silent', 'build'], { cwd: ROOT });
}
