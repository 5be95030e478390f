/** Keeps the pages of other sites away from a server on this machine. */
import { BlockList, isIP } from 'node:net';
import { HttpError } from '../../http/errors';
import { foreignHeader } from '../../origins';

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export const isLoopback = (host: string): boolean =>
  host === 'localhost' || LOOPBACK.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');

/** Undefined if the request may go on. `origins` are the addresses at which browsers reach the server through a proxy. */
export function refuseForeign({ headers }: Request, origins: string[]): Response | undefined {
  const foreign = foreignHeader(Object.fromEntries(headers), origins);
  if (!foreign) return undefined;
  const problem = `The ${foreign.name} ${JSON.stringify(foreign.value)} is not this server's.`;
  return new HttpError('forbidden', `${problem} If it is, name it with --origin.`).toResponse();
}
