// The build replaces this module with a bundle of what it exports. Loading the whole of client-node, with its
// generated classes for every kind, would cost 50 MiB and a quarter of a second.
export { KubeConfig } from '@kubernetes/client-node/dist/config.js';
