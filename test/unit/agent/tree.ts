// A folder laid out like /sys/fs/cgroup. The real-node tier reads a real kernel's, but of one version and driver only.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

export interface Counters {
  cpuSeconds?: number;
  used?: number;
  cache?: number;
  watermark?: number;
  limitHits?: number;
  oomKills?: number;
}

export function cgroupTree(version: 1 | 2) {
  const root = mkdtempSync(join(tmpdir(), 'past-cgroups-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const trees = version === 1 ? ['cpuacct', 'memory'] : ['', ''];
  const write = (tree: number, path: string, files: Record<string, string | number>) => {
    mkdirSync(join(root, trees[tree], path), { recursive: true });
    for (const [name, text] of Object.entries(files)) writeFileSync(join(root, trees[tree], path, name), `${text}\n`);
  };
  if (version === 2) write(0, '', { 'cgroup.controllers': 'cpu memory' });

  return {
    root,
    write: (path: string, files: Record<string, string>) => write(1, path, files),
    set(path: string, counters: Counters = {}) {
      const { cpuSeconds = 0, used = 1, cache = 0, watermark = used, limitHits = 0, oomKills = 0 } = counters;
      if (version === 1) {
        write(0, path, { 'cpuacct.usage': cpuSeconds * 1e9 });
        write(1, path, {
          'memory.usage_in_bytes': used,
          'memory.stat': `cache 7\ninactive_file 7\ntotal_cache 7\ntotal_inactive_file ${cache}\ntotal_active_file 7`,
          'memory.max_usage_in_bytes': watermark,
          'memory.failcnt': limitHits,
          'memory.oom_control': `oom_kill_disable 0\nunder_oom 0\noom_kill ${oomKills}`,
        });
      } else {
        write(0, path, {
          'cpu.stat': `usage_usec ${cpuSeconds * 1e6}\nuser_usec 7\nsystem_usec 7`,
          'memory.current': used,
          'memory.stat': `anon 7\nfile 7\ninactive_anon 7\ninactive_file ${cache}\nactive_file 7`,
          'memory.peak': watermark,
          'memory.events': `low 0\nhigh 0\nmax ${limitHits}\noom 7\noom_kill ${oomKills}\noom_group_kill 7`,
        });
      }
    },
    remove(path: string) {
      for (const tree of trees) rmSync(join(root, tree, path), { recursive: true, force: true });
    },
  };
}
