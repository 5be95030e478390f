import { randomUUID } from 'node:crypto';
import { agentTool, askUser } from '../../src';
import { Tally } from '../../src/cli/render/tally';
import { expectAccessible, press, shows, useConsole } from '../support/console';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { serve } from '../support/http';
import { ask, text } from '../support/model-server';

const h = useHarness();
const c = useConsole(h);

/** Each model call costs $0.10. */
const price = { input: 1_000, output: 5_000 };

const talker = (options = {}) => h.agent({ model: h.model(() => text('Done.'), { price }), ...options });
const api = (user = {}) => serve(h.client)({ id: 'lead', isLead: true, labels: c.labels, ...user });
const listedAs = (...states) =>
  until(async () => String((await api().get('/runs')).body.items.map(({ state }) => state)) === String(states));
const tasksOn = (page) => page.locator('.runs .task').allInnerTexts();

afterEach(() => jest.restoreAllMocks());

test('cost includes an open run and its sub-agent, as the report does, and the page refreshes', async () => {
  const pay = spyTool('pay', 'write', () => 'Paid.', { needsApproval: true });
  const helper = h.agent({ model: h.model([ask('pay'), text('Paid.')], { price }), tools: [pay] });
  const model = h.model([ask('helper', { task: 'Pay it.' }), text('Done.')], { price });
  const tools = [agentTool(helper, { name: 'helper', description: 'Pays.' })];
  const run = await c.start(h.agent({ model, tools }), 'Settle the bill.');
  await pending(run);
  await until(async () => (await api().get('/runs?state=waiting')).body.items.some((each) => each.isSubAgent));

  const page = await c.open('#/runs', {}, { timezoneId: 'Asia/Kathmandu' });
  await shows(page, 'Sub-agent');
  expect(await page.locator('.runs li', { hasText: 'Sub-agent' }).locator('.task').allInnerTexts()).toEqual([
    'Pay it.',
  ]);

  await page.clock.install();
  const asked = page.waitForRequest(/api\/overview\?/);
  await page.getByRole('link', { name: 'Overview' }).click();
  expect(new URL((await asked).url()).searchParams.get('since')).toMatch(/T18:15:00.000Z$/);
  await page.getByLabel('Period').selectOption('Last 24 hours');
  await page.waitForURL(/period=day/);
  await shows(page, /^As of /);
  expect(await page.locator('.figures').innerText()).toMatch(/Runs\s+2\s.*Cost\s+\$0\.20/s);
  const tally = new Tally();
  for await (const each of h.client.list({ labels: c.labels })) tally.add(each, await h.client.get(each.id).totals());
  expect(tally.report.costByAgent.reduce((sum, { costUsd }) => sum + costUsd, 0)).toBeCloseTo(0.2);

  const again = page.waitForRequest(/api\/overview\?/);
  await page.clock.fastForward(30_000);
  await again;
});

test('many readers of the overview share one listing, and each sees only their own runs', async () => {
  await (await c.start(talker())).result();
  await listedAs('completed');
  const as = serve(h.client);
  const listings = jest.spyOn(h.client.temporal.workflowService, 'listWorkflowExecutions');
  const query = `?since=${new Date(Date.now() - 3_000_000).toISOString()}`;
  const read = (labels, path = '/overview') => as({ id: randomUUID(), isLead: true, labels }).get(path + query);

  expect((await read(c.labels)).body.times[0].completed).toBe(1);
  const ofOne = listings.mock.calls.length;
  await Promise.all(Array.from({ length: 20 }, () => [read(c.labels), read(c.labels, '/overview/failures')]).flat());
  expect(ofOne).toBeGreaterThan(0);
  expect(listings).toHaveBeenCalledTimes(ofOne);
  expect((await read({ tenant: randomUUID() })).body.times[0].completed).toBe(0);
});

test('a budget says what is used, reserved and left, and no label names one', async () => {
  const { tenant } = c.labels;
  const budget = { by: () => tenant, costUsd: 100, per: 'month' as const };
  await (await c.start(talker({ budget }))).result();
  let answer;
  const look = spyTool('look', 'read', () => new Promise((resolve) => (answer = resolve)));
  const model = h.model([ask('look'), text('Seen.')], { price });
  const open = await c.start(h.agent({ model, tools: [look], budget }));
  await until(() => answer);
  const [{ used, reserved, left }] = await h.client.budgets(tenant);
  expect(reserved).toBeGreaterThan(0);
  expect(used - reserved).toBeCloseTo(0.1);

  const page = await c.open('#/overview', { labels: 'all' });
  await shows(page, 'Name the customer or team');
  await page.getByLabel('Budget of').fill(tenant);
  await press(page, 'Show');
  for (const words of ['$0.10 used', `$${reserved.toFixed(2)} reserved`, `$${left.toFixed(2)} left`])
    await shows(page, words);
  await expectAccessible(page);
  for (const user of [{}, { budgets: ['other'] }, { labels: 'all', budgets: [] }])
    expect((await api(user).get(`/overview/budgets?by=${tenant}`)).body).toEqual({ items: [], seesAny: false });
  answer('Here.');
  await open.result();
});

