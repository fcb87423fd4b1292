import { Command } from 'commander';
import { vi } from 'vitest';

/** Runs one command in this process, and returns what it prints. */
export async function outputOf(define: (command: Command) => void, args: string[]): Promise<string> {
  const command = new Command().exitOverride().configureOutput({ writeErr: () => {} });
  define(command);
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  try {
    await command.parseAsync(args, { from: 'user' });
    return write.mock.calls.join('');
  } finally {
    write.mockRestore();
  }
}
