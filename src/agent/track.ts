import { AGENT_BUFFER_SECONDS, type AgentReading } from '../api/agent.ts';
import type { Cgroup, MemoryCounters } from './cgroups.ts';

const COLUMNS = 6;
/** A cgroup that uses no CPU cannot grow; it can only have memory taken away, which is less urgent. */
const IDLE_MEMORY_MILLISECONDS = 10_000;

const NO_MEMORY: MemoryCounters = { usedBytes: 0, cacheBytes: 0, watermarkBytes: 0, limitHits: 0, oomKills: 0 };

/** One cgroup's latest readings, in a ring. */
export class Track {
  readonly cgroup: Cgroup;
  /** Both are NaN where the kernel does not record them. */
  peakBytes = NaN;
  oomKills = NaN;
  private readonly ring = new Float64Array(AGENT_BUFFER_SECONDS * COLUMNS);
  private count = 0;
  private tick: number;
  private cpuMilliseconds = 0;
  private memory = NO_MEMORY;
  private memoryTick = -Infinity;

  /** `bornAfterTick` is a time at which the cgroup did not exist yet, or NaN if it is older than the agent. */
  constructor(cgroup: Cgroup, bornAfterTick: number) {
    this.cgroup = cgroup;
    this.tick = bornAfterTick;
  }

  /**
   * Takes a reading. `readChildren` is called first if anything can have changed, and may raise this cgroup's peak
   * and OOM kills.
   */
  read(tick: number, readChildren?: (changed: boolean) => void): void {
    const cpuMilliseconds = this.cgroup.cpuMilliseconds();
    const usedMilliseconds = cpuMilliseconds - this.cpuMilliseconds;
    const changed = usedMilliseconds !== 0 || tick - this.memoryTick >= IDLE_MEMORY_MILLISECONDS;
    if (changed) this.readMemory(tick);
    readChildren?.(changed);

    const windowMilliseconds = tick - this.tick;
    const workingSetBytes = Math.max(0, this.memory.usedBytes - this.memory.cacheBytes);
    // A counter that went back belongs to a new cgroup of the same name.
    const millicores = usedMilliseconds < 0 ? NaN : Math.round((usedMilliseconds / windowMilliseconds) * 1000);
    this.tick = tick;
    this.cpuMilliseconds = cpuMilliseconds;
    if (!(windowMilliseconds > 0) || (Number.isNaN(millicores) && Number.isNaN(workingSetBytes))) return;
    const row = [tick, windowMilliseconds, millicores, workingSetBytes, this.peakBytes, this.oomKills];
    this.ring.set(row, (this.count++ % AGENT_BUFFER_SECONDS) * COLUMNS);
  }

  /** Oldest first. NaN becomes null in JSON. */
  readingsAfter(tick: number): AgentReading[] {
    const readings: AgentReading[] = [];
    for (let index = this.count - 1; index >= Math.max(0, this.count - AGENT_BUFFER_SECONDS); index--) {
      const start = (index % AGENT_BUFFER_SECONDS) * COLUMNS;
      if (this.ring[start]! <= tick) break;
      readings.push([...this.ring.subarray(start, start + COLUMNS)] as AgentReading);
    }
    return readings.reverse();
  }

  private readMemory(tick: number): void {
    const before = this.memory;
    const now = this.cgroup.memory();
    this.memory = now;
    this.memoryTick = tick;
    if (now.oomKills >= 0) this.oomKills = now.oomKills;
    if (!(now.watermarkBytes >= 0 && now.cacheBytes >= 0)) return;
    // The kernel's watermark counts page cache, so a build that writes 10 GiB of files would seem to need 10 GiB.
    // If it rose or the limit was hit, use stood at the watermark at some moment since the last reading. Take off the
    // cache that was there at both readings, and so at that moment too.
    const touched = !(now.watermarkBytes <= before.watermarkBytes) || now.limitHits > before.limitHits;
    const spikeBytes = touched ? now.watermarkBytes - Math.min(before.cacheBytes || 0, now.cacheBytes) : 0;
    this.peakBytes = Math.max(this.peakBytes || 0, spikeBytes, now.usedBytes - now.cacheBytes || 0);
  }
}
