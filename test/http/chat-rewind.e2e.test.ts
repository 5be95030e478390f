// Edits and regenerate(), with the AI SDK's own client.
import { z } from 'zod';
import { agentTool, askUser } from '../../src';
import { chatThread, digestOf } from '../../src/http/user';
import { chatSdk } from '../support/chat-sdk';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { serve, tenant } from '../support/http';
import { ask, failure, text } from '../support/model-server';

const h = useHarness();
let customer;
beforeEach(() => (customer = serve(h.client)(tenant().customer)));

const textOf = ({ parts }) => parts.flatMap((part) => part.text ?? []).join('|');
const pathOf = (agent) => `/agents/${agent.name}/chat/chat-1`;
const history = async (agent) => (await customer.get(pathOf(agent))).body.messages;
const reload = async (agent) => customer.chat(agent, 'chat-1', await history(agent));
const runOf = (chat) => h.client.get(chat.lastMessage.metadata.runId);
const edit = (chat, index, words) => chat.sendMessage({ text: words, messageId: chat.messages[index].id });
const prompts = ({ seen }) =>
  seen.requests
    .at(-1)
    .messages.slice(1)
    .map(({ content }) => content);
const payTool = (options) =>
  spyTool('pay', 'write', () => 'receipt 7', { input: z.object({ n: z.int() }), ...options });

function echo() {
  const model = h.model(({ messages }) => text(`Re ${messages.at(-1).content} ${model.seen.requests.length}`));
  return { model, agent: h.agent({ model }) };
}

async function expectShown(chat, agent, expected) {
  expect(chat.error).toBeUndefined();
  expect([chat.messages.map(textOf), (await history(agent)).map(textOf)]).toEqual([expected, expected]);
}

test('an edit drops the later turns, for the model, a reload and the turns that follow', async () => {
  const { model, agent } = echo();
  const chat = customer.chat(agent);
  for (const words of ['a', 'b', 'c']) await chat.sendMessage({ text: words });
  await edit(chat, 2, 'B');
  expect(prompts(model)).toEqual(['a', 'Re a 1', 'B']);
  expect((await runOf(chat).request(1)).messages.map(({ content }) => content)).toEqual(['a', 'Re a 1', 'B']);
  await chat.sendMessage({ text: 'd' });
  expect(prompts(model)).toEqual(['a', 'Re a 1', 'B', 'Re B 4', 'd']);
  await expectShown(chat, agent, ['a', 'Re a 1', 'B', 'Re B 4', 'd', 'Re d 5']);

  const pages = [];
  for (let after = ''; after !== undefined;) {
    const { messages, next } = (await customer.get(`${pathOf(agent)}?limit=1${after && `&after=${after}`}`)).body;
    pages.push(textOf(messages[0]));
    after = next;
  }
  expect(pages).toEqual(['d', 'B', 'a']);

  const reloaded = await reload(agent);
  await edit(reloaded, 2, 'b');
  await expectShown(reloaded, agent, ['a', 'Re a 1', 'b', 'Re b 6']);
  await edit(chat, 0, 'A');
  expect(prompts(model)).toEqual(['A']);
  await expectShown(chat, agent, ['A', 'Re A 7']);

  await edit(reloaded, 2, 'gone');
  expect(JSON.parse(reloaded.error.message).error).toMatchObject({ code: 'not_found' });
});

test('a message whose file alone has changed is answered anew, and two copies of that request act once', async () => {
  const model = h.model(() => text('Read.'));
  const agent = h.agent({ model });
  async function post(content) {
    const file = { type: 'file', mediaType: 'text/plain', url: `data:text/plain;base64,${btoa(content)}` };
    const messages = [{ id: 'm1', role: 'user', parts: [file, { type: 'text', text: 'Read it.' }] }];
    const init = { headers: { 'content-type': 'application/json' }, body: JSON.stringify({ id: 'chat-1', messages }) };
    const response = await customer.fetch(`/api/agents/${agent.name}/chat`, { method: 'POST', ...init });
    expect(await response.text()).toContain('Read.');
  }
  await post('walnut');
  await Promise.all([post('almond'), post('almond')]);
  await post('almond');
  expect(model.seen.requests).toHaveLength(2);
  expect(JSON.stringify(prompts(model))).toContain('almond');
  expect(JSON.stringify(prompts(model))).not.toContain('walnut');
});

