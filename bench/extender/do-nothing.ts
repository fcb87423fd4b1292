// The least that an extender with gates could do: lift each gate, take nodes in turn, and bind.
import { createServer } from 'node:https';
import express from 'express';
import { DEFAULT_NAMESPACE, TLS_SECRETS } from '../../src/api/installation.ts';
import { ANNOTATIONS } from '../../src/api/names.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/kubeconfig.ts';
import { pathOf, PODS, refOf } from '../../src/kube/resources.ts';
import { keysOf, readSecret } from '../../src/operator/certificates/secrets.ts';
import { changePod } from '../../src/operator/gates.ts';
import { inParallel } from '../../test/support/control-plane.ts';

const [kubeconfig, port] = process.argv.slice(2);
const client = new KubeClient(loadConnection({ kubeconfig }));
let turn = 0;

const app = express()
  .disable('etag')
  .use(express.json({ limit: '4mb' }));
app.post('/filter', ({ body: { NodeNames } }, response) => {
  response.json({ NodeNames: [NodeNames[turn++ % NodeNames.length]] });
});
app.post('/bind', async ({ body }, response) => {
  const ref = { namespace: body.PodNamespace, name: body.PodName };
  const now = new Date().toISOString();
  const metadata = {
    ...ref,
    uid: body.PodUID,
    annotations: { [ANNOTATIONS.plannedStart]: now, [ANNOTATIONS.go]: now },
  };
  await client.call('POST', pathOf(PODS, ref, 'binding'), { metadata, target: { kind: 'Node', name: body.Node } });
  response.json({ Error: '' });
});

const keys = keysOf(await readSecret(client, DEFAULT_NAMESPACE, TLS_SECRETS.operator));
createServer({ ...keys, requestCert: true }, app).listen(Number(port), '127.0.0.1', () => console.log('listening'));
await inParallel(await client.list(PODS), (pod) => {
  const annotations = { [ANNOTATIONS.released]: new Date().toISOString() };
  return changePod(client, { ...refOf(pod), uid: pod.metadata!.uid! }, { lift: true, annotations });
});