test("a search finds ids and words within the user's labels, in pages, and says how far back it looked", async () => {
  const agent = talker();
  const vase = await c.start(agent, 'The vase from Zürich is broken.');
  await vase.result();
  await (await c.start(agent, "My bowl's BROKEN, 100%.")).result();
  const foreign = await h.start(agent, 'A broken vase.', { labels: { tenant: randomUUID() } });
  await foreign.result();
  await listedAs('completed', 'completed');
  const search = async (words, more = '') => (await api().get(`/runs?search=${encodeURIComponent(words)}${more}`)).body;
  const count = async (words, more = '') => (await search(words, more)).items.length;

  expect([await count(vase.id), await count(vase.id.slice(-8)), await count("'s 100%")]).toEqual([1, 1, 1]);
  expect([await count(foreign.id), await count(vase.id, '&state=failed'), await count('.*')]).toEqual([0, 0, 0]);
  const { next } = await search('broken', '&limit=1');
  expect(await search('broken', `&limit=1&after=${next}`)).toEqual({
    items: [expect.objectContaining({ id: vase.id })],
    searched: { runs: 2, since: (await vase.describe()).startedAt.toISOString(), partial: false },
  });

  const page = await c.open('#/runs');
  await page.getByLabel('Search').fill('broken zurich');
  await page.keyboard.press('Enter');
  await shows(page, /Searched 2 runs, back to /);
  expect(await tasksOn(page)).toEqual(['The vase from Zürich is broken.']);
});

test('going back keeps the filter, the place and half-written text, but not text that was sent', async () => {
  const pay = spyTool('pay', 'write', () => 'Paid.', { needsApproval: true });
  const run = await c.start(h.agent({ model: h.model(() => ask('pay')), tools: [pay] }), 'Order 0');
  const agent = talker();
  for (const n of [1, 2, 3, 4]) await (await c.start(agent, `Order ${n}`)).result();
  await listedAs('completed', 'completed', 'completed', 'completed', 'waiting');
  const page = await c.open('#/runs?search=order', {}, { viewport: { width: 320, height: 400 } });
  const row = page.getByRole('link', { name: 'Order 0' });
  await row.scrollIntoViewIfNeeded();
  const place = await page.evaluate('scrollY');
  expect(place).toBeGreaterThan(100);
  async function expectListAsLeft() {
    await row.waitFor();
    await until(async () => (await page.evaluate('scrollY')) === place);
    expect(await page.getByLabel('Search').inputValue()).toBe('order');
  }
  const message = page.getByLabel('Send a message');

  await row.click();
  await message.fill('Please also');
  await page.goBack();
  await expectListAsLeft();
  await page.goForward();
  expect(await message.inputValue()).toBe('Please also');

  await press(page, 'Send');
  await until(async () => (await message.inputValue()) === '');
  await page.locator('a.back').click();
  await expectListAsLeft();
  await row.click();
  expect(await message.inputValue()).toBe('');
  await run.cancel();
});

test('a half-written answer and reason are still in the inbox after a look at the runs', async () => {
  const model = h.model([ask('ask_user', { question: 'Which?' })]);
  const run = await c.start(h.agent({ model, tools: [askUser()] }));
  const pay = spyTool('pay', 'write', () => 'Paid.', { needsApproval: true });
  const paying = await c.start(h.agent({ model: h.model([ask('pay')]), tools: [pay] }));
  const page = await c.open();
  await press(page, 'Reject');
  await page.getByLabel('Why do you reject it?').fill('Too much');
  await page.getByLabel('Your answer').fill('The blue');
  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByLabel('Search').waitFor();
  await page.goBack();
  expect(await page.getByLabel('Your answer').inputValue()).toBe('The blue');
  await press(page, 'Reject');
  expect(await page.getByLabel('Why do you reject it?').inputValue()).toBe('Too much');
  await Promise.all([run.cancel(), paying.cancel()]);
});
