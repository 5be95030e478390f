import { randomUUID } from 'node:crypto';
import { MockActivityEnvironment } from '@temporalio/testing';
import { agentTool, ToolError } from '../../../src';
import { temporalActivities } from '../../../src/worker/temporal-activities';
import { pending, reset, spyTool, until, useHarness } from '../../support/harness';
import { ask, text, toolResults } from '../../support/model-server';

const h = useHarness();
const delegate = (agent) => agentTool(agent, { name: 'helper', description: 'Helps.' });
const help = ask('helper', { task: 'Help.' });

test("a sub-agent sees only its task, shares the context, and spends from its caller's limits", async () => {
  const look = spyTool('look', 'read', (_, { context }, n) => `${context.tenant} ${n}`);
  const inner = h.model(({ tool_choice }) => (tool_choice !== 'none' ? ask('look') : text('As far as I got.')));
  const outer = h.model([help, text('Done.')]);
  const agent = h.agent({ model: outer, tools: [delegate(h.agent({ model: inner, tools: [look] }))] });
  const result = await h.run(agent, 'A secret plan.', { limits: { modelCalls: 6 }, context: { tenant: 'acme' } });

  expect(result.usage).toMatchObject({ modelCalls: 6, toolCalls: 4, tokens: 360 });
  expect([inner.seen.requests.length, outer.seen.requests.length]).toEqual([4, 2]);
  expect(toolResults(inner.seen.requests[1])).toEqual(['acme 1']);
  expect(JSON.stringify(inner.seen.requests)).not.toContain('secret');
  expect(toolResults(outer.seen.requests[1])[0]).toMatch(/^As far as I got\.\n\[The agent stopped early/);
});

test("a sub-agent's unknown outcome reaches its caller, and holds back a second sub-agent in the inbox", async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new ToolError('timeout', 'No answer.')));
  const helper = h.agent({ model: h.model([ask('pay'), text('Unsure.'), ask('pay'), text('No.')]), tools: [pay] });
  const model = h.model([help, ask('helper', { task: 'Try again.' }), text('Done.')]);
  const run = await h.start(h.agent({ model, tools: [delegate(helper)] }));

  const approval = await until(async () => (await h.client.approvals()).find(({ agent }) => agent === helper.name));
  expect(approval.why).toBe('unknown_outcome');
  await run.decide(approval.id, { type: 'reject' });
  expect((await run.result()).unknownOutcomes).toMatchObject([{ tool: 'pay', runId: expect.stringContaining(run.id) }]);
  expect(pay.calls).toHaveLength(1);
});

test('a cancel reaches the sub-agent, and undoes what it did', async () => {
  const undo = jest.fn();
  const tools = [
    spyTool('book', 'write', () => 'booked', { undo }),
    spyTool('pay', 'write', undefined, { needsApproval: true }),
  ];
  const helper = h.agent({ model: h.model([ask('book'), ask('pay')]), tools });
  const run = await h.start(h.agent({ model: h.model([help]), tools: [delegate(helper)] }));
  const [{ runId }] = await pending(run);
  await run.cancel({ undo: true });

  await expect(run.result()).rejects.toMatchObject({
    code: 'cancelled',
    usage: { modelCalls: 3 },
    undo: { undone: [{ tool: 'book', runId }] },
  });
  await expect(h.client.get(runId).result()).rejects.toMatchObject({ code: 'cancelled' });
  expect(undo).toHaveBeenCalledTimes(1);
});

test('sub-agents nest three deep', async () => {
  const models = [0, 1, 2, 3, 4].map(() => h.model([help, text('Done.')]));
  const top = models.reduceRight(
    (below, model) => h.agent({ model, tools: below ? [delegate(below)] : [] }),
    undefined,
  );
  await h.run(top);
  expect(models.map(({ seen }) => seen.requests.length)).toEqual([2, 2, 2, 2, 0]);
  expect(toolResults(models[3].seen.requests[1])[0]).toContain('only 3 deep');
});

test('after a reset, a sub-agent asks the new execution of its caller about a key', async () => {
  const pay = spyTool('pay', 'write', () => 'paid', { key: () => 1, keyScope: 'run' });
  const byStep = (...replies) => h.model((request) => replies[toolResults(request).length]);
  const inner = byStep(ask('pay'), text('Paid before.'));
  const gate = spyTool('gate', 'read', undefined, { needsApproval: true });
  const tools = [gate, pay, delegate(h.agent({ model: inner, tools: [pay] }))];
  const run = await h.start(h.agent({ model: byStep(ask('gate'), ask('pay'), help, text('Done.')), tools }));
  await pending(run);
  await reset(h.client, run.id);

  await until(async () => {
    for (const { id, runId } of await run.approvals())
      await h.client
        .get(runId)
        .decide(id, { type: 'approve' })
        .catch(() => {});
    return inner.seen.requests.length === 2;
  });
  await run.result();
  expect(toolResults(inner.seen.requests[1])[0]).toMatch(/already done/);
  expect(pay.calls).toHaveLength(1);
});

test('a caller that Temporal has removed is not asked about a key again', async () => {
  const question = { tool: 'pay', key: '1', keyHolders: [{ runId: randomUUID(), execution: randomUUID() }] };
  const activity = new MockActivityEnvironment({}, { client: h.client.temporal });
  await expect(activity.run(temporalActivities['holdfast.askCallers'], question)).rejects.toMatchObject({
    type: 'not_found',
    nonRetryable: true,
  });
});

test("after a sub-agent is reset, its caller's side effects wait for a person", async () => {
  const pay = spyTool('pay', 'write', () => 'paid', { key: () => 1, keyScope: 'run' });
  const tools = [pay, spyTool('mail', 'write', undefined, { needsApproval: true })];
  const helper = h.agent({ model: h.model([ask('pay'), ask('mail'), text('I gave up.')]), tools });
  const run = await h.start(
    h.agent({ model: h.model([help, ask('pay'), text('Done.')]), tools: [pay, delegate(helper)] }),
  );
  const [{ runId: helperId }] = await pending(run);
  await reset(h.client, helperId, (all) => all.find((each) => each.workflowTaskCompletedEventAttributes).eventId);

  const approval = await until(async () => (await run.approvals()).find(({ runId }) => runId === run.id));
  await run.decide(approval.id, { type: 'reject' });
  await run.result();
  expect([approval.why, pay.calls.length]).toEqual(['reset', 1]);
});
