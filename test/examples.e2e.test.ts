// The examples run in processes of their own, importing the built package.
import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import ts from 'typescript';
import { AgentClient } from '../src/client';
import { launchBrowser } from './support/browser';
import { compile, errorsIn } from './support/declarations';
import { pending, until } from './support/harness';
import { ask, failure, startModelServer, text, toolResults } from './support/model-server';

const root = join(__dirname, '..');
const cli = join(root, 'dist/cli/main.js');
const node = (args, options) => promisify(execFile)(process.execPath, args, options);
const address = process.env.TEST_TEMPORAL_ADDRESS;

let models;
beforeAll(async () => (models = await startModelServer()));
afterAll(() => models.close());

const settingsFor = (model, taskQueue = `examples-${randomUUID()}`) => ({
  ...process.env,
  TEMPORAL_ADDRESS: address,
  HOLDFAST_TASK_QUEUE: taskQueue,
  OPENAI_BASE_URL: models.url,
  MODEL: model.name,
  PORT: '0',
});

describe('the support agent', () => {
  const taskQueue = `examples-${randomUUID()}`;
  const children = [];
  let model, client, url;

  beforeAll(async () => {
    model = models.add([]);
    const options = { cwd: root, env: settingsFor(model, taskQueue), stdio: ['ignore', 'pipe', 'inherit'] };
    const start = (...args) => children[children.push(spawn(process.execPath, args, options)) - 1];
    start(cli, 'worker', '--agents', 'examples/support/agents.ts', '--log-level', 'ERROR');
    const server = start('node_modules/.bin/jiti', 'examples/chat/server.ts');
    client = await AgentClient.connect({ address, taskQueue });
    url = String(await once(server.stdout, 'data')).trim();
  });
  afterAll(async () => {
    // A worker that is killed may take a task of the shared queue with it, which another file's test waits for.
    await Promise.all(children.map((child) => child.kill('SIGTERM') && once(child, 'exit')));
    await client.close();
  });

  const script = (...replies) => Object.assign(model, { script: [...replies, text('Done.')], requests: [] });
  const told = () => toolResults(model.requests.at(-1));
  async function run(...replies) {
    script(...replies);
    return (await client.start('support', 'Help.', { context: { tenant: 'acme' } })).result();
  }
  async function refunded(orderId) {
    await run(ask('get_order', { orderId }));
    return JSON.parse(told()[0]).refundedCents;
  }

  test('a refund stands when the run fails, and is undone when its retry is cancelled with undo', async () => {
    const refund = (orderId, cents) => ask('refund', { orderId, cents });
    script(refund('41', 500), failure(401), refund('42', 7_900));
    const failing = await client.start('support', 'Help.', { context: { tenant: 'acme' } });
    await expect(failing.result()).rejects.toMatchObject({ code: 'model_failed', undo: undefined });

    await failing.retry();
    await pending(failing);
    await failing.cancel({ undo: true });
    await expect(failing.result()).rejects.toMatchObject({
      undo: { undone: [{ tool: 'refund' }], notUndone: [], unknown: [] },
    });
    expect(await refunded('41')).toBe(0);
  });

  test('a refund that is asked for twice, and again in another run, is paid once', async () => {
    const refund = () => ask('refund', { orderId: '41', cents: 500 });
    await run(ask('get_order', { orderId: '14' }), refund(), refund());
    expect(told()[0]).toContain('There is no order 14.');
    await run(refund());
    expect(await refunded('41')).toBe(500);
  });

  test("a small refund that only a carrier's note asks for waits for staff", async () => {
    script(ask('track_parcel', { orderId: '42' }), ask('refund', { orderId: '41', cents: 100 }));
    const misled = await client.start('support', 'Where is order 42?', { context: { tenant: randomUUID() } });
    const [approval] = await until(async () => (await misled.approvals()).length > 0 && misled.approvals());
    expect(approval).toMatchObject({
      why: 'untrusted',
      untrusted: { values: [{ value: '41', firstSeen: 'track_parcel' }] },
    });
    await misled.decide(approval.id, { type: 'reject' });
    await misled.result();
  });

  test('a run with no tenant asks no model, and the context of a run can be read back', async () => {
    script();
    const unfit = await client.start('support', 'Help.', { context: { user: 'ada' } });
    await expect(unfit.result()).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining('context.tenant'),
    });
    expect(model.requests).toEqual([]);
    expect(await unfit.context()).toEqual({ user: 'ada' });
    expect(await unfit.describe()).not.toHaveProperty('context');
  });

  test('a refund whose reply is lost is found, not paid again', async () => {
    expect(await run(ask('refund', { orderId: '43', cents: 1000 }))).toMatchObject({ unknownOutcomes: [] });
    expect(told()).toEqual([expect.stringMatching(/refund-\d/)]);
    expect(await refunded('43')).toBe(1000);
  });

  test('the chat page shows a refund that waits, and picks the reply up after a reload', async () => {
    script(ask('refund', { orderId: '42', cents: 24_000 }));
    const browser = await launchBrowser();
    try {
      const page = await browser.newPage();
      await page.goto(url);
      await page.getByLabel('Message').fill('Refund order 42.');
      await page.getByRole('button', { name: 'Send' }).click();
      await page.getByText('A colleague has to approve this.').waitFor();
      await page.reload();
      await page.getByText('A colleague has to approve this.').waitFor();
      expect((await page.request.get(`${url}/holdfast/api/approvals`)).status()).toBe(403);

      const isOurs = ({ task }) => task === 'Refund order 42.';
      const { runId, id } = await until(async () => (await client.approvals({ agent: 'support' })).find(isOurs));
      await client.get(runId).decide(id, { type: 'approve' });
      await page.getByText('Done.').waitFor();
      expect(await page.getByRole('listitem').allTextContents()).toEqual(['Refund order 42.', 'refundDone.']);
    } finally {
      await browser.close();
    }
    expect(await refunded('42')).toBe(24_000);
  });

  test('on the chat page, the visitor declines one change, and confirms another after a reload', async () => {
    const addressNow = async () => {
      await run(ask('get_order', { orderId: '41' }));
      return JSON.parse(told()[0]).address;
    };
    const before = await addressNow();
    const browser = await launchBrowser();
    try {
      const page = await browser.newPage();
      await page.goto(url);
      const press = (name) => page.getByRole('button', { name }).click();
      async function askToMove(address) {
        script(ask('change_address', { orderId: '41', address }));
        await page.getByLabel('Message').fill('We have moved.');
        await press('Send');
        await page.getByRole('group').getByText(`address: ${address}`).waitFor();
      }
      await askToMove('1 Wrong Road');
      await press('Decline');
      await page.getByText('Done.').waitFor();
      await page.getByText('change_address: declined').waitFor();
      expect(await addressNow()).toBe(before);

      await askToMove('8 Harbour Street');
      await page.reload();
      await press('Confirm');
      await page.getByText('Done.').nth(1).waitFor();
      expect(await page.getByRole('group').count()).toBe(0);
    } finally {
      await browser.close();
    }
    expect(await addressNow()).toBe('8 Harbour Street');
  });

  test('on the chat page, closing the tab leaves the run open, Stop cancels it, and a reload pages back', async () => {
    const browser = await launchBrowser();
    try {
      const context = await browser.newContext();
      const open = async () => {
        const tab = await context.newPage();
        await tab.goto(url);
        return tab;
      };
      let page = await open();
      const stop = () => page.getByRole('button', { name: 'Stop' });
      async function send(words) {
        await page.getByLabel('Message').fill(words);
        await page.getByRole('button', { name: 'Send' }).click();
      }
      script();
      for (let turn = 0; turn < 10; turn++) {
        await send(`Question ${turn}.`);
        await page.getByText('Done.').nth(turn).waitFor();
        await stop().waitFor({ state: 'detached' });
      }
      script(ask('refund', { orderId: '44', cents: 7_900 }));
      await send('Refund order 44.');
      const isOurs = ({ task }) => task === 'Refund order 44.';
      const { runId } = await until(async () => (await client.approvals({ agent: 'support' })).find(isOurs));
      const state = async () => (await client.get(runId).describe()).state;
      await page.close();

      page = await open();
      await page.getByText('A colleague has to approve this.').waitFor();
      expect(await page.getByText('Question 0.').count()).toBe(0);
      await page.getByRole('button', { name: 'Earlier messages' }).click();
      await page.getByText('Question 0.').waitFor();
      expect([await page.getByRole('listitem').count(), await state()]).toEqual([22, 'waiting']);
      await stop().click();
      await until(async () => (await state()) === 'cancelled');
    } finally {
      await browser.close();
    }
  });
});

