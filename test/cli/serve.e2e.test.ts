import { once } from 'node:events';
import fs from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { useCli } from '../support/cli';
import { allIn } from '../support/http';
import { until } from '../support/until';

const folder = useCli();
const shared = { TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS, HOLDFAST_TASK_QUEUE: `serve-${process.pid}` };

const AGENTS = `
import { defineAgent } from 'holdfast';
import { scriptedModel } from 'holdfast/testing';
export default defineAgent({ name: 'greeter', instructions: 'Greet.', model: scriptedModel(() => 'Hello.') });`;

const linkOf = async (command) => new URL((await command.shows(/Console {2}(\S+)\n/))[1]);

/** `fetch` cannot set Host. */
async function me({ port }, headers) {
  const [response] = await once(request({ host: '127.0.0.1', port, path: '/api/me', headers }).end(), 'response');
  return { status: response.statusCode, ...(await json(response)) };
}

function apiOf(link) {
  const headers = { authorization: `Bearer ${link.searchParams.get('token')}`, 'content-type': 'application/json' };
  const send = (path, init) => fetch(new URL(`/api${path}`, link), { headers, ...init });
  return {
    get: async (path) => (await send(path)).json(),
    post: async (path, body = {}) => (await send(path, { method: 'POST', body: JSON.stringify(body) })).json(),
    events: async (id) => allIn(await send(`/runs/${id}/events`)),
  };
}

test('its link signs a browser in, it runs the agents of the folder, and other sites are turned away', async () => {
  const serving = folder({ 'agents.ts': AGENTS }, shared).start('serve');
  const link = await linkOf(serving);
  expect(link.hostname).toBe('127.0.0.1');
  expect((await fetch(`${link.origin}/?token=wrong`)).headers.get('set-cookie')).toBeNull();
  const { headers } = await fetch(link, { redirect: 'manual' });
  expect([headers.get('location'), headers.get('set-cookie')]).toEqual([
    '/',
    expect.stringMatching(/HttpOnly.*Strict/),
  ]);

  const cookie = headers.get('set-cookie').split(';')[0];
  expect(await me(link, { cookie, origin: link.origin })).toMatchObject({ status: 200, agents: ['greeter'] });
  expect(await me(link, {})).toMatchObject({ status: 401 });
  expect(await me(link, { cookie: `${cookie}x` })).toMatchObject({ status: 401 });
  for (const foreign of [{ host: `example.com:${link.port}` }, { origin: 'http://127.0.0.1:1' }, { origin: 'null' }])
    expect(await me(link, { cookie, ...foreign })).toMatchObject({ status: 403, error: { code: 'forbidden' } });

  const api = apiOf(link);
  const { id } = await api.post('/runs', { agent: 'greeter', input: 'Hi.' });
  expect((await api.events(id)).at(-1).ending).toMatchObject({ output: 'Hello.' });
  expect(await serving.kill('SIGTERM')).toMatchObject({ code: 0 });
});

test('its runs get --context, which `show` prints', async () => {
  const home = folder({ 'agents.ts': AGENTS }, shared);
  const serving = home.start('serve', '--context', '{"tenant":"acme"}');
  const api = apiOf(await linkOf(serving));
  const { id } = await api.post('/runs', { agent: 'greeter', input: 'Hi.' });
  await api.events(id);
  expect((await home.run('show', id)).stdout).toContain('\nContext: {"tenant":"acme"}\n');
  await serving.kill('SIGTERM');
});

