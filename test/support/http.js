// The HTTP handler on a harness's client, with users who sign in by name, and the AI SDK's own chat client.
const { randomUUID } = require('node:crypto');
const ai = require('ai');
const { createParser } = require('eventsource-parser');
const { createHandler } = require('../../src/http');

/** A tenant that no other test has, with a lead, who may do everything, and a customer, who may only chat. */
function tenant() {
  const labels = { tenant: randomUUID() };
  const user = (id, isLead) => ({ id, isLead, labels, context: { user: id } });
  return { labels, lead: user('lead', true), colleague: user('colleague', true), customer: user('customer', false) };
}

function serve(client, options) {
  const handler = createHandler({
    client,
    agents: 'all',
    authenticate: (request) => JSON.parse(request.headers.get('x-user')),
    authorize: (user, action) => user.isLead || action === 'chat',
    ...options,
  });
  return function as(user) {
    const fetch = (path, { headers, ...init } = {}) =>
      handler(
        new Request(new URL(path, 'http://localhost'), {
          ...init,
          headers: { ...Object.fromEntries(new Headers(headers)), ...(user && { 'x-user': JSON.stringify(user) }) },
        }),
      );
    async function send(method, path, body, key) {
      const headers = { 'content-type': 'application/json', ...(key && { 'idempotency-key': key }) };
      const response = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body) });
      return { status: response.status, body: await response.json() };
    }
    return {
      fetch,
      send,
      get: (path) => send('GET', path),
      post: (path, body = {}, key) => send('POST', path, body, key),
      /** `sdk` is one of `chatSdk`'s, and the other options are those of `useChat`. */
      chat(agent, id, messages, { sdk = ai, Transport = sdk.DefaultChatTransport, ...options } = {}) {
        const transport = new Transport({ api: `/api/agents/${agent.name}/chat`, fetch });
        return chatOf({ sdk, id, messages, transport, ...options });
      },
    };
  };
}

/** What `useChat` holds, without React. `seen` has each state of each message. */
function chatOf({ sdk, id = 'chat-1', messages = [], ...options }) {
  const seen = [];
  const state = {
    status: 'ready',
    messages,
    snapshot: (value) => structuredClone(value),
    pushMessage: (message) => state.replaceMessage(state.messages.length, message),
    popMessage: () => (state.messages = state.messages.slice(0, -1)),
    replaceMessage(index, message) {
      seen.push(structuredClone(message));
      state.messages = state.messages.toSpliced(index, 1, seen.at(-1));
    },
  };
  class Chat extends sdk.AbstractChat {}
  return Object.assign(new Chat({ id, state, ...options }), { seen });
}

/** The server-sent events of a response, each with its `data` parsed. */
async function* eventsIn({ body }) {
  const parsed = [];
  const parser = createParser({ onEvent: (event) => parsed.push({ ...event, data: JSON.parse(event.data) }) });
  for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
    parser.feed(chunk);
    yield* parsed.splice(0);
  }
}

async function allIn(response) {
  const events = [];
  for await (const { data } of eventsIn(response)) events.push(data);
  return events;
}

const runPath = ({ id }) => `/runs/${encodeURIComponent(id)}`;
const refused = (status, code, rest) => ({ status, body: { error: { code, ...rest } } });

module.exports = { allIn, chatOf, eventsIn, refused, runPath, serve, tenant };
