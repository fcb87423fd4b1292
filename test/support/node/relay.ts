import { once } from 'node:events';
import { connect, createServer, type ListenOptions, type NetConnectOpts, type Server } from 'node:net';
import { pipeline } from 'node:stream';

/** Passes connections on. Two of these and a Unix socket make a way between network namespaces. */
export async function relay(from: ListenOptions, to: NetConnectOpts): Promise<Server> {
  const settings = { allowHalfOpen: true, noDelay: true };
  const server = createServer(settings, (near) => {
    const far = connect({ ...to, ...settings });
    pipeline(near, far, near, () => {});
  });
  await once(server.listen(from).unref(), 'listening');
  return server;
}
