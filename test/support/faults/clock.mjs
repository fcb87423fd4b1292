// Loaded into a process with --import, it sets that process's time of day off by $CLOCK_SECONDS.
const offset = 1000 * Number(process.env.CLOCK_SECONDS ?? 0);
const TrueDate = Date;
const now = () => TrueDate.now() + offset;

globalThis.Date = new Proxy(TrueDate, {
  construct: (target, args) => new target(...(args.length > 0 ? args : [now()])),
  get: (target, key) => (key === 'now' ? now : target[key]),
});
