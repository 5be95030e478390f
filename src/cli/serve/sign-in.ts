/** Who may use `holdfast serve`: whoever has the link that it prints, or those whom an auth file lets in. */
import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { parse, serialize } from 'hono/utils/cookie';
import type { HandlerOptions } from '../../http';
import { HttpError } from '../../http/errors';
import { INCIDENT_ACTIONS } from '../../http/types';
import type { RunContext } from '../../protocol';
import { UsageError } from '../exit';
import { loadModule } from '../session/agents-file';
import { osUser } from '../session/user';

export interface SignIn extends Pick<HandlerOptions, 'authenticate' | 'authorize'> {
  /** What follows the server's address in the link that is printed. */
  path: string;
  /** Answers the request that signs a browser in, and no other. */
  answer?(request: Request): Response | undefined;
}

const NEW_LINK = 'The server prints a new link in its terminal each time it starts. Open the newest one.';

const digest = (text: string) => createHash('sha256').update(text).digest();

/** The token lasts as long as the process. Its holder is the user who runs the command, and may do everything. */
export function signInByLink(context?: RunContext, budgets?: string[]): SignIn {
  const token = randomBytes(24).toString('base64url');
  const isToken = (given?: string | null) => timingSafeEqual(digest(given ?? ''), digest(token));
  // A browser keeps one set of cookies for all ports of a host.
  const cookieOf = (request: Request) => `holdfast-${new URL(request.url).port}`;
  const user = { id: osUser() ?? 'local', labels: 'all' as const, context, budgets, incidentActions: INCIDENT_ACTIONS };
  return {
    path: `/?token=${token}`,
    authorize: () => true,
    authenticate(request) {
      const bearer = /^Bearer (.+)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
      const cookie = parse(request.headers.get('cookie') ?? '')[cookieOf(request)];
      if (!isToken(bearer ?? cookie)) throw new HttpError('unauthenticated', NEW_LINK);
      return user;
    },
    answer(request) {
      const { pathname, searchParams } = new URL(request.url);
      if (pathname !== '/' || !isToken(searchParams.get('token'))) return undefined;
      const cookie = serialize(cookieOf(request), token, { httpOnly: true, sameSite: 'Strict', path: '/' });
      // The redirect takes the token out of the address bar.
      return new Response(null, { status: 303, headers: { location: '/', 'set-cookie': cookie } });
    },
  };
}

export async function signInByFile(file: string): Promise<SignIn> {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`No auth file ${path.resolve(file)}.`);
  const loaded = (await loadModule(file)) as (Partial<SignIn> & { default?: Partial<SignIn> }) | undefined;
  const { authenticate, authorize } = { ...loaded?.default, ...loaded };
  if (typeof authenticate !== 'function' || !['function', 'undefined'].includes(typeof authorize))
    throw new UsageError(`${file} must export a function \`authenticate\`, and may export a function \`authorize\`.`);
  return { path: '/', authenticate, authorize };
}
