import type { V1Pod } from '@kubernetes/client-node';
import { PLACEHOLDER_PRIORITY_CLASS } from '../api/installation.ts';
import { LABELS } from '../api/names.ts';
import { formatCpu, formatMemory } from '../api/quantity.ts';
import { MEBIBYTE, type Resources } from '../api/resources.ts';
import type { Settings } from '../api/settings/operator.ts';
import { RESTRICTED } from './init-gate.ts';
import type { Constraints } from './views.ts';

/** One is bound only while the extender is out of reach, and must then soon give the node back. */
const BOUND_SECONDS = 10;

/** Anyone can set the label, but only in their own namespace. */
export function isPlaceholder({ metadata }: V1Pod, ownNamespace: string): boolean {
  return metadata?.namespace === ownNamespace && metadata.labels?.[LABELS.placeholder] === 'true';
}

/**
 * A pod that an autoscaler can place only on a node without tests or other placeholders, whatever room lowered requests
 * seem to leave. PAST's extender refuses it every node, so it never takes one from a test. Of a tenant's pod it carries
 * selectors and tolerations, and nothing else.
 */
export function placeholderPod(
  name: string,
  { constraints, requests }: { constraints: Constraints; requests: Resources },
  {
    namespace,
    image,
    imagePullPolicy,
    schedulerName,
  }: Pick<Settings, 'namespace' | 'image' | 'imagePullPolicy' | 'schedulerName'>,
): V1Pod {
  const { nodeSelector, requiredAffinity, tolerations } = constraints;
  const topologyKey = 'kubernetes.io/hostname';
  // Rounded down: it may be sized to fill a node exactly.
  const cpu = formatCpu(Math.floor(requests.cpuCores * 1000 + 1e-6) / 1000);
  const memory = formatMemory(requests.memoryBytes - (requests.memoryBytes % MEBIBYTE));
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { namespace, name, labels: { [LABELS.placeholder]: 'true' } },
    spec: {
      schedulerName,
      priorityClassName: PLACEHOLDER_PRIORITY_CLASS,
      nodeSelector,
      tolerations: tolerations && [...tolerations],
      affinity: {
        nodeAffinity: requiredAffinity && { requiredDuringSchedulingIgnoredDuringExecution: requiredAffinity },
        podAntiAffinity: {
          requiredDuringSchedulingIgnoredDuringExecution: [
            { topologyKey, labelSelector: { matchLabels: { [LABELS.managed]: 'true' } }, namespaceSelector: {} },
            { topologyKey, labelSelector: { matchLabels: { [LABELS.placeholder]: 'true' } } },
          ],
        },
      },
      restartPolicy: 'Never',
      activeDeadlineSeconds: BOUND_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      containers: [
        {
          name: 'placeholder',
          image,
          imagePullPolicy,
          command: ['node', 'dist/gate/main.js', 'Infinity'],
          workingDir: '/app',
          resources: { requests: { cpu, memory } },
          securityContext: RESTRICTED,
        },
      ],
    },
  };
}
