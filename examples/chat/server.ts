// Mounts the handler in an application. It has no `authorize`, so a visitor can chat and cannot approve their refund.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { buildSync } from 'esbuild';
import { AgentClient } from 'holdfast/client';
import { createHandler } from 'holdfast/http';
import { Hono } from 'hono';
import { getCookie, setCookie } from 'hono/cookie';
import { parse } from 'hono/utils/cookie';

const holdfast = createHandler({
  client: await AgentClient.connect(),
  agents: ['support'],
  // Put your own sign-in here. Until then, each browser is a user.
  authenticate(request) {
    const { visitor } = parse(request.headers.get('cookie') ?? '');
    return visitor ? { id: visitor, context: { tenant: 'acme' } } : undefined;
  },
});

const here = (name: string) => fileURLToPath(new URL(name, import.meta.url));
const [script] = buildSync({
  entryPoints: [here('page.tsx')],
  bundle: true,
  format: 'esm',
  jsx: 'automatic',
  write: false,
}).outputFiles;

const app = new Hono()
  // With no real sign-in, this keeps other sites from reaching the server under a name of their own.
  .use(async (c, next) => (['127.0.0.1', 'localhost'].includes(new URL(c.req.url).hostname) ? next() : c.notFound()))
  .get('/', (c) => {
    setCookie(c, 'visitor', getCookie(c, 'visitor') ?? randomUUID(), { httpOnly: true, sameSite: 'Lax' });
    return c.html(readFileSync(here('index.html'), 'utf8'));
  })
  .get('/page.js', (c) => c.body(script!.text, 200, { 'content-type': 'text/javascript' }))
  .mount('/holdfast', holdfast);

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT ?? 3001) }, ({ port }) =>
  console.log(`http://127.0.0.1:${port}`),
);
