// Sends bad bodies to every route of the route table, on a `holdfast serve` with a small heap.
import { ToolError } from '../../src';
import { MAX_ITEMS } from '../../src/http/body-shape';
import { routes } from '../../src/http/routes';
import { useCli } from '../support/cli';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { serve, tenant } from '../support/http';
import { ask } from '../support/model-server';

// Before the harness closes its client.
afterAll(async () => {
  await run.cancel();
  await h.client.unpause({ labels: team.labels });
});
const h = useHarness();
const folder = useCli();
const team = tenant();
const HEADERS = { 'content-type': 'application/json' };
/** It tells a server that hangs from one that answers. */
const PATIENCE_MS = 30_000;
let run, params;

const pathOf = ({ path }) => `/api${path.replace(/:(\w+)/g, (_, name) => encodeURIComponent(params[name]))}`;
const withBody = routes.filter(({ body }) => body);

const list = (item, length) => `[${`${item},`.repeat(length - 1)}${item}]`;
const inChat = (parts) => `{"id":"c","messages":[{"id":"m","role":"user","parts":${parts}}]}`;

/** Each is just within `bytes`, or just within the limits on a body's shape. */
const badBodies = (bytes) => ({
  brackets: '['.repeat(bytes / 2) + ']'.repeat(bytes / 2),
  'empty objects': list('{}', Math.floor(bytes / 3)),
  'short lists': list(list('{}', 1_000), Math.floor(bytes / 3_002)),
  'wrong parts': inChat(list('0', bytes / 2)),
  'as many wrong parts as fit': inChat(list('{"type":"file"}', MAX_ITEMS)),
  'as many wrong files as fit': `{"files":${list('{"a":0}', MAX_ITEMS)}}`,
  'many fields': `{${Array.from({ length: Math.floor(bytes / 12) }, (_, index) => `"${index}":0`).join()}}`,
  'one long name': `{"${'x'.repeat(bytes)}":0}`,
  'a string that never ends': `"${'\\"'.repeat(bytes / 2)}`,
});

beforeAll(async () => {
  const lose = spyTool('lose', 'write', () => Promise.reject(new ToolError('timeout', 'No answer.')));
  const agent = h.agent({ model: h.model(() => ask('lose', {})), tools: [lose] });
  run = await h.start(agent, 'Go.', { labels: team.labels });
  const [approval] = await pending(run);
  const outcome = await until(async () => (await h.client.unknownOutcomes({ labels: team.labels }))[0]);
  const { pause } = await h.client.pause({ labels: team.labels });
  params = { pause: pause.id, run: run.id, approval: approval.id, outcome: outcome.id, agent: agent.name, chat: 'c' };
});

test('every route that takes a POST has a schema for its body, but for the plain one that stops a chat', () => {
  const posts = routes.filter(({ method }) => method === 'post');
  expect(withBody.filter((route) => !posts.includes(route))).toEqual([]);
  expect(posts.filter(({ body }) => !body).map(({ path }) => path)).toEqual(['/agents/:agent/chat/:chat/stop']);
});

test.each(withBody)('$path reads nothing from a user who may not use it', async (route) => {
  const pull = jest.fn((controller) => controller.close());
  const body = new ReadableStream({ pull }, { highWaterMark: 0 });
  const user = serve(h.client, { authorize: () => false })(team.lead);
  const { status } = await user.fetch(pathOf(route), { method: 'POST', headers: HEADERS, body, duplex: 'half' });
  expect([status, pull.mock.calls.length]).toEqual([403, 0]);
});

test('every route refuses each bad body in a few words, within a heap of 256 MB', async () => {
  const user = { id: 'a', labels: 'all', incidentActions: ['pause', 'unpause', 'list_effects', 'undo_effects'] };
  const auth = `export const authenticate = () => (${JSON.stringify(user)}); export const authorize = () => true;`;
  const env = {
    TEMPORAL_ADDRESS: h.address,
    HOLDFAST_TASK_QUEUE: h.taskQueue,
    NODE_OPTIONS: '--max-old-space-size=256',
  };
  const serving = folder({ 'auth.ts': auth }, env).start('serve', '--no-worker', '--auth', 'auth.ts');
  const [, link] = await serving.shows(/Console {2}(\S+)\n/);
  const [large, small] = [badBodies(30_000_000), badBodies(990_000)];
  for (const route of withBody)
    for (const [name, body] of Object.entries(route.uploads ? large : small)) {
      const init = { method: 'POST', headers: HEADERS, body, signal: AbortSignal.timeout(PATIENCE_MS) };
      const response = await fetch(new URL(pathOf(route), link), init);
      const isShort = (await response.text()).length < 20_000;
      const isRefused = [400, 413].includes(response.status);
      expect({ path: route.path, name, isRefused, isShort }).toMatchObject({ isRefused: true, isShort: true });
    }
  expect((await fetch(new URL('/api/me', link))).status).toBe(200);
  await serving.kill('SIGTERM');
}, 180_000);
