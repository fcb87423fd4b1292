import { INIT_GATE_TIMEOUT_SECONDS } from '../api/adoption.ts';
import type { V1Container, V1Pod, V1PodSpec, V1SecurityContext } from '@kubernetes/client-node';
import { ANNOTATIONS, INIT_GATE_CONTAINER, INIT_GATE_FILE } from '../api/names.ts';
import { MEBIBYTE } from '../api/resources.ts';
import type { Settings } from '../api/settings/operator.ts';
import { ownContainers } from './containers.ts';
import { isWindows } from './exclusions.ts';
import { amountOf } from './requests.ts';

/** With less, the gate could be OOM-killed, or take seconds to start. */
const LEAST_LIMITS = { cpu: 0.1, memory: 64 * MEBIBYTE };
/** Time at the gate counts toward a pod's `activeDeadlineSeconds`, and must be a small part of it. */
const LEAST_DEADLINE_SECONDS = 10 * INIT_GATE_TIMEOUT_SECONDS;
/** Admission mounts the service account's token into every container that has nothing mounted here. */
const TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';
const NOBODY = 65_534;
const [, GATE_FOLDER = '', GATE_FILE = ''] = /^(.*)\/(.*)$/.exec(INIT_GATE_FILE)!;

/** Passes the `restricted` Pod Security Standard. */
export const RESTRICTED: V1SecurityContext = {
  runAsNonRoot: true,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ['ALL'] },
  seccompProfile: { type: 'RuntimeDefault' },
};

function canRunGate({ resources }: V1Container): boolean {
  return Object.entries(LEAST_LIMITS).every(
    ([resource, least]) => (amountOf(resources?.limits, resource) || least) >= least,
  );
}

function withoutDevices(quantities: Record<string, string> | undefined): Record<string, string> | undefined {
  return (
    quantities &&
    Object.fromEntries(Object.entries(quantities).filter(([name]) => /^(cpu|memory|ephemeral-storage)$/.test(name)))
  );
}

/**
 * Puts the gate before every other container, where the pod allows one. The gate copies the resources of one of the
 * pod's own containers: it runs alone, so it then adds nothing to the pod's requests or limits, keeps its QoS class,
 * and passes any LimitRange or quota that the pod does.
 */
export function withInitGate(
  pod: V1Pod,
  { image, imagePullPolicy }: Pick<Settings, 'image' | 'imagePullPolicy'>,
): V1PodSpec {
  const spec = pod.spec!;
  const { initContainers = [], containers, volumes = [] } = spec;
  const model = ownContainers(pod).findLast(canRunGate);
  const nameTaken = [...initContainers, ...containers, ...volumes].some(({ name }) => name === INIT_GATE_CONTAINER);
  const hurried = (spec.activeDeadlineSeconds ?? Infinity) < LEAST_DEADLINE_SECONDS;
  if (!model || nameTaken || hurried || isWindows(pod) || !canRunGate({ name: '', resources: spec.resources }))
    return spec;

  const gate: V1Container = {
    name: INIT_GATE_CONTAINER,
    image,
    imagePullPolicy,
    command: ['node', 'dist/gate/main.js', String(INIT_GATE_TIMEOUT_SECONDS)],
    workingDir: '/app',
    resources: { requests: withoutDevices(model.resources?.requests), limits: withoutDevices(model.resources?.limits) },
    securityContext: {
      ...RESTRICTED,
      // Otherwise the user is the pod's or the image's: OpenShift refuses one from outside the namespace's range.
      runAsUser: spec.securityContext?.runAsUser === 0 ? NOBODY : undefined,
    },
    volumeMounts: [GATE_FOLDER, TOKEN_PATH].map((mountPath) => ({
      name: INIT_GATE_CONTAINER,
      mountPath,
      readOnly: true,
    })),
  };
  const items = [{ path: GATE_FILE, fieldRef: { fieldPath: `metadata.annotations['${ANNOTATIONS.go}']` } }];
  return {
    ...spec,
    initContainers: [gate, ...initContainers],
    volumes: [...volumes, { name: INIT_GATE_CONTAINER, downwardAPI: { items } }],
  };
}
