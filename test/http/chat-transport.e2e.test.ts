// Streamed text and `holdfast/chat`, with the real client of each release of the AI SDK.
import { once } from 'node:events';
import { getRequestListener } from '@hono/node-server';
import compression from 'compression';
import express from 'express';
import { createHandler } from '../../src/http';
import { chatSdk } from '../support/chat-sdk';
import { pending, spyTool, until, useHarness } from '../support/harness';
import { chatOf, serve, tenant } from '../support/http';
import { ask, text } from '../support/model-server';

const h = useHarness();
const WITHDRAWN = ' [This text was withdrawn.]';

const textsOf = (message) => message?.parts.flatMap((part) => part.text ?? []) ?? [];
const runOf = (chat) => h.client.get(chat.lastMessage.metadata.runId);
const waits = (chat) => until(() => chat.lastMessage?.metadata?.waitingFor === 'approval');
const isCancelled = (run) => until(async () => (await run.describe()).state === 'cancelled');

/** A streamed reply that goes on only once the page shows `first`. With no `rest`, its connection breaks there. */
const streamed = (page, first, rest) => async (response) => {
  const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  send({ delta: { role: 'assistant', content: first } });
  await until(() => textsOf(page().lastMessage).at(-1) === first);
  if (rest === undefined) return response.destroy();
  send({ delta: { content: rest }, finish_reason: 'stop' });
  response.end('data: [DONE]\n\n');
};

function payer() {
  const pay = spyTool('pay', 'write', undefined, { needsApproval: true });
  return { pay, agent: h.agent({ model: h.model([ask('pay'), text('Hello.')]), tools: [pay] }) };
}

