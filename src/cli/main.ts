#!/usr/bin/env node
import { basename } from 'node:path';
import { UserError } from '../api/errors.ts';
import { printableLines } from '../report/terminal.ts';
import { createProgram } from './commands.ts';

/** kubectl's users also write its connection flags before the command's name, as in `kubectl past -n ci status`. */
function withCommandFirst(args: string[]): string[] {
  let index = 0;
  while (/^(-n|--namespace|--context|--kubeconfig)/.test(args[index] ?? ''))
    index += /^-n.|=/.test(args[index]!) ? 1 : 2;
  return [...args.slice(index, index + 1), ...args.toSpliced(index, 1)];
}

const args = withCommandFirst(process.argv.slice(2));
const [first, second] = args;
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
  await program.parseAsync(args, { from: 'user' });
} catch (error) {
  // Errors with a `syscall` are the system's word on something the user named: a missing file, a refused connection.
  if (!(error instanceof UserError) && !(error instanceof Error && 'syscall' in error)) throw error;
  process.stderr.write(`error: ${printableLines(error.message)}\n`);
  process.exitCode = 1;
}
