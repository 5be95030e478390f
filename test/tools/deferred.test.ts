import { randomUUID } from 'node:crypto';
import { useHarness } from '../support/harness';
import { ask, text } from '../support/model-server';
import { spyTool } from '../support/play';

const h = useHarness();
const reports = (count) =>
  Array.from({ length: count }, (_, n) =>
    spyTool(`report_${n}`, 'read', undefined, { deferred: true, description: `Makes report ${n}. `.repeat(20) }),
  );
const offered = ({ tools }) => tools.map((tool) => tool.function.name);

test('a run that only answers sends and stores as much with 500 deferred tools as with five', async () => {
  async function measure(count) {
    const model = h.model([text('Hello.')]);
    const run = await h.start(h.agent({ model, tools: reports(count) }));
    await run.result();
    const { messages, tools } = model.seen.requests[0];
    const { historySize } = await h.client.temporal.workflow.getHandle(run.id).describe();
    return { sent: JSON.stringify([messages, tools]).length, stored: historySize };
  }
  const [few, many] = [await measure(5), await measure(500)];
  expect(many.sent).toBe(few.sent);
  expect(many.stored).toBeLessThan(few.stored * 1.1);
});

test("a found tool is offered in the thread's next turn and in no other run, and each request can be read", async () => {
  const model = h.model([ask('find_tools', { query: 'report_7' }), text('Found.'), ask('report_7'), text('Done.')]);
  const tools = reports(20);
  const agent = h.agent({ model, tools });
  const thread = randomUUID();
  const first = await h.start(agent, 'Find it.', { thread });
  await first.result();
  const second = await h.start(agent, 'Use it.', { thread });
  await second.result();
  await h.run(agent);

  const sent = model.seen.requests.map(offered);
  expect(sent).toEqual([['find_tools'], sent[1], sent[1], sent[1], ['find_tools']]);
  expect(tools[7].calls).toHaveLength(1);
  const rebuilt = await Promise.all([first.request(1), first.request(2), second.request(1), second.request(2)]);
  expect(rebuilt.map((request) => request.tools.map(({ name }) => name))).toEqual(sent.slice(0, 4));
});
