// Images for the local backend, built with no registry from this machine's own programs, and cached by content.
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { realpathSync, renameSync, rmSync, statSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run } from '../processes.ts';
import { CACHE, onPath, ROOT, tool } from '../tools.ts';
import { IMAGES } from './cluster.ts';
import { PAUSE_IMAGE } from './layout.ts';

const FOLDER = join(CACHE, 'images');
const KEPT_ENTRIES = 24;
/** What the Dockerfile takes from a prebuilt context, beside node_modules. */
const CONTEXT = ['Dockerfile', 'package.json', 'dist'];

/** Resolves to the paths of the image archives. */
export async function buildImages(): Promise<string[]> {
  mkdirSync(FOLDER, { recursive: true });
  const base = nodeImage();
  const archives = await Promise.all([base, base.then(pastImage), pauseImage(), schedulerImage()]);
  const newestFirst = readdirSync(FOLDER)
    .map((name) => ({
      path: join(FOLDER, name),
      usedMs: statSync(join(FOLDER, name), { throwIfNoEntry: false })?.mtimeMs,
    }))
    .sort((a, b) => (b.usedMs ?? 0) - (a.usedMs ?? 0));
  for (const { path } of newestFirst.slice(KEPT_ENTRIES)) rmSync(path, { recursive: true, force: true });
  return archives;
}

function hashOf(inputs: string[]): string {
  const hash = createHash('sha256').update(readFileSync(import.meta.filename));
  const add = (path: string, name: string): void => {
    if (statSync(path).isFile()) hash.update(name).update(readFileSync(path));
    else for (const child of readdirSync(path).sort()) add(join(path, child), `${name}/${child}`);
  };
  for (const input of inputs) add(input, '');
  return hash.digest('hex').slice(0, 16);
}

/** The path of what `make` writes to `output`, made again only when the files in `inputs` change. */
async function cached(name: string, inputs: string[], make: (work: string, output: string) => Promise<void>) {
  const path = join(FOLDER, `${name}-${hashOf(inputs)}`);
  if (!existsSync(path)) {
    const work = mkdtempSync(join(FOLDER, 'building-'));
    try {
      await make(work, join(work, 'output'));
      if (!existsSync(path)) renameSync(join(work, 'output'), path);
    } finally {
      rmSync(work, { recursive: true, force: true });
    }
  }
  utimesSync(path, new Date(), new Date());
  return path;
}

/** Builds `work`/context into an archive. */
async function buildah(work: string, archive: string, image: string, buildArgs: string[] = []): Promise<void> {
  const storage = ['--storage-driver=overlay', `--root=${work}/storage`, `--runroot=${work}/run`];
  const options = ['--isolation=chroot', '--format=docker', ...buildArgs.map((each) => `--build-arg=${each}`)];
  const tag = `--tag=docker-archive:${archive}:${image}`;
  // In a mount namespace of its own, so that a killed build leaves no mounts.
  await run('unshare', ['--mount', 'buildah', ...storage, 'bud', ...options, tag, join(work, 'context')], {
    env: { TMPDIR: work },
  });
}

/** An image of these programs, the libraries that they load, and busybox. */
function imageOf(image: string, programs: Record<string, string>, extra = ''): Promise<string> {
  const busybox = onPath('busybox')!;
  return cached(image.replace(/\W+/g, '-'), [busybox, ...Object.values(programs)], async (work, archive) => {
    const root = join(work, 'context/root');
    const copy = (from: string, to: string) => cpSync(realpathSync(from), join(root, to));
    for (const [name, path] of Object.entries({ busybox, ...programs })) {
      copy(path, `bin/${name}`);
      for (const library of [...(await librariesOf(path)), ...(await cLibrary())]) copy(library, library);
    }
    for (const applet of (await run(busybox, ['--list'])).split('\n')) {
      if (applet && applet !== 'busybox') symlinkSync('busybox', join(root, 'bin', applet));
    }
    const dockerfile = `FROM scratch\nCOPY root /\nRUN mkdir -m 1777 /tmp\nENV PATH=/bin\n${extra}\n`;
    writeFileSync(join(work, 'context/Dockerfile'), dockerfile);
    await buildah(work, archive, image);
  });
}

async function librariesOf(program: string): Promise<string[]> {
  // ldd fails on a static program.
  return (await run('ldd', [program]).catch(() => '')).match(/\/\S+/g) ?? [];
}

/** Go programs need the C library's loader though ldd calls them static, and native addons load its other parts. */
async function cLibrary(): Promise<string[]> {
  const loaded = await librariesOf('/bin/sh');
  const libc = loaded.find((path) => path.includes('/libc.so'));
  const parts = libc ? ['librt.so.1', 'libutil.so.1'].map((name) => join(dirname(libc), name)) : [];
  return [...loaded, ...parts.filter((path) => existsSync(path))];
}

const nodeImage = () => imageOf(IMAGES.node, { node: process.execPath });
const schedulerImage = () => imageOf(IMAGES.scheduler, { 'kube-scheduler': tool('kube-scheduler') });
const pauseImage = () => imageOf(PAUSE_IMAGE, {}, `ENTRYPOINT ["sh", "-c", "trap exit TERM; sleep 1000d & wait"]`);

function productionModules(): Promise<string> {
  const manifests = ['package.json', 'package-lock.json'];
  return cached('modules', [join(ROOT, 'package-lock.json')], async (work, output) => {
    for (const name of manifests) cpSync(join(ROOT, name), join(work, name));
    await run('npm', ['ci', '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], { cwd: work });
    renameSync(join(work, 'node_modules'), output);
  });
}

async function pastImage(base: string): Promise<string> {
  const modules = await productionModules();
  const context = CONTEXT.map((name) => join(ROOT, name));
  return cached('past', [base, join(ROOT, 'package-lock.json'), ...context], async (work, archive) => {
    mkdirSync(join(work, 'context'));
    await run('cp', ['-a', ...context, join(work, 'context')]);
    await run('cp', ['-al', modules, join(work, 'context/node_modules')]);
    const from = `docker-archive:${base}`;
    await buildah(work, archive, IMAGES.past, [`BASE=${from}`, `BUILDER=${from}`, 'SOURCE=prebuilt']);
  });
}
