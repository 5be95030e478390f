// Types the commands of examples/README.md into terminals, in a project that has a copy of the examples.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ask, startModelServer, text, toolResults } from './support/model-server';
import { useTerminal } from './support/terminal';

const root = join(__dirname, '..');
const lines = fs.readFileSync(join(root, 'examples/README.md'), 'utf8').split('\n');
const project = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'holdfast-examples-')));
const open = useTerminal();

let models, model, env;
beforeAll(async () => {
  models = await startModelServer();
  fs.writeFileSync(join(project, 'package.json'), '{}');
  fs.cpSync(join(root, 'examples'), join(project, 'examples'), { recursive: true });
  fs.mkdirSync(join(project, 'node_modules'));
  fs.symlinkSync(root, join(project, 'node_modules/holdfast'));
  for (const name of ['zod', 'esbuild', 'hono', '@hono', 'react', 'react-dom', 'ai', '@ai-sdk'])
    fs.symlinkSync(join(root, 'node_modules', name), join(project, 'node_modules', name));
});
afterAll(async () => {
  await models.close();
  fs.rmSync(project, { recursive: true });
});

function script(...replies) {
  model = models.add(replies);
  env = {
    TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
    HOLDFAST_TASK_QUEUE: `examples-${randomUUID()}`,
    OPENAI_BASE_URL: models.url,
    MODEL: model.name,
    PORT: '0',
  };
}

/** Runs the page's command that starts with `start`. */
function type(start, { cwd = '.', edit = (line) => line } = {}) {
  const line = lines.find((each) => each.startsWith(start));
  const local = line.replace('npx holdfast', 'holdfast').replace('npx jiti', `"$0" "${root}/node_modules/.bin/jiti"`);
  return open(join(project, cwd), edit(local), { env, cols: 200 });
}

const told = () => toolResults(model.requests.at(-1));
const ADDRESS = /http:\/\/127\.0\.0\.1:\d+/;

test('the support agent asks before a large refund', async () => {
  script(ask('refund', { orderId: '42', cents: 7_900 }), text('Refunded.'));
  const run = type('npx holdfast run --agents examples/support');
  await run.shows(/\[y\]/);
  run.enter('y');
  expect(await run.ended).toEqual({ code: 0, text: expect.stringContaining('Refunded.') });
  expect(told()).toEqual([expect.stringMatching(/refund-\d/)]);
});

test('the billing agent takes an answer, a payment and a message that wakes it', async () => {
  script(
    ask('ask_user', { question: 'Which invoice?' }),
    ask('await_payment', { invoiceId: '7' }),
    ask('sleep', { duration: '3d' }),
    text('Followed up.'),
  );
  const run = type('npx holdfast run --agents examples/billing');
  const [address] = await type('npx jiti examples/billing').shows(ADDRESS);
  await run.shows(/Your answer:/);
  run.enter('Invoice 7.');
  await run.shows(/paid:7/);
  expect(await type('curl', { edit: (line) => line.replace('127.0.0.1:3001', address) }).ended).toMatchObject({
    code: 0,
  });
  await run.shows(/the end of a sleep/);
  expect(await type('npx holdfast send').ended).toMatchObject({ code: 0 });
  expect(await run.ended).toEqual({ code: 0, text: expect.stringContaining('Followed up.') });
  expect(told().slice(0, 2)).toEqual(['Invoice 7.', expect.stringContaining('"cents":12000')]);
});

test("the coding agent's edit is approved, and then undone", async () => {
  const cwd = 'examples/coding/project';
  const read = () => fs.readFileSync(join(project, cwd, 'median.js'), 'utf8');
  const before = read();
  script(
    ask('read_file', { path: 'median.js' }),
    ask('edit_file', { path: 'median.js', old_text: 'toSorted()', new_text: 'toSorted((a, b) => a - b)' }),
    ask('final_answer', { testsPass: true, summary: 'Sorted as numbers.' }),
  );
  const run = type('npx holdfast run --agents ../agents.ts', { cwd });
  const [id] = await run.shows(/run-\w+/);
  await run.shows(/\[y\]/);
  run.enter('y');
  expect(await run.ended).toMatchObject({ code: 0 });
  expect(read()).toContain('a - b');

  const undo = type('npx holdfast undo', { cwd, edit: (line) => line.replace('RUN', id) });
  await undo.shows(/\[y\]/);
  undo.enter('y');
  expect(await undo.ended).toMatchObject({ code: 0 });
  expect(read()).toBe(before);
});

test("the console's worker answers the chat page's server", async () => {
  script(text('Hello.'));
  await type('npx holdfast serve').shows(ADDRESS);
  const [address] = await type('npx jiti examples/chat').shows(ADDRESS);
  const message = { id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Hi.' }] };
  const reply = await fetch(`${address}/holdfast/api/agents/support/chat`, {
    method: 'POST',
    headers: { cookie: `visitor=${randomUUID()}`, 'content-type': 'application/json' },
    body: JSON.stringify({ id: 'chat', messages: [message], trigger: 'submit-message' }),
  });
  expect(await reply.text()).toContain('Hello.');
});
