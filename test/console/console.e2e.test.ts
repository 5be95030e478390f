import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execFileSync } from 'node:child_process';
import { buildSync } from 'esbuild';
import { z } from 'zod';
import { agentTool, askUser, ToolError, withFiles } from '../../src';
import { expectAccessible, press, shows, useConsole } from '../support/console';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, completion, failure, text, toolCall, toolResults } from '../support/model-server';

const h = useHarness();
const c = useConsole(h);

const REFUND = { orderId: 'A-42', cents: 9_000 };
const MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>';

/** An agent whose model asks for one refund, and then says "Finished.". */
function refunding(options = {}, args = REFUND, run = () => 'Paid.') {
  const refund = spyTool('refund', 'write', run, { needsApproval: true, ...options });
  const asks = completion({ content: 'It came broken.', tool_calls: [toolCall('refund', args)] }, 'tool_calls');
  const model = h.model((request) => (toolResults(request).length > 0 ? text('Finished.') : asks));
  return { refund, model, agent: h.agent({ model, tools: [refund] }) };
}

const decisionsOf = async (run) => (await eventsOf(run, 'decision')).map(({ decision }) => decision);
const runPage = ({ id }) => `#/runs/${encodeURIComponent(id)}`;

/** The page goes on showing what it has, as one does between two refreshes. */
const freeze = (page) => new Promise((caught) => page.route('**/api/inbox*', caught));

