import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { money } from '../../src';
import { expectAccessible, press, shows, useConsole } from '../support/console';
import { eventsOf, pending, spyTool, until, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();
const c = useConsole(h);

const cents = z
  .int()
  .positive()
  .meta(money({ currency: 'USD', unit: 'minor' }));
const REFUND = { cents: 24_000 };

function refunding(options = {}, args = REFUND, ofAgent = {}) {
  const preview = (args, { context }) => `Pays ${args.cents / 100} dollars from ${context.till}.`;
  const terms = { needsApproval: true, input: z.object({ cents }), preview, ...options };
  const refund = spyTool('refund', 'write', () => 'Paid.', terms);
  const model = h.model((request) => (toolResults(request).length > 0 ? text('Finished.') : ask('refund', args)));
  return { refund, model, agent: h.agent({ model, tools: [refund], ...ofAgent }) };
}

const problemsOn = (page) => page.locator('.problem').allInnerTexts();
const hasFocus = (page, selector) => page.locator(`${selector}:focus`).waitFor();

test('a sum is typed as money, and is paid only after a second step that no repeated key passes', async () => {
  const { refund, model, agent } = refunding();
  const run = await c.start(agent, 'Go.', { context: { till: 'till 4' } });
  const page = await c.open();
  await shows(page, '$240.00');
  await page.getByRole('button', { name: 'Edit' }).focus();
  await page.keyboard.press('Enter');
  await hasFocus(page, 'input');
  await page.keyboard.press('Enter');
  await shows(page, 'You have changed nothing.');

  const amount = page.getByLabel('Amount');
  await amount.hover();
  await page.mouse.wheel(0, 100);
  expect(await amount.inputValue()).toBe('240.00');
  await amount.fill('1,000');
  await page.keyboard.press('Enter');
  await shows(page, 'A comma can be read in two ways.');
  await amount.fill('$120');
  expect(await problemsOn(page)).toEqual([]);
  await page.keyboard.down('Enter');
  await hasFocus(page, '.review');
  await page.keyboard.press('Tab');
  await page.keyboard.down('Enter');
  await page.keyboard.up('Enter');
  expect(await page.locator('.review').innerText()).toMatch(
    /Was\s+\$240\.00\s+Now\s+\$120\.00\s+Pays 120 dollars from till 4/,
  );
  await expectAccessible(page);
  expect(await run.approvals()).toHaveLength(1);

  await press(page, 'Approve with changes');
  await run.result();
  expect(refund.calls).toEqual([{ cents: 12_000 }]);
  expect(JSON.stringify(model.seen.requests)).not.toContain('x-money');
  await page.getByRole('link', { name: 'Open the run' }).click();
  await shows(page.getByRole('list', { name: 'Conversation' }), '$120.00');
  await shows(page.getByRole('list', { name: 'Still stands' }), '$120.00');
});

test('an error stays with its row and clears when it is mended, and an emptied group is absent', async () => {
  const input = z.object({
    copies: z.array(z.email()),
    ship: z.object({ street: z.string().min(1), floor: z.int() }).optional(),
  });
  const args = { copies: ['a@example.com', 'b@example.com'], ship: { street: 'Quay', floor: 2 } };
  const { refund, agent } = refunding({ input, preview: () => '--- a\n+++ b\n@@ -1 +1 @@\n-old\n+new' }, args);
  const run = await c.start(agent);
  const page = await c.open();
  await press(page, 'Edit');
  expect((await page.locator('.diff').innerText()).trim()).toMatch(/^-old\s+\+new$/);
  await page.getByLabel('Street').clear();
  await press(page, 'Review changes');
  expect(await problemsOn(page)).toEqual(['Fill this in.']);
  await page.getByLabel('Floor').clear();
  expect(await problemsOn(page)).toEqual([]);

  await page.getByRole('textbox', { name: 'Copies 2' }).fill('nobody');
  await press(page, 'Review changes');
  await shows(page, 'This must be an email address.');
  await press(page, 'Remove Copies 1');
  const invalid = page.locator('[aria-invalid=true]');
  expect(await invalid.inputValue()).toBe('nobody');
  await invalid.fill('c@example.com');
  expect(await problemsOn(page)).toEqual([]);
  await press(page, 'Review changes');
  await press(page, 'Approve with changes');
  await run.result();
  expect(refund.calls).toEqual([{ copies: ['c@example.com'] }]);
});

test('a slow second click does not approve the card that has moved under the pointer, and spaces are no reason', async () => {
  const { agent } = refunding();
  await pending(await c.start(agent));
  const second = await c.start(agent);
  const page = await c.open('', {}, { viewport: { width: 1280, height: 1400 } });
  await shows(page, '2 waiting');
  const approve = page.getByRole('button', { name: 'Approve' });
  const { x, y } = await approve.first().boundingBox();
  await approve.first().click({ position: { x: 20, y: 15 } });
  await shows(page, 'Approved by lead');
  await page.getByRole('button', { name: 'Clear 1 finished' }).dispatchEvent('click');
  await until(async () => Math.abs((await approve.boundingBox()).y - y) < 10);
  await sleep(1_000);
  await page.mouse.click(x + 20, y + 15);
  await shows(page, 'nothing was done');

  await press(page, 'Reject');
  await page.getByLabel('Why do you reject it?').fill('   ');
  await press(page, 'Reject');
  await hasFocus(page, 'textarea:invalid');
  expect(await second.approvals()).toHaveLength(1);
  await second.cancel();
});

test('the API refuses blank words and a preview that the agent does not allow, and takes an idle edit for an approval', async () => {
  const { agent } = refunding({}, REFUND, { authorize: ({ args }) => args?.cents !== 666 });
  const run = await c.start(agent);
  const [{ id }] = await pending(run);
  const cookie = `user=${encodeURIComponent(JSON.stringify({ id: 'lead', labels: c.labels }))}`;
  async function statusOf(path, body) {
    const headers = { cookie, 'content-type': 'application/json' };
    return (await fetch(`${c.url}/api/runs/${run.id}/${path}`, { method: 'POST', headers, body: JSON.stringify(body) }))
      .status;
  }
  expect(await statusOf(`approvals/${id}`, { type: 'reject', reason: ' \n' })).toBe(400);
  expect(await statusOf(`approvals/${id}`, { type: 'happened', result: '\u200b ' })).toBe(400);
  expect(await statusOf('messages', { text: '\u200b' })).toBe(400);
  const previews = [1, 666, -1].map((cents) => statusOf(`approvals/${id}/preview`, { args: { cents } }));
  expect(await Promise.all(previews)).toEqual([200, 403, 422]);
  expect(await statusOf(`approvals/${id}`, { type: 'edit', args: REFUND })).toBe(200);
  await run.result();
  expect((await eventsOf(run, 'decision')).map(({ decision }) => decision)).toEqual([{ type: 'approve', by: 'lead' }]);
});
