// What the server really said, read without Holdfast's own parsers so that the two can be compared.
const fs = require('node:fs');

/** Appends each request that this process makes, with its response, to `file`. Headers, which hold the key, are left out. */
function record(file) {
  const { fetch } = globalThis;
  globalThis.fetch = async (url, init) => {
    const response = await fetch(url, init);
    if (init?.method !== 'POST') return response;
    const write = (body) =>
      fs.appendFileSync(file, `${JSON.stringify({ request: JSON.parse(init.body), status: response.status, body })}\n`);
    // A body that breaks off is Holdfast's to retry or report.
    response
      .clone()
      .text()
      .then(write, () => {});
    return response;
  };
}

function parse(text) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A whole reply is read as a stream of one chunk. */
function fromChat(chunks) {
  const parts = chunks.flatMap(({ choices = [] }) => choices).map((choice) => choice.message ?? choice.delta ?? {});
  const calls = [];
  for (const { index = calls.length, function: piece } of parts.flatMap((part) => part.tool_calls ?? [])) {
    calls[index] ??= { name: '', arguments: '' };
    calls[index].name ||= piece?.name ?? '';
    calls[index].arguments += piece?.arguments ?? '';
  }
  return {
    text: parts.map(({ content }) => content ?? '').join(''),
    calls: calls.filter(Boolean),
    cutOff: chunks.some(({ choices }) => choices?.[0]?.finish_reason === 'length'),
    inputTokens: chunks.findLast(({ usage }) => usage)?.usage.prompt_tokens,
  };
}

const fromResponses = ({ output, status, usage }) => ({
  text: output
    .flatMap(({ type, content }) => (type === 'message' ? content : []))
    .map(({ text }) => text ?? '')
    .join(''),
  calls: output.filter(({ type }) => type === 'function_call'),
  cutOff: status === 'incomplete',
  inputTokens: usage?.input_tokens,
});

/** The reply in a response of either API, streamed or not, as { text, calls, cutOff, inputTokens }, if it holds one. */
function replyIn({ status, body }) {
  const chunks = parse(body)
    ? [parse(body)]
    : [...body.matchAll(/^data:(.*)$/gm)].flatMap(([, data]) => parse(data) ?? []);
  if (status !== 200 || chunks.length === 0 || chunks.some(({ error }) => error)) return undefined;
  const last = chunks.at(-1).response ?? chunks.at(-1);
  const reply = last.output ? fromResponses(last) : fromChat(chunks);
  return { ...reply, calls: reply.calls.map((call) => ({ name: call.name, args: parse(call.arguments) })) };
}

module.exports = { record, replyIn };
