import { randomInt } from 'node:crypto';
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

/** The less used of the Fetch standard's "bad ports", to which no browser connects. */
const BLOCKED_IN_BROWSERS = [1719, 1720, 1723, 3659, 4045, 6566, 6665, 6666, 6667, 6668, 6669, 6697, 10080];

/** Undefined if none is free. The choice is random, so that servers which start together seldom want the same one. */
export async function portBlockedInBrowsers(host = LOOPBACK): Promise<number | undefined> {
  const untried = [...BLOCKED_IN_BROWSERS];
  while (untried.length > 0) {
    const port = await tryPort(untried.splice(randomInt(untried.length), 1)[0]!, host).catch(() => undefined);
    if (port) return port;
  }
  return undefined;
}

export async function listen(server: net.Server, port = 0, host = LOOPBACK): Promise<number> {
  await once(server.listen(port, host), 'listening');
  return (server.address() as net.AddressInfo).port;
}

async function tryPort(port: number, host = LOOPBACK): Promise<number> {
  const server = net.createServer((socket) => socket.destroy());
  const bound = await listen(server, port, host);
  await once(server.close(), 'close');
  return bound;
}
