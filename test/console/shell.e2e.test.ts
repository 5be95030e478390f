import { AgentClient } from '../../src/client';
import { createHandler } from '../../src/http';
import { launchBrowser, listen } from '../support/browser';
import { useCli } from '../support/cli';
import { expectAccessible, shows } from '../support/console';
import { pending, spyTool, useHarness } from '../support/harness';
import { startLine } from '../support/line';
import { ask } from '../support/model-server';

const h = useHarness();
const folder = useCli();

let browser;
beforeAll(async () => (browser = await launchBrowser()));
afterAll(() => browser.close());

async function open(url, context = browser) {
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

const allShow = (pages, text) => Promise.all(pages.map((page) => shows(page, text)));
const allRecover = (pages) =>
  Promise.all(pages.map((page) => page.getByText('may be out of date').first().waitFor({ state: 'detached' })));

test('every page says when Temporal or the server hangs, and goes on when they are back', async () => {
  const labels = { tenant: h.taskQueue };
  const long = 'x'.repeat(60);
  const pay = spyTool(long, 'write', undefined, { needsApproval: true });
  const agent = h.agent({ model: h.model([ask(long, { [long]: long })]), tools: [pay] });
  const run = await h.start(agent, `Pay ${long}.`, { labels: { ...labels, customer: long } });
  const [{ id }] = await pending(run);

  const line = await startLine(h.address);
  const client = await AgentClient.connect({ address: line.address, taskQueue: h.taskQueue });
  const authenticate = () => ({ id: `${long}@example.com`, labels });
  const handler = createHandler({ client, agents: 'all', authenticate, authorize: () => true, onError() {} });
  let isHung = false;
  const server = await listen((request) => (isHung ? new Promise(() => {}) : handler(request)));
  try {
    const places = ['', '#/runs', `#/runs/${run.id}`, `#/approvals/${run.id}/${id}`, '#/overview'];
    const pages = await Promise.all(places.map((place) => open(`${server.origin}/${place}`)));
    await allShow(pages.slice(0, -1), `Pay ${long}.`);
    await shows(pages.at(-1), 'Cost');

    line.stall();
    await allShow(pages, 'What you see may be out of date. Temporal, which keeps the runs, does not answer.');
    for (const page of pages.slice(1, 3)) await expectAccessible(page);
    line.cut();
    line.mend();
    await allRecover(pages);

    isHung = true;
    const [inbox] = pages;
    await allShow(pages, 'What you see may be out of date. The server does not answer.');
    await run.cancel();
    isHung = false;
    await shows(inbox, 'Nothing is waiting');
    await Promise.all(pages.map((page) => page.close()));
  } finally {
    await Promise.all([server.close(), client.close()]);
    await line.close();
  }
});

test('after a restart of `serve`, an open page says that a new link was printed, and goes on once that is opened', async () => {
  const home = folder({}, { TEMPORAL_ADDRESS: h.address, HOLDFAST_TASK_QUEUE: h.taskQueue });
  const linkOf = async (command) => (await command.shows(/Console {2}(\S+)\n/))[1];
  const free = await listen(() => new Response());
  await free.close();
  const serve = () => home.start('serve', '--no-worker', '--port', new URL(free.origin).port);

  const first = serve();
  const oldLink = await linkOf(first);
  const context = await browser.newContext();
  const page = await open(`${oldLink}#/nowhere`, context);
  await shows(page, 'No such page');
  await first.kill('SIGTERM');
  await shows(page, 'The server cannot be reached.');

  const second = serve();
  const newLink = await linkOf(second);
  const pages = [page, await open(oldLink, context)];
  await allShow(pages, 'The server prints a new link in its terminal each time it starts.');
  await open(newLink, context);
  await allRecover([page]);
  await shows(pages[1], /waiting/);
  expect(await page.getByRole('alert').count()).toBe(0);
  await second.kill('SIGTERM');
});