test('regenerate gives a new reply each time, also to an earlier message and after a reload', async () => {
  const { model, agent } = echo();
  const chat = customer.chat(agent);
  for (const words of ['a', 'a']) await chat.sendMessage({ text: words });
  await chat.regenerate();
  await chat.regenerate();
  expect(prompts(model)).toEqual(['a', 'Re a 1', 'a']);
  await expectShown(chat, agent, ['a', 'Re a 1', 'a', 'Re a 4']);
  const reloaded = await reload(agent);
  await reloaded.regenerate({ messageId: reloaded.messages[1].id });
  await expectShown(reloaded, agent, ['a', 'Re a 5']);
});

test.each([6, 7])('AI SDK %i edits and regenerates through HoldfastChatTransport', async (version) => {
  const sdk = chatSdk(version);
  const { model, agent } = echo();
  const chat = customer.chat(agent, 'chat-1', [], { sdk, Transport: sdk.HoldfastChatTransport });
  for (const words of ['a', 'b']) await chat.sendMessage({ text: words });
  await edit(chat, 0, 'a');
  await expectShown(chat, agent, ['a', 'Re a 3']);
  await chat.regenerate();
  await expectShown(chat, agent, ['a', 'Re a 4']);
  expect(prompts(model)).toEqual(['a']);
});

test('what a dropped turn did is told to the model and not done again, however often it is regenerated', async () => {
  const pay = payTool();
  const model = h.model(({ messages }) => (messages.at(-1).role === 'tool' ? text('Paid.') : ask('pay', { n: 1 })));
  const chat = customer.chat(h.agent({ model, tools: [pay] }));
  await chat.sendMessage({ text: 'Pay.' });
  for (let times = 0; times < 2; times++) {
    await chat.regenerate();
    const [notice, , task, , result] = prompts(model);
    expect(notice).toMatch(/^⟦Holdfast⟧ .*still stand:\n- pay {"n":1}\nDo not repeat/);
    expect([task, result]).toEqual(['Pay.', expect.stringMatching(/already done.*\nreceipt 7/)]);
  }
  expect([textOf(chat.lastMessage), pay.calls.length]).toEqual(['Paid.', 1]);

  await chat.sendMessage({ text: 'Once more.' });
  expect(pay.calls).toHaveLength(2);
});

test('a message that release 0.2.0 took does not act again when it is sent again or regenerated', async () => {
  const pay = payTool();
  const model = h.model(({ messages }) => (messages.at(-1).role === 'tool' ? text('Paid.') : ask('pay', { n: 1 })));
  const agent = h.agent({ model, tools: [pay] });
  const user = tenant().customer;
  const thread = chatThread(user, agent.name, 'chat-1');
  await h.run(agent, 'Pay.', { id: `chat-${digestOf(user, thread, 'm1', 'Pay.')}`, thread, labels: user.labels });

  const chat = serve(h.client)(user).chat(agent);
  await chat.sendMessage({ id: 'm1', role: 'user', parts: [{ type: 'text', text: 'Pay.' }] });
  expect([textOf(chat.lastMessage), model.seen.requests.length]).toEqual(['Paid.', 2]);
  await chat.regenerate();
  expect([textOf(chat.lastMessage), model.seen.requests.length, pay.calls.length]).toEqual(['Paid.', 4, 1]);
});

test('the same tool with other arguments waits for a person, also in a sub-agent', async () => {
  const pay = payTool();
  const helper = h.agent({
    model: h.model([ask('pay', { n: 1 }), text('Ok.'), ask('pay', { n: 2 }), text('Ok.')]),
    tools: [pay],
  });
  const delegate = ask('helper', { task: 'Pay.' });
  const model = h.model([delegate, text('Paid.'), delegate, text('Paid too.')]);
  const chat = customer.chat(h.agent({ model, tools: [agentTool(helper, { name: 'helper', description: 'Pays.' })] }));
  await chat.sendMessage({ text: 'Pay.' });
  const edited = edit(chat, 0, 'Pay, please.');
  await until(() => chat.lastMessage.metadata?.waitingFor === 'approval');
  const [approval] = await pending(runOf(chat));
  expect(approval).toMatchObject({ why: 'repeat', explanation: expect.stringContaining('pay: {"n":1}') });
  expect(pay.calls).toHaveLength(1);
  await runOf(chat).decide(approval.id, { type: 'approve' });
  await edited;
  expect(pay.calls).toHaveLength(2);
});