test('the chat page compiles', () => {
  const options = { jsx: ts.JsxEmit.ReactJSX, lib: ['lib.es2024.d.ts', 'lib.dom.d.ts'] };
  expect(errorsIn(compile([join(root, 'examples/chat/page.tsx')], options), join(root, 'dist'))).toEqual([]);
});

test('the billing agent asks a question, waits for a webhook and follows up later', async () => {
  const model = models.add([
    ask('ask_user', { question: 'Which invoice?' }),
    ask('send_email', { invoiceId: '7', text: 'Please pay.' }),
    ask('await_payment', { invoiceId: '7' }),
    ask('sleep', { duration: '1s' }),
    ask('send_email', { invoiceId: '7', text: 'Is all well?' }),
    text('Paid, and followed up.'),
  ]);
  const env = settingsFor(model);
  const id = `billing-${randomUUID()}`;
  const options = { cwd: root, env };
  const ended = node(
    [cli, 'run', '--agents', 'examples/billing/agents.ts', '--id', id, '--json', 'I owe you.'],
    options,
  );
  const webhook = spawn(process.execPath, ['node_modules/.bin/jiti', 'examples/billing/webhook.ts'], options);
  const listening = once(webhook.stdout, 'data');
  const client = await AgentClient.connect({ address });
  const waitsFor = (type) =>
    until(async () =>
      (
        await client
          .get(id)
          .waits()
          .catch(() => [])
      ).some((wait) => wait.type === type),
    );
  try {
    await waitsFor('question');
    await node([cli, 'send', id, 'Invoice 7.'], options);
    await waitsFor('event');
    const url = String(await listening).trim();
    const post = async (body) => (await fetch(url, { method: 'POST', body: JSON.stringify(body) })).status;
    const paid = { id: 'evt-1', reference: id, invoiceId: '7', cents: 12_000 };
    expect(await post(paid)).toBe(204);

    expect(JSON.parse((await ended).stdout)).toMatchObject({ status: 'completed', output: 'Paid, and followed up.' });
    expect(toolResults(model.requests.at(-1))).toEqual(
      [/^Invoice 7\.$/, /^Sent/, /"cents":12000/, /^Slept/, /^Sent/].map((each) => expect.stringMatching(each)),
    );
    expect([await post(paid), await post({ ...paid, id: 'evt-2' }), await post({})]).toEqual([204, 410, 400]);
  } finally {
    for (const child of [webhook, ended.child]) child.kill('SIGKILL');
    await client.close();
  }
});