test("the manual's auth file lets in those whom the proxy vouches for", async () => {
  const [, auth] = /```ts\n(\/\/ auth\.ts[^]*?)```/.exec(
    fs.readFileSync(join(__dirname, '../../docs/http.md'), 'utf8'),
  );
  const home = folder({ 'auth.ts': auth }, { ...shared, PROXY_SECRET: 'shh' });
  const serving = home.start('serve', '--no-worker', '--auth', 'auth.ts', '--origin', 'https://agents.example.com/');
  const link = await linkOf(serving);
  const proxied = {
    host: 'agents.example.com',
    origin: 'https://agents.example.com',
    'x-forwarded-email': 'a@example.com',
  };
  expect(link.search).toBe('');
  expect(await me(link, proxied)).toMatchObject({ status: 401 });
  const vouched = { ...proxied, 'x-proxy-secret': 'shh' };
  expect(await me(link, vouched)).toMatchObject({ id: 'a@example.com', actions: ['chat'] });
  expect((await me(link, { ...vouched, 'x-forwarded-groups': 'staff, support-leads' })).actions).toContain('decide');
  await serving.kill('SIGTERM');
});

test.each([
  [['--host', '0.0.0.0'], 'say who may sign in with --auth FILE'],
  [['--auth', 'absent.ts'], 'No auth file'],
  [['--auth', 'agents.ts'], 'must export a function `authenticate`'],
])('serve %j is refused before anything starts', async (flags, message) => {
  const home = folder({ 'agents.ts': 'export default 1;' });
  expect(await home.run('serve', ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(home.has('.holdfast')).toBe(false);
});

test('a port that is in use is named', async () => {
  const taken = createServer().listen(0, '127.0.0.1');
  await once(taken, 'listening');
  const { port } = taken.address();
  const ended = await folder({}, shared).run('serve', '--port', `${port}`);
  taken.close();
  expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining(`Port ${port} is in use`) });
});

test("the demo's shop has things waiting in it, each of which can be dealt with, and leaves nothing", async () => {
  const temp = folder();
  const serving = folder({}, { TMPDIR: temp.dir }).start('demo', '--serve');
  const api = apiOf(await linkOf(serving));
  const { items } = await until(() => api.get('/inbox').then((page) => page.total === 6 && page));
  expect(items.map(({ type }) => type).sort()).toEqual([...Array(4).fill('approval'), 'outcome', 'question']);
  expect(items.find(({ runId }) => runId === 'order-1047').approval).toMatchObject({
    untrusted: { values: [{ firstSeen: 'track_parcel' }] },
  });
  expect(await api.get('/runs/order-1050')).toMatchObject({ state: 'cancelled', temporalUrl: expect.any(String) });

  const half = { orderId: '1042', cents: 12_000, reason: 'damaged', tellCustomer: true };
  const decisions = { 'order-1042': { type: 'edit', args: half } };
  for (const { type, id, runId } of items) {
    if (type === 'approval') await api.post(`/runs/${runId}/approvals/${id}`, decisions[runId] ?? { type: 'approve' });
    if (type === 'question') await api.post(`/runs/${runId}/messages`, { text: 'Damaged.', question: id });
    if (type === 'outcome') await api.post(`/outcomes/${id}/reconcile`);
  }
  expect(await api.post('/runs/order-1048/retry')).toEqual({ status: 'accepted' });
  for (const runId of ['order-1048', ...items.filter(({ type }) => type !== 'outcome').map(({ runId }) => runId)])
    expect((await api.events(runId)).at(-1).ending).toMatchObject({ output: expect.stringMatching(/^Done: /) });
  await until(async () => (await api.get('/inbox')).total === 0);

  const outputOf = async (id) => (await api.events(id)).findLast(({ type }) => type === 'end').ending.output;
  expect(await outputOf('order-1042')).toBe('Done: $120.00 of order 1042 is refunded.');
  expect(await outputOf('order-1043')).toContain('I cannot tell whether the refund was paid');
  expect(await outputOf('order-1049')).toBe('That was not approved, so I have not done it.');
  expect(await api.get(`/outcomes/${items.find(({ type }) => type === 'outcome').id}`)).toMatchObject({
    settlement: { type: 'happened', result: 'Done: $35.00 of order 1043 is refunded.' },
  });

  expect(await serving.kill('SIGINT')).toMatchObject({ code: 0 });
  expect(fs.readdirSync(temp.dir)).toEqual([]);
});
