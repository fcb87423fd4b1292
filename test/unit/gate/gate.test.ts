import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';

vi.setConfig({ testTimeout: 60_000 });

/** A downward API volume: the file is reached through a symlink that each update replaces. */
function volume(value: string) {
  const folder = mkdtempSync(join(tmpdir(), 'past-gate-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const update = (content: string) => {
    mkdirSync(join(folder, `v${content}`));
    writeFileSync(join(folder, `v${content}`, 'go'), content);
    symlinkSync(`v${content}`, join(folder, 'next'));
    renameSync(join(folder, 'next'), join(folder, 'data'));
  };
  update(value);
  symlinkSync('data/go', join(folder, 'go'));
  return { file: join(folder, 'go'), update };
}

function gate(...args: string[]) {
  const child = spawn(process.execPath, ['--import', 'tsx', 'src/gate/main.ts', ...args]);
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = Promise.all([once(child, 'exit'), text(child.stdout)]).then(([[code], said]) => ({ code, said }));
  return { child, ended };
}

/** Node catches SIGTERM from its start, so only an event loop that sleeps shows that the gate is waiting. */
const waiting = (pid?: number) =>
  process.platform === 'linux'
    ? vi.waitFor(
        async () => {
          for (let look = 0; look < 30; look++, await sleep(20))
            expect(readFileSync(`/proc/${pid}/stat`, 'utf8')).toMatch(/\) S /);
        },
        { timeout: 50_000 },
      )
    : sleep(3000);

test('waits while the file is empty, and opens when it is swapped', async () => {
  const { file, update } = volume('');
  const { child, ended } = gate('600', file);
  await waiting(child.pid);
  expect(child.exitCode).toBeNull();
  update('now');
  expect(await ended).toEqual({ code: 0, said: expect.stringContaining('its turn has come') });
});

test('as a placeholder, waits for SIGTERM', async () => {
  const { child, ended } = gate('Infinity', '/no/such/file');
  await waiting(child.pid);
  child.kill('SIGTERM');
  expect(await ended).toEqual({ code: 0, said: expect.stringContaining('being stopped') });
});

test.each([
  ['the time is up', () => ['0.5', volume('').file], 'no word came in time'],
  ['the timeout is no number', () => ['soon', volume('').file], 'no timeout'],
  ['the file cannot be looked up', () => ['600', '/'.padEnd(5000, 'x')], 'the gate failed'],
])('exits 0 when %s', async (_, args, reason) => {
  expect(await gate(...args()).ended).toEqual({ code: 0, said: expect.stringContaining(reason) });
});
