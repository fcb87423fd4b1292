// Where the kubelet's cgroups are and how to read them, for cgroup v1 and v2 and for both cgroup drivers.
import { closeSync, existsSync, openSync, readdirSync, readSync } from 'node:fs';
import { UserError } from '../api/errors.ts';

/** A number in one of a cgroup's files. */
type Field = [file: string, pattern: RegExp];

const ALONE = /^(\d+)/;

const V1 = {
  cpuTree: '/cpuacct',
  memoryTree: '/memory',
  cpu: ['cpuacct.usage', ALONE] as Field,
  cpuUnitsPerMillisecond: 1e6,
  used: ['memory.usage_in_bytes', ALONE] as Field,
  cache: ['memory.stat', /^total_inactive_file (\d+)/m] as Field,
  watermark: ['memory.max_usage_in_bytes', ALONE] as Field,
  limitHits: ['memory.failcnt', ALONE] as Field,
  oomKills: ['memory.oom_control', /^oom_kill (\d+)/m] as Field,
};

const V2: typeof V1 = {
  cpuTree: '',
  memoryTree: '',
  cpu: ['cpu.stat', /^usage_usec (\d+)/m],
  cpuUnitsPerMillisecond: 1e3,
  used: ['memory.current', ALONE],
  cache: ['memory.stat', /^inactive_file (\d+)/m],
  watermark: ['memory.peak', ALONE],
  limitHits: ['memory.events', /^max (\d+)/m],
  oomKills: ['memory.events', /^oom_kill (\d+)/m],
};

/** The root of cgroup v2 has no `memory.current`; these add up to it. */
const V2_ROOT_USED: Field[] = [
  ['memory.stat', /^anon (\d+)/m],
  ['memory.stat', /^file (\d+)/m],
];

const KUBEPODS = /(^|-)kubepods(\.slice)?$/;
const QOS_CLASS = /(burstable|besteffort)(\.slice)?$/;
const POD = /pod([0-9a-f_-]{32,36})(?:\.slice)?$/;
/** CRI-O's monitor process has a cgroup named after the container too. */
const CONTAINER = /(?<!conmon-)\b([0-9a-f]{64})(?:\.scope)?$/;
/** A kubelet's `cgroupRoot` puts `kubepods` further down, as on kind. */
const MAX_KUBEPODS_DEPTH = 4;

/** A figure is NaN where this kernel does not give it. */
export interface MemoryCounters {
  usedBytes: number;
  /** Page cache that the kernel can take back at no cost; the working set leaves it out. */
  cacheBytes: number;
  /** The highest `usedBytes` ever. */
  watermarkBytes: number;
  limitHits: number;
  oomKills: number;
}

const buffer = Buffer.alloc(16_384);

/** One cgroup. Its files stay open, since opening one costs more than reading it. */
export class Cgroup {
  private readonly root: string;
  private readonly path: string;
  private readonly version: typeof V1;
  private readonly descriptors = new Map<string, number>();

  constructor(root: string, path: string, version: typeof V1) {
    this.root = root;
    this.path = path;
    this.version = version;
  }

  /** NaN once the cgroup is gone. */
  cpuMilliseconds(): number {
    const { cpuTree, cpu, cpuUnitsPerMillisecond } = this.version;
    return Number(cpu[1].exec(this.read(cpuTree, cpu[0]))?.[1]) / cpuUnitsPerMillisecond;
  }

  memory(): MemoryCounters {
    const { memoryTree, used, cache, watermark, limitHits, oomKills } = this.version;
    const texts: Record<string, string> = {};
    const value = ([file, pattern]: Field): number =>
      Number(pattern.exec((texts[file] ??= this.read(memoryTree, file)))?.[1]);
    const usedBytes = value(used);
    return {
      usedBytes: Number.isNaN(usedBytes) ? V2_ROOT_USED.reduce((sum, part) => sum + value(part), 0) : usedBytes,
      cacheBytes: value(cache),
      watermarkBytes: value(watermark),
      limitHits: value(limitHits),
      oomKills: value(oomKills),
    };
  }

  childNames(): string[] {
    try {
      // A cgroup's own files outnumber its children many times over, so leave them out before anything else.
      return readdirSync(this.root + this.version.cpuTree + this.path).filter(
        (name) => !name.includes('.') || name.endsWith('.slice') || name.endsWith('.scope'),
      );
    } catch {
      // It was removed a moment ago, or is a file.
      return [];
    }
  }

  child(name: string): Cgroup {
    return new Cgroup(this.root, `${this.path}/${name}`, this.version);
  }

  close(): void {
    for (const descriptor of this.descriptors.values()) closeSync(descriptor);
    this.descriptors.clear();
  }

  private read(tree: string, file: string): string {
    try {
      let descriptor = this.descriptors.get(file);
      if (descriptor === undefined) {
        const path = `${this.root}${tree}${this.path}/${file}`;
        // Older kernels lack some files for good, and an exception a second for each would be costly.
        if (!existsSync(path)) return '';
        this.descriptors.set(file, (descriptor = openSync(path, 'r')));
      }
      return buffer.toString('latin1', 0, readSync(descriptor, buffer, 0, buffer.length, 0));
    } catch {
      // The cgroup was removed. One of the same name may follow, and needs its files opened anew.
      this.close();
      return '';
    }
  }
}

export function rootCgroup(root: string): Cgroup {
  return new Cgroup(root, '', existsSync(`${root}/cgroup.controllers`) ? V2 : V1);
}

/** The cgroups whose children are pods. The kubelet makes them before it starts any pod, the agent's included. */
export function podParents(root: Cgroup): Cgroup[] {
  const children = (parents: Cgroup[], pattern = /^/): Cgroup[] =>
    parents.flatMap((parent) => parent.childNames().flatMap((name) => (pattern.test(name) ? parent.child(name) : [])));
  for (let level = [root], depth = 0; depth < MAX_KUBEPODS_DEPTH; level = children(level), depth++) {
    const kubepods = children(level, KUBEPODS);
    if (kubepods.length > 0) return [...kubepods, ...children(kubepods, QOS_CLASS)];
  }
  throw new UserError("found no kubepods cgroup: --cgroup-root must be a mount of the node's /sys/fs/cgroup");
}

export function podUid(cgroupName: string): string | undefined {
  // The systemd driver writes dashes as underscores.
  return POD.exec(cgroupName)?.[1]?.replaceAll('_', '-');
}

export function containerId(cgroupName: string): string | undefined {
  return CONTAINER.exec(cgroupName)?.[1];
}
