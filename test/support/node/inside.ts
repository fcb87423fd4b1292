// `inside.ts DIR RESERVED_SHARE`: runs a whole one-node cluster. Only isolate.sh may start it, since it takes over the
// machine that it finds itself on.
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { controllerManagerOf, schedulerOf, SERVICE_RANGE, startCore } from '../components.ts';
import { run, Sandbox } from '../processes.ts';
import { tool } from '../tools.ts';
import { CNI_FOLDER, EXPOSED_PORTS, filesIn, NODE_ADDRESS, NODE_NAME, PAUSE_IMAGE, POD_RANGE } from './layout.ts';
import { relay } from '../relay.ts';

const [dir, reservedShare] = process.argv.slice(2) as [string, string];
const files = filesIn(dir);
const BRIDGE = 'cni0';

async function setUpNetwork(): Promise<void> {
  const commands = [
    'link set lo up',
    // A fixed address, or the bridge would take that of whichever pod has the lowest, and change it as pods go.
    `link add ${BRIDGE} address 02:00:00:00:00:01 type bridge`,
    `address add ${NODE_ADDRESS}/24 dev ${BRIDGE}`,
    `link set ${BRIDGE} up`,
    `route add ${SERVICE_RANGE} dev ${BRIDGE}`,
  ];
  await run('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });
}

function startContainerd(sandbox: Sandbox): Promise<unknown> {
  // The kubelet's cAdvisor looks here, and otherwise names no container in its metrics.
  mkdirSync('/run/containerd', { recursive: true });
  symlinkSync(files.containerdSocket, '/run/containerd/containerd.sock');
  mkdirSync(join(sandbox.dir, 'cni'));
  const ipam = { type: 'host-local', ranges: [[{ subnet: POD_RANGE }]], routes: [{ dst: '0.0.0.0/0' }] };
  sandbox.write('cni/pods.conflist', {
    cniVersion: '0.4.0',
    name: 'pods',
    plugins: [{ type: 'bridge', bridge: BRIDGE, isGateway: true, hairpinMode: true, ipam }],
  });
  const config = `
version = 2
root = "${sandbox.dir}/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "${files.containerdSocket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "${CNI_FOLDER}"
conf_dir = "${sandbox.dir}/cni"
`;
  const args = [`--config=${sandbox.write('containerd.toml', config)}`];
  const ready = () => run('ctr', ['--address', files.containerdSocket, 'version']);
  return sandbox.daemon('containerd', { command: 'containerd', args, ready }).start();
}

function startKubelet(sandbox: Sandbox, kubeconfig: string): Promise<unknown> {
  const config = sandbox.write('kubelet.json', {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: `unix://${files.containerdSocket}`,
    // Nothing outside this network namespace can reach it.
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    cgroupDriver: 'cgroupfs',
    oomScoreAdj: 0,
    failSwapOn: false,
    failCgroupV1: false,
    // The disk is the host's, and however full it is, there is no registry to pull a collected image from again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '100Mi' },
    systemReserved: { cpu: `${Math.round(1000 * cpus().length * Number(reservedShare))}m` },
    // There is no DNS. This makes look-ups fail at once, and spares every pod a warning.
    clusterDNS: ['127.0.0.1'],
    resolvConf: '',
    volumePluginDir: join(sandbox.dir, 'volume-plugins'),
  });
  const args = [`--config=${config}`, `--kubeconfig=${kubeconfig}`, `--hostname-override=${NODE_NAME}`];
  return sandbox.daemon('kubelet', { command: tool('kubelet'), args: [...args, `--node-ip=${NODE_ADDRESS}`] }).start();
}

function startProxy(sandbox: Sandbox, kubeconfig: string): Promise<unknown> {
  const args = [
    `--kubeconfig=${kubeconfig}`,
    `--hostname-override=${NODE_NAME}`,
    '--proxy-mode=iptables',
    // Replies between pods on one bridge then pass the node's rules, whether or not the kernel filters bridges.
    '--masquerade-all',
    '--oom-score-adj=0',
    // Zero leaves the machine's connection tracking as it is.
    '--conntrack-max-per-core=0',
    '--conntrack-tcp-timeout-established=0',
    '--conntrack-tcp-timeout-close-wait=0',
  ];
  return sandbox.daemon('kube-proxy', { command: tool('kube-proxy'), args }).start();
}

if (process.ppid !== 1) throw new Error('inside.ts must be started by isolate.sh');
const sandbox = new Sandbox();
await setUpNetwork();
const flags = ['--kubelet-preferred-address-types=InternalIP', '--enable-aggregator-routing'];
const [core] = await Promise.all([startCore(sandbox, NODE_ADDRESS, flags), startContainerd(sandbox)]);
await Promise.all([
  startKubelet(sandbox, core.kubeconfig),
  startProxy(sandbox, core.kubeconfig),
  controllerManagerOf(sandbox, core).start(),
  schedulerOf(sandbox, core.kubeconfig).then((scheduler) => scheduler.start()),
  relay({ path: files.apiSocket }, { host: NODE_ADDRESS, port: Number(new URL(core.admin.server).port) }),
  ...EXPOSED_PORTS.map((port) => relay({ host: NODE_ADDRESS, port }, { path: files.exposedSocket(port) })),
]);
writeFileSync(files.ready, JSON.stringify(core.admin));
