import { Command } from 'commander';
import { PACKAGE } from './package.ts';

/** A file in `commands/`. `define` adds the command's arguments, options and action. */
interface CommandModule {
  define(command: Command): void;
}

/** Summaries live here so that `past --help` loads no command. */
const COMMANDS: Record<string, Record<string, string>> = {
  'On a cluster:': {
    run: 'Submit a TestRun, follow it and exit with its result',
    status: 'Show TestRuns, and the pods that run or wait',
    profiles: 'Show what PAST has learned of each test',
    why: 'Explain what a pod is waiting for',
    ui: 'Serve the timeline page on this machine',
    doctor: 'Check the installation and say how to mend it',
  },
  'Without installing:': {
    simulate: 'Replay recorded runs under PAST and under plain requests',
    assess: 'Work out from Prometheus what PAST would save in a namespace',
    plan: 'Show when and where the tests of a TestRun would run',
    fit: 'Say how long one test must wait to run beside another',
    record: "Record a local command's CPU and memory use",
    import: 'Turn usage logs into runs or a TestProfile',
  },
  'Operations:': {
    pause: 'Stop preparing pods, cluster-wide, and let the waiting ones go',
    resume: 'End a pause',
    release: 'Lift every gate and remove the placeholders',
    operator: 'Run the operator (the chart does this)',
    watchdog: 'Release waiting pods while there is no planner (the chart does this)',
  },
};

/** Every command is listed, but only those that are wanted are loaded and given their options. */
export async function createProgram(programName: string, isWanted: (command: string) => boolean): Promise<Command> {
  const program = new Command(programName)
    .description("Learns each test's CPU and memory curve, and schedules tests so that their peaks interleave.")
    .version(PACKAGE.version)
    .enablePositionalOptions()
    .showHelpAfterError('Add --help for usage.');
  for (const [group, commands] of Object.entries(COMMANDS)) {
    for (const [name, summary] of Object.entries(commands)) {
      const command = program.command(name).description(summary).helpGroup(group);
      if (isWanted(name)) ((await import(`./commands/${name}.js`)) as CommandModule).define(command);
    }
  }
  return program;
}
