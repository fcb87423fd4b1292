// The init gate: `main.js TIMEOUT_SECONDS [FILE]` waits until the file has content or the time is up.
// It always exits 0, since any other status would fail the user's pod. With a timeout of `Infinity` and no such file,
// it is also the program of placeholder pods.
import { statSync } from 'node:fs';
import { INIT_GATE_FILE } from '../api/names.ts';

const POLL_MILLISECONDS = 50;

const [timeout, file = INIT_GATE_FILE] = process.argv.slice(2);
const timeoutSeconds = Number(timeout);

function open(reason: string): never {
  process.stdout.write(`PAST held this pod for ${process.uptime().toFixed(1)}s: ${reason}.\n`);
  process.exit(0);
}

function check(): void {
  // The kubelet swaps a symlink to update the file, so look the path up afresh each time.
  if (statSync(file, { throwIfNoEntry: false })?.size) open('its turn has come');
  // The uptime is monotonic: setting the node's clock does not move the deadline.
  if (process.uptime() >= timeoutSeconds) open('no word came in time, so it starts anyway');
}

// The kernel gives a container's first process no default signal handlers.
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => open('it is being stopped'));
process.on('uncaughtException', (error) => open(`the gate failed (${error.message}), so it starts now`));

if (Number.isNaN(timeoutSeconds)) open('the gate was given no timeout in seconds, so it starts now');
check();
setInterval(check, POLL_MILLISECONDS);
