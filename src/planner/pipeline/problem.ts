// A pipeline and a cluster as the search sees them. Every time is in seconds from the moment of planning.

/** What a machine has to give, or what something takes of it. */
export interface Room {
  /** CPU that is used, as opposed to requested. */
  cores: number;
  requestCores: number;
  memoryBytes: number;
  pods: number;
}

/** A pod on one kind of machine. Its CPU is a few steps: step `i` lasts from `edges[i]` to `edges[i + 1]`. */
export interface Shape {
  edges: readonly number[];
  cores: readonly number[];
  /** The CPU that it is counted on to use in all, which leaves out the margin in `cores`. */
  coreSeconds: number;
  requestCores: number;
  memoryBytes: number;
}

export interface Machine {
  name: string;
  /** Less what stays on it for good. */
  room: Room;
  /** What is on it for now. */
  busy: readonly { shape: Shape; startSeconds: number }[];
}

/** Machines that are alike to every test of the pipeline. */
export interface Kind {
  /** An index: the search chooses between pools, since that is what the engine can be told. */
  pool: number;
  machines: readonly Machine[];
}

export interface Option {
  shape: Shape;
  cost: number;
}

/** A test. */
export interface Task {
  /** Indexes of earlier tasks. */
  needs: readonly number[];
  /** How many of its shards have yet to start. Each is a job. */
  jobs: number;
  /** When the others will have ended. */
  busyUntilSeconds: number;
  /** By kind; absent where it cannot run. A task with jobs has at least one. */
  options: readonly (Option | undefined)[];
}

export interface Problem {
  /** Each after all that it needs. */
  tasks: readonly Task[];
  kinds: readonly Kind[];
  /** Nothing starts before this. */
  releaseSeconds: number;
}

/** Long work, which pauses often so that its caller can attend to something else. */
export type Work<Result> = Generator<void, Result, void>;

export function finish<Result>(work: Work<Result>): Result {
  for (;;) {
    const step = work.next();
    if (step.done) return step.value;
  }
}

export function secondsOf({ edges }: Shape): number {
  return edges[edges.length - 1]!;
}

/** The least of some measure over the kinds that a task can run on. */
export function leastOf({ options }: Task, measure: (option: Option, kind: number) => number): number {
  return options.reduce((least, option, kind) => (option ? Math.min(least, measure(option, kind)) : least), Infinity);
}

/** Whether the shape could ever run there. One that would use more CPU than there is runs alone. */
export function holds(room: Room, shape: Shape): boolean {
  return room.pods >= 1 && shape.memoryBytes <= room.memoryBytes && shape.requestCores <= room.requestCores + 1e-6;
}