test('a call with another key is another action, and needs nobody', async () => {
  const pay = payTool({ key: ({ n }) => `${agent.name}-${n}` });
  const model = h.model([ask('pay', { n: 1 }), text('Paid.'), ask('pay', { n: 2 }), text('Paid too.')]);
  const agent = h.agent({ model, tools: [pay] });
  const chat = customer.chat(agent);
  await chat.sendMessage({ text: 'Pay 1.' });
  await edit(chat, 0, 'Pay 2.');
  expect([textOf(chat.lastMessage), pay.calls.length]).toEqual(['Paid too.', 2]);
});

describe('after a payment whose outcome is unknown', () => {
  async function unknownPayment(...replies) {
    const pay = spyTool('pay', 'write', () => Promise.reject(new Error('Lost.')));
    const model = h.model([ask('pay'), text('Not sure.'), ...replies]);
    const chat = customer.chat(h.agent({ model, tools: [pay] }));
    await chat.sendMessage({ text: 'Pay.' });
    return { pay, model, chat };
  }

  test('a rewind keeps the notice that it was settled', async () => {
    const { model, chat } = await unknownPayment(text('Yes.'), text('It did.'));
    const { id } = (await h.client.unknownOutcomes()).find(({ runId }) => runId === runOf(chat).id);
    await h.client.settle(id, { type: 'happened', result: 'receipt 7' });
    await chat.sendMessage({ text: 'Did it go?' });
    await chat.regenerate();
    expect(prompts(model).filter((each) => each?.includes('it did happen'))).toHaveLength(1);
    expect(prompts(model)).not.toContain('Yes.');
  });

  test('what a person confirmed in a dropped turn is not done again', async () => {
    const { pay, chat } = await unknownPayment(ask('pay'), text('Paid.'), ask('pay'), text('It is paid.'));
    const sent = chat.sendMessage({ text: 'Try again.' });
    await until(() => chat.lastMessage.metadata?.waitingFor === 'approval');
    await runOf(chat).decide((await pending(runOf(chat)))[0].id, { type: 'happened', result: 'receipt 7' });
    await sent;
    await chat.regenerate();
    expect([textOf(chat.lastMessage), pay.calls.length]).toEqual(['It is paid.', 1]);
  });
});

test('a dropped call does not count as done once the new run has called its tool', async () => {
  const pay = payTool();
  const model = h.model([ask('pay', { n: 1 }), text('Paid.'), ask('pay', { n: 2 }), ask('pay', { n: 1 }), text('Ok.')]);
  const chat = customer.chat(h.agent({ model, tools: [pay] }));
  await chat.sendMessage({ text: 'Pay.' });
  const regenerated = chat.regenerate();
  await until(() => chat.lastMessage.metadata?.waitingFor === 'approval');
  await runOf(chat).decide((await pending(runOf(chat)))[0].id, { type: 'approve' });
  await regenerated;
  expect(prompts(model).at(-1)).toContain('before other calls of its tool');
  expect(pay.calls).toEqual([{ n: 1 }, { n: 2 }]);
});

test('a payment that a person confirmed and that was then undone does not count as done after a rewind', async () => {
  const pay = spyTool('pay', 'write', () => Promise.reject(new Error('Lost.')), { undo() {} });
  const model = h.model([ask('pay'), ask('pay'), text('Paid.'), ask('pay'), text('Ok.')]);
  const chat = customer.chat(h.agent({ model, tools: [pay] }));
  async function decideDuring(reply, decision) {
    await until(() => chat.lastMessage?.metadata?.waitingFor === 'approval');
    const [approval] = await pending(runOf(chat));
    await runOf(chat).decide(approval.id, decision);
    await reply;
    return approval.why;
  }
  await decideDuring(chat.sendMessage({ text: 'Pay.' }), { type: 'happened', result: 'receipt 7' });
  expect((await runOf(chat).undo()).undone).toHaveLength(1);
  expect(await decideDuring(chat.regenerate(), { type: 'reject' })).toBe('repeat');
});

test('of two dropped calls of one tool, neither runs again, and only the later counts as done', async () => {
  const pay = payTool();
  const both = [ask('pay', { n: 1 }), ask('pay', { n: 2 }), text('Paid.')];
  const chat = customer.chat(h.agent({ model: h.model([...both, ...both]), tools: [pay] }));
  await chat.sendMessage({ text: 'Pay both.' });
  await chat.regenerate();
  const states = chat.lastMessage.parts.filter(({ type }) => type === 'tool-pay').map(({ state }) => state);
  expect([states, pay.calls.length]).toEqual([['output-error', 'output-available'], 2]);
});

