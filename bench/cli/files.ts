// The commands that need no cluster.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { API_VERSION } from '../../src/api/names.ts';
import { seededRandom } from '../../src/planner/random.ts';
import { ROOT } from '../../test/support/tools.ts';
import type { Stopwatch } from './stopwatch.ts';

const DAY_SECONDS = 86_400;
const recordings = readFileSync(join(ROOT, 'data/ci-suites.jsonl'), 'utf8').trim().split('\n');

function lines(count: number, lineOf: (index: number) => unknown): string {
  return Array.from({ length: count }, (_, index) => `${lineOf(index)}\n`).join('');
}

/** The recordings over and over, each time scaled a little, under names that grow in number with the size. */
function history(megabytes: number): string {
  const random = seededRandom(megabytes);
  let text = '';
  for (let index = 0; text.length < megabytes * 1e6; index++) {
    const run = JSON.parse(recordings[index % recordings.length]);
    const scale = 0.9 + 0.2 * random();
    const cpu = run.cpu.map((cores: number) => Number((cores * scale).toFixed(3)));
    text += `${JSON.stringify({ ...run, job: `${run.job}-${Math.floor(random() * 2 * megabytes)}`, cpu })}\n`;
  }
  return text;
}

/** Each test after the first ten needs an earlier one, unless they are all `independent`. */
export function testRun(count: number, independent = false): object {
  const tests = Array.from({ length: count }, (_, index) => ({
    name: `t${index}`,
    image: 'busybox',
    command: ['true'],
    needs: index < 10 || independent ? [] : [`t${Math.floor(index / 10)}`],
    resources: { requests: { cpu: '500m', memory: '64Mi' } },
  }));
  return { apiVersion: API_VERSION, kind: 'TestRun', metadata: { generateName: 'bench-' }, spec: { tests } };
}

export async function start(stopwatch: Stopwatch): Promise<void> {
  await stopwatch.time('--help', '--help', { atMost: 0.15, repeats: 9, prints: /simulate/ });
  for (const command of ['run', 'ui', 'operator', 'watchdog'])
    await stopwatch.time(`${command} --help`, `${command} --help`, { repeats: 3, prints: /Options/ });
}

async function histories(stopwatch: Stopwatch): Promise<void> {
  for (const megabytes of [1, 25, 100]) stopwatch.sandbox.write(`${megabytes}.jsonl`, history(megabytes));
  await stopwatch.time('simulate, no arguments', 'simulate');
  await stopwatch.time('import, 1 MB history', 'import 1.jsonl');
  for (const [name, line] of [
    ['import', 'import'],
    ['import -o yaml', 'import -o yaml'],
    ['simulate', 'simulate --history'],
  ]) {
    const quarter = await stopwatch.time(`${name}, 25 MB history`, `${line} 25.jsonl`);
    stopwatch.growth(name, quarter, await stopwatch.time(`${name}, 100 MB history`, `${line} 100.jsonl`));
  }
}

async function logs(stopwatch: Stopwatch): Promise<void> {
  const { sandbox } = stopwatch;
  // The worst case: every shift but the last few fails, and only where the two peaks meet.
  const fit = (name: string, seconds: number) => {
    sandbox.write(
      'a.log',
      lines(seconds, (second) => (second < seconds - 2 ? 20 : 80)),
    );
    sandbox.write(
      'b.log',
      lines(seconds, () => 30),
    );
    return stopwatch.time(`fit, two ${name} logs`, 'fit a.log b.log -o json', { prints: /"delaySeconds":[1-9]/ });
  };
  await fit('5 min', 300);
  stopwatch.growth('fit', await fit('6 h', DAY_SECONDS / 4), await fit('24 h', DAY_SECONDS));

  const csv = (rows: number) => {
    const row = (second: number) => `${new Date(1.8e12 + 1000 * second).toISOString()},${(second % 37) / 10}`;
    sandbox.write('usage.csv', `time,cpu (cores)\n${lines(rows, row)}`);
    return stopwatch.time(`import, CSV of ${rows} rows`, 'import --job a usage.csv', { prints: /"cpu"/ });
  };
  stopwatch.growth('import, CSV', await csv(50_000), await csv(200_000));
}

async function plans(stopwatch: Stopwatch): Promise<void> {
  const { sandbox } = stopwatch;
  const runOf = (index: number) => ({ ...JSON.parse(recordings[index % recordings.length]), job: `t${index}` });
  sandbox.write(
    'profiles.jsonl',
    lines(1000, (index) => JSON.stringify(runOf(index))),
  );
  for (const count of [10, 1000]) {
    sandbox.write('run.json', testRun(count));
    await stopwatch.time(`plan, ${count} tests`, 'plan run.json --profiles profiles.jsonl --nodes 20', {
      prints: /t9/,
    });
  }
}

export async function files(stopwatch: Stopwatch): Promise<void> {
  await histories(stopwatch);
  await logs(stopwatch);
  await plans(stopwatch);
  await stopwatch.time('record `true`, new history', 'record --job a -- true');
  await stopwatch.time('record `true`, 100 MB history', 'record --job a --history 100.jsonl -- true');
}
