// `npm run demo`: the same tests under stock scheduling and under PAST, on a throwaway cluster.
import { spawnSync } from 'node:child_process';
import type { TestRun } from '../../src/api/testrun.ts';
import { median } from '../../src/profile/statistics.ts';
import { formatTable, sparkline } from '../../src/report/terminal.ts';
import { humanDuration, humanPercent } from '../../src/report/units.ts';
import build from '../../test/support/build.ts';
import { PAST_CLI } from '../../test/support/cluster.ts';
import type { NodeCluster } from '../../test/support/node/cluster.ts';
import { startNodeCluster } from '../../test/support/node/start.ts';
import { Missing } from '../../test/support/tools.ts';
import { type ArmResult, CLUSTER_OPTIONS, learnedProfiles, POD_COUNT, runArm, setUpTrial, slowdowns } from './trial.ts';

function say(text: string): void {
  console.log(`${`${Math.round(process.uptime())}s`.padStart(5)}  ${text}`);
}

/** Prints one letter per test, whenever a test changes phase. */
function progress(): (run: TestRun) => void {
  const marks: Record<string, string> = { Running: '>', Succeeded: '#', Failed: 'X' };
  let last = '';
  return ({ status }) => {
    const phases = status?.tests?.map(({ phase }) => phase) ?? [];
    const count = (...wanted: string[]) => phases.filter((phase) => wanted.includes(phase)).length;
    const bar = phases.map((phase) => marks[phase] ?? '.').join('');
    const counts = `${count('Pending', 'Waiting')} waiting, ${count('Running')} running, ${count('Succeeded')} done`;
    if (bar !== last) say(`  [${bar}] ${counts}`);
    last = bar;
  };
}

async function compare(cluster: NodeCluster): Promise<void> {
  say('Installing the chart');
  const trial = await setUpTrial(cluster);
  const { peakCores, nodeCores } = trial;

  say(
    `Stock scheduling: ${POD_COUNT} tests, each requesting its peak of ${peakCores} of the node's ${nodeCores} cores`,
  );
  const stock = await runArm(trial, { name: 'stock', scheduler: 'stock', onChange: progress() });

  say('PAST watched that run, and learned these CPU curves:');
  for (const { key, runs } of await learnedProfiles(trial)) {
    say(`  ${key.padEnd(20)}${sparkline(runs.at(-1)!.cpuCores, 24)}`);
  }

  say('PAST: the same tests, with starts shifted so that their peaks interleave');
  const past = await runArm(trial, { name: 'past', scheduler: 'past', onChange: progress() });

  const row = (name: string, { seconds, load }: ArmResult, slowdown: string) => [
    name,
    humanDuration(seconds),
    slowdown,
    humanPercent(load.mean),
    humanPercent(load.peak),
  ];
  const table = formatTable({
    header: ['SCHEDULER', 'DURATION', 'MEDIAN SLOWDOWN', 'MEAN LOAD', 'PEAK LOAD'],
    rows: [row('stock', stock, '-'), row('PAST', past, humanPercent(Math.max(0, median(slowdowns(past, stock)))))],
  });
  console.log(`\n${table}\nUnder PAST, the run was ${(stock.seconds / past.seconds).toFixed(1)}x as fast.\n`);
}

say('Building');
await build();
say('Starting a throwaway cluster, and building the image');
try {
  const { cluster, stop } = await startNodeCluster(CLUSTER_OPTIONS);
  try {
    await compare(cluster);
  } finally {
    say('Removing the cluster');
    await stop();
  }
} catch (error) {
  if (!(error instanceof Missing)) throw error;
  say(`This machine cannot run a cluster. It needs ${error.message}.`);
  say('Replaying recorded runs through the simulator instead\n');
  process.exitCode = spawnSync(process.execPath, [PAST_CLI, 'simulate'], { stdio: 'inherit' }).status ?? 1;
}
