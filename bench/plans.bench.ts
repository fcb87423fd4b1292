// Plans of whole TestRuns. Everything is simulated: the operator's planner and engine under a virtual clock.
// `npm run bench -- plans [PART...]` runs some of: optimum, speed, deadlines, shards.
//
// optimum    200 random pipelines of 7 two-phase tests on two 4-core nodes, under the Max aggregate, against an exhaustive
//            solver. "Planned" is the search's schedule. "Played" is what the engine makes of its advice, which is what
//            `past plan` prints. Then the published four-test example.
// speed      The whole `past plan` command, start-up and reading included, on 500 tests with five recorded runs each.
// deadlines  100 random pipelines of 10 to 40 tests from the bundled recordings, on two 8-core nodes each of three types:
//            speeds 1, 1.6 and 2.5 at prices 1, 2.2 and 4.5. Speeds are learned from the history, not given. Deadlines
//            are judged by playing recordings that the history does not hold, at a pace that varies by 15%, with 15 s
//            samples, a 2 s start latency and replanning. The fastest possible time is the better of two hurried plays
//            of those same runs: on all nodes, and on the fast ones alone. That second play is the "fastest node" cost.
//            "Greedy" gives each test, when it is ready, the cheapest pool that leaves the critical path in time.
// shards     A test with 20 minutes of work on 12 cores runs three times with `shards: auto`, learning from nothing. Its
//            fourth run is compared with every fixed count up to 32.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { API_VERSION } from '../src/api/names.ts';
import { highest, mean, median, sum } from '../src/profile/statistics.ts';
import { formatHistoryLine } from '../src/usage/files/history.ts';
import type { Figure } from './main.ts';
import { againstOptimum, autoShards, deadlines, largePipeline, publishedExample } from './plans/parts.ts';

const PIPELINES = 200;
const percent = (name: string, share: number, limits = {}): Figure => ({
  name,
  value: 100 * share,
  unit: '%',
  ...limits,
});

function optimum(): Figure[] {
  const ratios = againstOptimum(PIPELINES);
  return [
    percent('planned finish over the optimum, mean', mean(ratios.map(({ planned }) => planned)) - 1, { atMost: 2 }),
    percent('planned finish over the optimum, worst', highest(ratios.map(({ planned }) => planned)) - 1),
    percent('played finish over the optimum, mean', mean(ratios.map(({ played }) => played)) - 1, { atMost: 2 }),
    percent('lower bound under the optimum, mean', 1 - mean(ratios.map(({ bound }) => bound))),
    { name: 'published example, played', value: publishedExample().finishSeconds, unit: 's', atMost: 200 },
  ];
}

async function speed(): Promise<Figure[]> {
  const { run, history } = await largePipeline(500);
  const dir = mkdtempSync(join(tmpdir(), 'past-plans-'));
  const [runFile, historyFile] = [join(dir, 'run.yaml'), join(dir, 'history.jsonl')];
  try {
    writeFileSync(runFile, stringify({ apiVersion: API_VERSION, kind: 'TestRun', ...run }));
    writeFileSync(historyFile, history.map((one) => `${formatHistoryLine(one).trimEnd()}\n`).join(''));
    const args = [join(import.meta.dirname, '../dist/cli/main.js'), 'plan', runFile, '--profiles', historyFile];
    const plays = [1, 2, 3].map(() => {
      const begun = performance.now();
      const plan = JSON.parse(execFileSync(process.execPath, [...args, '--nodes=10', '--output=json']).toString());
      return { seconds: (performance.now() - begun) / 1000, gap: plan.finishSeconds / plan.lowerBoundSeconds - 1 };
    });
    return [
      {
        name: 'past plan of 500 tests on 10 nodes',
        value: median(plays.map(({ seconds }) => seconds)),
        unit: 's',
        atMost: 2,
      },
      percent('its finish over its lower bound', median(plays.map(({ gap }) => gap))),
    ];
  } finally {
    rmSync(dir, { recursive: true });
  }
}

async function deadlineFigures(): Promise<Figure[]> {
  const multiples = [2, 4, 8];
  const results = await deadlines(PIPELINES / 2, multiples);
  const figures = multiples.flatMap((multiple, index) => {
    const of = (policy: 'past' | 'greedy' | 'fastest') => results.map(({ outcomes }) => outcomes[index]![policy]);
    const met = (policy: 'past' | 'greedy') => mean(of(policy).map(({ met }) => Number(met)));
    const cost = (policy: 'past' | 'greedy' | 'fastest') => sum(of(policy).map(({ cost }) => cost));
    return [
      percent(`${multiple}x: deadlines met`, met('past'), { atLeast: 99 }),
      percent(`${multiple}x: deadlines met by greedy`, met('greedy')),
      percent(`${multiple}x: cost under the fastest node's`, 1 - cost('past') / cost('fastest'), { atLeast: 30 }),
      percent(`${multiple}x: cost under greedy's`, 1 - cost('past') / cost('greedy')),
    ];
  });
  const errors = results.map(({ predictionError }) => Math.abs(predictionError));
  return [...figures, percent("error of a hurried run's first predicted finish, median", median(errors))];
}

function shards(): Figure[] {
  return [5, 300, 2400].flatMap((setupSeconds) => {
    const { shards, bestShards, ratio } = autoShards(setupSeconds, 1200);
    return [
      { name: `${setupSeconds} s set-up: shards chosen`, value: shards },
      { name: `${setupSeconds} s set-up: best fixed count`, value: bestShards },
      percent(`${setupSeconds} s set-up: finish over the best fixed count's`, ratio - 1, { atMost: 10 }),
    ];
  });
}

export default async function run(only: string[]): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const [name, part] of Object.entries({ optimum, speed, deadlines: deadlineFigures, shards }))
    if (only.length === 0 || only.includes(name)) figures.push(...(await part()));
  return figures;
}