describe.each([6, 7])('AI SDK %i', (version) => {
  let sdk, user;
  beforeEach(() => {
    sdk = chatSdk(version);
    user = tenant().customer;
  });

  /** The user is signed in by the transport's own `headers`. */
  function site(agent, { Transport = sdk.HoldfastChatTransport, before, ...options } = {}) {
    const nobody = serve(h.client)();
    const fetch = async (url, init) => (await before?.(url, init)) ?? nobody.fetch(url, init);
    const headers = async () => ({ 'x-user': JSON.stringify(user) });
    const transport = new Transport({ api: `/api/agents/${agent.name}/chat?v=1`, headers, fetch, ...options });
    const load = (after) => transport.loadMessages({ chatId: 'a/b', after });
    return { transport, load, open: (messages) => chatOf({ sdk, id: 'a/b', transport, messages }) };
  }

  test('a page gets nothing of Temporal or of the rest of Holdfast', () => {
    expect(sdk.files.filter((file) => /temporal|^(dist|src)\//.test(file))).toEqual(['dist/chat.mjs']);
  });

  test.each([
    ['DefaultChatTransport', false],
    ['HoldfastChatTransport', version >= 7],
  ])("%s shows text as it is written, and a failed attempt's is taken back or marked", async (name, takesBack) => {
    const page = () => chat;
    const replies = [ask('look'), streamed(page, 'You owe $900.'), streamed(page, 'Nothing ', 'is due.')];
    const agent = h.agent({ model: h.model(replies, { stream: true }), tools: [spyTool('look', 'read')] });
    const chat = site(agent, { Transport: sdk[name] }).open();
    await chat.sendMessage({ text: 'What do I owe?' });

    const kept = [
      { type: 'step-start' },
      { type: 'tool-look', state: 'output-available' },
      { type: 'step-start' },
      { type: 'text', text: 'Nothing is due.', state: 'done' },
    ];
    const marked = { text: `You owe $900.${WITHDRAWN}`, providerMetadata: { holdfast: { withdrawn: true } } };
    expect(chat.status).toBe('ready');
    expect(chat.lastMessage.parts).toMatchObject(takesBack ? kept : kept.toSpliced(3, 0, marked));
    const reloaded = await sdk.validateUIMessages(await site(agent).load());
    expect(reloaded.at(-1).parts).toMatchObject(kept);
  });

  test('only the newest message is sent, or the one that holds the answer to an approval', async () => {
    const bodies = [];
    const before = (_, { body }) => (bodies.push(JSON.parse(body)), new Response(''));
    const asked = { type: 'tool-pay', toolCallId: 'c', state: 'approval-requested', input: {}, approval: { id: 'a' } };
    const chat = site({ name: 'any' }, { before, body: { mine: 1 } }).open([
      { id: 'u1', role: 'user', parts: [{ type: 'text', text: 'Pay.' }] },
      { id: 'a1', role: 'assistant', parts: [asked] },
    ]);
    await chat.sendMessage({ id: 'u2', parts: [{ type: 'text', text: 'Well?' }] });
    await chat.addToolApprovalResponse({ id: 'a', approved: true });
    await chat.sendMessage();
    await chat.regenerate({ messageId: 'a1' });
    await chat.sendMessage({ text: 'Pay less.', messageId: 'u1' });
    expect(bodies).toMatchObject([
      { id: 'a/b', mine: 1, trigger: 'submit-message', messages: [{ id: 'u2' }] },
      { messageId: 'a1', messages: [{ id: 'a1', parts: [{ state: 'approval-responded' }] }] },
      { trigger: 'regenerate-message', messageId: 'a1', messages: [{ id: 'u1' }] },
      { trigger: 'submit-message', messageId: 'u1', messages: [{ id: 'u1', parts: [{ text: 'Pay less.' }] }] },
    ]);
  });

  test('stop() cancels the run, and not that of a message which follows at once', async () => {
    const { pay, agent } = payer();
    const slowStop = (url) => url.includes('/stop') && new Promise((resolve) => setTimeout(resolve, 200));
    const chat = site(agent, { before: async (url) => void (await slowStop(url)) }).open();
    void chat.sendMessage({ text: 'Pay.' });
    await waits(chat);
    const run = runOf(chat);
    await chat.stop();
    await chat.sendMessage({ text: 'Hello?' });
    expect([textsOf(chat.lastMessage), chat.lastMessage.metadata.status]).toEqual([['Hello.'], 'completed']);
    expect([(await run.describe()).state, pay.calls]).toEqual(['cancelled', []]);
  });

  test('stop() cancels a run whose message was still on its way', async () => {
    const { agent } = payer();
    let deliver;
    const before = (url) => (url.includes('/chat?') ? new Promise((resolve) => (deliver = resolve)) : undefined);
    const { open, load } = site(agent, { before });
    const chat = open();
    void chat.sendMessage({ text: 'Pay.' });
    await until(() => deliver);
    await chat.stop();
    expect(chat.status).toBe('ready');
    deliver();
    await until(async () => (await load()).messages.at(-1)?.metadata?.status === 'cancelled');
  });

  test('after a reload, a second resume cancels nothing and stop() does', async () => {
    const { agent } = payer();
    const first = site(agent).open();
    const sent = first.sendMessage({ text: 'Pay.' });
    await waits(first);
    const stops = [];
    const { open, load } = site(agent, { before: (url) => void (url.includes('/stop') && stops.push(url)) });
    const chat = open((await load()).messages);
    const resumed = chat.resumeStream();
    await waits(chat);
    void chat.resumeStream();
    await resumed;
    expect([stops, (await pending(runOf(chat))).length]).toEqual([[], 1]);
    await chat.stop();
    await Promise.all([isCancelled(runOf(chat)), sent]);
    expect(stops).toEqual([`/api/agents/${agent.name}/chat/a%2Fb/stop?v=1`]);
  });

  test('a stop that fails is reported, and the chat goes on', async () => {
    const errors = [];
    const before = (url) => (url.includes('/stop') ? new Response('Bad gateway', { status: 502 }) : undefined);
    const chat = site(payer().agent, { before, onStopError: ({ message }) => errors.push(message) }).open();
    void chat.sendMessage({ text: 'Pay.' });
    await waits(chat);
    await chat.stop();
    await chat.sendMessage({ text: 'Hello?' });
    expect([errors, textsOf(chat.lastMessage)]).toEqual([['The run was not stopped: Bad gateway'], ['Hello.']]);
  });

  if (version === 6) {
    test('loadMessages pages back to the first message', async () => {
      const { open, load } = site(h.agent({ model: h.model([text('Yes.')]) }));
      const chat = open();
      for (let turn = 0; turn < 11; turn++) await chat.sendMessage({ text: `${turn}?` });
      const newest = await load();
      const oldest = await load(newest.next);
      expect([oldest.messages.length, oldest.next]).toEqual([2, undefined]);
      expect([...oldest.messages, ...newest.messages].map(textsOf)).toEqual(chat.messages.map(textsOf));
      await expect(load('x'.repeat(256))).rejects.toThrow('invalid_request');
    });

    test("text shows as it is written behind Express's compression()", async () => {
      const agent = h.agent({ model: h.model([streamed(() => chat, 'Nothing ', 'is due.')], { stream: true }) });
      const handler = createHandler({ client: h.client, agents: 'all', authenticate: () => user });
      const server = express()
        .use(compression())
        .use('/agents', getRequestListener(handler, { overrideGlobalObjects: false }))
        .listen(0, '127.0.0.1');
      await once(server, 'listening');
      const api = `http://127.0.0.1:${server.address().port}/agents/api/agents/${agent.name}/chat`;
      const chat = chatOf({ sdk, transport: new sdk.DefaultChatTransport({ api }) });
      try {
        await chat.sendMessage({ text: 'What do I owe?' });
        expect(textsOf(chat.lastMessage)).toEqual(['Nothing is due.']);
      } finally {
        server.close().closeAllConnections();
      }
    });
  }
});
