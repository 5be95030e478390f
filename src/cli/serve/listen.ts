import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { AgentClient } from '../../client';
import { createHandler, type HandlerOptions } from '../../http';
import { scrub } from '../../secrets';
import { explain } from '../exit';
import { print, printJson, say } from '../render/terminal';
import { setting } from '../session/env';
import { aborted } from '../session/interrupt';
import type { Temporal } from '../session/temporal';
import { refuseForeign } from './origins';
import type { SignIn } from './sign-in';

export interface ListenOptions {
  client: AgentClient;
  temporal: Temporal;
  signIn: SignIn;
  agents: HandlerOptions['agents'];
  host?: string;
  port?: number;
  origins?: string[];
  json?: boolean;
}

const DEFAULT_PORT = 3000;
const EVERY_ADDRESS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' };

/** Serves the handler and prints its link, until `interrupted`. */
export async function listen(options: ListenOptions, interrupted: AbortSignal): Promise<void> {
  const { client, temporal, signIn, agents, host = '127.0.0.1', origins = [] } = options;
  const handler = createHandler({
    client,
    agents,
    authenticate: signIn.authenticate,
    authorize: signIn.authorize,
    temporalUi: temporal.uiUrl ?? setting('HOLDFAST_UI_URL'),
    onError: (error) => say(`holdfast: ${scrub(explain(error))}`, 'red'),
  });
  const answer = (request: Request) => refuseForeign(request, origins) ?? signIn.answer?.(request) ?? handler(request);
  // Tools and model clients share this process, so its Request and Response stay Node's own.
  const listener = getRequestListener(answer, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  const port = await bind(server, host, options.port);

  const shown = EVERY_ADDRESS[host] ?? host;
  const url = `http://${isIPv6(shown) ? `[${shown}]` : shown}:${port}${signIn.path}`;
  if (options.json) printJson({ url });
  else print(`Console  ${url}`);
  say(`${signIn.answer ? 'The link signs you in, so keep it to yourself. ' : ''}Ctrl-C stops it.`, 'dim');
  await aborted(interrupted);
  server.close();
  server.closeAllConnections();
}

async function bind(server: Server, host: string, port?: number): Promise<number> {
  try {
    await once(server.listen(port ?? DEFAULT_PORT, host), 'listening');
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw cause;
    if (port !== undefined) throw new Error(`Port ${port} is in use. Choose another with --port.`, { cause });
    return bind(server, host, 0);
  }
  return (server.address() as AddressInfo).port;
}
