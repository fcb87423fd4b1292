#!/usr/bin/env node
import { basename } from 'node:path';
import { UserError } from '../api/errors.ts';
import { printableLines } from '../report/terminal.ts';
import { createProgram } from './commands.ts';

const [first, second] = process.argv.slice(2);
const program = await createProgram(
  basename(process.argv[1] ?? '').startsWith('kubectl-') ? 'kubectl past' : 'past',
  (command) => command === (first === 'help' ? second : first),
);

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
