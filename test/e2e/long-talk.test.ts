import { z } from 'zod';
import { waitForEvent } from '../../src';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { ask, asks, text, toolResults } from '../support/model-server';

const h = useHarness();

test('messages and events that are sent through a continue-as-new come once and in order', async () => {
  const page = spyTool('page', 'read', ({ n }) => `Page ${n}. ${'x'.repeat(60_000)}`);
  const paid = waitForEvent({ name: 'await_payment', description: 'Waits.', input: z.object({}), event: () => 'paid' });
  let hasMoved = false;
  const model = h.model((request, index) => {
    if (!request.tools) return text('A summary.');
    if (hasMoved) return toolResults(request).at(-1).includes('cents') ? text('Done.') : ask('await_payment');
    return asks(...[1, 2, 3, 4, 5, 6].map((n) => ['page', { n: index * 10 + n }]));
  });
  const run = await h.start(h.agent({ model, tools: [page, paid], limits: { modelCalls: 200 } }));
  const { executionId } = await run.describe();
  const hasContinued = async () => (await run.describe()).executionId !== executionId;
  await run.emit('paid', { cents: 9 });

  // A message stops the calls that have not begun, so some get to run between two messages.
  const sent = [];
  while (!(await hasContinued())) {
    const calls = page.calls.length;
    await until(async () => page.calls.length >= calls + 12 || hasContinued());
    const message = `m${sent.length}`;
    sent.push(message);
    await run.send(message, { id: message });
  }
  await run.send('m0', { id: 'm0' });
  hasMoved = true;
  await run.result();

  const heard = model.seen.requests.map(({ messages }) =>
    messages.flatMap(({ role, content }) => (role === 'user' && content.match(/^m\d+$/gm)) || []),
  );
  expect(sent.length).toBeGreaterThan(1);
  expect([...new Set(heard.flat())]).toEqual(sent);
  expect(heard.filter((each) => new Set(each).size < each.length)).toEqual([]);
  expect((await eventsOf(run, 'message')).map((each) => each.text)).toEqual(sent);
});
