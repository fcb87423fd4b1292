// A test with a fixed amount of work: `node -e THIS_FILE CORES QUIET BUSY QUIET...`, with each phase in seconds.
// A busy phase ends once it has had its CPU time, so a contended one takes longer. The last line printed is a report.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { cpus } = require('node:os');
const { setTimeout: sleep } = require('node:timers/promises');

const SLICE_SECONDS = 0.05;
const [cores, ...phases] = process.argv.slice(1).map(Number);
const processes = Math.ceil(cores);
const duty = cores / processes;

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

async function work(seconds) {
  const from = cpuSeconds();
  for (let slice = 1; slice <= seconds / SLICE_SECONDS; slice++) {
    while (cpuSeconds() < from + slice * SLICE_SECONDS * duty);
    await sleep(SLICE_SECONDS * (1 - duty) * 1000);
  }
}

/** The time, and the CPU time that the whole node has used. */
function nodeSample() {
  const busyMs = cpus().reduce((total, { times }) => total + times.user + times.nice + times.sys + times.irq, 0);
  return [Date.now() / 1000, busyMs / 1000];
}

async function main() {
  const helpers = Array.from({ length: processes - 1 }, () =>
    once(spawn(process.execPath, [...process.execArgv, duty, ...phases], { stdio: 'ignore' }), 'exit'),
  );
  const node = [nodeSample()];
  setInterval(() => node.push(nodeSample()), 1000).unref();
  for (const [index, seconds] of phases.entries()) await (index % 2 ? work(seconds) : sleep(seconds * 1000));
  await Promise.all(helpers);
  console.log(
    JSON.stringify({ startedSeconds: performance.timeOrigin / 1000, seconds: performance.now() / 1000, node }),
  );
}

main();
