import { readdirSync, readFileSync } from 'node:fs';
import { groupBy, sum } from '../../profile/statistics.ts';

/** USER_HZ, which is the same on every architecture that Node runs on. */
const TICKS_PER_SECOND = 100;

interface Stat {
  pid: number;
  parent: number;
  ownTicks: number;
  /** Of all its descendants that have ended and been waited for. */
  reapedTicks: number;
}

/** Undefined where the process has gone, or is not ours to read. */
function readProc(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return undefined;
  }
}

function readStat(pid: number): Stat | undefined {
  const text = readProc(pid, 'stat');
  if (!text) return undefined;
  // The command's name comes before these fields, and may itself hold spaces and brackets.
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  if (fields[0] === 'X') return undefined;
  const ticks = (from: number): number => Number(fields[from]) + Number(fields[from + 1]);
  return { pid, parent: Number(fields[1]), ownTicks: ticks(11), reapedTicks: ticks(13) };
}

/** The root and its descendants, each after its parent. */
function listTree(root: number): number[] {
  const stats = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) && readStat(Number(name))) || []);
  const children = groupBy(stats, (stat) => stat.parent);
  const tree = new Set([root]);
  for (const pid of tree) for (const child of children.get(pid) ?? []) tree.add(child.pid);
  return [...tree];
}

/** Shared pages are split between the processes that map them, so that the sum counts each once. */
function memoryBytesOf(pid: number): number {
  const kibibytes =
    /^Pss:\s+(\d+)/m.exec(readProc(pid, 'smaps_rollup') ?? '') ??
    /^VmRSS:\s+(\d+)/m.exec(readProc(pid, 'status') ?? '');
  return Number(kibibytes?.[1] ?? 0) * 1024;
}

/** What the descendants of `root` have used of the CPU so far, living or not, and the memory that they hold now. */
export function measureDescendants(root: number): { cpuSeconds: number; memoryBytes: number } {
  let pids = listTree(root);
  let stats = pids.map(readStat);
  // A process that is waited for moves its time to its parent. If one went while we read, we may have missed the move.
  while (stats.includes(undefined)) {
    pids = pids.filter((_, index) => stats[index]);
    stats = pids.map(readStat);
  }
  const ticks = sum(stats.map((stat) => stat!.reapedTicks + (stat!.pid === root ? 0 : stat!.ownTicks)));
  return {
    cpuSeconds: ticks / TICKS_PER_SECOND,
    memoryBytes: sum(pids.map((pid) => (pid === root ? 0 : memoryBytesOf(pid)))),
  };
}
