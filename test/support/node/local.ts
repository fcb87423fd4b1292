// The real-node tier's backend where there is no Docker: real Kubernetes programs in namespaces of their own.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { type Access, kubeconfigOf } from '../components.ts';
import { run, Sandbox } from '../processes.ts';
import { Missing, needDebianPackages, ROOT, tool } from '../tools.ts';
import { until } from '../wait.ts';
import type { Backend } from './backend.ts';
import { IMAGES, imageValues, NodeCluster } from './cluster.ts';
import { buildImages } from './images.ts';
import { CNI_FOLDER, filesIn, NODE_ADDRESS, NODE_NAME } from './layout.ts';
import { relay } from '../relay.ts';

// A cgroup can be removed only once its last process is gone, which takes a moment.
export const REMOVE_CGROUPS = `for cgroup in $(cat "$1/cgroups"); do
  for try in $(seq 100); do
    find "$cgroup" -depth -type d -exec rmdir {} +
    [ -d "$cgroup" ] || break
    sleep 0.2
  done
done`;

export const local: Backend = {
  prepare() {
    if (process.platform !== 'linux' || process.getuid?.() !== 0) throw new Missing('root on Linux');
    if (spawnSync('unshare', ['--mount', '--net', '--pid', '--cgroup', '--fork', 'true']).status !== 0) {
      throw new Missing('the right to make mount, network, process and cgroup namespaces with unshare');
    }
    needDebianPackages({
      containerd: 'containerd',
      runc: 'runc',
      'containernetworking-plugins': join(CNI_FOLDER, 'bridge'),
      'busybox-static': 'busybox',
      buildah: 'buildah',
      iptables: 'iptables',
      iproute2: 'ip',
    });
    for (const name of ['etcd', 'kube-apiserver', 'kubelet', 'kubectl', 'helm'] as const) tool(name);
  },

  async start({ reservedShare = 0 }) {
    const sandbox = new Sandbox(REMOVE_CGROUPS);
    const { dir } = sandbox;
    const files = filesIn(dir);
    const inside = [
      process.execPath,
      '--import',
      createRequire(import.meta.url).resolve('tsx'),
      join(import.meta.dirname, 'inside.ts'),
    ];
    return sandbox.setUp(async () => {
      const machine = sandbox.daemon('cluster', {
        command: 'sh',
        args: [join(import.meta.dirname, 'isolate.sh'), dir, ...inside, dir, String(reservedShare)],
        // Its own temporary folder, with every component's log, then goes with this one.
        env: { TMPDIR: dir },
        ready: () => existsSync(files.ready),
      });
      const [archives] = await Promise.all([buildImages(), machine.start()]);
      const ctr = ['--address', files.containerdSocket, '--namespace=k8s.io', 'images', 'import'];
      for (const archive of archives)
        await run('nsenter', [`--target=${machine.pid}`, '--mount', 'ctr', ...ctr, archive]);

      const port = await sandbox.port();
      await relay({ host: '127.0.0.1', port, signal: sandbox.signal }, { path: files.apiSocket });
      const admin: Access = JSON.parse(readFileSync(files.ready, 'utf8'));
      const access = { ...admin, server: `https://127.0.0.1:${port}`, serverName: 'kubernetes' };
      const cluster = new NodeCluster({
        backend: 'local',
        kubeconfig: sandbox.write('admin.kubeconfig', kubeconfigOf(access)),
        dir,
        nodeName: NODE_NAME,
        sourcePath: ROOT,
        exposeHost: NODE_ADDRESS,
        values: {
          scheduler: { image: imageValues(IMAGES.scheduler) },
          // There is no cluster DNS.
          operator: { service: { clusterIP: '10.96.0.20' } },
        },
      });
      await until('the node', () => cluster.kubectl(['wait', '--for=condition=Ready', 'node', NODE_NAME]));
      // The node lifecycle controller, which would do this, is off.
      await cluster.kubectl(['taint', 'node', NODE_NAME, 'node.kubernetes.io/not-ready-']);
      return { cluster, stop: () => sandbox.close() };
    });
  },
};
