import { createReadStream } from 'node:fs';
import { UserError } from '../../api/errors.ts';
import { MEBIBYTE } from '../../api/resources.ts';

const MAX_LINE_MEBIBYTES = 128;

const SYSTEM_ERRORS: Record<string, string> = {
  ENOENT: 'no such file or folder',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
};

/** Rewords the system's commonest refusals so that they name the file; the rest pass unchanged. */
export function fileError(path: string, error: unknown): unknown {
  const cause = SYSTEM_ERRORS[(error as NodeJS.ErrnoException).code ?? ''];
  return cause ? new UserError(`${path}: ${cause}`) : error;
}

/** How messages name a file. */
export function nameOf(path: string): string {
  return path === '-' ? 'standard input' : path;
}

/** A UTF-8 file's text, piece by piece, without its byte order mark. `-` is standard input. */
export async function* readText(path: string): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  try {
    for await (const bytes of path === '-' ? process.stdin : createReadStream(path, { highWaterMark: MEBIBYTE })) {
      const text = decoder.decode(bytes as Buffer, { stream: true });
      if (text.includes('\0')) throw new UserError(`${nameOf(path)}: is not UTF-8 text; save it as UTF-8`);
      yield text;
    }
  } catch (error) {
    throw fileError(path, error);
  }
}

type LineVisitor = (text: string, line: number) => void;

/** Visits each line that is not blank, holding only one piece of the file at a time. Lines count from 1. */
export function forEachLine(path: string, visit: LineVisitor): Promise<void> {
  return splitLines(readText(path), nameOf(path), visit);
}

export async function splitLines(pieces: AsyncIterable<string>, source: string, visit: LineVisitor): Promise<void> {
  let line = 1;
  let partial = '';
  const finishLine = (): void => {
    const text = partial.trim();
    if (text) visit(text, line);
    partial = '';
    line++;
  };
  for await (const piece of pieces) {
    for (const [index, part] of piece.split('\n').entries()) {
      if (index > 0) finishLine();
      partial += part;
    }
    if (partial.length > MAX_LINE_MEBIBYTES * MEBIBYTE)
      throw new UserError(`${source}:${line}: the line is longer than ${MAX_LINE_MEBIBYTES} MiB`);
  }
  finishLine();
}
