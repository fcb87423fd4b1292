import { UserError } from '../api/errors.ts';

export class KubeError extends UserError {
  /** The HTTP status, or 0 if there was no answer. In that case a write may still have happened. */
  readonly code: number;
  /** The API server's word for it, such as `AlreadyExists`. */
  readonly reason: string | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: number, message: string, reason?: string, retryAfterSeconds?: number) {
    super(message);
    this.code = code;
    this.reason = reason;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is KubeError {
  return error instanceof KubeError && codes.includes(error.code);
}

/** No answer, or a fault of the server's that may pass. */
export function isPassing(error: unknown): error is KubeError {
  return hasCode(error, 0, 500, 502, 503, 504);
}

/** The API server has turned a write down, and would do so again if asked at once. */
export function isRefusal(error: unknown): error is KubeError {
  return hasCode(error, 400, 403, 404, 413, 422);
}

/** For `.catch`: turns the given refusals into `undefined`. */
export function ignoring(...codes: number[]): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, ...codes)) throw error;
    return undefined;
  };
}

/** Where background loops report the failures that they retry. A pino logger is one. */
export interface Log {
  warn(fields: object, message: string): void;
}
