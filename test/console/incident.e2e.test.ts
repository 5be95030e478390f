import { readFileSync } from 'node:fs';
import { ToolError } from '../../src';
import { expectAccessible, press, shows, useConsole } from '../support/console';
import { spyTool, until, useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';

const h = useHarness();
const c = useConsole(h);

const lead = { incidentActions: ['pause', 'unpause', 'list_effects', 'undo_effects'] };
const buttons = (page, name) => page.getByRole('button', { name, exact: true }).count();

test('a lead pauses by keyboard, every page says so, and unpausing can reject the held call', async () => {
  const refund = spyTool('refund', 'write');
  const page = await c.open('#/runs', lead);
  await page.getByRole('button', { name: 'Pause', exact: true }).press('Enter');
  await page.getByLabel('Tool').waitFor();
  await page.keyboard.type('refund');
  await page.getByLabel('Why?').fill('<b>Wrong</b> amounts.');
  await page.keyboard.press('Control+Enter');
  await shows(page, 'No such call is under way.');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');

  const run = await c.start(h.agent({ model: h.model([ask('refund'), text('Sorry.')]), tools: [refund] }));
  const banner = page.getByRole('region', { name: 'Pauses' });
  await page.getByRole('link', { name: 'Overview' }).click();
  await shows(banner, '1 call held');
  expect(await banner.innerText()).toMatch(
    /the tool “refund”, in runs with tenant=.*<b>Wrong<\/b> amounts.*By lead, since .*\d:\d\d/s,
  );
  await expectAccessible(page);

  const reader = await c.open('#/effects');
  await shows(reader, 'Someone else has to unpause it.');
  await shows(reader, 'may not list side effects');
  expect([await buttons(reader, 'Pause'), await buttons(reader, 'Unpause')]).toEqual([0, 0]);

  await press(page, 'Unpause');
  await page.getByLabel('Reject them').check();
  await press(page, 'Unpause now');
  await shows(page, 'The calls that it held are rejected.');
  await press(page, 'Done');
  await banner.waitFor({ state: 'hidden' });
  expect([(await run.result()).status, refund.calls]).toEqual(['completed', []]);
});

test('a label with a blank name or value is refused, and widens neither a pause nor a list', async () => {
  const page = await c.open('#/effects', lead);
  const sent = [];
  page.on(
    'request',
    (request) => (request.method() === 'POST' || request.url().includes('label=')) && sent.push(request.url()),
  );
  async function expectRefused(field) {
    for (const typed of ['plan=', 'plan= ', ' =free', 'plan']) {
      await field.fill(typed);
      await field.press('Enter');
      expect(await field.evaluate(({ validity, title }) => [validity.valid, title])).toEqual([
        false,
        expect.stringContaining('needs a name and a value'),
      ]);
    }
    await field.fill('');
  }
  await expectRefused(page.getByLabel('Label'));
  await press(page, 'Pause');
  await page.getByLabel('Why?').fill('Wrong amounts.');
  await expectRefused(page.getByRole('dialog').getByLabel('Label'));
  expect(sent).toEqual([]);

  const linked = await c.open('#/effects?label=plan%3D%20', lead);
  await shows(linked, 'expected name=value');
  expect(await buttons(linked, 'Undo all that match')).toBe(0);
});

test('side effects are filtered in the URL and exported, and undo reverses only those that it showed', async () => {
  const undone = [];
  function undo({ to }) {
    if (to === 'hotel') throw new ToolError('permission_denied', 'The hotel keeps deposits.');
    if (to === 'bank') throw new ToolError('timeout', 'The bank did not answer.');
    undone.push(to);
  }
  const quota = { by: () => c.labels.tenant, amount: ({ cents }) => cents, max: 1e6, per: '1h' };
  const tools = [spyTool('refund', 'write', () => 'Refunded.', { undo, quota }), spyTool('mail', 'write')];
  async function refund(to, cents) {
    const model = h.model([ask('refund', { to, cents }), ask('mail', { to }), text('Done.')]);
    await (await c.start(h.agent({ model, tools }))).result();
  }
  const listed = (count) =>
    until(async () => {
      const rows = [];
      for await (const row of h.client.sideEffects({ labels: c.labels })) rows.push(row);
      return rows.length === count;
    });
  await Promise.all([refund('ann', 900), refund('hotel', 1_200), refund('bank', 50)]);
  await listed(6);

  const page = await c.open('#/effects', lead, { timezoneId: 'Asia/Kathmandu' });
  await shows(page, 'Runs are kept only for a while');
  expect(await page.locator('.side-effects li').count()).toBe(6);
  await page.getByLabel('From').fill('2020-01-02T05:45');
  await page.getByLabel('Tool').fill('refund');
  await page.keyboard.press('Enter');
  await page.waitForURL(/tool=refund&since=2020-01-02T00%3A00%3A00.000Z$/);
  await page.reload();
  await page.locator('summary', { hasText: 'ann' }).press('Enter');
  await shows(page, 'Idempotency key');
  expect(await page.getByLabel('From').inputValue()).toBe('2020-01-02T05:45');
  await expectAccessible(page);

  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export side effects' }).click();
  const csv = readFileSync(await (await download).path(), 'utf8');
  expect(csv.match(/"(refund|mail)"/g)).toEqual(Array(3).fill('"refund"'));

  await press(page, 'Undo all that match');
  const dialog = page.getByRole('dialog');
  expect(await dialog.locator('tbody').innerText()).toMatch(/^Refund\s+3\s+2,150$/);
  await refund('late', 1);
  await listed(8);
  await press(page, 'Undo 3 side effects');
  await shows(dialog, '1 undone, 1 still standing, 1 not known.');
  const group = (name) => dialog.getByRole('region', { name, exact: true }).innerText();
  expect(await group('Still stands')).toMatch(/1,200.*The hotel keeps deposits/s);
  expect(await group('Not known whether it stands')).toContain('The bank did not answer');
  expect(undone).toEqual(['ann']);
  await expectAccessible(page);
  await press(page, 'Done');
  await shows(page.locator('summary', { hasText: 'ann' }), 'Undone');
});

test('what another run was told is done stands, until the person insists', async () => {
  const undone = [];
  const options = { key: () => c.labels.tenant, keyScope: 'global', undo: ({ to }) => undone.push(to) };
  const tools = [spyTool('refund', 'write', () => 'Refunded.', options)];
  for (let time = 0; time < 2; time++) {
    const model = h.model([ask('refund', { to: 'ann' }), text('Done.')]);
    await (await c.start(h.agent({ model, tools }))).result();
  }
  const page = await c.open('#/effects', lead);
  await page.locator('summary').click();
  await press(page, 'Undo this one');
  await press(page, 'Undo 1 side effect');
  await shows(page, '0 undone, 1 still standing');
  expect(undone).toEqual([]);
  await press(page, 'Also undo what another run was told is done');
  await page.getByRole('button', { name: 'Undo 1 side effect' }).press('Enter');
  await shows(page, '1 undone, 0 still standing');
  expect(undone).toEqual(['ann']);
});
