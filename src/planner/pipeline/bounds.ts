import { sum } from '../../profile/statistics.ts';
import { leastOf, secondsOf, type Problem, type Room, type Shape, type Task } from './problem.ts';

/** Chains of needs, with every test on its fastest kind of machine and nothing in its way. */
export interface Paths {
  /** By task: its earliest start. */
  headSeconds: number[];
  /** By task: the longest chain from its start to the pipeline's end. */
  tailSeconds: number[];
  /** The tasks of the longest chain of all, in order. */
  critical: number[];
  criticalSeconds: number;
}

function fastestSeconds(task: Task): number {
  return task.jobs > 0 ? leastOf(task, ({ shape }) => secondsOf(shape)) : 0;
}

export function pathsOf({ tasks, releaseSeconds }: Problem): Paths {
  const headSeconds: number[] = [];
  const endSeconds: number[] = [];
  for (const task of tasks) {
    const head = Math.max(releaseSeconds, ...task.needs.map((need) => endSeconds[need]!));
    headSeconds.push(head);
    endSeconds.push(Math.max(task.busyUntilSeconds, task.jobs > 0 ? head + fastestSeconds(task) : 0));
  }

  const tailSeconds = tasks.map(() => 0);
  for (let index = tasks.length - 1; index >= 0; index--) {
    tailSeconds[index]! += fastestSeconds(tasks[index]!);
    for (const need of tasks[index]!.needs) tailSeconds[need] = Math.max(tailSeconds[need]!, tailSeconds[index]!);
  }

  const critical: number[] = [];
  for (let among: readonly number[] = [...tasks.keys()]; among.length > 0; among = tasks[critical[0]!]!.needs)
    critical.unshift(among.reduce((last, task) => (endSeconds[task]! > endSeconds[last]! ? task : last)));
  return { headSeconds, tailSeconds, critical, criticalSeconds: Math.max(0, ...endSeconds) };
}

const AREAS: [keyof Room, (shape: Shape, limitCores: number) => number][] = [
  // One that would use more than a machine has is counted as filling it.
  ['cores', (shape, limitCores) => shape.coreSeconds * Math.min(1, limitCores / Math.max(1e-9, ...shape.cores))],
  ['requestCores', (shape) => shape.requestCores * secondsOf(shape)],
  ['memoryBytes', (shape) => shape.memoryBytes * secondsOf(shape)],
  ['pods', secondsOf],
];

/** No schedule ends sooner: not than the critical path, nor than the work from any moment on takes on full machines. */
export function lowerBoundSeconds({ tasks, kinds }: Problem, { headSeconds, criticalSeconds }: Paths): number {
  const rooms = kinds.flatMap(({ machines }) => machines.map(({ room }) => room));
  const leastCores = kinds.map(({ machines }) => Math.min(...machines.map(({ room }) => room.cores)));
  const latestFirst = [...tasks.keys()]
    .filter((task) => tasks[task]!.jobs > 0)
    .sort((a, b) => headSeconds[b]! - headSeconds[a]!);
  let bound = criticalSeconds;
  for (const [resource, areaOf] of AREAS) {
    const capacity = sum(rooms.map((room) => room[resource]));
    let area = 0;
    for (const task of latestFirst) {
      area += tasks[task]!.jobs * leastOf(tasks[task]!, ({ shape }, kind) => areaOf(shape, leastCores[kind]!));
      if (capacity > 0) bound = Math.max(bound, headSeconds[task]! + area / capacity);
    }
  }
  return bound;
}
