// Temporal's UI answers any Host, cannot be told not to, and can approve a call. So it listens where no browser
// connects, and browsers reach it through a proxy that refuses the pages of other sites.
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { pipeline } from 'node:stream';
import { foreignHeader } from '../origins';
import { listen, portBlockedInBrowsers } from './ports';

export interface HiddenUi {
  host: string;
  port: number;
}

/** Browsers block only a few ports, so each UI takes a loopback address of its own. macOS has no spare one in IPv4. */
export async function placeForUi(): Promise<HiddenUi> {
  const host =
    process.platform === 'darwin' ? '::1' : `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
  const port = await portBlockedInBrowsers(host);
  if (port) return { host, port };
  throw new Error(
    `Temporal's UI needs a port that browsers block, and none is free on ${host}. Stop another folder's server, or set TEMPORAL_ADDRESS.`,
  );
}

/** Serves the UI on `port`. Resolves to a function that stops it. */
export async function guardUi(ui: HiddenUi, port: number): Promise<() => Promise<unknown>> {
  const guard = http.createServer((request, response) => {
    const foreign = foreignHeader(request.headers);
    if (!foreign) return forward(request, response, ui);
    const problem = `The ${foreign.name} ${JSON.stringify(foreign.value)} is not this server's.`;
    answer(response, 403, `${problem} Open the UI at 127.0.0.1 or localhost.`);
  });
  await listen(guard, port);
  return () => {
    const closed = once(guard.close(), 'close');
    guard.closeAllConnections();
    return closed;
  };
}

function forward(request: http.IncomingMessage, response: http.ServerResponse, ui: HiddenUi): void {
  const { method, url: path, headers } = request;
  const onward = http.request({ ...ui, method, path, headers, agent: false }, (reply) => {
    response.writeHead(reply.statusCode!, reply.headers);
    pipeline(reply, response, () => {});
  });
  onward.on('error', () => (response.headersSent ? response.destroy() : answer(response, 502, 'The UI is not up.')));
  // The UI long-polls for history, so a tab that closes must end its request.
  response.once('close', () => onward.destroy());
  request.pipe(onward);
}

function answer(response: http.ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8', 'x-content-type-options': 'nosniff' });
  response.end(`${text}\n`);
}
