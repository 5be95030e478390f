// Which agents and runs a user reaches, also where an option or a label was left out.
import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { agentTool, defineAgent, ToolError } from '../../src';
import { chatThread } from '../../src/http';
import { scriptedModel } from '../../src/testing';
import { pending, spyTool, useHarness } from '../support/harness';
import { allIn, refused, runPath, serve, tenant } from '../support/http';
import { ask, text, toolResults } from '../support/model-server';

const greeter = (name, tools) =>
  defineAgent({ name, instructions: 'Greet.', model: scriptedModel(() => 'Hello.'), tools });
const calling = (agent) => [agentTool(agent, { description: 'Helps.', needsApproval: true })];
const h = useHarness({ agents: [greeter('front', calling(greeter('payer')))] });
const team = tenant();

const eventsOf = async (user, run) => allIn(await user.fetch(`/api${runPath(run)}/events`));
async function endingOf(user, agent) {
  const { body } = await user.post('/runs', { agent, input: 'Pay me.' });
  return (await eventsOf(user, body)).at(-1).ending;
}

describe("with agents: 'all'", () => {
  beforeAll(() => void h.agents.set('resolved', greeter('resolved', calling(greeter('inner')))));

  test.each(['front', 'resolved'])('%s can be started', async (agent) => {
    expect(await endingOf(serve(h.client)(team.lead), agent)).toMatchObject({ status: 'completed' });
  });

  test.each(['payer', 'resolved > inner', 'inner', 'absent'])('%s cannot, and no other is named', async (agent) => {
    const lead = serve(h.client)(team.lead);
    expect(await endingOf(lead, agent)).toMatchObject({
      code: 'unknown_agent',
      message: `No agent "${agent}" on task queue "${h.taskQueue}".`,
    });
    const chat = lead.chat({ name: agent });
    await chat.sendMessage({ text: 'Pay me.' });
    expect(chat.error.message).toBe('The agent could not finish (unknown_agent).');
  });

  test('a retry does not start a sub-agent either', async () => {
    const lead = serve(h.client)(team.lead);
    const { body } = await lead.post('/runs', { agent: 'payer', input: 'Pay me.' });
    await eventsOf(lead, body);
    await lead.post(`${runPath(body)}/retry`);
    await expect(h.client.get(body.id).result()).rejects.toMatchObject({ code: 'unknown_agent' });
  });
});

test("a context that does not fit shows no user the values that the agent's schema allows", async () => {
  const context = z.object({ user: z.enum(['acme', 'globex']) });
  const agent = h.agent({ context, model: scriptedModel(() => 'Hello.') });
  const chat = serve(h.client)(team.customer).chat(agent);
  await chat.sendMessage({ text: 'Hi.' });
  expect(chat.error.message).toBe('The agent could not finish (invalid_input).');
  const { message } = await endingOf(serve(h.client)(team.lead), agent.name);
  expect(message).toContain('context.user');
  expect(message).not.toMatch(/acme|globex/);
});

test('a sub-agent that is listed itself can be started', async () => {
  const lead = serve(h.client, { agents: ['payer'] })(team.lead);
  expect(await endingOf(lead, 'payer')).toMatchObject({ status: 'completed' });
});

test('a run of an agent that is not listed cannot be retried, and its failure names no agent', async () => {
  const run = await h.start({ name: 'absent' }, 'Go.', { labels: team.labels });
  await expect(run.result()).rejects.toThrow('Registered: front, payer');
  const lead = serve(h.client, { agents: ['front'] })(team.lead);
  expect(JSON.stringify(await eventsOf(lead, run))).not.toContain('payer');
  expect(await lead.post(`${runPath(run)}/retry`)).toMatchObject(refused(403, 'forbidden'));
});

test("a user with no labels has only their chats, and keeps them with labels: 'all'", async () => {
  const as = serve(h.client);
  const run = await h.start({ name: 'front' }, 'Go.', { labels: team.labels });
  const unlabelled = await h.start({ name: 'front' });
  const lead = { id: randomUUID(), isLead: true };
  await as(lead).chat({ name: 'front' }).sendMessage({ text: 'Hi.' });
  for (const labels of [undefined, {}]) {
    const user = as({ ...lead, labels });
    for (const each of [run, unlabelled])
      expect(await user.get(runPath(each))).toMatchObject(refused(404, 'not_found'));
    for (const path of ['/runs', '/inbox', '/approvals', '/outcomes', '/overview', '/overview/budgets'])
      expect(await user.get(path)).toMatchObject(
        refused(403, 'forbidden', { message: expect.stringContaining('no labels') }),
      );
  }
  for (const labels of [undefined, {}, 'all'])
    expect((await as({ ...lead, labels }).get('/agents/front/chat/chat-1')).body.messages).toHaveLength(2);
  for (const each of [run, unlabelled])
    expect((await as({ ...lead, labels: 'all' }).get(runPath(each))).status).toBe(200);
});

test("chatThread gives a chat's thread, under the name that 0.2.0 stored", async () => {
  await serve(h.client)(team.customer).chat({ name: 'front' }, 'c').sendMessage({ text: 'Hi.' });
  expect(await h.client.thread(chatThread(team.customer, 'front', 'c')).messages()).toMatchObject([
    { content: 'Hi.' },
    { content: 'Hello.' },
  ]);
  const stored = (json) => `${createHash('sha256').update(json).digest('hex').slice(0, 32)}/front/c`;
  expect(chatThread({ id: 'a', labels: 'all' }, 'front', 'c')).toBe(stored('["a",{},"thread"]'));
  expect(chatThread({ id: 'a', labels: { t: 'x' } }, 'front', 'c')).toBe(stored('["a",{"t":"x"},"thread"]'));
  expect(() => chatThread({ id: 'a', labels: Promise.resolve({}) }, 'front', 'c')).toThrow('user.labels');
});

test('saying on an approval whether an earlier call happened needs the right to settle', async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new ToolError('timeout', 'No answer.')));
  const model = h.model((request) => (toolResults(request).length < 2 ? ask('pay', { to: 'a' }) : text('Done.')));
  const run = await h.start(h.agent({ model, tools: [pay] }), 'Go.', { labels: team.labels });
  const [approval] = await pending(run);
  const path = `${runPath(run)}/approvals/${approval.id}`;
  const approver = serve(h.client, { authorize: (_, action) => action === 'decide' })(team.lead);
  const happened = { type: 'happened', result: 'Paid.' };
  for (const decision of [happened, { type: 'not_happened' }])
    expect(await approver.post(path, decision)).toMatchObject(refused(403, 'forbidden'));
  expect(await serve(h.client)(team.lead).post(path, happened)).toMatchObject({ status: 200 });
  await run.result();
  expect(pay.calls).toHaveLength(1);
});
