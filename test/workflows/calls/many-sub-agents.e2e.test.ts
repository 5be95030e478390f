import { randomUUID } from 'node:crypto';
import { agentTool } from '../../../src';
import { eventsOf, historyBytes, spyTool, useHarness } from '../../support/harness';
import { ask, asks, text, toolResults } from '../../support/model-server';

const h = useHarness();
const tasks = (ids) => asks(...ids.map((task) => ['clerk', { task: `${task}` }]));
const upTo = (count) => Array.from({ length: count }, (_, n) => n);

function office(reply, answer = ({ content }) => content) {
  const file = spyTool('file', 'write', ({ id }) => `${id} ${'x'.repeat(4_000)}`, {
    key: ({ id }) => id,
    keyScope: 'run',
  });
  const work = ({ messages }) =>
    messages.length === 2 ? ask('file', { id: messages[1].content }) : text(answer(messages.at(-1)));
  const clerk = agentTool(h.agent({ model: h.model(work), tools: [file] }), { name: 'clerk', description: 'Files.' });
  const model = h.model([reply, text('Done.')]);
  return { file, model, agent: h.agent({ model, tools: [clerk, file], limits: { modelCalls: 100 } }) };
}

test('twice the sub-agents store twice as much', async () => {
  const stored = [];
  for (const count of [6, 12]) {
    const id = randomUUID();
    await h.run(office(tasks(upTo(count)), () => 'Filed.').agent, 'Go.', { id });
    stored.push(await historyBytes(h.client, [id], count + 1));
  }
  expect(stored[1] / stored[0]).toBeLessThan(2.1);
});

test('a reply continues as new between its sub-agents, with its keys, results and events', async () => {
  const calls = [...upTo(11), 0].map((task) => ['clerk', { task: `${task}` }]);
  const reply = asks(...calls, ['file', { id: '1' }], ['nothing']);
  const { agent, model, file } = office(reply, ({ content }) => content.slice(0, 100).padEnd(250_000, '.'));
  const run = await h.start(agent);
  const { executionId } = await run.describe();
  await run.result();

  const { events } = await h.client.temporal.workflow.getHandle(run.id, executionId).fetchHistory();
  expect(events.at(-1).workflowExecutionContinuedAsNewEventAttributes).toBeTruthy();
  expect(events.filter((event) => event.childWorkflowExecutionStartedEventAttributes).length).toBeLessThan(11);
  expect(file.calls).toHaveLength(11);
  expect(model.seen.faults).toEqual([]);
  expect(toolResults(model.seen.requests[1]).map((result) => result.split(' ', 1)[0])).toEqual([
    ...upTo(11).map(String),
    'This',
    'This',
    'Error',
  ]);
  const own = (await eventsOf(run, 'tool')).filter(({ runId }) => runId === run.id);
  expect(own.map(({ callId }) => callId)).toEqual(upTo(14).map((n) => `1.${n + 1}`));
  expect((await run.request(2)).messages).toHaveLength(16);
});
