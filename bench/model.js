// The model. It asks for the next page only after it has seen the whole of the last one, and by default answers at once.
const { setTimeout: sleep } = require('node:timers/promises');
const { completion, startModelServer, toolCall } = require('../test/support/model-server');
const { answerOf, MODEL, readPage, TOOL } = require('./work');

const TASK = /^Job (\S+): read (\d+) pages of (\d+) bytes/;
/** Stands before the result of a call that another run has made. */
const FROM_KEY = /^This action was already done.*\n/;
/** About a token. */
const PIECE = 4;

const textOf = ({ content }) => (Array.isArray(content) ? content.map(({ text }) => text).join('') : (content ?? ''));

/** Sends a completion as a stream, with its pieces spread over `ms`. */
const streamed = ({ body }, ms) =>
  async function send(response) {
    const [{ message, finish_reason }] = body.choices;
    const { content, tool_calls } = message;
    const event = (choice, usage) => response.write(`data: ${JSON.stringify({ choices: [choice], usage })}\n\n`);
    const begun = performance.now();
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (let at = 0; at < (content?.length ?? 0); at += PIECE) {
      event({ delta: { content: content.slice(at, at + PIECE) } });
      if (ms > 0) await sleep(begun + (ms * Math.min(at + PIECE, content.length)) / content.length - performance.now());
    }
    event({ delta: { tool_calls }, finish_reason }, body.usage);
    response.end('data: [DONE]\n\n');
  };

async function startModel() {
  const server = await startModelServer();
  const watchers = new Map();
  const manners = new Map();
  const model = server.add(async ({ messages, tools, stream }) => {
    // The server would keep every request, which in a long run is gigabytes.
    const { headers } = model.requests.pop();
    const usage = { prompt_tokens: Math.ceil(headers['content-length'] / 4), completion_tokens: 20 };
    const say = (content) => completion({ content }, 'stop', usage);
    if (!tools?.length) return say('The pages so far hold nothing of note.');

    const task = messages.findLast((message) => message.role === 'user' && TASK.test(textOf(message)));
    const [, id, steps, bytes] = TASK.exec(textOf(task));
    const lastCall = messages.findLast(({ tool_calls }) => tool_calls)?.tool_calls[0];
    const read = lastCall ? JSON.parse(lastCall.function.arguments) : { page: 0 };
    const result = textOf(messages.at(-1)).replace(FROM_KEY, '');
    if (lastCall && result !== readPage(read)) return say(`Page ${read.page} is wrong: ${result.slice(0, 200)}`);

    watchers.get(id)?.({ step: read.page, messages, worker: headers.authorization.replace('Bearer ', '') });
    const { ms = 0, words } = (await manners.get(id)?.()) ?? {};
    const next = toolCall(TOOL.name, { page: read.page + 1, bytes: Number(bytes) });
    const reply =
      read.page === Number(steps)
        ? say([words, answerOf({ steps })].filter(Boolean).join('\n'))
        : completion({ content: words ?? null, tool_calls: [next] }, 'tool_calls', usage);
    if (stream) return streamed(reply, ms);
    return ms > 0 ? sleep(ms, reply) : reply;
  }, MODEL);

  return {
    url: server.url,
    close: server.close,
    /** `onStep` is told of each request of one job, with the number of steps that it has finished. */
    watch: (id, onStep) => watchers.set(id, onStep),
    /** For each reply to one job, `manner()` gives `{ ms, words }`: how long it takes, and what it says first. */
    behave: (id, manner) => manners.set(id, manner),
  };
}

module.exports = { startModel };
