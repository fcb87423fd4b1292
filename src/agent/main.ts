// The node agent: reads cgroups every second, and gives the readings to the operator alone.
// It runs on every node, so it imports no library.
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { messageOf } from '../api/errors.ts';
import { currentTick, Sampler } from './sampler.ts';
import { certificateLoader, createAgentServer } from './server.ts';

const SAMPLE_MILLISECONDS = 1000;
const CERTIFICATE_MILLISECONDS = 2000;

/** In the shape of the operator's own log lines. */
function log(level: 'info' | 'warn' | 'error', msg: string, fields?: object): void {
  process.stdout.write(`${JSON.stringify({ level, time: new Date().toISOString(), ...fields, msg })}\n`);
}

process.on('uncaughtException', (error) => {
  log('error', error.message);
  process.exit(1);
});
// Readings live in memory only, so there is nothing to save.
for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => process.exit(0));

const { values: flags } = parseArgs({
  options: {
    host: { type: 'string' },
    port: { type: 'string', default: '9445' },
    'cgroup-root': { type: 'string', default: '/host/cgroup' },
    'tls-dir': { type: 'string', default: '/tls' },
  },
});

const sampler = new Sampler(flags['cgroup-root']);
sampler.sample(currentTick());
setInterval(() => sampler.sample(currentTick()), SAMPLE_MILLISECONDS);

const server = createAgentServer((request) =>
  sampler.reply(request, { tick: currentTick(), epochMilliseconds: Date.now() }),
);
const loadCertificates = certificateLoader(server, flags['tls-dir']);
let lastFault = '';

// The operator may fill the Secret after the agent has started, and rotates it later.
function refreshCertificates(): void {
  try {
    if (loadCertificates()) log('info', 'loaded certificates');
    lastFault = '';
  } catch (error) {
    if (messageOf(error) !== lastFault) log('warn', 'waiting for usable certificates', { cause: messageOf(error) });
    lastFault = messageOf(error);
  }
}

refreshCertificates();
setInterval(refreshCertificates, CERTIFICATE_MILLISECONDS);
server.listen({ host: flags.host, port: Number(flags.port) }, () =>
  log('info', 'listening', { port: (server.address() as AddressInfo).port }),
);
