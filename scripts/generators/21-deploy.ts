import { parse, stringify } from 'yaml';
import { COMPONENTS, DEFAULT_NAMESPACE } from '../../src/api/installation.ts';
import { findManifest, renderChart } from '../../test/support/chart.ts';
import { parseManifests } from '../../test/support/cluster.ts';

const KUBERNETES = '1.34.3';
const NOTICE = '# Generated from the chart by "npm run generate". See docs/install.md.';

/** Without the CRDs and the namespace, so that `kubectl delete` keeps the data, and the drain has somewhere to run. */
function render(values: object): Promise<string> {
  return renderChart({ ...values, crds: { install: false } }, `--kube-version=${KUBERNETES}`, '--no-hooks');
}

export default async function generate(): Promise<Record<string, string>> {
  const [own, existing] = await Promise.all([render({}), render({ scheduler: { enabled: false } })]);
  const extenders = findManifest(parseManifests(existing), 'ConfigMap', COMPONENTS.scheduler).data['extenders.yaml'];
  const configuration = {
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: '/etc/kubernetes/scheduler.conf' },
    percentageOfNodesToScore: 100,
    ...parse(extenders),
  };
  const needs = `# It needs the namespace ${DEFAULT_NAMESPACE} and the CRDs in crds/.`;
  return {
    'deploy/past.yaml': `${NOTICE}\n${needs} Its kube-scheduler suits Kubernetes ${KUBERNETES}.\n${own}`,
    'deploy/existing-scheduler/past.yaml': `${NOTICE}\n${needs}\n${existing}`,
    'deploy/existing-scheduler/kube-scheduler-config.yaml': `${NOTICE}\n# For kube-scheduler's --config, with kubeadm's paths.\n${stringify(configuration)}`,
  };
}