describe('the inbox', () => {
  test('is empty, then shows approvals as they come, oldest first, and a double click approves one', async () => {
    const page = await c.open();
    await shows(page, 'You are all caught up');
    const { refund, agent } = refunding({ preview: () => '@@ -1 +1 @@\n-paid\n+refunded' });
    const first = await c.start(agent, 'My vase is broken.', { labels: { customer: 'C-7' } });
    await pending(first);
    const second = await c.start(agent, 'So is my bowl.');
    await shows(page, '2 waiting');

    const cards = page.getByRole('article');
    const facts =
      /6 days left.*wants to run “Refund”.*\+refunded.*Order id\s*A-42.*C-7.*My vase is broken.*It came broken/s;
    expect(await cards.allInnerTexts()).toEqual([expect.stringMatching(facts), expect.stringContaining('bowl')]);
    await expectAccessible(page);

    await cards.first().getByRole('button', { name: 'Approve' }).dblclick();
    await shows(cards.first(), 'Approved by lead.');
    await first.result();
    expect(refund.calls).toEqual([REFUND]);
    expect(await decisionsOf(first)).toEqual([{ type: 'approve', by: 'lead' }]);
    expect(await second.approvals()).toHaveLength(1);

    await second.cancel();
    await shows(cards.last(), 'Withdrawn');
    await press(page, 'Clear 2 finished');
    await cards.first().waitFor({ state: 'detached' });
  });

  test('shows a key that another tenant has used as a possible repeat, with what to check', async () => {
    const key = randomUUID();
    const { refund, agent } = refunding({ needsApproval: false, key: () => key });
    await h.run(agent, 'Go.', { labels: { tenant: 'another' } });
    const run = await c.start(agent, 'My vase is broken.');
    const page = await c.open();
    await shows(page, 'Possible repeat');
    await shows(page, 'Check in your own records');
    await press(page, 'Run it anyway');
    await run.result();
    expect(refund.calls).toEqual([REFUND, REFUND]);
  });

  test("edits in a form made from the tool's schema, with each error beside its field", async () => {
    const input = z.object({
      orderId: z.string().startsWith('A-', 'Order numbers begin with A-'),
      cents: z.int().max(10_000).describe('The amount'),
      kind: z.enum(['damaged', 'goodwill']),
      notify: z.boolean(),
      note: z.string().optional(),
      letter: z.string(),
      items: z.array(z.object({ sku: z.string().min(2, 'A SKU is longer') })),
      extra: z.record(z.string(), z.number()),
    });
    const rest = { letter: 'Dear customer,\r\nsorry.', extra: { tax: 1 } };
    const args = {
      ...REFUND,
      ...rest,
      kind: 'damaged',
      notify: true,
      note: 'x',
      items: [{ sku: 'aa' }, { sku: 'bb' }],
    };
    const { refund, agent } = refunding({ input, preview: () => 'Pays $90.' }, args);
    const run = await c.start(agent);
    const page = await c.open('/');
    await press(page, 'Edit');
    const notesOf = async (label) => {
      const field = page.getByLabel(label).and(page.locator('[aria-invalid=true]'));
      return page.locator(`[id="${await field.getAttribute('aria-describedby')}"]`).innerText();
    };

    await page.getByLabel('Cents').fill('20000');
    await press(page, 'Review changes');
    expect(await notesOf('Cents')).toMatch(/at most 10000.*The amount/s);

    await page.getByLabel('Cents').fill('4500');
    await page.getByLabel('Order id').fill('B-42');
    await press(page, 'Remove Items 1');
    await press(page, 'Add to items');
    await page.getByLabel('Sku').last().fill('c');
    await press(page, 'Review changes');
    expect(await notesOf('Order id')).toBe('Order numbers begin with A-');
    expect(await notesOf('Sku')).toBe('A SKU is longer');
    await expectAccessible(page);

    await page.getByLabel('Order id').fill('A-43');
    await page.getByLabel('Sku').last().fill('cc');
    await page.getByLabel('Kind').selectOption('goodwill');
    await page.getByLabel('Notify').selectOption('No');
    await page.getByLabel('Note').clear();
    await press(page, 'Review changes');
    await press(page, 'Approve with changes');
    await shows(page, 'Approved with changes by lead.');
    expect(await page.getByRole('article').innerText()).not.toMatch(/\$90|\b9000\b/);
    await run.result();
    const items = [{ sku: 'bb' }, { sku: 'cc' }];
    expect(refund.calls).toEqual([{ ...rest, orderId: 'A-43', cents: 4_500, kind: 'goodwill', notify: false, items }]);
  });

  test("rejects with a reason by keyboard alone, from the approval's link, which then says what happened", async () => {
    const { refund, model, agent } = refunding();
    const run = await c.start(agent, 'Go.', { id: `ticket/7 #?% ${c.labels.tenant}` });
    const [{ runId, id }] = await pending(run);
    const page = await c.open(`/#/approvals/${encodeURIComponent(runId)}/${id}`);
    await shows(page, 'wants to run');
    await until(async () => {
      await page.keyboard.press('Tab');
      return (await page.evaluate('document.activeElement.textContent')) === 'Reject';
    });
    await page.keyboard.press('Enter');
    await page.locator('textarea:focus').waitFor();
    await page.keyboard.type('Past the 30 days');
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await shows(page.locator('article :focus'), 'Rejected by lead: “Past the 30 days”');
    await run.result();
    expect(refund.calls).toEqual([]);
    expect(toolResults(model.seen.requests.at(-1))[0]).toContain('Past the 30 days');

    await page.reload();
    await shows(page, 'Rejected by lead: “Past the 30 days”');
    await expectAccessible(page);
  });

  test('a stale card changes nothing, and says who decided', async () => {
    const { refund, agent } = refunding();
    const run = await c.start(agent);
    const page = await c.open();
    await shows(page, 'wants to run');
    await freeze(page);
    await run.decide((await pending(run))[0].id, { type: 'reject', by: 'colleague', reason: 'Fraud' });
    await press(page, 'Approve');
    await shows(page, 'your answer changed nothing. Rejected by colleague: “Fraud”');
    await run.result();
    expect(refund.calls).toEqual([]);
  });

  test('a decision whose answer was lost is sent again, and counts once', async () => {
    const { refund, agent } = refunding();
    const run = await c.start(agent);
    const page = await c.open();
    await shows(page, 'wants to run');
    await freeze(page);
    await page.route('**/approvals/*', (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await press(page, 'Approve');
    await shows(page, 'It may or may not have gone through.');
    await run.result();
    await press(page, 'Approve');
    await shows(page, /^Approved by lead\.$/);
    expect(refund.calls).toEqual([REFUND]);
  });

  test('an approval of two people shows who has approved, and large arguments whole', async () => {
    const args = { letter: `${'word '.repeat(3_000)}THE END` };
    const { refund, agent } = refunding({ needsApproval: { approvers: 2 } }, args);
    const run = await c.start(agent);
    const page = await c.open();
    await shows(page, 'THE END');
    await press(page, 'Approve');
    await shows(page, 'You have approved. It still needs someone else.');
    const other = await c.open('', { id: 'finance' });
    await shows(other, 'lead (1 of 2 people)');
    await press(other, 'Approve');
    await shows(page, 'Approved by lead and finance.');
    await run.result();
    expect(refund.calls).toEqual([args]);
  });

  test('answers a question, and a late answer does not reach the run', async () => {
    const model = h.model([ask('ask_user', { question: 'Which order?' }), ask('ask_user', { question: 'Why?' })]);
    const run = await c.start(h.agent({ model, tools: [askUser()] }));
    const [page, late] = [await c.open(), await c.open('', { id: 'colleague' })];
    await late.getByLabel('Your answer').fill('Order 2');
    await freeze(late);
    const watcher = await c.open();
    const heightOfCard = async () => (await watcher.getByRole('article').first().boundingBox()).height;
    const height = await heightOfCard();
    await page.getByLabel('Your answer').fill('Order 1');
    await press(page, 'Send answer');
    await shows(page, 'You answered: “Order 1”');
    await shows(page, 'Why?');
    await shows(watcher, 'It was answered elsewhere');
    expect(await heightOfCard()).toBeCloseTo(height, 0);
    await press(late, 'Send answer');
    await shows(late, 'your answer changed nothing');
    expect(await eventsOf(run, 'message')).toMatchObject([{ text: 'Order 1' }]);
    await run.cancel();
  });

  test('settles an unknown outcome', async () => {
    const { agent } = refunding({ needsApproval: false }, REFUND, () => {
      throw new ToolError('timeout', 'The bank did not answer.');
    });
    await (await c.start(agent)).result();
    const page = await c.open();
    await shows(page, 'Did “Refund” go through?');
    const [outcome] = await h.client.unknownOutcomes({ labels: c.labels });
    await press(page, 'It happened');
    await page.getByLabel('What was the result?').fill('Receipt 9');
    await expectAccessible(page);
    await press(page, 'Confirm');
    await shows(page, 'lead found that it happened.');
    await expect(h.client.settle(outcome, { type: 'not_happened' })).rejects.toMatchObject({
      settlement: { type: 'happened', result: 'Receipt 9', by: 'lead' },
    });
  });

  test('says when the user may only read, may not read, is signed out or is cut off', async () => {
    const run = await c.start(refunding().agent);
    const reader = await c.open('', { may: ['read'] });
    await shows(reader, 'someone else has to answer it');
    await reader.context().setOffline(true);
    await shows(reader, 'What you see may be out of date. The server cannot be reached.');
    await reader.context().setOffline(false);
    await reader.getByRole('alert').waitFor({ state: 'detached' });
    await shows(await c.open('', { may: ['chat'] }), 'No access');
    await shows(await c.open('', null), 'You are not signed in.');
    await shows(await c.open(runPage(run), { labels: { tenant: 'another' } }), 'There is no such run.');
    await run.cancel();
  });
});

describe('runs', () => {
  test('are filtered by state, agent and label, and a failed one is retried', async () => {
    const agent = h.agent({ model: h.model([failure(401), text('Back again.')]) });
    const failed = await c.start(agent, 'The failed one.', { labels: { desk: 'north' } });
    await failed.result().catch(() => {});
    await (await c.start(h.agent({ model: h.model([text('Fine.')]) }), 'The good one.')).result();
    const page = await c.open('#/runs');
    const lists = (...tasks) =>
      until(async () => String(await page.locator('.runs .task').allInnerTexts()) === String(tasks));
    await lists('The good one.', 'The failed one.');
    await expectAccessible(page);

    await page.getByLabel('State').selectOption('Completed');
    await lists('The good one.');
    await page.getByLabel('Agent').fill(agent.name);
    await press(page, 'Filter');
    await shows(page, 'No run matches');
    await page.getByRole('link', { name: 'Show all runs' }).click();
    await lists('The good one.', 'The failed one.');
    await page.getByLabel('Label').fill('desk=north');
    await page.keyboard.press('Enter');
    await lists('The failed one.');

    await page.getByRole('link', { name: 'The failed one.' }).click();
    await shows(page, 'The run failed.');
    await press(page, 'Retry');
    await press(page, 'Retry the run');
    await shows(page, 'Back again.');
    await shows(page, 'The run is complete.');
    expect(await failed.result()).toMatchObject({ output: 'Back again.' });
  });

  test('one is started with a file, read live with its text as text, spoken to and cancelled', async () => {
    const look = spyTool('look', 'read', () => withFiles(MARKUP, [{ name: 'page.html', data: MARKUP }]));
    const pay = spyTool('pay', 'write', undefined, { needsApproval: true, preview: () => MARKUP });
    const says = completion({ content: MARKUP, tool_calls: [toolCall('look')] }, 'tool_calls');
    const model = h.model([says, ask('pay', { to: 'a\u202eb' })], { price: { input: 1_000, output: 5_000 } });
    const agent = h.agent({ model, tools: [look, pay] });
    const page = await c.open('#/runs');
    await press(page, 'New run');
    await page.getByRole('dialog').getByLabel('Agent').fill(agent.name);
    await page.getByLabel('What should it do?').fill('Pay the invoice.');
    await page
      .getByLabel('Attach files')
      .setInputFiles({ name: 'invoice.txt', mimeType: '', buffer: Buffer.from('Due: 7') });
    await press(page, 'Start');

    await shows(page.getByRole('article'), 'a⟨U+202E⟩b');
    await shows(page.getByRole('complementary'), '$0.20');
    expect(JSON.stringify(model.seen.requests[0].messages)).toContain('Due: 7');
    await page.locator('summary', { hasText: 'Look' }).click();
    await until(async () => (await page.getByText(MARKUP).count()) === 3);
    expect(await page.locator('main img, main script').count()).toBe(0);
    const [saved] = await Promise.all([page.waitForEvent('download'), page.getByText('page.html').click()]);
    expect(readFileSync(await saved.path(), 'utf8')).toBe(MARKUP);
    expect(await page.getByText('Inspect in the Temporal UI').getAttribute('href')).toContain('/workflows/run-');
    await expectAccessible(page);

    await page.getByText('What the model saw').last().click();
    await shows(page.getByRole('dialog'), 'Do the task.');
    await expectAccessible(page);
    await page.keyboard.press('Escape');

    await page.getByLabel('Send a message').fill('Pay only half.');
    await press(page, 'Send');
    await shows(page.getByRole('list', { name: 'Conversation' }), 'Pay only half.');
    await press(page, 'Cancel run');
    await press(page, 'Cancel the run');
    await shows(page, 'Pay · Withdrawn. The run was cancelled.');
    await shows(page, /^The run was cancelled\.$/);
    expect(pay.calls).toEqual([]);
  });
});

test("the overview counts the tenant's endings, cost, tool failures and budgets, and a sub-agent's cost once", async () => {
  const price = { input: 1_000, output: 5_000 };
  const broken = spyTool('lookup', 'read', () => {
    throw new ToolError('not_found', 'No such order.');
  });
  const helper = h.agent({ model: h.model([ask('lookup'), text('None.')], { price }), tools: [broken] });
  const { tenant } = c.labels;
  const agent = h.agent({
    model: h.model([ask('helper', { task: 'Look.' }), text('Done.'), failure(401)], { price }),
    tools: [agentTool(helper, { name: 'helper', description: 'Looks.' })],
    budget: { by: () => tenant, costUsd: 100, per: 'month' },
  });
  await (await c.start(agent)).result();
  await (await c.start(agent)).result().catch(() => {});
  await h.run(helper, 'Of no tenant.');

  const page = await c.open('#/overview', { budgets: [tenant] });
  await until(async () => {
    await page.reload();
    return /Runs\s+3\s+Completed\s+2\s+Failed\s+1\s+Cost\s+\$0\.40/.test(await page.locator('.figures').innerText());
  });
  await shows(page, '$0.40 used');
  await shows(page, '1 call');
  expect(await page.getByRole('img').count()).toBe(3);
  await page.getByLabel('Period').selectOption('Last 7 days');
  await page.getByText('Show as a table').first().click();
  expect(await page.getByRole('table').getByRole('row').count()).toBe(1 + 7);
  await expectAccessible(page);
  await shows(await c.open('#/overview'), 'No budget that you can see is in use.');
});

test('the page is still served when a bundler has moved the code away from its package', () => {
  const folder = mkdtempSync(join(tmpdir(), 'holdfast-bundle-'));
  try {
    const contents = `require('./dist/http/console').consolePage().text().then(console.log)`;
    const outfile = join(folder, 'server.js');
    buildSync({ stdin: { contents, resolveDir: join(__dirname, '../..') }, bundle: true, platform: 'node', outfile });
    expect(execFileSync(process.execPath, [outfile], { encoding: 'utf8' })).toContain('You are all caught up');
  } finally {
    rmSync(folder, { recursive: true });
  }
});
