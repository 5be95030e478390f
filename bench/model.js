// The instant model. It asks for the next page only after it has seen the whole of the last one.
const { completion, startModelServer, toolCall } = require('../test/support/model-server');
const { answerOf, MODEL, readPage, TOOL } = require('./work');

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join('') : (content ?? ''));

async function startModel() {
  const server = await startModelServer();
  const watchers = new Map();
  const model = server.add(({ messages, tools }) => {
    // The server would keep every request, which in a long run is gigabytes.
    const { headers } = model.requests.pop();
    const usage = { prompt_tokens: Math.ceil(headers['content-length'] / 4), completion_tokens: 20 };
    const say = (content) => completion({ content }, 'stop', usage);
    if (!tools?.length) return say('The pages so far hold nothing of note.');

    const task = textOf(messages.find(({ role }) => role === 'user'));
    const [, id, steps, bytes] = /^Job (\S+): read (\d+) pages of (\d+) bytes/.exec(task);
    const lastCall = messages.findLast(({ tool_calls }) => tool_calls)?.tool_calls[0];
    const read = lastCall ? JSON.parse(lastCall.function.arguments) : { page: 0 };
    const result = textOf(messages.at(-1));
    if (lastCall && result !== readPage(read)) return say(`Page ${read.page} is wrong: ${result.slice(0, 200)}`);

    watchers.get(id)?.({ step: read.page, messages, worker: headers.authorization.replace('Bearer ', '') });
    if (read.page === Number(steps)) return say(answerOf({ steps }));
    const next = toolCall(TOOL.name, { page: read.page + 1, bytes: Number(bytes) });
    return completion({ tool_calls: [next] }, 'tool_calls', usage);
  }, MODEL);

  /** `watch(id, onStep)` is told of each request of one job, with the number of steps that it has finished. */
  return { url: server.url, close: server.close, watch: (id, onStep) => watchers.set(id, onStep) };
}

module.exports = { startModel };
