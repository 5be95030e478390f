// What the handler does before it reaches Temporal.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { inspect } from 'node:util';
import { getRequestListener } from '@hono/node-server';
import { Client } from '@temporalio/client';
import { Hono } from 'hono';
import { AgentClient } from '../../src/client';
import { createHandler } from '../../src/http';
import { refused, serve } from '../support/http';

// It is closed, so it sends nothing.
const client = new AgentClient(new Client());
beforeAll(() => client.close());

const LEAD = { id: 'lead', isLead: true, labels: 'all' };
const authenticate = () => LEAD;
const JSON_TYPE = { 'content-type': 'application/json' };

async function closedAddress() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

async function post(body, { headers = JSON_TYPE, ...options } = {}) {
  const response = await serve(
    client,
    options,
  )(LEAD).fetch('/api/runs', { method: 'POST', headers, body, duplex: 'half' });
  return { status: response.status, body: await response.json() };
}

test('there is no handler without authenticate, or with a misspelt option', () => {
  expect(() => createHandler({ client })).toThrow('authenticate: expected a function');
  expect(() => createHandler({ client, agents: 'all', authenticate, authorise: () => false })).toThrow(
    'unknown option "authorise"',
  );
});

test('a client that is given as a function connects at the first request, and again only if that failed', async () => {
  const connect = jest.fn(async () => client);
  connect.mockImplementationOnce(async () => AgentClient.connect({ address: await closedAddress() }));
  const onError = jest.fn();
  const lead = serve(connect, { onError })(LEAD);
  expect(connect).not.toHaveBeenCalled();
  expect(await lead.get('/me')).toMatchObject(refused(503, 'unavailable'));
  expect(onError.mock.calls[0][0].message).toContain('Could not connect to Temporal');
  expect(await Promise.all([lead.get('/me'), lead.get('/me')])).toMatchObject([{ status: 200 }, { status: 200 }]);
  expect(connect).toHaveBeenCalledTimes(2);
});

test('there is no handler without agents', () => {
  expect(() => createHandler({ client, authenticate })).toThrow(/agents: expected the names .* or 'all'/);
});

test.each([
  ['depth', (n) => '['.repeat(n) + ']'.repeat(n), 100, 'nested more than 100 deep'],
  ['the items of a list', (n) => JSON.stringify(Array(n).fill('"[,\\')), 10_000, '10000 items'],
  [
    'values',
    (n) => JSON.stringify([...Array(10).fill(Array(9_998).fill([])), ...Array(n).fill(0)]),
    9,
    '100000 values',
  ],
])('the limit on %s is exact', async (_, body, most, cause) => {
  expect((await post(body(most))).body.error.message).toContain('expected object');
  expect((await post(body(most + 1))).body.error.message).toContain(cause);
});

test('it mounts under a path, whether or not the framework strips that', async () => {
  const stripping = new Hono().mount('/admin/agents', createHandler({ client, agents: 'all', authenticate }));
  const keeping = createHandler({ client, agents: 'all', authenticate, basePath: '/admin/agents/' });
  for (const fetch of [stripping.fetch, keeping]) {
    const get = (path) => fetch(new Request(`http://localhost/admin/agents${path}`));
    expect(await (await get('/api/me')).json()).toEqual({ id: 'lead', labels: 'all', actions: ['chat'], agents: [] });
    for (const path of ['', '/']) expect((await get(path)).headers.get('content-type')).toContain('text/html');
    expect(await (await get('/api/nothing')).json()).toMatchObject({ error: { code: 'not_found' } });
  }
});

