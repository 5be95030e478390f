// The client is the AI SDK's own, set up for approvals as its docs show.
import { agentTool, askUser } from '../../src';
import { chatSdk } from '../support/chat-sdk';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { refused, runPath, serve, tenant } from '../support/http';
import { ask, asks, text } from '../support/model-server';

const h = useHarness();
const pageOf = (version, transport) => ({ sdk: chatSdk(version), Transport: chatSdk(version)[transport] });
let team, customer, page;
beforeEach(() => {
  page = pageOf(6, 'DefaultChatTransport');
  team = tenant();
  customer = serve(h.client)(team.customer);
});

const pathOf = (agent) => `/agents/${agent.name}/chat`;
const open = (agent, messages) =>
  customer.chat(agent, 'chat-1', messages, {
    ...page,
    sendAutomaticallyWhen: page.sdk.lastAssistantMessageIsCompleteWithApprovalResponses,
  });
const history = async (agent) =>
  page.sdk.validateUIMessages({ messages: (await customer.get(`${pathOf(agent)}/chat-1`)).body.messages });
const shown = ({ parts }) =>
  parts.flatMap(({ type, text, state }) => (type === 'step-start' ? [] : (text ?? `${type} ${state}`)));
const cardOf = (chat) => chat.lastMessage.parts.find(({ state }) => state === 'approval-requested');
const runOf = (chat) => h.client.get(chat.lastMessage.metadata.runId);
const respond = (chat, approved, reason) =>
  chat.addToolApprovalResponse({ id: cardOf(chat).approval.id, approved, reason });
const completed = (chat) => until(() => chat.status === 'ready' && chat.lastMessage.metadata.status === 'completed');
const nextCard = (chat) => until(() => chat.status === 'ready' && cardOf(chat));

/** What a page sends for an answer, with no client to keep it honest. */
const post = (user, agent, part, id = 'chat-1') =>
  user.post(pathOf(agent), {
    id,
    messages: [{ role: 'assistant', parts: [{ ...part, state: 'approval-responded' }] }],
  });
const yes = (part, id = part.approval.id) => ({ ...part, approval: { id, approved: true } });

const payTool = (settings) => spyTool('pay', 'write', undefined, { needsApproval: { from: 'user' }, ...settings });

async function asked(settings, definition, replies = [text('Done.')]) {
  const pay = payTool(settings);
  const model = h.model([ask('pay', { cents: 200 }), ...replies]);
  const agent = h.agent({ model, tools: [pay], ...definition });
  const chat = open(agent);
  await chat.sendMessage({ text: 'Pay.' });
  return { pay, model, agent, chat };
}

describe.each([
  [6, 'DefaultChatTransport'],
  [7, 'HoldfastChatTransport'],
])('AI SDK %i with %s', (version, transport) => {
  beforeEach(() => void (page = pageOf(version, transport)));

  test('the user sees the arguments, confirms, and the same message goes on', async () => {
    const { pay, agent, chat } = await asked();
    expect(cardOf(chat)).toMatchObject({ type: 'tool-pay', input: { cents: 200 } });
    expect(pay.calls).toEqual([]);
    const card = cardOf(chat);
    await respond(chat, true);
    await completed(chat);
    for (const messages of [chat.messages, await history(agent)]) {
      expect(messages.map(shown)).toEqual([['Pay.'], ['tool-pay output-available', 'Done.']]);
      const part = messages[1].parts.find(({ type }) => type === 'tool-pay');
      expect(part).toMatchObject({ input: { cents: 200 }, output: null, approval: { approved: true } });
    }

    // Another tab still has the card, and says no.
    const late = open(agent, structuredClone([chat.messages[0], { ...chat.lastMessage, parts: [card] }]));
    await respond(late, false);
    await until(() => shown(late.lastMessage).includes('Done.'));
    expect(shown(late.lastMessage)).toEqual(['tool-pay output-available', 'Done.']);
    expect(pay.calls).toEqual([{ cents: 200 }]);
  });

  test('a call that the user declines does not run, and the model gets their reason', async () => {
    const { pay, model, agent, chat } = await asked();
    await respond(chat, false, 'Too much.');
    await completed(chat);
    const resumed = open(agent);
    await resumed.resumeStream();
    for (const message of [chat.lastMessage, resumed.lastMessage, (await history(agent))[1]])
      expect(shown(message)).toEqual(['tool-pay output-denied', 'Done.']);
    expect(model.seen.requests[1].messages.at(-1).content).toContain('Too much.');
    expect(pay.calls).toEqual([]);
  });

  test.each([true, false])("a sub-agent's card can be answered after a reload (resume: %s)", async (resume) => {
    const pay = payTool();
    const tools = [pay, spyTool('look', 'read')];
    const replies = [ask('look', { secret: 1 }), ask('pay', { cents: 5 }), text('A secret.')];
    const helper = agentTool(h.agent({ model: h.model(replies), tools }), { name: 'helper', description: 'Pays.' });
    const agent = h.agent({ model: h.model([ask('helper', { task: 'Pay.' }), text('Done.')]), tools: [helper] });
    await open(agent).sendMessage({ text: 'Pay.' });

    const chat = open(agent, await history(agent));
    if (resume) await chat.resumeStream();
    expect(cardOf(chat)).toMatchObject({ type: 'tool-pay', input: { cents: 5 } });
    await respond(chat, true);
    await completed(chat);
    for (const messages of [chat.messages, await history(agent)])
      expect(messages.map(shown)).toEqual([
        ['Pay.'],
        ['tool-helper output-available', 'tool-pay output-available', 'Done.'],
      ]);
    expect(JSON.stringify(chat.seen)).not.toContain('secret');
    expect(pay.calls).toEqual([{ cents: 5 }]);
  });

  test('the cards of one reply come one by one, whatever other calls it has', async () => {
    const pay = payTool();
    const reply = asks(['pay', { cents: 1 }], ['look'], ['pay', { cents: 2 }], ['ask_user', { question: 'More?' }]);
    const chat = open(h.agent({ model: h.model([reply]), tools: [pay, spyTool('look', 'read'), askUser()] }));
    await chat.sendMessage({ text: 'Pay.' });
    await respond(chat, true);
    expect(await nextCard(chat)).toMatchObject({ input: { cents: 2 } });
    await respond(chat, false);
    await until(() => chat.status === 'ready' && shown(chat.lastMessage).includes('More?'));
    expect(shown(chat.lastMessage)).toEqual([
      'tool-look output-available',
      'tool-ask_user output-available',
      'tool-pay output-available',
      'tool-pay output-denied',
      'More?',
    ]);
    expect(page.sdk.lastAssistantMessageIsCompleteWithApprovalResponses(chat)).toBe(false);
    expect(pay.calls).toEqual([{ cents: 1 }]);
  });
});

