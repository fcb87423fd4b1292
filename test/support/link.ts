import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A loopback TCP relay to a server of the test's own, whose connections can be broken. */
export class Link {
  /** How many connections have been made through it. */
  connections = 0;
  /** While true, new connections are reset. */
  down = false;
  private readonly sockets = new Set<Socket>();
  private readonly server;

  constructor(target: string) {
    const { hostname, port } = new URL(target);
    this.server = createServer({ noDelay: true }, (near) => {
      if (this.down) return void near.resetAndDestroy();
      this.connections++;
      const far = connect({ host: hostname, port: Number(port), noDelay: true });
      for (const [from, to] of [
        [near, far],
        [far, near],
      ]) {
        this.sockets.add(from);
        from.pipe(to);
        from.on('error', () => to.destroy()).on('close', () => this.sockets.delete(from));
      }
    });
  }

  /** Resolves to the address to use in place of the target's. */
  async open(signal: AbortSignal): Promise<string> {
    await once(this.server.listen({ host: '127.0.0.1', port: 0, signal }), 'listening');
    signal.addEventListener('abort', () => this.reset());
    return `https://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  reset(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  /** The present connections stay open and carry nothing more, as after a lost route. */
  silence(): void {
    for (const socket of this.sockets) socket.unpipe();
  }
}