test('on a Node server, a body with no stated length is read, and one past the limit is refused', async () => {
  const handler = createHandler({
    client,
    agents: 'all',
    authenticate,
    authorize: () => true,
    limits: { uploadBytes: 100 },
  });
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false })).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${server.address().port}/api/runs`;
  const send = async (input, wrap) => {
    const body = wrap(JSON.stringify({ agent: 'a', input }));
    return (await fetch(url, { method: 'POST', headers: JSON_TYPE, body, duplex: 'half' })).status;
  };
  try {
    for (const wrap of [String, (text) => new Response(text).body])
      expect([await send(' ', wrap), await send('x'.repeat(100), wrap)]).toEqual([400, 413]);
  } finally {
    server.close().closeAllConnections();
  }
});

test('a chat that is too long to post is told how to send only its newest message', async () => {
  const earlier = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'x'.repeat(1_000) }] }];
  const chat = serve(client, { limits: { uploadBytes: 1_000 } })(LEAD).chat({ name: 'support' }, 'chat-1', earlier);
  await chat.sendMessage({ text: 'Hello.' });
  const message = expect.stringContaining('HoldfastChatTransport');
  expect(JSON.parse(chat.error.message).error).toMatchObject({ code: 'too_large', message });
});

test('a body that never ends is refused at the limit', async () => {
  const endless = new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(100)) });
  expect(await post(endless, { limits: { uploadBytes: 1_000 } })).toMatchObject(refused(413, 'too_large'));
});

test.each([
  ['text that is not JSON', '{', 'not JSON'],
  ['a list', '[]', 'expected object'],
  ['deep nesting', '['.repeat(5_000) + ']'.repeat(5_000), 'nested'],
  ['blank input, after a byte order mark', '\uFEFF{"agent":"a","input":" "}', 'input: expected some text'],
])('%s gets 400 with the cause', async (_, body, cause) => {
  expect(await post(body)).toMatchObject(refused(400, 'invalid_request', { message: expect.stringContaining(cause) }));
});

test.each(['text/plain', 'application/x-www-form-urlencoded', 'text/plain; application/json'])(
  'a body of the type %s, which any site can send, is refused',
  async (type) => {
    expect(await post('{}', { headers: { 'content-type': type } })).toMatchObject(
      refused(415, 'unsupported_media_type'),
    );
  },
);

test.each([
  ['authenticate throws', { authenticate: () => Promise.reject(new Error('secret')) }, 'secret'],
  ['authorize throws', { authorize: () => Promise.reject('secret') }, 'secret'],
  ['a label is undefined', { authenticate: () => ({ id: 'a', labels: { tenant: undefined } }) }, 'invalid user'],
  ...[Promise.resolve({ tenant: 'a' }), new Map(), new Date(), Object.create({ tenant: 'a' }), [], null, 'any'].map(
    (labels) => [
      `labels are ${inspect(labels, { breakLength: Infinity }).slice(0, 12)}`,
      { authenticate: () => ({ id: 'a', labels }) },
      'plain object',
    ],
  ),
  ['a user has no id', { authenticate: () => ({}) }, 'invalid user'],
])('when %s, only the server learns why', async (_, options, cause) => {
  const errors = [];
  const answer = await serve(client, { ...options, onError: (error) => errors.push(error) })(LEAD).get('/runs');
  expect(answer).toEqual(
    refused(500, 'internal', { message: "Something went wrong. The server's log has the cause." }),
  );
  expect(errors.map(String)).toEqual([expect.stringContaining(cause)]);
});

test("the server's log has a hook's error without its credentials", async () => {
  const log = jest.spyOn(console, 'error').mockImplementation(() => {});
  const cause = Object.assign(new Error('No.'), { headers: { Authorization: 'Bearer madeUpWord1' } });
  const authenticate = () => Promise.reject(new Error('redis://a:madeUpWord2@sessions is down', { cause }));
  await serve(client, { authenticate })(LEAD).get('/runs');
  const logged = log.mock.calls.flat();
  log.mockRestore();
  expect(logged).toEqual([expect.stringContaining('redis://[hidden]@sessions is down')]);
  expect(logged[0]).not.toContain('madeUpWord');
});

test('the OpenAPI document has the schemas that check requests', async () => {
  const { paths } = (await serve(client)(LEAD).get('/openapi.json')).body;
  expect(paths['/api/runs'].post.requestBody.content['application/json'].schema).toMatchObject({
    required: ['agent', 'input'],
    additionalProperties: false,
    properties: { files: { items: { properties: { data: { type: 'string', contentEncoding: 'base64' } } } } },
  });
  expect(paths['/api/runs'].get.parameters).toContainEqual(
    expect.objectContaining({ name: 'limit', in: 'query', required: false }),
  );
  expect(JSON.stringify(paths)).not.toContain('#/$defs');
});
