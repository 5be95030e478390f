import { type Context, Hono } from 'hono';
import { Access, subjectOf } from './access';
import { ClosedItems } from './closed-items';
import { consolePage } from './console';
import { notFound, toHttpError } from './errors';
import { bodyOf, idempotencyKey, parse, queryOf } from './input';
import { connector, type HandlerOptions, type Settings, withDefaults } from './options';
import { RecentRuns } from './recent-runs';
import type { Call, Route } from './route';
import { routes } from './routes';
import { type EventStream, Streams } from './streams';
import type { Subject, User } from './types';

/** For every answer that does not set its own. Nothing but the console can run as a page. */
const HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'; sandbox",
  'x-content-type-options': 'nosniff',
};

/** All that a handler keeps between requests. No request depends on it, so any copy can take any request. */
interface Memory {
  streams: Streams;
  closed: ClosedItems;
  recent: RecentRuns;
}

/** The API, the chat protocol and the console. */
export function createHandler<U extends User>(options: HandlerOptions<U>): (request: Request) => Promise<Response> {
  const settings = withDefaults(options as unknown as HandlerOptions);
  const connect = connector(settings);
  const memory = { streams: new Streams(settings), closed: new ClosedItems(), recent: new RecentRuns() };
  const app = new Hono({ strict: false }).basePath(settings.basePath?.replace(/\/$/, '') || '/');
  app.get('/', () => consolePage());
  for (const route of routes)
    app.on(route.method, `/api${route.path}`, (context) =>
      connect()
        .then((connected) => answer(route, context, connected, memory))
        .catch((error: unknown) => toHttpError(error, settings.onError).toResponse()),
    );
  app.notFound(() => notFound('route').toResponse());
  app.onError((error) => toHttpError(error, settings.onError).toResponse());

  return async (request) => {
    const response = await app.fetch(request);
    for (const [name, value] of Object.entries(HEADERS))
      if (!response.headers.has(name)) response.headers.set(name, value);
    return response;
  };
}

/** Every route passes the same checks in the same order. Nothing of a body is read before `authorize` has allowed it. */
async function answer(
  route: Route,
  context: Context,
  settings: Settings,
  { streams, closed, recent }: Memory,
): Promise<Response> {
  const { client, limits } = settings;
  const request = context.req.raw;
  const access = await Access.of(request, settings);
  const params = context.req.param() as Record<string, string>;
  const run = params.run === undefined ? undefined : await access.run(params.run);

  const query = route.query && parse('query', route.query, queryOf(context));
  const given = parse('Idempotency-Key', idempotencyKey.optional(), context.req.header('idempotency-key'));
  const key = given && access.digest(route.path, params, given);
  const call = { client, settings, access, closed, recent, request, params, query, run, key } as Call;

  async function authorize(): Promise<Subject> {
    const subject = (await route.subject?.(call)) ?? (run ? subjectOf(run) : {});
    if (route.action) await access.require(route.action, subject);
    return subject;
  }
  if (route.action && route.beforeBody) await access.require(route.action, ...(await route.beforeBody(call)));
  const allowed = route.beforeBody ? undefined : await authorize();

  const maxBytes = route.uploads ? limits.uploadBytes : limits.bodyBytes;
  call.body = route.body && parse('body', route.body, await bodyOf(request, maxBytes, route.ifTooLarge));
  const subject = allowed ?? (await authorize());

  const handle = async () => await route.handle(call, subject);
  if (route.response === 'stream')
    return streams.open(context, access.digest(), handle as () => Promise<EventStream | Response>);
  const answered = await handle();
  return answered instanceof Response ? answered : Response.json(answered, { status: route.status });
}
