// Agents from `resolveAgent`, and their sub-agents.
import { randomUUID } from 'node:crypto';
import { agentTool, defineAgent } from '../../src';
import { AgentClient } from '../../src/client';
import { createWorker } from '../../src/worker';
import { pending, spyTool, useHarness } from '../support/harness';
import { ask, text, toolResults } from '../support/model-server';

const h = useHarness();

/** An agent that the worker cannot find by its name. */
const unlisted = (name, model, tools) => defineAgent({ name, instructions: 'Help.', model, tools });
const asTool = (agent) => agentTool(agent, { description: 'Helps.' });
const delegating = (name) => h.model([ask(name, { task: 'Help.' }), text('Done.')]);
const callerOf = (helper) => h.agent({ model: delegating(helper.name), tools: [asTool(helper)] });
const heardBy = ({ models: [model] }) => toolResults(model.seen.requests.at(-1));

test('two resolved agents that each have a sub-agent of one name get their own', async () => {
  const first = callerOf(unlisted('helper', h.model([text('For the first.')])));
  const second = callerOf(unlisted('helper', h.model([text('For the second.')])));
  await h.run(first);
  await h.run(second);
  expect(heardBy(first)).toEqual(['For the first.']);
  expect(heardBy(second)).toEqual(['For the second.']);
});

test('a worker that has never resolved an agent goes on with its nested sub-agent', async () => {
  const pay = spyTool('pay', 'write', () => 'paid', { needsApproval: true });
  const payer = unlisted('payer', h.model([ask('pay'), text('Paid.')]), [pay]);
  const agent = callerOf(unlisted('clerk', delegating('payer'), [asTool(payer)]));
  const taskQueue = `test-${randomUUID()}`;
  const options = { address: h.address, taskQueue, agents: [], resolveAgent: (name) => h.agents.get(name) };
  const onNewWorker = async (work) => (await createWorker(options)).runUntil(work);

  const run = await new AgentClient(h.client.temporal, { taskQueue }).start(agent.name, 'Go.');
  const [approval] = await onNewWorker(() => pending(run));
  expect(approval.agent).toBe(`${agent.name} > clerk > payer`);
  await onNewWorker(async () => (await run.decide(approval.id, { type: 'approve' }), run.result()));
  expect(pay.calls).toHaveLength(1);
});

test('a resolved agent is refused each time if a sub-agent of it has a request rate', async () => {
  const agent = callerOf(unlisted('limited', h.model([text('Helped.')], { requestsPerSecond: 5 })));
  const message = expect.stringMatching(/limited" has a model with requestsPerSecond/);
  const refusal = async () => (await h.start(agent)).result().catch((error) => error);
  expect(await refusal()).toMatchObject({ code: 'agent_code_failed', message });
  expect(await refusal()).toMatchObject({ code: 'agent_code_failed', message });
}, 20_000);
