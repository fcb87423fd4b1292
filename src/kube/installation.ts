// The kinds of object that make up an installation, beyond those in resources.ts.
import type { V1Deployment, V1MutatingWebhookConfiguration } from '@kubernetes/client-node';
import { resource } from './resources.ts';

export const DEPLOYMENTS = resource<V1Deployment>('apps/v1', 'Deployment', 'deployments');
export const WEBHOOK_CONFIGURATIONS = resource<V1MutatingWebhookConfiguration>(
  'admissionregistration.k8s.io/v1',
  'MutatingWebhookConfiguration',
  'mutatingwebhookconfigurations',
);
