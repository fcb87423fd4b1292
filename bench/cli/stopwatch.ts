import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { median } from '../../src/profile/statistics.ts';
import { PAST_CLI } from '../../test/support/cluster.ts';
import { attempt, type Sandbox } from '../../test/support/processes.ts';
import type { Figure } from '../main.ts';

export interface Timing {
  atMost?: number;
  /** The median of this many. Default: 1. */
  repeats?: number;
  /** What the output must hold, so that a command that did nothing cannot look fast. */
  prints?: RegExp;
  exitCode?: number;
  env?: NodeJS.ProcessEnv;
}

const TIMED = 'TIMEFORMAT="%R %U %S"; time "$@" > output';
const MAX_GROWTH = 1.5;

export class Stopwatch {
  readonly figures: Figure[] = [];
  readonly sandbox: Sandbox;
  private readonly byCpu: boolean;

  constructor(sandbox: Sandbox, byCpu: boolean) {
    this.sandbox = sandbox;
    this.byCpu = byCpu;
  }

  /** Runs `past` in the sandbox's folder, notes the time, and resolves to it. */
  async time(name: string, line: string, timing: Timing = {}): Promise<number> {
    const times: number[] = [];
    while (times.length < (timing.repeats ?? 1)) times.push(await this.once(line.split(' '), timing));
    const value = median(times);
    this.figures.push({ name, value, unit: this.byCpu ? 's of CPU' : 's', atMost: timing.atMost });
    return value;
  }

  growth(name: string, quarterSeconds: number, wholeSeconds: number): void {
    this.figures.push({ name: `${name}: growth`, value: wholeSeconds / quarterSeconds / 4, atMost: MAX_GROWTH });
  }

  private async once(args: string[], { prints, exitCode = 0, env }: Timing): Promise<number> {
    const cwd = this.sandbox.dir;
    const words = ['-c', TIMED, 'bash', process.execPath, PAST_CLI, ...args];
    const { code, stderr } = await attempt('bash', words, { cwd, env: { ...env, LC_ALL: 'C' } });
    if (code !== exitCode) throw new Error(`past ${args.join(' ')} exited with ${code}:\n${stderr}`);
    if (prints && !prints.test(readFileSync(join(cwd, 'output'), 'utf8')))
      throw new Error(`past ${args.join(' ')} did not print ${prints}`);
    const [wall, user, system] = stderr.trim().split('\n').at(-1)!.split(' ').map(Number);
    return this.byCpu ? user + system : wall;
  }
}
