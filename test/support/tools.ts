// Finds the programs that tests and the demo run, and installs the missing ones.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');
/** Shared by every checkout of this user's. */
export const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'past-scheduler');
export const KUBERNETES_MINOR = process.env.PAST_KUBERNETES || '1.34';
if (!/^1\.\d+$/.test(KUBERNETES_MINOR)) {
  throw new Error(`PAST_KUBERNETES must be a minor version such as 1.32, not "${KUBERNETES_MINOR}"`);
}

/** Something that this machine lacks. The message says how to get it. */
export class Missing extends Error {}

interface CondaTool {
  spec: string;
  /** A copy on PATH is used only if running it with `args` prints `version`. */
  args: string[];
  version: RegExp;
}

const kubernetes = (part: string, args = ['--version']): CondaTool => ({
  spec: `kubernetes-${part}=${KUBERNETES_MINOR}`,
  args,
  // No suffix, which rules out wrappers that pick another version at run time.
  version: new RegExp(`v${KUBERNETES_MINOR.replace('.', '\\.')}\\.\\d+$`, 'm'),
});

const CONDA_TOOLS = {
  etcd: { spec: 'etcd', args: ['--version'], version: /etcd Version: 3\.([5-9]|4\.[1-9]\d)/ },
  'kube-apiserver': kubernetes('server'),
  'kube-controller-manager': kubernetes('server'),
  'kube-scheduler': kubernetes('server'),
  kubelet: kubernetes('node'),
  'kube-proxy': kubernetes('node'),
  kubectl: kubernetes('client', ['version', '--client']),
  helm: { spec: 'kubernetes-helm=4', args: ['version', '--short'], version: /^v4\./ },
  kind: { spec: 'kubernetes-kind', args: ['version'], version: /^kind v0\.[3-9]\d\./ },
  prometheus: { spec: 'prometheus', args: ['--version'], version: /version (2\.[3-9]\d|3)\./ },
} satisfies Record<string, CondaTool>;

export type ToolName = keyof typeof CONDA_TOOLS;

export function onPath(name: string): string | undefined {
  const folders = (process.env.PATH ?? '').split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

const found = new Map<ToolName, string>();

/** The path of a program: from an earlier install, from PATH if its version suits, or installed now from conda-forge. */
export function tool(name: ToolName): string {
  if (!found.has(name)) found.set(name, findOrInstall(name));
  return found.get(name)!;
}

function findOrInstall(name: ToolName): string {
  const { spec, args, version } = CONDA_TOOLS[name];
  const prefix = join(CACHE, 'tools', spec.replace('=', '-'));
  const installed = join(prefix, 'bin', name);
  if (existsSync(installed)) return installed;

  const own = onPath(name);
  if (own) {
    const { stdout, stderr } = spawnSync(own, args, { encoding: 'utf8' });
    if (version.test(`${stdout}${stderr}`)) return own;
  }
  condaInstall(name, spec, prefix);
  return installed;
}

function condaInstall(name: string, spec: string, prefix: string): void {
  const conda = ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  if (!conda) throw new Missing(`${name} (conda-forge's ${spec}): put it on PATH, or micromamba to install it with`);

  console.error(`Installing ${spec} from conda-forge into ${prefix}`);
  mkdirSync(join(CACHE, 'tools'), { recursive: true });
  // Installing aside and renaming needs no lock: a concurrent or killed install never shows half a folder.
  const staging = mkdtempSync(`${prefix}.staging-`);
  try {
    const args = ['create', '-qy', '-p', join(staging, 'env'), '--override-channels', '-c', 'conda-forge', spec];
    const { status, stdout, stderr } = spawnSync(conda, args, { encoding: 'utf8' });
    if (status !== 0) throw new Missing(`${name}: installing ${spec} from conda-forge failed:\n${stdout}${stderr}`);
    renameSync(join(staging, 'env'), prefix);
  } catch (error) {
    if (!existsSync(prefix)) throw error;
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

/** Makes sure of Debian packages, given as { package: a program or absolute path that it brings }. */
export function needDebianPackages(packages: Record<string, string>): void {
  const absent = Object.entries(packages)
    .filter(([, file]) => !(file.startsWith('/') ? existsSync(file) : onPath(file)))
    .map(([name]) => name);
  if (absent.length === 0) return;
  if (process.getuid?.() !== 0 || !onPath('apt-get')) {
    throw new Missing(`these Debian packages, or their equivalents: ${absent.join(' ')}`);
  }
  console.error(`Running as root, so installing with apt-get: ${absent.join(' ')}`);
  for (const args of [['update'], ['install', '--yes', '--no-install-recommends', ...absent]]) {
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    const { status, stderr } = spawnSync('apt-get', ['-qq', ...args], { encoding: 'utf8', env });
    if (status !== 0) throw new Missing(`${absent.join(' ')}: apt-get ${args[0]} failed:\n${stderr}`);
  }
}

/** The path of a browser: $CHROMIUM, one on PATH, or Debian's. */
export function chromium(): string {
  const find = () =>
    process.env.CHROMIUM || ['chromium', 'google-chrome', 'chromium-browser'].map(onPath).find(Boolean);
  if (!find()) needDebianPackages({ chromium: 'chromium' });
  return find()!;
}
