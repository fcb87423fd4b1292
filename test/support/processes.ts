// Child processes that never outlive the test that started them.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { until } from './wait.ts';

export interface RunOptions {
  input?: string;
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

export interface Result {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** Runs a program to its end, whatever its exit code. */
export async function attempt(command: string, args: string[], { input, env, cwd }: RunOptions = {}): Promise<Result> {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  // A program may exit without reading its input; its exit code tells whether that is a fault.
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** Runs a program and resolves to its output. Rejects with its error output if it fails. */
export async function run(command: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await attempt(command, args, options);
  if (code !== 0) throw new Error(`${basename(command)} ${args.join(' ')} exited with ${code}:\n${stderr || stdout}`);
  return stdout;
}

export interface DaemonSpec {
  command: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
  /** Polled after each start until it is truthy. */
  ready?: () => unknown;
}

/** A long-running program that a test may stop, kill, pause and start again. */
export class Daemon {
  readonly name: string;
  /** Read at each start, so a test may change it in between. */
  readonly spec: DaemonSpec;
  readonly logFile: string;
  private readonly changed: () => void;
  private child?: ChildProcess;
  private exited: Promise<number | null> = Promise.resolve(null);

  constructor(name: string, spec: DaemonSpec, logFile: string, changed: () => void) {
    this.name = name;
    this.spec = spec;
    this.logFile = logFile;
    this.changed = changed;
  }

  /** Undefined while it is not running. */
  get pid(): number | undefined {
    return this.child?.pid;
  }

  /** Resolves once it is ready. Does not start a second copy. */
  async start(): Promise<this> {
    if (!this.child) this.spawn();
    const ended = new AbortController();
    void this.exited.then((code) => ended.abort(new Error(`${this.name} exited with ${code}`)));
    try {
      await until(`${this.name} to be ready`, this.spec.ready ?? (() => true), { signal: ended.signal });
    } catch (cause) {
      throw new Error(`${this.name} did not start. Its log ends:\n${this.logs().slice(-3000)}`, { cause });
    }
    return this;
  }

  private spawn(): void {
    const { command, args, env } = this.spec;
    const log = openSync(this.logFile, 'a');
    const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['ignore', log, log] });
    closeSync(log);
    this.child = child;
    this.changed();
    this.exited = once(child, 'exit').then(([code]) => {
      this.child = undefined;
      this.changed();
      return code;
    });
  }

  /** Asks it to end, and resolves to its exit code. */
  stop(): Promise<number | null> {
    this.child?.kill('SIGTERM');
    this.resume();
    return this.exited;
  }

  async kill(): Promise<void> {
    this.child?.kill('SIGKILL');
    await this.exited;
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  pause(): void {
    this.child?.kill('SIGSTOP');
  }

  resume(): void {
    this.child?.kill('SIGCONT');
  }

  /** All its output, over every start. */
  logs(): string {
    return readFileSync(this.logFile, 'utf8');
  }
}

// Reads the current list of process ids from each line. Its input ends when its parent does, even by SIGKILL.
const JANITOR = `while read -r line; do pids=$line; done
[ -z "$pids" ] || { kill -9 $pids; sleep 1; }
eval "$2"
rm -rf "$1"`;

// Below the ephemeral range, so that no outgoing connection takes the port of a server that is restarting.
const PORTS = { first: 20_000, perBlock: 50, blocks: 240 };

/** Reserves a block of ports against other sandboxes by listening on its first one. */
async function claimPorts(): Promise<{ claim: Server; first: number }> {
  return until('a free block of ports', async () => {
    const first = PORTS.first + PORTS.perBlock * Math.floor(Math.random() * PORTS.blocks);
    return { claim: await listen(first), first };
  });
}

async function listen(port: number): Promise<Server> {
  const server = createServer().listen(port, '127.0.0.1').unref();
  await once(server, 'listening');
  return server;
}

/** A temporary folder, loopback ports and daemons, all gone on `close` or when this process dies. */
export class Sandbox {
  readonly dir = mkdtempSync(join(tmpdir(), 'past-'));
  private readonly daemons: Daemon[] = [];
  private readonly janitor: ChildProcess;
  private readonly closing = new AbortController();
  private ports?: ReturnType<typeof claimPorts>;
  private portsTaken = 0;

  /** `cleanUp` is a shell command to run once the daemons are gone; the folder is its `$1`. */
  constructor(cleanUp = '') {
    this.janitor = spawn('sh', ['-c', JANITOR, 'janitor', this.dir, cleanUp], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    this.janitor.unref();
    (this.janitor.stdin as Socket).unref();
  }

  /** Aborts when the sandbox starts to close. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  /** Writes a file, as JSON unless it is text, and returns its path. */
  write(name: string, content: string | object): string {
    const path = join(this.dir, name);
    writeFileSync(path, typeof content === 'string' ? content : JSON.stringify(content));
    return path;
  }

  async port(): Promise<number> {
    const { first } = await (this.ports ??= claimPorts());
    while (++this.portsTaken < PORTS.perBlock) {
      const port = first + this.portsTaken;
      const trial = await listen(port).catch(() => undefined);
      if (!trial) continue;
      await once(trial.close(), 'close');
      return port;
    }
    throw new Error(`A sandbox has at most ${PORTS.perBlock - 1} ports`);
  }

  /** Describes a daemon; call `start` on it. */
  daemon(name: string, spec: DaemonSpec): Daemon {
    const logFile = this.write(`${name}-${this.daemons.length}.log`, '');
    const daemon = new Daemon(name, spec, logFile, () => {
      this.janitor.stdin!.write(`${this.daemons.flatMap(({ pid }) => pid ?? []).join(' ')}\n`);
    });
    this.daemons.push(daemon);
    return daemon;
  }

  async close(): Promise<void> {
    if (this.signal.aborted) return;
    this.closing.abort();
    await Promise.all(this.daemons.map((daemon) => daemon.kill()));
    (await this.ports)?.claim.close();
    this.janitor.ref();
    this.janitor.stdin!.end();
    await once(this.janitor, 'exit');
  }

  /** Runs a set-up step, and closes the sandbox if that fails. */
  async setUp<T>(step: () => Promise<T>): Promise<T> {
    try {
      return await step();
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}
