import { agentTool } from '../../../src';
import { pending, reset, spyTool, useHarness } from '../../support/harness';
import { ask, asks, text } from '../../support/model-server';

const h = useHarness();
const handleOf = (id) => h.client.temporal.workflow.getHandle(id);
const helper = (name, replies, tools) =>
  agentTool(h.agent({ name, model: h.model(replies), tools }), { description: 'Helps.' });
const lastResults = ({ seen }) =>
  seen.requests.at(-1).messages.flatMap(({ role, content }) => (role === 'tool' ? content : []));

/** The workflow task that follows the start of the first sub-agent. */
const whileFirstWorks = (events) =>
  events
    .slice(events.findIndex((each) => each.childWorkflowExecutionStartedEventAttributes))
    .find((each) => each.workflowTaskCompletedEventAttributes).eventId;
const beforeFirstStarts = (events) =>
  events.map((each) => each.startChildWorkflowExecutionInitiatedEventAttributes).find(Boolean)
    .workflowTaskCompletedEventId;

test('after a reset, each call gets the answer and the side effects of its own sub-agent', async () => {
  const book = spyTool('book', 'write', () => 'booked', { needsApproval: true });
  const tools = [helper('flights', [ask('book'), text('A flight.')], [book]), helper('hotels', [text('A hotel.')])];
  const model = h.model([asks(['flights', { task: 'Go.' }], ['hotels', { task: 'Go.' }]), text('Done.')]);
  const run = await h.start(h.agent({ model, tools }));
  await run.decide((await pending(run))[0].id, { type: 'approve' });
  await run.result();

  await reset(h.client, run.id, whileFirstWorks);
  await handleOf(run.id).result();
  expect(model.seen.requests).toHaveLength(3);
  expect(lastResults(model)).toEqual([expect.stringMatching(/^A flight\.\n.*that stand:\n- book/), 'A hotel.']);
  expect(book.calls).toHaveLength(1);
});

test('a sub-agent that is terminated is asked what it did, whatever an earlier one with its id handed back', async () => {
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
  const tools = [helper('payer', [text('Nothing to pay.'), ask('pay')], [pay])];
  const model = h.model([ask('payer', { task: 'Go.' }), text('Done.')]);
  const { runId } = await h.run(h.agent({ model, tools }));
  const { events } = await handleOf(runId).fetchHistory();
  const { signalName, input } = events.map((each) => each.workflowExecutionSignaledEventAttributes).find(Boolean);

  await reset(h.client, runId, beforeFirstStarts);
  const [approval] = await pending(h.client.get(runId));
  const workflowExecution = { workflowId: runId };
  const { workflowService } = h.client.temporal;
  await workflowService.signalWorkflowExecution({ namespace: 'default', workflowExecution, signalName, input });
  await handleOf(approval.runId).terminate();
  await handleOf(runId).result();
  expect(lastResults(model)).toEqual([expect.stringContaining('The agent failed (terminated).')]);
});
