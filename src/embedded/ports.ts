import { once } from 'node:events';
import net from 'node:net';

export const LOOPBACK = '127.0.0.1';

/** The `wanted` port or an error. With none wanted, the `preferred` port if it is free. Port 0 is any free port. */
export async function choosePort(wanted: number | undefined, preferred = 0): Promise<number> {
  if (wanted === undefined) return tryPort(preferred).catch(() => tryPort(0));
  if (!Number.isInteger(wanted) || wanted < 0 || wanted > 65_535) {
    throw new Error(`${wanted} is not a port. Choose a whole number up to 65535.`);
  }
  return tryPort(wanted).catch((cause: NodeJS.ErrnoException) => {
    const problem = cause.code === 'EADDRINUSE' ? 'is in use' : `cannot be used (${cause.code})`;
    throw new Error(`Port ${wanted} ${problem}. Choose another, or name none to get a free one.`, { cause });
  });
}

export async function listen(server: net.Server, port = 0): Promise<number> {
  await once(server.listen(port, LOOPBACK), 'listening');
  return (server.address() as net.AddressInfo).port;
}

async function tryPort(port: number): Promise<number> {
  const server = net.createServer((socket) => socket.destroy());
  const bound = await listen(server, port);
  await once(server.close(), 'close');
  return bound;
}
