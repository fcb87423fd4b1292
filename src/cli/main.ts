#!/usr/bin/env node
import { basename } from 'node:path';
import { Command } from 'commander';
import { UserError } from '../api/errors.ts';
import { printableLines } from '../report/terminal.ts';
import { COMMANDS, loadCommand } from './commands.ts';
import { PACKAGE } from './package.ts';

const program = new Command(basename(process.argv[1] ?? '').startsWith('kubectl-') ? 'kubectl past' : 'past')
  .description("Learns each test's CPU and memory curve, and schedules tests so that their peaks interleave.")
  .version(PACKAGE.version)
  .enablePositionalOptions()
  .showHelpAfterError('Add --help for usage.');

const [first, second] = process.argv.slice(2);
for (const [group, commands] of Object.entries(COMMANDS)) {
  for (const [name, summary] of Object.entries(commands)) {
    const command = program.command(name).description(summary).helpGroup(group);
    if (name === (first === 'help' ? second : first)) (await loadCommand(name)).define(command);
  }
}

// A reader such as `head` may stop early.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  // Errors with a `syscall` are the system's word on something the user named: a missing file, a refused connection.
  if (!(error instanceof UserError) && !(error instanceof Error && 'syscall' in error)) throw error;
  process.stderr.write(`error: ${printableLines(error.message)}\n`);
  process.exitCode = 1;
}
