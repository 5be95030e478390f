import { agentTool } from '../../src';
import { eventsOf, spyTool, until, useHarness } from '../support/harness';
import { ask, failure } from '../support/model-server';

const h = useHarness();

test("a sub-agent's outage is among its caller's waits, and ends on a cancel", async () => {
  const child = h.agent({ model: h.model([failure(503, { message: 'Overloaded.' })]) });
  const pay = spyTool('pay', 'write', undefined, { undo: () => {} });
  const model = h.model([ask('pay'), ask(child.name, { task: 'Help.' })]);
  const run = await h.start(h.agent({ model, tools: [pay, agentTool(child, { description: 'Helps.' })] }));

  const wait = await until(async () => (await run.waits())[0]);
  expect(wait).toMatchObject({ type: 'outage', runId: `${run.id}/2.1`, cause: expect.stringContaining('Overloaded') });
  expect(await h.client.get(wait.runId).describe()).toMatchObject({ state: 'waiting', waits: [wait] });

  await run.cancel();
  await expect(run.result()).rejects.toMatchObject({ code: 'cancelled', undo: undefined });
  expect(await run.waits()).toEqual([]);
  expect(await eventsOf(run, 'wait', 'wait_ended')).toMatchObject([{ wait }, { wait, outcome: 'dropped' }]);
});