test('a write that is in flight at an edit finishes, and is not repeated', async () => {
  let release;
  const pay = spyTool('pay', 'write', () => new Promise((resolve) => (release = resolve)));
  const model = h.model([ask('pay'), ask('pay'), text('Paid.')]);
  const agent = h.agent({ model, tools: [pay] });
  const chat = customer.chat(agent);
  const first = chat.sendMessage({ text: 'Pay.' });
  await until(() => release);
  const other = await reload(agent);
  const edited = edit(other, 0, 'Pay now.');
  await until(() => other.lastMessage.role === 'assistant');
  release('ok');
  await Promise.all([first, edited]);
  await expectShown(other, agent, ['Pay now.', 'Paid.']);
  expect([prompts(model)[0], pay.calls.length]).toEqual([expect.stringContaining('- pay'), 1]);
});

test('an answer to a question can be edited, and keeps its question', async () => {
  const replies = ['Found 42.', 'Found 43.', 'Found 44.'].map((each) => text(each));
  const model = h.model([ask('ask_user', { question: 'Which order?' }), ...replies]);
  const agent = h.agent({ model, tools: [askUser()] });
  const chat = customer.chat(agent);
  for (const words of ['Help.', '42']) await chat.sendMessage({ text: words });
  for (const order of ['43', '44']) {
    await edit(chat, 2, order);
    expect(prompts(model)).toEqual(['Help.', 'Which order?', order]);
    await expectShown(chat, agent, ['Help.', 'Which order?', order, `Found ${order}.`]);
  }
});

test('a message that steered a run can be edited, and the run keeps what came before it', async () => {
  const model = h.model([ask('pay', { n: 1 }), text('Left it.'), text('Sure.')]);
  const agent = h.agent({ model, tools: [payTool({ needsApproval: true })] });
  const chat = customer.chat(agent);
  const first = chat.sendMessage({ text: 'Pay.' });
  await until(() => chat.lastMessage?.metadata?.waitingFor === 'approval');
  await Promise.all([first, chat.sendMessage({ text: 'No.' })]);
  await edit(chat, 2, 'Later.');
  await expectShown(chat, agent, ['Pay.', '', 'Later.', 'Sure.']);
  expect([prompts(model)[0], prompts(model).at(-1)]).toEqual(['Pay.', 'Later.']);
  expect(JSON.stringify(prompts(model))).not.toMatch(/No\.|Left it/);
  expect((await history(agent))[1].parts.at(-1)).toMatchObject({ type: 'tool-pay', state: 'output-error' });
});

test('an edit whose run fails is retried by regenerate, from the same place', async () => {
  const model = h.model([text('One.'), text('Two.'), failure(400, { message: 'No.' }), text('Back.')]);
  const agent = h.agent({ model });
  const chat = customer.chat(agent);
  for (const words of ['a', 'b']) await chat.sendMessage({ text: words });
  await edit(chat, 2, 'B');
  expect(chat.status).toBe('error');
  await chat.regenerate();
  expect(prompts(model)).toEqual(['a', 'One.', 'B']);
  await expectShown(chat, agent, ['a', 'One.', 'B', 'Back.']);
});

test('a start replaces a run that was given no id, and changes nothing for a run of another thread', async () => {
  const { model, agent } = echo();
  const [thread, other] = [`${agent.name}-1`, `${agent.name}-2`];
  await h.run(agent, 'a', { thread });
  let { runId: run } = await h.run(agent, 'b', { thread });
  for (const words of ['B', 'B']) {
    ({ runId: run } = await h.run(agent, words, { thread, replaces: { run } }));
    expect(prompts(model)).toEqual(['a', 'Re a 1', 'B']);
  }
  await expect(h.start(agent, 'x', { thread: other, replaces: { run } })).rejects.toThrow('Nothing was replaced.');
  await expect(h.start(agent, 'x', { replaces: { run } })).rejects.toThrow('needs a thread');
  await expect(h.run(agent, 'x', { thread, replaces: { run, message: 'none' } })).rejects.toThrow('no such message');
  expect(await h.client.thread(thread).messages()).toHaveLength(4);
});
