// What Linux says of a process.
import { readdirSync, readFileSync } from 'node:fs';

export function cpuSecondsOf(pid: number): number {
  const nanoseconds = (task: string) => parseInt(readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + nanoseconds(task), 0) / 1e9;
}

/** Its highest resident set, which includes the pages of the `node` program that containers of one image share. */
export function peakMebibytesOf(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))![1]) / 1024;
}
