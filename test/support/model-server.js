// A model server on loopback. The HTTP and the `openai` client are real; only the model's words are scripted.
const { once } = require('node:events');
const { createServer } = require('node:http');

let serial = 0;

/** A reply is { status?, headers?, body }, or a function that is handed the raw response. */
const completion = (message, finish = 'stop', usage = { prompt_tokens: 50, completion_tokens: 10 }) => ({
  body: {
    id: `reply-${++serial}`,
    object: 'chat.completion',
    choices: [{ index: 0, finish_reason: finish, message: { role: 'assistant', content: null, ...message } }],
    usage,
  },
});
const text = (content) => completion({ content });
const toolCall = (name, args = {}) => ({
  id: `call_${++serial}`,
  type: 'function',
  function: { name, arguments: typeof args === 'string' ? args : JSON.stringify(args) },
});
/** `asks(['read', { path }], ['list'])` is one reply with two calls. */
const asks = (...calls) => completion({ tool_calls: calls.map((call) => toolCall(...call)) }, 'tool_calls');
const ask = (name, args) => asks([name, args]);
const failure = (status, error = {}, headers = {}) => ({
  status,
  headers,
  body: { error: { message: 'No.', ...error } },
});

/** The tool results in a request, in order. */
const toolResults = (request) => request.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);

/** Why a strict Chat Completions server would refuse these messages, if it would. */
function faultIn(messages) {
  const used = new Set();
  const open = [];
  for (const { role, content, tool_calls: calls, tool_call_id: answered } of messages) {
    if (typeof content === 'string' && !content.isWellFormed()) return 'broken Unicode';
    if (role === 'tool' ? open.shift() !== answered : open.length > 0) return 'calls and results do not pair up';
    if (calls ? calls.length === 0 : role !== 'tool' && !content) return `an empty ${role} message`;
    for (const { id, function: called } of calls ?? []) {
      if (!id || used.has(id)) return 'a call id is missing or used twice';
      if (!/^[\w-]{1,64}$/.test(called.name)) return 'an illegal tool name';
      if (!/^\{.*\}$/s.test(called.arguments)) return 'arguments are no JSON object';
      used.add(id);
      open.push(id);
    }
  }
  return open.length > 0 ? 'a call has no result' : undefined;
}

async function startModelServer() {
  const models = new Map();
  const server = createServer(async (incoming, response) => {
    const raw = await incoming.toArray().catch(() => undefined);
    if (!raw) return;
    const request = JSON.parse(Buffer.concat(raw));
    const model = models.get(request.model);
    const index = model.requests.push({ ...request, headers: incoming.headers, url: incoming.url, at: Date.now() }) - 1;
    const fault = request.messages && faultIn(request.messages);
    if (fault) model.faults.push(fault);
    const { script } = model;
    const scripted = () =>
      Array.isArray(script) ? script[Math.min(index, script.length - 1)] : script(request, index);
    const reply = fault ? failure(400, { message: fault }) : await scripted();
    if (typeof reply === 'function') return reply(response);
    response.writeHead(reply.status ?? 200, { 'content-type': 'application/json', ...reply.headers });
    response.end(typeof reply.body === 'string' ? reply.body : JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    /** Adds a model. `script` is a list of replies, whose last repeats, or (request, index) => reply. */
    add(script, name = `model-${++serial}`) {
      const model = { name, script, requests: [], faults: [] };
      models.set(name, model);
      return model;
    },
    close() {
      server.closeAllConnections();
      return once(server.close(), 'close');
    },
  };
}

module.exports = { startModelServer, completion, text, toolCall, ask, asks, failure, toolResults };