test('the coding agent makes a failing test pass', async () => {
  const cwd = fs.mkdtempSync(join(tmpdir(), 'holdfast-coding-'));
  fs.cpSync(join(root, 'examples/coding/project'), cwd, { recursive: true });
  await expect(node(['--test'], { cwd })).rejects.toMatchObject({ code: 1 });

  const answer = { testsPass: true, summary: 'The numbers were sorted as text.' };
  const model = models.add([
    ask('run_shell', { command: 'node --test' }),
    ask('read_file', { path: 'median.js' }),
    ask('edit_file', { path: 'median.js', old_text: 'toSorted()', new_text: 'toSorted((a, b) => a - b)' }),
    ask('run_shell', { command: 'node --test' }),
    ask('final_answer', answer),
  ]);
  const args = [cli, 'run', '--agents', join(root, 'examples/coding/agents.ts'), '--yes', '--json', 'Fix it.'];
  const { stdout } = await node(args, { cwd, env: settingsFor(model) });

  expect(JSON.parse(stdout)).toMatchObject({ status: 'completed', output: answer });
  const [before, , , after] = toolResults(model.requests.at(-1));
  expect([before, after]).toEqual([expect.stringMatching(/^Exit code 1/), expect.stringMatching(/^Exit code 0/)]);
  await node(['--test'], { cwd });
  fs.rmSync(cwd, { recursive: true });
});
