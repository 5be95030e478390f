/** Tells a request of another site's page from one that is meant for a server on this machine. */
import { isIP } from 'node:net';

/**
 * The header that gives a request away as foreign, if one does. `origins` are the addresses at which browsers reach the
 * server through a proxy.
 */
export function foreignHeader(
  headers: { host?: string; origin?: string },
  origins: string[] = [],
): { name: 'host' | 'origin'; value: string } | undefined {
  const host = headers.host?.toLowerCase() ?? '';
  const name = host.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  // Another site can point a name of its own at this machine. It cannot do that with an address, or with localhost.
  const isOurs = name === 'localhost' || isIP(name) > 0 || origins.some((each) => new URL(each).hostname === name);
  if (!isOurs) return { name: 'host', value: host };
  const { origin } = headers;
  if (origin === undefined || [`http://${host}`, ...origins].includes(origin)) return undefined;
  return { name: 'origin', value: origin };
}
