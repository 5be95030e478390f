import { randomUUID } from 'node:crypto';
import { agentTool, ToolError } from '../../src';
import { AgentClient } from '../../src/client';
import { expectAccessible, press, shows, useConsole } from '../support/console';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
const c = useConsole(h);

const open = ({ id }, user?) => c.open(`#/runs/${encodeURIComponent(id)}`, user);
const listed = (page, name) => page.getByRole('list', { name, exact: true }).innerText();
const buttons = (page, name) => page.getByRole('button', { name, exact: true }).count();

async function say(page, message) {
  await page.getByLabel('Send a message').fill(message);
  await press(page, 'Send');
}

test('a cancel with undo says who asked, what was undone, and what could not be and why', async () => {
  const undo = ({ to }) => {
    if (to === 'hotel') throw new ToolError('permission_denied', 'The hotel keeps deposits.');
  };
  const pay = spyTool('pay', 'write', () => 'Paid.', { undo });
  const mail = spyTool('mail', 'write');
  const sign = spyTool('sign', 'write', undefined, { needsApproval: true });
  const helper = h.agent({ model: h.model([ask('pay', { to: 'hotel' }), text('Booked.')]), tools: [pay] });
  const calls = [ask('pay', { to: 'airline' }), ask('helper', { task: 'Book.' }), ask('mail', { to: 'ann' })];
  const tools = [pay, mail, sign, agentTool(helper, { name: 'helper', description: 'Books.' })];
  const run = await c.start(h.agent({ model: h.model([...calls, ask('sign')]), tools }));
  await pending(run);
  const page = await open(run);
  await page.getByLabel('Send a message').fill('Half a thought');
  await press(page, 'Cancel run');
  await page.getByLabel('Also undo').check();
  await press(page, 'Cancel the run');

  expect(await listed(page, 'Undone')).toMatch(/^Pay\s+To\s+airline$/);
  expect(await listed(page, 'Could not be undone, and still stands')).toMatch(
    /hotel.*The hotel keeps deposits.*Mail.*ann.*The tool has no undo/s,
  );
  const rows = (await page.locator('.call summary').allInnerTexts()).filter((row) => row.includes('Pay'));
  expect(rows).toEqual(
    [
      /^Pay.*airline.*\d:\d\d.*Undone$/s,
      /^Pay.*hotel.*Not undone$/s,
      /^Undo.*hotel.*Failed$/s,
      /^Undo.*airline.*Reversed$/s,
    ].map((row) => expect.stringMatching(row)),
  );
  await shows(page, /lead asked to cancel the run\. \d+:\d\d/);
  await shows(page, 'This message was not sent');
  expect(await page.getByLabel('Send a message').inputValue()).toBe('Half a thought');
  expect([await buttons(page, 'Undo'), await buttons(page, 'Send'), await buttons(page, 'Retry')]).toEqual([0, 0, 1]);
  await expectAccessible(page);

  await page.getByRole('link', { name: /^Handed to/ }).click();
  await shows(page, 'The run that called it');
});

test('an ended run is undone by someone who may, and then offers neither undo nor retry', async () => {
  const undone = [];
  const pay = spyTool('pay', 'write', () => 'Paid.', { undo: (args) => void undone.push(args) });
  const run = await c.start(h.agent({ model: h.model([ask('pay', { to: 'bob' }), text('Done.')]), tools: [pay] }));
  await run.result();
  const page = await open(run, { may: ['read', 'undo', 'retry'] });
  expect(await listed(page, 'Still stands')).toContain('bob');
  await press(page, 'Undo');
  await press(page, 'Undo the run');
  expect(await listed(page, 'Undone')).toContain('bob');
  await shows(page, 'lead asked to undo');
  expect(undone).toEqual([{ to: 'bob' }]);
  expect([await buttons(page, 'Undo'), await buttons(page, 'Retry')]).toEqual([0, 0]);
});

test('a retry after a limit asks for a higher one, and a long run opens at its end', async () => {
  const looks = Array.from({ length: 12 }, (_, page) => ask('look', { page }));
  const model = h.model([...looks, text('Found it.')]);
  const run = await c.start(
    h.agent({ model, tools: [spyTool('look', 'read')], limits: { modelCalls: 12 }, onLimit: 'stop' }),
  );
  await run.result();
  const limited = await open(run, { may: ['read', 'retry'] });
  await shows(limited, 'A retry needs a higher limit');
  await until(async () => (await limited.getByText('A retry needs').boundingBox()).y < limited.viewportSize().height);
  expect(await limited.evaluate('scrollY')).toBeGreaterThan(0);
  const raising = `fetch(location.pathname + '/api/runs/${run.id}/retry', {
    method: 'POST', headers: { 'content-type': 'application/json' }, body: '{"limits":{"modelCalls":99}}' })`;
  expect(await limited.evaluate(`${raising}.then(({ status }) => status)`)).toBe(403);

  const page = await open(run);
  await press(page, 'Retry');
  const field = page.getByLabel('New limit of model calls');
  for (const [typed, problem] of [
    ['12', 'Type more than 12.'],
    ['1,000', 'Type a whole number, with digits only.'],
    ['20', ''],
  ]) {
    await field.fill(typed);
    expect(await field.evaluate((input: { validationMessage: string }) => input.validationMessage)).toBe(problem);
  }
  await press(page, 'Retry the run');
  await shows(page, 'The run was retried by lead');
  await shows(page, 'Found it.');
});

test('a run whose conversation has gone on offers no retry', async () => {
  const agent = h.agent({ model: h.model([text('Hello.')]) });
  const thread = randomUUID();
  const run = await c.start(agent, 'Go.', { thread, limits: { modelCalls: 0 }, onLimit: 'stop' });
  await run.result();
  expect(await run.whyNoRetry()).toBeUndefined();
  await (await c.start(agent, 'Hi.', { thread })).result();
  const page = await open(run);
  await shows(page, 'its conversation has gone on without it');
  expect(await buttons(page, 'Retry')).toBe(0);
});

test('a message during a cancel is shown with its sender, and as unread', async () => {
  let finish;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (finish = resolve)));
  const run = await c.start(h.agent({ model: h.model([ask('pay')]), tools: [pay] }));
  await until(() => finish);
  await run.cancel({ by: 'colleague' });
  const page = await open(run);
  await shows(page, 'This run is being cancelled.');
  await say(page, 'Wait, no.');
  await shows(page.getByRole('list', { name: 'Conversation' }), 'Wait, no.');
  finish('Paid.');
  await shows(page, 'The run ended before the agent read this.');
  expect(await eventsOf(run, 'cancel_requested', 'message')).toMatchObject([{ by: 'colleague' }, { by: 'lead' }]);
});

test('a run with no worker says so, and a queued message that it never gets keeps its text', async () => {
  const client = await AgentClient.connect({ address: h.address, taskQueue: `idle-${randomUUID()}` });
  const run = await client.start('support', 'Go.', { labels: c.labels }).finally(() => client.close());
  const page = await open(run);
  await say(page, 'Are you there?');
  await shows(page, /Your message waits for a worker.*Are you there\?/s);
  await shows(page, 'no worker has picked it up');
  await h.client.temporal.workflow.getHandle(run.id).terminate();
  await shows(page, /Your message was not delivered.*Are you there\?/s);
  await shows(page, 'It cannot be retried, because it was terminated.');
});
