import { once } from 'node:events';
import { connect, createServer, type ListenOptions, type NetConnectOpts, type Server } from 'node:net';
import { pipeline } from 'node:stream';

type Target = NetConnectOpts | (() => Promise<NetConnectOpts>);

/** Passes connections on. Two of these and a Unix socket make a way between network namespaces. */
export async function relay(from: ListenOptions, to: Target): Promise<Server> {
  const settings = { allowHalfOpen: true, noDelay: true };
  const server = createServer(settings, async (near) => {
    near.on('error', () => {});
    try {
      const far = connect({ ...(typeof to === 'function' ? await to() : to), ...settings });
      pipeline(near, far, near, () => far.destroy());
    } catch {
      near.destroy();
    }
  });
  await once(server.listen(from).unref(), 'listening');
  return server;
}
