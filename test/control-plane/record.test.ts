// `past record` as built, on real processes. It needs no cluster, only this tier's build.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { highest, sum } from '../../src/profile/statistics.ts';
import { PAST_CLI } from '../support/cluster.ts';
import { attempt } from '../support/processes.ts';
import { until } from '../support/wait.ts';
import { folderWith } from '../unit/usage/files/scratch.ts';

const RECORD = [PAST_CLI, 'record', '--job', 'unit'];

function historyIn(folder: string) {
  const lines = readFileSync(join(folder, 'history.jsonl'), 'utf8').trim().split('\n');
  return lines.map((line) => JSON.parse(line));
}

/** Spins for that much CPU time, however loaded the machine is. */
const burn = (seconds: number) => `perl -e '1 while (times)[0] + (times)[1] < ${seconds}'`;

/** All the user and system time in these outputs of bash's `times`. */
function kernelSeconds(folder: string, ...files: string[]): number {
  const times = files.flatMap((file) => [...readFileSync(join(folder, file), 'utf8').matchAll(/(\d+)m([\d.,]+)s/g)]);
  return sum(times.map(([, minutes, seconds]) => 60 * Number(minutes) + Number(seconds!.replace(',', '.'))));
}

describe.runIf(process.platform === 'linux')('past record', () => {
  // Each script leaves the kernel's account of itself and its children in a file; an orphan leaves its own.
  test.each([
    ['parallel children', `${burn(0.7)} & ${burn(0.7)}; wait; times > a`, ['a']],
    ['a thousand short-lived children', 'for i in {1..1000}; do env true; done; times > a', ['a']],
    [
      'orphans that change session and drop their environment',
      `for i in 1 2 3 4 5; do (setsid env -i PATH="$PATH" bash -c "${burn(0.3)}; times > t$i; mv t$i o$i" &); done
       until [ -e o1 -a -e o2 -a -e o3 -a -e o4 -a -e o5 ]; do sleep 0.2; done; times > a`,
      ['a', 'o1', 'o2', 'o3', 'o4', 'o5'],
    ],
  ])("agrees with the kernel's accounting within 5 percent for %s", async (_, script, accounts) => {
    const cwd = folderWith();
    expect(await attempt(process.execPath, [...RECORD, '--', 'bash', '-c', script], { cwd })).toMatchObject({
      code: 0,
    });
    const [{ cpu, step }] = historyIn(cwd);
    const ratio = (sum(cpu) * step) / kernelSeconds(cwd, ...accounts);
    expect(ratio).toBeGreaterThan(0.95);
    expect(ratio).toBeLessThan(1.05);
  });

  test('shows when the work was done, and counts shared memory once', async () => {
    const cwd = folderWith();
    const script =
      'my $n = 100 << 20; my $held = "x"; $held x= $n; 1 while (times)[0] < 0.5; fork or last for 1..3; sleep 2; 1 while wait > 0';
    await attempt(process.execPath, [...RECORD, '--step', '500ms', 'perl', '-e', script], { cwd });
    const [{ cpu, memory, step }] = historyIn(cwd);
    expect(step).toBe(0.5);
    expect(sum(cpu.slice(0, -4))).toBeGreaterThan(4 * sum(cpu.slice(-3)));
    expect(highest(memory)).toBeGreaterThan(100);
    expect(highest(memory)).toBeLessThan(130);
  });

  test('passes on arguments, input, output, environment and exit status', async () => {
    const cwd = folderWith();
    const script = 'cat; echo "$1|$PERL5OPT|$LC_ALL"; echo oops >&2; exit 7';
    const env = { PERL5OPT: '-MAbsent', LC_ALL: 'xx_YY' };
    const args = [...RECORD, '--', 'sh', '-c', script, 'sh', '--job "a b" $HOME'];
    const { code, stdout, stderr } = await attempt(process.execPath, args, { cwd, env, input: 'in\n' });
    expect({ code, stdout }).toMatchObject({ code: 7, stdout: `in\n--job "a b" $HOME|-MAbsent|xx_YY\n` });
    expect(stderr).toMatch(/^oops\nRecorded unit .*failed\n$/);
    expect(historyIn(cwd)).toMatchObject([{ job: 'unit', outcome: 'failed' }]);
  });

  test('repeats, and appends to a history that lacks its last line break', async () => {
    const cwd = folderWith({ 'history.jsonl': '{"job":"old","step":1,"cpu":[1]}' });
    await attempt(process.execPath, [...RECORD, '--repeat', '2', '--request-cpu', '500m', 'true'], { cwd });
    const run = { job: 'unit', requestCpu: 0.5 };
    expect(historyIn(cwd)).toMatchObject([{ job: 'old' }, run, run]);
  });

  test.each([
    ['it alone', 1],
    ['its process group, as Ctrl-C is', -1],
  ])('a signal sent to %s reaches the command once, and ends the repeats', async (_, sign) => {
    const cwd = folderWith();
    const script = '$SIG{INT} = sub { $n++ }; open F, ">ready"; sleep 1 until $n; sleep 1; exit 40 + $n';
    const child = spawn(process.execPath, [...RECORD, '--repeat', '3', 'perl', '-e', script], { cwd, detached: true });
    await until('the command to start', () => existsSync(join(cwd, 'ready')));
    process.kill(sign * child.pid!, 'SIGINT');
    expect(await once(child, 'exit')).toEqual([41, null]);
    expect(historyIn(cwd)).toMatchObject([{ outcome: 'interrupted' }]);
  });

  test('dies of the signal that killed the command', async () => {
    const child = spawn(process.execPath, [...RECORD, 'sh', '-c', 'kill -TERM $$'], { cwd: folderWith() });
    expect(await once(child, 'exit')).toEqual([null, 'SIGTERM']);
  });

  test.each([
    [['no-such-command'], 'cannot run no-such-command: No such file'],
    [['--history', 'notes.txt', 'touch', 'ran'], 'notes.txt:1: each line must be one whole run'],
    [['--history', 'absent/h.jsonl', 'touch', 'ran'], 'absent/h.jsonl: no such file'],
  ])('%j is refused before anything runs or is written', async (args, cause) => {
    const cwd = folderWith({ 'notes.txt': 'Keep me' });
    const { code, stderr } = await attempt(process.execPath, [...RECORD, ...args], { cwd });
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining(cause) });
    expect(['ran', 'history.jsonl'].filter((file) => existsSync(join(cwd, file)))).toEqual([]);
    expect(readFileSync(join(cwd, 'notes.txt'), 'utf8')).toBe('Keep me');
  });
});
