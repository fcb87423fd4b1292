import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { UserError } from '../../api/errors.ts';

const PRCTL_SYSCALLS: Record<string, number> = {
  x64: 157,
  arm64: 167,
  riscv64: 167,
  loong64: 167,
  ppc64: 171,
  s390x: 172,
  arm: 172,
  ia32: 172,
};
const PASSED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGUSR2'] as const;
/** How long the supervisor has to say that it got a signal too. */
const GROUP_SIGNAL_MILLISECONDS = 150;

/**
 * Orphans go to init, and their CPU time with them, unless an ancestor has asked the kernel for them with
 * PR_SET_CHILD_SUBREAPER (36). That needs no privilege, but Node cannot make the call, so a few lines of Perl stand
 * between us and the command. They report on descriptor 3, and stay until we close it, for a last measurement.
 */
const SUPERVISOR = String.raw`
  open(my $link, '+<&=', 3) or die "descriptor 3: $!";
  sub report { syswrite $link, "@_\n" }
  %ENV = map { substr($_, 1) => $ENV{$_} } grep { /^_/ } keys %ENV;
  if (syscall(0 + shift, 36, 1, 0, 0, 0) < 0) { report 'refused', $!; exit 1 }
  $SIG{$_} = sub { report 'signal', "SIG$_[0]" } for qw(${PASSED_SIGNALS.map((name) => name.slice(3)).join(' ')});
  my $pid = fork;
  if (!$pid) { exec { $ARGV[0] } @ARGV if defined $pid; report 'unstarted', $!; exit 127 }
  report 'started', $pid;
  while ((my $ended = wait) > 0) { last if $ended == $pid }
  report 'ended', $?;
  1 until defined sysread $link, my $byte, 1;
`;

export interface Ending {
  /** As a shell gives it: 128 plus the signal's number if one killed the command. */
  exitCode: number;
  killedBy?: NodeJS.Signals;
  /** Whether it was asked to stop, whatever it then did. */
  signalled: boolean;
}

export interface Supervised {
  /** Every process that the command starts stays a descendant of this one. */
  rootPid: number;
  ending: Promise<Ending>;
  release(): void;
}

function endingOf(waitStatus: number, signalled: boolean): Ending {
  const signal = waitStatus & 0x7f;
  if (signal === 0) return { exitCode: waitStatus >> 8, signalled };
  const killedBy = Object.entries(constants.signals).find(([, number]) => number === signal)?.[0];
  return { exitCode: 128 + signal, killedBy: killedBy as NodeJS.Signals | undefined, signalled: true };
}

/** Starts a command with our standard streams, environment and process group, and passes signals on to it. */
export async function supervise(command: readonly string[]): Promise<Supervised> {
  const prctl = PRCTL_SYSCALLS[process.arch];
  if (process.platform !== 'linux' || !prctl)
    throw new UserError('recording works on Linux only; elsewhere, use a Linux container or WSL 2, or past import');
  // The prefix hides the command's variables from Perl, which would act on PERL5OPT and complain of a missing locale.
  const hidden = Object.fromEntries(Object.entries(process.env).map(([name, value]) => [`_${name}`, value]));
  const child = spawn('perl', ['-e', SUPERVISOR, '--', String(prctl), ...command], {
    stdio: ['inherit', 'inherit', 'inherit', 'pipe'],
    env: { ...hidden, PATH: process.env.PATH },
  });
  await once(child, 'spawn').catch(() => {
    throw new UserError('recording needs perl on the PATH, to keep hold of orphaned processes');
  });
  const link = child.stdio[3] as Duplex;

  let commandPid: number | undefined;
  let signalled = false;
  // Ctrl-C reaches the whole process group, and many programs take a second one as an order to skip their clean-up.
  // So a signal is passed on only if the supervisor, which is in that group, did not get it as well.
  const groupSignals: string[] = [];
  const pass = (name: NodeJS.Signals): void => {
    signalled = true;
    setTimeout(() => {
      if (groupSignals.includes(name)) groupSignals.splice(groupSignals.indexOf(name), 1);
      else if (commandPid) signalIfAlive(commandPid, name);
    }, GROUP_SIGNAL_MILLISECONDS).unref();
  };
  for (const name of PASSED_SIGNALS) process.on(name, pass);

  async function follow(): Promise<Ending> {
    for await (const line of createInterface(link)) {
      const [word, ...rest] = line.split(' ');
      const detail = rest.join(' ');
      if (word === 'started') commandPid = Number(detail);
      if (word === 'signal') groupSignals.push(detail);
      if (word === 'ended') return endingOf(Number(detail), signalled || groupSignals.length > 0);
      if (word === 'unstarted') throw new UserError(`cannot run ${command[0]}: ${detail}`);
      if (word === 'refused') throw new UserError(`this system does not let a process adopt orphans: ${detail}`);
    }
    throw new UserError('the process that watched the command was killed, so the run was not recorded');
  }

  return {
    rootPid: child.pid!,
    ending: follow().finally(() => (commandPid = undefined)),
    release: () => {
      for (const name of PASSED_SIGNALS) process.off(name, pass);
      link.destroy();
    },
  };
}

function signalIfAlive(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has just ended, or has become another user's.
  }
}
