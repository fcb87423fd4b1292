import type { Command } from 'commander';

/** A file in `commands/`. `define` adds the command's arguments, options and action. */
export interface CommandModule {
  define(command: Command): void;
}

/** Summaries live here so that `past --help` loads no command. */
export const COMMANDS: Record<string, Record<string, string>> = {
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

export function loadCommand(name: string): Promise<CommandModule> {
  return import(`./commands/${name}.js`) as Promise<CommandModule>;
}
