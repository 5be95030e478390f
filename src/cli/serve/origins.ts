/** Keeps the pages of other sites away from a server on this machine. */
import { BlockList, isIP } from 'node:net';
import { HttpError } from '../../http/errors';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export const isLoopback = (host: string): boolean =>
  host === 'localhost' || LOOPBACK.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');

const refusal = (what: string, value: string) =>
  new HttpError(
    'forbidden',
    `The ${what} ${JSON.stringify(value)} is not this server's. If it is, name it with --origin.`,
  ).toResponse();

/** Undefined if the request may go on. `origins` are the addresses at which browsers reach the server through a proxy. */
export function refuseForeign({ headers }: Request, origins: string[]): Response | undefined {
  const host = headers.get('host')?.toLowerCase() ?? '';
  const name = host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  // Another site can point a name of its own at this machine. It cannot do that with an address, or with localhost.
  const isOurs = name === 'localhost' || isIP(name) > 0 || origins.some((each) => new URL(each).hostname === name);
  if (!isOurs) return refusal('host', host);
  const origin = headers.get('origin');
  return origin === null || [`http://${host}`, ...origins].includes(origin) ? undefined : refusal('origin', origin);
}
