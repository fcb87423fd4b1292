import { setMaxListeners } from 'node:events';

/** Aborted by the first SIGINT or SIGTERM. A second one of the same kind ends the process at once. */
export function stopSignal(): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort());
  return controller.signal;
}