test("the user cannot answer staff's approval of the call that they confirmed, and confirms an edit", async () => {
  const quota = { by: () => team.labels.tenant, amount: ({ cents }) => cents, max: 100, per: '1d' };
  const { pay, agent, chat } = await asked({ quota });
  const card = cardOf(chat);
  const run = runOf(chat);
  const [own] = await pending(run);
  await respond(chat, true);
  const forStaff = await until(async () => (await run.approvals()).find(({ why }) => why === 'quota'));

  const { id } = card.approval;
  for (const forged of [forStaff.id, id.replace(own.id, forStaff.id), `${run.id}/${forStaff.id}/2`])
    expect(await post(customer, agent, yes(card, forged))).toMatchObject(refused(404, 'not_found'));
  const path = `${runPath(run)}/approvals/${forStaff.id}`;
  expect(await customer.post(path, { type: 'approve' })).toMatchObject(refused(403, 'forbidden'));
  const again = open(agent, structuredClone([chat.messages[0], { ...chat.lastMessage, parts: [card] }]));
  await respond(again, true);
  await until(() => again.status === 'streaming');
  expect(await run.approvals()).toMatchObject([{ id: forStaff.id }]);

  await run.decide(forStaff.id, { type: 'edit', args: { cents: 50 }, by: 'lead' });
  expect(await nextCard(chat)).toMatchObject({ input: { cents: 50 } });
  expect(pay.calls).toEqual([]);
  await respond(chat, true);
  await completed(chat);
  for (const message of [chat.lastMessage, (await history(agent))[1]])
    expect(shown(message)).toEqual(['tool-pay output-error', 'tool-pay output-available', 'Done.']);
  expect(pay.calls).toEqual([{ cents: 50 }]);
});

test('the user cannot vouch for a target that has no trusted origin', async () => {
  const { pay, agent, chat } = await asked({ targets: ({ cents }) => [cents] }, { untrusted: ['input'] });
  const [card, run] = [cardOf(chat), runOf(chat)];
  await respond(chat, true);
  const forStaff = await until(async () => (await run.approvals()).find(({ why }) => why === 'untrusted'));

  const forged = yes(card, `${run.id}/${forStaff.id}/2`);
  expect(await post(customer, agent, forged)).toMatchObject(refused(404, 'not_found'));
  const path = `${runPath(run)}/approvals/${forStaff.id}`;
  expect(await customer.post(path, { type: 'approve' })).toMatchObject(refused(403, 'forbidden'));
  await run.decide(forStaff.id, { type: 'reject', by: 'lead' });
  await completed(chat);
  expect(pay.calls).toEqual([]);
});

test('another user, another chat and other arguments confirm nothing', async () => {
  const { pay, agent, chat } = await asked();
  const card = yes(cardOf(chat));
  const other = serve(h.client)({ ...team.customer, id: 'other' });
  expect(await post(other, agent, card)).toMatchObject(refused(404, 'not_found'));
  expect(await post(customer, agent, card, 'chat-2')).toMatchObject(refused(404, 'not_found'));
  const unclear = { ...card, approval: { ...card.approval, approved: 'no' } };
  for (const bad of [{ ...card, input: { cents: 1 } }, { ...card, input: undefined }, unclear])
    expect(await post(customer, agent, bad)).toMatchObject(refused(400, 'invalid_request'));
  expect(await runOf(chat).approvals()).toHaveLength(1);
  expect(pay.calls).toEqual([]);
});

test("a message with the id of another user's open run shows nothing of that run", async () => {
  const { agent, chat } = await asked();
  const messages = [{ id: runOf(chat).id, role: 'user', parts: [{ type: 'text', text: 'Pay.' }] }];
  for (const user of [tenant().customer, { ...team.customer, id: 'other' }, { id: 'no labels' }]) {
    for (const trigger of ['submit-message', 'regenerate-message']) {
      const answer = await serve(h.client)(user).post(pathOf(agent), { id: 'chat-1', messages, trigger });
      expect(answer).toMatchObject(refused(404, 'not_found'));
    }
  }
});

test('a confirmed call leaves the inbox at once, and a forgotten chat leaves the search', async () => {
  const as = serve(h.client, { authorize: () => true });
  const lead = as(team.lead);
  customer = as(team.customer);
  const { agent, chat } = await asked();
  await until(async () => (await lead.get('/inbox')).body.total === 1);
  await respond(chat, true);
  await completed(chat);
  expect((await lead.get('/inbox')).body.total).toBe(0);

  const found = async () => (await lead.get('/runs?search=Pay')).body.items;
  expect(await found()).toHaveLength(1);
  await customer.send('DELETE', `/threads/${encodeURIComponent(`${agent.name}/chat-1`)}`, {});
  expect(await found()).toEqual([]);
});

test("staff see whose it is and can answer it, and the agent's authorize is asked", async () => {
  const { pay, chat } = await asked({}, { authorize: ({ by }) => by === 'lead' });
  await respond(chat, true);
  await until(() => chat.error);
  expect(JSON.parse(chat.error.message).error.code).toBe('forbidden');

  const lead = serve(h.client)(team.lead);
  const run = runOf(chat);
  const [approval] = (await lead.get(runPath(run))).body.approvals;
  expect(approval).toMatchObject({ from: 'user', decisions: ['approve', 'reject'] });
  await lead.post(`${runPath(run)}/approvals/${approval.id}`, { type: 'approve' });
  await run.result();
  expect(pay.calls).toHaveLength(1);
});

test('a message in place of an answer runs nothing, and a call that is made again gets a card that works', async () => {
  const { pay, agent, chat } = await asked({}, {}, [ask('pay', { cents: 200 }), text('Done.')]);
  await chat.sendMessage({ text: 'What is it for?' });
  expect(pay.calls).toEqual([]);
  await respond(chat, true);
  await completed(chat);
  expect(pay.calls).toHaveLength(1);
  expect((await history(agent)).map(shown)).toEqual([
    ['Pay.'],
    ['tool-pay output-error'],
    ['What is it for?'],
    ['tool-pay output-available', 'Done.'],
  ]);
});

test('a message while staff decide costs neither the confirmation nor their approval', async () => {
  const quota = { by: () => team.labels.tenant, amount: ({ cents }) => cents, max: 100, per: '1d' };
  const { pay, chat } = await asked({ quota }, {}, [ask('pay', { cents: 200 }), text('Done.')]);
  const run = runOf(chat);
  await respond(chat, true);
  const { id } = await until(async () => (await run.approvals()).find(({ why }) => why === 'quota'));
  const replied = chat.sendMessage({ text: 'Any news?' });
  await until(async () => (await run.approvals())[0]?.callId === '2.1');
  await run.decide(id, { type: 'approve', by: 'lead' });
  await replied;
  expect(shown(chat.lastMessage).slice(-2)).toEqual(['tool-pay output-available', 'Done.']);
  expect(pay.calls).toHaveLength(1);
});

test('the user cannot wave through a repeat of what an earlier run has done', async () => {
  const replies = [text('Done.'), ask('pay', { cents: 200 }), text('Not again.')];
  const { pay, chat } = await asked({ key: () => team.labels.tenant }, {}, replies);
  await respond(chat, true);
  await completed(chat);
  await chat.sendMessage({ text: 'Again.' });
  const run = runOf(chat);
  await respond(chat, true);
  const forStaff = await until(async () => (await run.approvals()).find(({ from }) => !from));
  expect(forStaff.why).toBe('repeat');
  await run.decide(forStaff.id, { type: 'reject', reason: 'For staff only.' });
  await completed(chat);
  expect(shown(chat.lastMessage)).toEqual(['tool-pay output-error', 'Not again.']);
  expect(JSON.stringify(chat.seen)).not.toContain('For staff only.');
  expect(pay.calls).toHaveLength(1);
});
